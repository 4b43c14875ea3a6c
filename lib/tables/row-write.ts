import { NeedsLocks } from '../db/retry.js';
import type { Row } from '../schema/row.js';

/** One row to insert, or to update if it has a `previous`. A list of them is all of one sort. */
export interface RowWrite {
  readonly previous: Row | null;
  readonly values: Row;
  /** The version of `previous`, if it was read with no lock. */
  readonly version?: string;
  /** Set for an insert whose key we have just made, so that no record can have had it before. */
  readonly hasNewKey?: boolean;
}

export function setsNothing({ previous, values }: RowWrite): boolean {
  return previous !== null && Object.keys(values).length === 0;
}

/** Starts the call again with locks if its row was read without one, since what follows takes several statements. */
export function restartUnlessLocked(writes: readonly RowWrite[]): void {
  if (writes[0]?.version !== undefined) throw new NeedsLocks();
}
