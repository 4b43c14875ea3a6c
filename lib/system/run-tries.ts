// The tries that a run keeps, so that an operator can see afterwards what it took.
import type { RunRow, TryRecord } from './run-row.js';

const MOST_TRIES_KEPT = 25;

/** A run's tries with one more. Where there are too many, the oldest success goes before any failure does. */
export function withTry({ tries }: RunRow, latest: TryRecord): TryRecord[] {
  const earlier = tries ?? [];
  if (earlier.length < MOST_TRIES_KEPT) return [...earlier, latest];
  const oldestSuccess = earlier.findIndex(({ error }) => error === null);
  return [...earlier.toSpliced(Math.max(oldestSuccess, 0), 1), latest];
}

/** A run's tries, with the one that was under way. Its worker has not said how long that went on. */
export function withTryCutShort(run: RunRow, error: string, node?: string): TryRecord[] {
  return withTry(run, { startedMs: run.startedMs, durationMs: null, error, node });
}
