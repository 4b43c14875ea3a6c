// The parts of mysql2 that the guard uses. The driver is the user's, so its own types are not ours to import.
import type { EventEmitter } from 'node:events';

export type OnResult = (error: Error | null, ...results: unknown[]) => void;

/** Everything that a connection sends is one of these, which waits in its queue. */
export interface Command extends EventEmitter {
  onResult?: OnResult;
  sql?: string;
  statement?: { readonly query: string };
  /** Only a query has these, and only the execution of a prepared statement has the next. */
  readonly _queryOptions?: object;
  readonly _executeOptions?: object;
}

export interface NativeConnection extends EventEmitter {
  readonly config: { readonly typeCast?: unknown };
  /** The flags of the server's last answer. An older mysql2 does not keep them. */
  readonly serverStatus?: number;
  readonly _closing?: boolean;
  readonly _fatalError?: unknown;
  readonly _protocolError?: unknown;
  addCommand: (this: NativeConnection, command: Command) => unknown;
  _addCommandClosedState(command: Command): void;
  query: (this: NativeConnection, ...args: unknown[]) => Command;
  destroy(): void;
}

/** Reads values as the driver does by default. Only a function takes the place of one in the connection's settings. */
export const typeCast = (_: unknown, next: () => unknown): unknown => next();

/** Sends a statement of our own, whatever the connection's settings for reading rows. */
export function send<T = unknown[][]>(connection: NativeConnection, sql: string): Promise<T> {
  const options = { sql, rowsAsArray: true, nestTables: false, namedPlaceholders: false, typeCast };
  return new Promise((resolve, reject) => {
    connection.query(options, (error: Error | null, result: T) => (error ? reject(error) : resolve(result)));
  });
}

const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;

/** With autocommit off, a connection is always in a transaction. */
export const showsTransaction = (status: number): boolean =>
  (status & IN_TRANSACTION) !== 0 || (status & AUTOCOMMIT) === 0;

/** The flags that a statement would have had with no transaction of ours round it. */
export const asAutocommitted = (status: number): number => (status & ~IN_TRANSACTION) | AUTOCOMMIT;

export async function sendForStatus(connection: NativeConnection, sql = 'do 0'): Promise<number> {
  return (await send<{ serverStatus: number }>(connection, sql)).serverStatus;
}
