import type { Caveats } from '../db/dialects/facts.js';
import { WritegateError } from '../schema/errors.js';

/** The refusal of a write that the pipeline cannot judge. `reason` says why, and what to do instead. */
export function cannotJudge(object: string, reason: string): WritegateError {
  const message = `${object}: this write cannot be checked, because ${reason}`;
  return new WritegateError('UNSUPPORTED_WRITE', message, { object });
}

/** A write and its history commit together, and what the database computes is judged after it is written. */
export function explainMissingRollback({ engineWithoutRollback: engine }: Caveats): string | undefined {
  return engine && `its table's engine, ${engine}, cannot roll a write back. Convert the table to InnoDB.`;
}
