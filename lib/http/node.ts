import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Handler } from './handler.js';

/** What Express adds to a request. */
type Incoming = IncomingMessage & { originalUrl?: string; body?: unknown; rawBody?: Buffer };

function toBytes(body: unknown): Buffer {
  if (Buffer.isBuffer(body)) return body;
  return Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
}

/** A Fetch handler as a listener for `node:http`, or as Express middleware. */
export function toNodeListener(
  handler: Handler,
): (request: IncomingMessage, response: ServerResponse) => void {
  const listener = getRequestListener(handler, { overrideGlobalObjects: false });
  return (request: Incoming, response) => {
    request.url = request.originalUrl ?? request.url;
    const { body } = request;
    // A body parser that came first has used up the stream.
    if (request.readableEnded && body !== undefined) request.rawBody ??= toBytes(body);
    void listener(request, response);
  };
}
