import { WritegateError } from '../../schema/errors.js';

/** The refusal of a statement whose rows cannot all be seen. `reason` says why, and what to do instead. */
export function unjudgeable(reason: string, cause?: unknown): WritegateError {
  const message = `A write to a registered table cannot be judged, since ${reason}`;
  return new WritegateError('UNSUPPORTED_WRITE', message, {}, { cause });
}
