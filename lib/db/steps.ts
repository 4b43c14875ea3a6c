// Logic that needs the database, written without a connection. It is a generator that yields each statement and
// is given its result, so the same code can be run on knex's pool, on another library's connection, or synchronously.
import type { Result } from './drivers/driver.js';

/**
 * Until the transaction ends, `share` keeps a row from being deleted, and `read` from being changed. `update` does so
 * too, and can be held by only one transaction. `delete` also keeps other rows from coming to point to it.
 * `skip` is `update`, but passes over rows that another transaction holds.
 */
export type Lock = 'none' | 'share' | 'read' | 'update' | 'delete' | 'skip';

export interface Statement {
  readonly sql: string;
  readonly params: readonly unknown[];
  /** The lock that a SELECT takes. A call that only reads takes none. */
  readonly lock?: Lock;
  /** Whether this text will be run again, so that it is worth keeping prepared. The default is true. */
  readonly keep?: boolean;
  /** Set for a read that is as good outside the write's transaction, so that none is opened for its sake. */
  readonly withoutBegin?: boolean;
}

/** Work that gives a `T`, once whoever runs it has answered what it needs. */
export type Steps<T, Need = Statement> = Generator<Need, T, unknown>;

export function* execute(statement: Statement): Steps<Result> {
  return (yield statement) as Result;
}
