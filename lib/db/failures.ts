import { messageOf, WritegateError } from '../schema/errors.js';
import type { Diagnosis, Dialect, DriverError } from './dialects/dialect.js';

/** An error of the database or its driver, with a stable code and no SQL. The original is its `cause`. */
export class DatabaseError extends WritegateError {
  constructor(
    readonly diagnosis: Diagnosis,
    message: string,
    details: Record<string, unknown> = {},
    cause?: unknown,
  ) {
    super(diagnosis.code, message, details, { cause });
    Object.defineProperty(this, 'diagnosis', { enumerable: false });
  }
}

export const RUN_SYNC = 'Run engine.sync() or `writegate migrate`.';

const OPENINGS: Record<string, string> = {
  CONFLICT: 'The write lost to another transaction, and may be tried again',
  DATABASE_UNAVAILABLE: 'The database is not available',
  DATABASE_FULL: 'The database is full',
  DATABASE_ERROR: 'The database reported an error',
};

export function translate(dialect: Dialect, error: unknown): WritegateError {
  if (error instanceof WritegateError) return error;
  const message = withoutSql(messageOf(error));
  const { code, errno, constraint, routine, sqlState, isUnsent, fatal } = (error ??
    {}) as Partial<DriverError>;
  // A function on the server may raise a code that looks like one of the socket's.
  const lost = !routine && typeof code === 'string' && /^(E[A-Z]+|PROTOCOL_\w+)$/.test(code);
  const diagnosis: Diagnosis = lost
    ? { code: 'DATABASE_UNAVAILABLE', fatal: true }
    : (dialect.diagnose({ code, errno, constraint, routine, sqlState, isUnsent, fatal, message }) ?? {
        code: 'DATABASE_ERROR',
      });
  const opening = OPENINGS[diagnosis.code] ?? 'The database refused the statement';
  const advice = diagnosis.code.endsWith('_MISSING') ? ` ${RUN_SYNC}` : '';
  return new DatabaseError(diagnosis, `${opening}: ${message.replace(/\.$/, '')}.${advice}`, {}, error);
}

/** The error for a connection that could not be had. */
export function unreachable(error: unknown): DatabaseError {
  const reason = messageOf(error) || String((error as DriverError).code);
  const message = `${OPENINGS.DATABASE_UNAVAILABLE}: ${reason.replace(/\.$/, '')}.`;
  return new DatabaseError({ code: 'DATABASE_UNAVAILABLE' }, message, {}, error);
}

/** MySQL quotes the part that it could not parse. */
function withoutSql(message: string): string {
  return message.replace(/; check the manual[^]*/, '');
}
