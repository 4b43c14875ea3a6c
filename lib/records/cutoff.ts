import { invalidInput } from '../schema/options.js';
import { isDate } from '../schema/row.js';
import { show } from '../schema/wording.js';

/** The instant that `olderThan` names: a Date, or an age in milliseconds. */
export function parseCutoff(olderThan: unknown, nowMs: number): number {
  let cutoff = NaN;
  if (isDate(olderThan)) cutoff = olderThan.getTime();
  else if (typeof olderThan === 'number' && olderThan >= 0) cutoff = nowMs - olderThan;
  if (Number.isFinite(cutoff)) return Math.max(0, Math.floor(cutoff));
  throw invalidInput(`olderThan must be a Date or an age in milliseconds, not ${show(olderThan)}.`);
}
