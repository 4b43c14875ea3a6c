import { Hono } from 'hono';
import type { Lifecycle } from '../automation/lifecycle/definition.js';
import type { Engine } from '../engine.js';
import { OpenApiDocuments } from '../openapi/document.js';
import type { Authenticate, Authorize } from '../operations/access.js';
import { Api, Call, denied } from '../operations/call.js';
import { WritegateError } from '../schema/errors.js';
import type { ObjectDefinition } from '../schema/object.js';
import { invalidInput, Is, optionsChecker } from '../schema/options.js';
import { readMediaType } from './body.js';
import { dataRoutes } from './data-routes.js';
import type { Env } from './env.js';
import { answer, errorAnswer } from './errors.js';
import { importRoutes } from './import-routes.js';
import { lifecycleRoutes } from './lifecycle-routes.js';
import { listRoutes } from './list-routes.js';
import { manageRoutes } from './manage-routes.js';
import { metaRoutes } from './meta-routes.js';
import { takes } from './query.js';

export type Handler = (request: Request) => Promise<Response>;

export interface HandlerOptions {
  /** Without it, only introspection is served. */
  readonly authenticate?: Authenticate;
  /** Required with `authenticate`. `allowUsers` is a start. */
  readonly authorize?: Authorize;
  /** Where the routes are. The default is `/api/v1`. */
  readonly basePath?: string;
}

const checkHandlerOptions = optionsChecker<HandlerOptions>(
  "createHandler's options",
  { authenticate: Is.callback, authorize: Is.callback, basePath: Is.text },
  'INVALID_CONFIG',
);

const DOCUMENT_PATH = '/openapi.json';

const SENT_BY_FORMS = ['', 'text/plain', 'application/x-www-form-urlencoded', 'multipart/form-data'];

/** A browser lets another site send these with the user's cookies, and asks no permission first. */
const isForged = (request: Request): boolean =>
  request.method === 'POST' &&
  ['cross-site', 'same-site'].includes(request.headers.get('sec-fetch-site') ?? '') &&
  SENT_BY_FORMS.includes(readMediaType(request));

/** A write's `?reason=`. In a GET, that is a filter by a field of this name. */
function readReason({ method, url }: Request): string | undefined {
  if (method === 'GET' || method === 'HEAD') return undefined;
  const [reason, another] = new URL(url).searchParams.getAll('reason');
  if (another !== undefined) throw invalidInput('"reason" is given more than once.');
  return reason;
}

/** The HTTP API, as a Fetch handler. */
export function createHandler<O extends ObjectDefinition, L extends Lifecycle>(
  typed: Engine<O, L>,
  options?: HandlerOptions,
): Handler {
  const { authenticate, authorize, basePath = '/api/v1' } = checkHandlerOptions(options);
  if (Boolean(authenticate) !== Boolean(authorize)) {
    throw new WritegateError(
      'INVALID_CONFIG',
      'authenticate and authorize go together. For a start, pass authorize: allowUsers.',
    );
  }
  const engine = typed as unknown as Engine;
  const app = new Hono<Env>({ strict: false }).basePath(basePath);
  app.onError((error) => errorAnswer(error, engine.logger));
  app.notFound(() =>
    errorAnswer(new WritegateError('ROUTE_NOT_FOUND', 'There is no such route.'), engine.logger),
  );

  if (authenticate && authorize) {
    const api = new Api(engine, authorize);
    app.use(async (c, next) => {
      const actor = await authenticate(c.req.raw);
      if (!actor) throw new WritegateError('UNAUTHENTICATED', 'Sign in first.');
      if (isForged(c.req.raw)) throw denied('A request from another site must be sent as application/json.');
      c.set('call', new Call(api, actor, { reason: readReason(c.req.raw) }));
      await next();
    });
    app.route('/data', importRoutes());
    app.route('/data', dataRoutes());
    app.route('/', listRoutes());
    app.route('/lifecycle', lifecycleRoutes());
    app.route('/manage', manageRoutes(engine));
  }
  app.route('/meta', metaRoutes(engine));
  const documents = new OpenApiDocuments(engine);
  app.get(DOCUMENT_PATH, takes(), (c) => {
    // `basePath` may have parameters or stray slashes, so the request says where the routes are.
    const { pathname } = new URL(c.req.url);
    const serverUrl = pathname.slice(0, pathname.lastIndexOf(DOCUMENT_PATH)) || '/';
    return answer(documents.get({ serverUrl, actor: authenticate && c.var.call.actor }));
  });
  // Hono passes on what is thrown and is not an Error.
  return async (request) =>
    Promise.resolve(app.fetch(request)).catch((error: unknown) => errorAnswer(error, engine.logger));
}
