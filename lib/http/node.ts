import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Handler } from './handler.js';
import { parsedBodies, type ParsedBody } from './parsed-body.js';

/** What Express, its body parsers and some hosts add to a request. */
type Incoming = IncomingMessage & { originalUrl?: string; body?: unknown; rawBody?: unknown };

function readAsBytes(value: unknown): Buffer | undefined {
  if (Buffer.isBuffer(value)) return value;
  return typeof value === 'string' || value instanceof Uint8Array ? Buffer.from(value) : undefined;
}

/**
 * Puts back the body that a parser has used up, as `rawBody`, where the listener looks for it. If the text is
 * gone, it is spelt anew, and what the parser made of it is given.
 */
function restoreBody(request: Incoming): ParsedBody | undefined {
  const { body, headers } = request;
  const raw = readAsBytes(request.rawBody) ?? readAsBytes(body);
  if (raw || body === undefined) {
    request.rawBody = raw;
    return undefined;
  }
  const respelt = Buffer.from(JSON.stringify(body));
  request.rawBody = respelt;
  const isCompressed = (headers['content-encoding'] ?? 'identity') !== 'identity';
  const sentBytes = isCompressed ? Infinity : Number(headers['content-length'] ?? Infinity);
  return { value: body, spareBytes: Math.max(0, sentBytes - respelt.length) };
}

/** A Fetch handler as a listener for `node:http`, or as Express middleware. */
export function toNodeListener(
  handler: Handler,
): (request: IncomingMessage, response: ServerResponse) => void {
  const restored = new WeakMap<object, ParsedBody>();
  const listener = getRequestListener(
    (request, { incoming }) => {
      const parsed = restored.get(incoming);
      if (parsed) parsedBodies.set(request, parsed);
      return handler(request);
    },
    { overrideGlobalObjects: false },
  );
  return (request: Incoming, response) => {
    request.url = request.originalUrl ?? request.url;
    const parsed = request.readableEnded ? restoreBody(request) : undefined;
    if (parsed) restored.set(request, parsed);
    void listener(request, response);
  };
}
