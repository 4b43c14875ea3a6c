// Building a knex query costs several times what running it does, so statements run on the driver's own
// connection, borrowed from knex's pool.
import type { Dialect } from '../dialects/dialect.js';
import type { Result } from '../result.js';

export type { Result };

/** A driver's own connection. */
export type Connection = object;

export interface Driver {
  readonly dialect: Dialect;
  /** Whether it answers every statement at once, and never with a promise. */
  readonly isSynchronous?: boolean;
  /** If its database has capture and it cannot use that, the end of a sentence which says so. */
  readonly whyNoCapture?: string;
  /** `keep` says that this text will be run again. With no `params`, a `?` is not a placeholder. */
  run(
    connection: Connection,
    sql: string,
    params: readonly unknown[] | undefined,
    keep: boolean,
  ): Result | Promise<Result>;
  /** Runs a SELECT, and hands its rows over as they come, so that they are never all held. */
  each(
    connection: Connection,
    sql: string,
    params: readonly unknown[],
    onRow: (row: unknown[]) => void,
  ): void | Promise<void>;
  /** Runs a SAVEPOINT statement, and answers false if the connection turns out to be in no transaction. */
  trySavepoint(connection: Connection, sql: string): boolean | Promise<boolean>;
  /** A value that no field describes, in the form that knex would bind it. */
  bind(value: unknown): unknown;
  /** Runs a statement that takes SQLite's write lock, where the driver would wait for it by blocking. */
  withoutWaiting?(connection: Connection, sql: string): void;
  /** Stops the statement that is running on `target`, by way of another connection. */
  cancel?(connection: Connection, target: Connection): Promise<unknown>;
  parse?(connection: Connection, typeId: number, text: string): unknown;
  /** Drops what was prepared, since a table has changed. */
  forget?(): void;
}

export const MOST_PREPARED = 500;
export const NO_ROWS: unknown[][] = [];

/** What each connection has prepared, by its text. */
export function statementCache<T>(): (connection: Connection) => Map<string, T> {
  const caches = new WeakMap<Connection, Map<string, T>>();
  return (connection) => caches.get(connection) ?? caches.set(connection, new Map()).get(connection)!;
}
