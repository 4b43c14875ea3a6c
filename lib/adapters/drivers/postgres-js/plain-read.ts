// Most queries are reads that give their rows at the end. A copy would cost them a fifth more, so they go as they are.
import { AsyncResource } from 'node:async_hooks';
import { MARKER } from '../../../db/dialects/capture/postgres-protocol.js';
import type { CaptureGuard } from '../capture-guard.js';
import { withSuffix, type Handler, type Query } from './internals.js';
import { readText, removeMarker } from './users-query.js';

export function isPlainRead({ kinds }: CaptureGuard, query: Query): boolean {
  if (query.parts ?? query.cursorFn ?? query.forEachFn ?? query.streaming ?? query.onlyDescribe) return false;
  const kind = kinds.of(readText(query));
  return (kind === 'read' || kind === 'call') && query.built !== null;
}

/** If it turns out to write, it fails, and `sendAgain` gets it in the context of the code that awaited it. */
export function sendPlainRead(guard: CaptureGuard, query: Query, send: Handler, sendAgain: Handler): void {
  const { built, reject } = query;
  const context = new AsyncResource('writegate');
  query.built = withSuffix(built!, MARKER);
  query.reject = (error) => {
    query.built = built;
    query.reject = reject;
    if (guard.capture.findFault(error ?? {}) !== 'unwatched')
      return query.reject(guard.explain(removeMarker(error)));
    guard.kinds.remember(built!.text, 'write');
    context.runInAsyncScope(sendAgain, undefined, query);
  };
  send(query);
}
