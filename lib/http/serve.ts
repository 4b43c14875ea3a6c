import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import type { Engine } from '../engine.js';
import { SYSTEM_ACTOR, type Actor } from '../schema/actor.js';
import { messageOf, WritegateError } from '../schema/errors.js';
import { allowUsers, type Authenticate } from '../operations/access.js';
import { denied } from '../operations/call.js';
import { answer, errorAnswer } from './errors.js';
import { createHandler, type HandlerOptions } from './handler.js';
import { toNodeListener } from './node.js';
import type { Panel } from '../operations/wire.js';

/** What a config may say of its server. */
export interface ServerSettings extends Pick<HandlerOptions, 'authenticate' | 'authorize'> {
  /** Routes of the application's own, such as a webhook. They are asked first, and check their own callers. */
  readonly routes?: (
    engine: Engine,
    url: string,
  ) => (request: Request) => Response | undefined | Promise<Response | undefined>;
  readonly panels?: readonly Panel[];
}

export interface ServeOptions extends ServerSettings {
  readonly host: string;
  readonly port: number;
  /** Who makes the requests on loopback, where there is no `authenticate`. */
  readonly localActor?: Actor;
  /** The bearer token of the system principal. */
  readonly token?: string;
}

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/;
const SHORTEST_TOKEN = 16;
const CLOSING_GRACE_MS = 2000;
const LOCAL_ACTOR = { id: 'local' };
const CONSOLE: Record<string, [file: string, type: string]> = {
  '/': ['index.html', 'text/html'],
  '/console.js': ['console.js', 'text/javascript'],
  '/console.css': ['console.css', 'text/css'],
};
const POLICY =
  "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'";

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function authenticator(
  { token, authenticate, localActor = LOCAL_ACTOR }: ServeOptions,
  isLocal: boolean,
): Authenticate {
  return (request) => {
    const bearer = /^Bearer (.+)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
    if (token && bearer !== undefined && timingSafeEqual(digest(bearer), digest(token))) return SYSTEM_ACTOR;
    if (authenticate) return authenticate(request);
    return isLocal && bearer === undefined ? localActor : null;
  };
}

/** A page on another site can reach a local server, by a form or through a name that it points here. */
function assertOwnSite({ url, headers }: Request, isLocal: boolean): void {
  const { host, hostname } = new URL(url);
  const origin = headers.get('origin');
  if (isLocal && !LOOPBACK.test(hostname)) throw denied('This server answers only to localhost.');
  if (origin !== null && (!URL.canParse(origin) || new URL(origin).host !== host))
    throw denied('This server answers only to its own pages.');
}

async function consoleFile([file, type]: [string, string]): Promise<Response> {
  const root = dirname(createRequire(import.meta.url).resolve('writegate/package.json'));
  const headers = {
    'content-type': `${type}; charset=utf-8`,
    'content-security-policy': POLICY,
    'x-content-type-options': 'nosniff',
  };
  return new Response(await readFile(join(root, 'dist/console', file)), { headers });
}

const invalidConfig = (message: string): WritegateError => new WritegateError('INVALID_CONFIG', message);

function assertProtected({ host, token, authenticate }: ServeOptions, isLocal: boolean): void {
  if (!isLocal && !authenticate && !token) {
    throw invalidConfig(
      `Serving on ${host} needs authentication. Set http.authenticate in the config, or WRITEGATE_TOKEN.`,
    );
  }
  if (token && token.length < SHORTEST_TOKEN) {
    throw invalidConfig(`WRITEGATE_TOKEN must have at least ${SHORTEST_TOKEN} characters.`);
  }
}

/** Starts to listen, and gives the server's URL. */
async function listen(server: Server, { host, port }: ServeOptions): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw invalidConfig(`Cannot listen on port ${port}: ${messageOf(error)}. Pass --port, or set PORT.`);
  }
  const hostInUrl = host.includes(':') ? `[${host}]` : host;
  return `http://${hostInUrl}:${(server.address() as AddressInfo).port}`;
}

/** Stops listening, and gives the requests that are under way a little time to finish. */
async function close(server: Server): Promise<void> {
  const deadline = setTimeout(() => server.closeAllConnections(), CLOSING_GRACE_MS);
  await once(server.close(), 'close');
  clearTimeout(deadline);
}

/** Serves the API and the console. */
export async function serve(
  engine: Engine,
  options: ServeOptions,
): Promise<{ url: string; close(): Promise<void> }> {
  const { authenticate, authorize, panels = [] } = options;
  const isLocal = LOOPBACK.test(options.host);
  assertProtected(options, isLocal);
  const api = createHandler(engine, {
    authenticate: authenticator(options, isLocal),
    authorize: authorize ?? (authenticate ? undefined : allowUsers),
  });

  const route = async (request: Request): Promise<Response> => {
    assertOwnSite(request, isLocal);
    const { pathname } = new URL(request.url);
    if (request.method === 'GET' && Object.hasOwn(CONSOLE, pathname)) return consoleFile(CONSOLE[pathname]!);
    if (pathname === '/console.json') return answer({ panels });
    return (await ownRoutes?.(request)) ?? api(request);
  };
  const server = createServer(
    toNodeListener((request) => route(request).catch((error: unknown) => errorAnswer(error, engine.logger))),
  );
  const url = await listen(server, options);
  const ownRoutes = options.routes?.(engine, url);
  return { url, close: () => close(server) };
}
