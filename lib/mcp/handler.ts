import { createMcpHandler as createSdkHandler } from '@modelcontextprotocol/server';
import type { Lifecycle } from '../automation/lifecycle/definition.js';
import type { Engine } from '../engine.js';
import { readJson } from '../http/body.js';
import { errorAnswer } from '../http/errors.js';
import type { Handler } from '../http/handler.js';
import type { Authenticate, Authorize } from '../operations/access.js';
import { denied } from '../operations/call.js';
import { WritegateError } from '../schema/errors.js';
import type { ObjectDefinition } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import { AgentApi } from './agent-api.js';
import { createServer } from './server.js';

export interface McpHandlerOptions<N extends string = string> {
  readonly authenticate: Authenticate;
  readonly authorize: Authorize;
  /** The objects that agents may write, where `authorize` allows it. The default is all, and `[]` is read-only. */
  readonly write?: readonly N[];
  /** The web pages that may call, such as `https://app.example.com`. The default is none. */
  readonly origins?: readonly string[];
}

const checkOptions = optionsChecker<McpHandlerOptions>(
  "createMcpHandler's options",
  {
    authenticate: Is.callback,
    authorize: Is.callback,
    write: Is.textList,
    origins: {
      expected: 'a list of origins, such as https://app.example.com',
      accepts: (value) =>
        Is.textList.accepts(value) && value.every((origin) => URL.parse(origin)?.origin === origin),
    },
  },
  'INVALID_CONFIG',
);

/** The MCP tools, as a Fetch handler. It answers on whatever path it is mounted at. */
export function createMcpHandler<O extends ObjectDefinition, L extends Lifecycle>(
  typed: Engine<O, L>,
  options: McpHandlerOptions<NoInfer<O['name']>>,
): Handler {
  const { authenticate, authorize, write, origins = [] } = checkOptions(options);
  if (!authenticate || !authorize)
    throw new WritegateError('INVALID_CONFIG', 'createMcpHandler needs authenticate and authorize.');
  const engine = typed as unknown as Engine;
  const api = new AgentApi(engine, authorize, write ?? engine.objects.map(({ name }) => name));

  const respond = async (request: Request): Promise<Response> => {
    // A page whose name was rebound to this host looks like our own, so not even the request's own origin is trusted.
    const origin = request.headers.get('origin');
    if (origin !== null && !origins.includes(origin))
      throw denied('Requests from this web page are not allowed.');
    const actor = await authenticate(request);
    if (!actor) throw new WritegateError('UNAUTHENTICATED', 'Sign in first.');
    const parsedBody = request.method === 'POST' ? await readJson(request) : undefined;
    // Nothing outlives the request, so there is no session that could pass to another actor, and no stream stays open.
    const sdk = createSdkHandler(() => createServer(api, actor), { maxSubscriptions: 0 });
    return sdk.fetch(request, { parsedBody });
  };
  return (request) => respond(request).catch((error: unknown) => errorAnswer(error, engine.logger));
}
