// `.timeout()` covers all the statements that a write turns into, and fails with the errors that knex would give.
import { Deadline } from '../../db/deadline.js';
import { DatabaseError } from '../../db/failures.js';
import { compileForReport, createTimeoutError, type Builder, type Client } from './knex-internals.js';

/** The deadline that a builder asks for, if any. `client` is an unguarded one. */
export function readDeadline(client: Client, builder: Builder): Deadline | undefined {
  const timeout = builder._timeout;
  if (!timeout) return undefined;
  const describe = (error: Error, message: string): Error => {
    const { sql, bindings } = compileForReport(builder);
    return Object.assign(error, { message, sql: client.positionBindings(sql), bindings, timeout });
  };
  return new Deadline(timeout, builder._cancelOnTimeout === true, {
    async timedOut() {
      const message = `Defined query timeout of ${timeout}ms exceeded when running query.`;
      return describe(await createTimeoutError(client), message);
    },
    cancelFailed(thrown) {
      const cause = thrown instanceof DatabaseError ? thrown.cause : thrown;
      const error = cause instanceof Error ? cause : new Error(String(cause));
      return describe(error, `After query timeout of ${timeout}ms exceeded, cancelling of query failed.`);
    },
  });
}
