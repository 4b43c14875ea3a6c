import { invalidInput } from '../schema/options.js';
import { isDate } from '../schema/row.js';
import { show } from '../schema/wording.js';

/** A caller's page size. */
export function checkLimit(limit: unknown = 100): number {
  if (Number.isSafeInteger(limit) && (limit as number) > 0) return limit as number;
  throw invalidInput(`limit must be a whole number above 0, not ${show(limit)}.`);
}

/** The instant that `olderThan` names: a Date, or an age in milliseconds. */
export function parseCutoff(olderThan: unknown, nowMs: number): number {
  const cutoff = isDate(olderThan)
    ? olderThan.getTime()
    : typeof olderThan === 'number' && olderThan >= 0
      ? nowMs - olderThan
      : NaN;
  if (Number.isFinite(cutoff)) return Math.max(0, Math.floor(cutoff));
  throw invalidInput(`olderThan must be a Date or an age in milliseconds, not ${show(olderThan)}.`);
}
