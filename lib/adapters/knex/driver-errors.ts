import { DatabaseError } from '../../db/failures.js';

/** An application that was written for knex catches the database's errors by their driver's codes. */
export function toDriversError(error: unknown): unknown {
  return error instanceof DatabaseError && error.cause instanceof Error ? error.cause : error;
}

export function throwDriversError(error: unknown): never {
  throw toDriversError(error);
}
