// A transition that a worker fires runs the user's callbacks, with a connection and the record's lock. One that hangs
// must hold up nothing else. So each gets a second at first, and one that needs longer is rolled back and tried again
// among the slow ones, which go one at a time.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Deadline } from '../../db/deadline.js';
import { poolSize } from '../../db/drivers/knex-pool.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { Semaphore } from './semaphore.js';

const QUICK_MS = 1000;
const DEFAULT_SLOW_MS = { sharedDatabase: 10_000, wholeDatabase: 2000 };

/** A try of a transition has run out of time, and has been rolled back. */
export class OutOfTime extends Error {
  constructor(
    limitMs: number,
    /** Whether it had all the time that there is to give. */
    readonly wasSlow: boolean,
  ) {
    super(`It took more than ${limitMs} ms${wasSlow ? ", which is the worker's transitionTimeoutMs" : ''}.`);
  }
}

/** Makes one try of a transition. */
export type Limit = <T>(work: () => Promise<T>) => Promise<T>;

/** One worker's limits on the transitions that it fires. */
export class TimeLimits {
  /** Whether a try keeps everyone else from the database, as it does on SQLite. */
  private readonly holdsDatabase: boolean;
  private readonly slowMs: number;
  private readonly connections: Semaphore;
  private restEndsAt = 0;

  constructor(
    private readonly core: EngineCore,
    slowMs: number | undefined,
  ) {
    const { dialect, knex } = core.database;
    this.holdsDatabase = dialect.hasSingleWriter || poolSize(knex) === 1;
    this.slowMs = slowMs ?? DEFAULT_SLOW_MS[this.holdsDatabase ? 'wholeDatabase' : 'sharedDatabase'];
    // The rest of the pool is for handlers, and for callbacks that query outside their transaction.
    this.connections = new Semaphore(this.holdsDatabase ? 1 : Math.floor(poolSize(knex) / 2));
  }

  /** For the transition that follows a run, in that run's own slot. */
  readonly afterRun: Limit = (work) => this.within(Math.min(QUICK_MS, this.slowMs), work);

  /** For a sweep. Once `signal` has aborted, a try that has not begun throws its reason. */
  quick(signal: AbortSignal): Limit {
    return async (work) => {
      try {
        return await this.connections.use(async () => {
          await nextTurn();
          signal.throwIfAborted();
          return this.afterRun(work);
        });
      } catch (error) {
        if (error instanceof OutOfTime) await this.rest(signal);
        throw error;
      }
    };
  }

  /** For those that have run out of time before. `signal` also cuts short the one that is under way. */
  slow(signal: AbortSignal): Limit {
    return async (work) => {
      await nextTurn();
      await this.rest(signal);
      signal.throwIfAborted();
      return this.within(this.slowMs, work, signal);
    };
  }

  private async within<T>(limitMs: number, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const fail = (): Error =>
      signal?.aborted ? (signal.reason as Error) : new OutOfTime(limitMs, limitMs === this.slowMs);
    const deadline = new Deadline(limitMs, true, {
      timedOut: () => Promise.resolve(fail()),
      cancelFailed: fail,
    });
    const cutShort = (): void => deadline.useUp();
    signal?.addEventListener('abort', cutShort);
    try {
      return await this.core.contexts.within({ deadline }, work);
    } finally {
      signal?.removeEventListener('abort', cutShort);
      if (deadline.error && this.holdsDatabase) this.restEndsAt = performance.now() + limitMs;
    }
  }

  /** After a try has kept everyone waiting in vain, they get the database for as long again. */
  private async rest(signal: AbortSignal): Promise<void> {
    const restMs = this.restEndsAt - performance.now();
    if (restMs > 0) await sleep(restMs, undefined, { signal }).catch(() => undefined);
  }
}
