import { invalidInput } from '../schema/options.js';
import { isDate } from '../schema/row.js';
import { show } from '../schema/wording.js';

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
