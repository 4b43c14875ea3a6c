// A transition that a worker fires runs the user's callbacks, with a connection and the record's lock. One that hangs
// must hold up nothing else. So each gets a quick try at first, and one that needs longer is rolled back and tried
// again among the slow ones of its timer or effect.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Deadline } from '../../db/deadline.js';
import { poolSize } from '../../db/drivers/knex-pool.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { Semaphore } from './semaphore.js';

/** A timer or an effect is suspect for a while after one of its tries has run out of time, since more may follow. */
const QUICK_MS = { usual: 1000, suspect: 100 };
const SUSPECT_FOR_MS = 60_000;
const DEFAULT_SLOW_MS = { sharedDatabase: 10_000, wholeDatabase: 2000 };
const ROLLBACK_GRACE_MS = 250;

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

/** A try was given up, or not begun, since its worker is stopping. */
export class Stopped extends Error {}

export interface TransitionTry {
  /** The timer or the effect that it is for. */
  readonly handler: string;
  /** Whether it has run out of time before. */
  readonly isSlow: boolean;
  /** Aborts when the worker is stopped. Only a try that is expected to be quick goes on then. */
  readonly signal: AbortSignal;
}

/** One worker's limits on the transitions that it fires. */
export class TimeLimits {
  /** Whether a try keeps everyone else from the database, as it does on SQLite. */
  private readonly holdsDatabase: boolean;
  private readonly slowMs: number;
  private readonly connections: { readonly quick: Semaphore; readonly slow: Semaphore };
  private readonly suspectUntil = new Map<string, number>();
  private restEndsAt = 0;

  constructor(
    private readonly core: EngineCore,
    slowMs: number | undefined,
  ) {
    const { dialect, knex } = core.database;
    const size = dialect.hasSingleWriter ? 1 : poolSize(knex);
    this.holdsDatabase = size === 1;
    this.slowMs = slowMs ?? DEFAULT_SLOW_MS[this.holdsDatabase ? 'wholeDatabase' : 'sharedDatabase'];
    // The rest of the pool is for handlers, and for callbacks that query outside their transaction.
    const share = (part: number): Semaphore => new Semaphore(Math.max(1, Math.floor(size * part)));
    const quick = share(1 / 2);
    this.connections = { quick, slow: this.holdsDatabase ? quick : share(1 / 3) };
  }

  /** Makes one try. It throws `OutOfTime`, `Stopped`, or what `work` does. */
  async run<T>(transitionTry: TransitionTry, work: () => Promise<T>): Promise<T> {
    const { handler, isSlow, signal } = transitionTry;
    const connections = this.connections[isSlow ? 'slow' : 'quick'];
    for (;;) {
      await connections.acquire();
      try {
        await nextTurn();
        const mayHang = isSlow || performance.now() < (this.suspectUntil.get(handler) ?? 0);
        if (mayHang && signal.aborted) throw new Stopped();
        if (!mayHang || performance.now() >= this.restEndsAt) {
          const quickMs = Math.min(QUICK_MS[mayHang ? 'suspect' : 'usual'], this.slowMs);
          return await this.runWithin(isSlow ? this.slowMs : quickMs, transitionTry, work);
        }
      } finally {
        connections.release();
      }
      await sleep(this.restEndsAt - performance.now(), undefined, { signal }).catch(() => undefined);
    }
  }

  private async runWithin<T>(
    limitMs: number,
    { handler, isSlow, signal }: TransitionTry,
    work: () => Promise<T>,
  ): Promise<T> {
    const fail = (): Error => {
      if (isSlow && signal.aborted) return new Stopped();
      this.suspectUntil.set(handler, performance.now() + SUSPECT_FOR_MS);
      // After a try has kept everyone waiting in vain, they get the database for as long again.
      if (this.holdsDatabase) this.restEndsAt = performance.now() + limitMs;
      return new OutOfTime(limitMs, limitMs === this.slowMs);
    };
    const errors = { timedOut: () => Promise.resolve(fail()), cancelFailed: fail };
    const deadline = new Deadline(limitMs, true, errors, ROLLBACK_GRACE_MS);
    const cutShort = (): void => deadline.useUp();
    if (isSlow) signal.addEventListener('abort', cutShort);
    try {
      return await this.core.contexts.within({ deadline }, work);
    } finally {
      signal.removeEventListener('abort', cutShort);
    }
  }
}
