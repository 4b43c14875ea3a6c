// The tries that a run keeps, so that an operator can see afterwards what it took.
import type { RunRow, TryRecord } from '../../system/run-row.js';
import type { Step } from './runner.js';

const MOST_TRIES_KEPT = 25;

/** The node of a workflow that a step stands for. An effect has none. */
export const nodeOf = ({ type, key }: Step): string | undefined => (type === 'effect' ? undefined : key);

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

/** The node of a workflow that ended a failed run, by throwing or by terminating it. */
export function findFailedNode({ steps, tries, error }: RunRow): string | null {
  const lastStep = steps?.at(-1);
  if (lastStep?.terminate === 'failure') return lastStep.key;
  // A run can also fail between two tries, as when its workflow has changed.
  const lastTry = tries?.at(-1);
  return lastTry?.error === error ? (lastTry.node ?? null) : null;
}
