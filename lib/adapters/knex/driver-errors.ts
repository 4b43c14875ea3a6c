import { DatabaseError } from '../../db/failures.js';

/** An application that was written for knex catches the database's errors by their driver's codes. */
export function throwDriversError(error: unknown): never {
  throw error instanceof DatabaseError && error.cause instanceof Error ? error.cause : error;
}
