// `onnotice` is not told which connection a notice came on. postgres.js publishes that just before it calls it.
import { subscribe } from 'node:diagnostics_channel';
import type { ServerMessage } from '../../../db/dialects/capture/capture.js';
import { REPORT_CODE } from '../../../db/dialects/capture/postgres-protocol.js';
import type { Sql } from './internals.js';

export interface Listener {
  hear(message: ServerMessage): void;
  end(): void;
}

/** The connections that are leased just now, by their ids, which are unique within one copy of postgres.js. */
export type Listeners = Map<number, Listener>;

const listenersByModule = new WeakMap<object, Listeners>();
let isSubscribed = false;
let lastConnection: number | undefined;

/** Sends an instance's reports to its connections. A report holds whole rows, so the user hears only the other notices. */
export function routeNotices(postgres: object, { options }: Sql): Listeners {
  if (!isSubscribed) {
    subscribe('postgres:notice', (event) => (lastConnection = (event as { connection: number }).connection));
    isSubscribed = true;
  }
  const listeners = listenersByModule.getOrInsertComputed(postgres, (): Listeners => new Map());
  let usersHandler = options.onnotice;

  const onNotice = (notice: ServerMessage): void => {
    if (notice.code === REPORT_CODE) deliver(listeners, notice);
    else if (typeof usersHandler === 'function') (usersHandler as (notice: unknown) => void)(notice);
    else if (usersHandler !== false) console.log(notice);
  };
  // If a later handler took the place of ours, writes would seem to have changed nothing.
  Object.defineProperty(options, 'onnotice', {
    get: () => onNotice,
    set: (handler: unknown) => (usersHandler = handler),
  });
  return listeners;
}

/** A report that has no listener is for a write that would commit unjudged, on a connection that we cannot name. */
function deliver(listeners: Listeners, report: ServerMessage): void {
  const listener = listeners.get(lastConnection!);
  if (listener) listener.hear(report);
  else for (const each of listeners.values()) each.end();
}
