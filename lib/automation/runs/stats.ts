import type { RunCount } from '../../system/run-counts.js';
import { parseHandler } from './run.js';

/** How one effect, workflow or timer is doing. */
export interface RunStats {
  kind: 'effect' | 'workflow' | 'timer';
  name: string;
  /** The runs that wait: for a worker, for a retry, or for an earlier run of their record. */
  queued: number;
  running: number;
  /** The runs that have failed for good, and have been neither retried nor pruned. */
  failed: number;
  /** The transitions that are pending: a timer's that were refused, or those that follow an effect. */
  blocked: number;
  /** How long ago the oldest of the queued runs was first queued. */
  oldestWaitMs: number | null;
}

/** Those of `known` that have no rows are listed too, so that a gauge comes back to zero. */
export function toStats(known: Iterable<string>, counts: readonly RunCount[], now: Date): RunStats[] {
  const handlers = new Set([...known, ...counts.map(({ handler }) => handler)]);
  return [...handlers].sort().map((handler) => {
    const stats: RunStats = {
      ...parseHandler(handler),
      queued: 0,
      running: 0,
      failed: 0,
      blocked: 0,
      oldestWaitMs: null,
    };
    for (const { what, count, oldestMs } of counts.filter((each) => each.handler === handler)) {
      stats[what] += count;
      if (what === 'queued') stats.oldestWaitMs = Math.max(0, now.getTime() - oldestMs);
    }
    return stats;
  });
}
