// When a unit of work that has failed is run again.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dialect } from './dialects/dialect.js';
import { DatabaseError } from './failures.js';

const MOST_ATTEMPTS = 12;
const MOST_STALE_ATTEMPTS = 3;

/** Thrown by a write that read its row with no lock and cannot finish that way. The next attempt takes locks. */
export class NeedsLocks extends Error {}

/** Whether an error may come from a table that has changed since it was read. */
export const isStale = (error: unknown): boolean =>
  error instanceof DatabaseError && error.diagnosis.stale === true;

/** What a retry depends on, of the unit of work that failed. */
interface FailedUnit {
  readonly dialect: Dialect;
  readonly canRunAgain: boolean;
  readonly isJoined: boolean;
  readonly isSynchronous: boolean;
}

/** Decides whether to try again, and waits if that gives the next attempt a better chance. */
export function shouldRetry(unit: FailedUnit, error: unknown, attempt: number): boolean | Promise<boolean> {
  if (!unit.canRunAgain) return false;
  if (error instanceof NeedsLocks) return true;
  if (isStale(error)) return attempt < MOST_STALE_ATTEMPTS;
  if (!(error instanceof DatabaseError) || error.code !== 'CONFLICT') return false;
  // A deadlock in the caller's transaction is theirs to retry, and a lock that timed out has been waited for.
  if (unit.isJoined || error.diagnosis.hasWaited || attempt >= MOST_ATTEMPTS) return false;
  return !unit.isSynchronous && sleep(Math.random() * 2 ** Math.min(attempt, 8), true);
}

/** Waits for SQLite's lock with the event loop free, since its holder may be in this very process. */
export async function retryWhileBusy(attempt: () => unknown, patienceMs: number): Promise<void> {
  const start = Date.now();
  for (;;) {
    try {
      await attempt();
      return;
    } catch (error) {
      const isBusy = error instanceof DatabaseError && error.diagnosis.busy === true;
      if (!isBusy || Date.now() - start > patienceMs) throw error;
      await sleep(1 + Math.random() * 4);
    }
  }
}
