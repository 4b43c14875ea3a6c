import { WritegateError } from '../schema/errors.js';

/** The refusal of a write that the pipeline cannot judge. `reason` says why, and what to do instead. */
export function cannotJudge(object: string, reason: string): WritegateError {
  const message = `${object}: this write cannot be checked, because ${reason}`;
  return new WritegateError('UNSUPPORTED_WRITE', message, { object });
}
