import type { RunRow } from './run-row.js';
import { withTryCutShort } from './run-tries.js';

/**
 * A handler learns of a cancel only when its lease is next renewed, and may write until then. So its run stays in its
 * line, and keeps the end of its lease as `dueMs`, until its worker lets go of it or that time has come.
 */
export const staysInLine = ({ status, orderKey }: RunRow): boolean =>
  status === 'running' && orderKey !== null;

/** What cancelling makes of an unfinished run. Without its lease, a handler that is running cannot store what it gives. */
export function toCancelled(run: RunRow, now: Date): Partial<RunRow> {
  const tries = run.status === 'running' ? withTryCutShort(run, 'It was cancelled.') : run.tries;
  const cancelled = { status: 'cancelled', lease: null, tries, finishedMs: now.getTime() } as const;
  return staysInLine(run) ? cancelled : { ...cancelled, dueMs: null, orderKey: null, turn: null };
}
