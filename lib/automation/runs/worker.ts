import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../../db/ambient.js';
import { listen } from '../../db/drivers/pg-session.js';
import { UserScope } from '../../db/scope.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { messageOf } from '../../schema/errors.js';
import { invalidInput, Is, optionsChecker, type OptionType } from '../../schema/options.js';
import type { RunRow } from '../../system/run-row.js';
import { RUNS_CHANNEL, type RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';
import type { Continuations } from './continuations.js';
import type { Executor } from './executor.js';
import { Leases, type HeldRun, type Taken } from './leases.js';
import { Outcomes } from './outcomes.js';
import type { Settler } from './settle.js';
import type { Sweeper } from './sweeper.js';

export interface WorkerOptions {
  /** How many runs at once. The default is 10. */
  readonly concurrency?: number;
  /** How long after a worker dies its runs are taken over. The default is 30 seconds. */
  readonly leaseMs?: number;
  /** How often to look for timers, lapsed leases and runs that nothing announced. The default is a second. */
  readonly sweepEveryMs?: number;
}

/** Node runs a timeout at once if its delay is longer than this. */
const LARGEST_OPTION = 2 ** 31 - 1;

const BOUNDED_COUNT: OptionType = {
  expected: `a whole number of at least 1 and at most ${LARGEST_OPTION}`,
  accepts: (value) => Is.positiveCount.accepts(value) && (value as number) <= LARGEST_OPTION,
};

const checkWorkerOptions = optionsChecker<WorkerOptions>(
  "the worker's options",
  { concurrency: BOUNDED_COUNT, leaseMs: BOUNDED_COUNT, sweepEveryMs: BOUNDED_COUNT },
  'INVALID_CONFIG',
);

type StopListening = () => Promise<void>;

/** Runs effects and workflows. Any number of workers, in any number of processes, can share one database. */
export class Worker {
  private readonly concurrency: number;
  private readonly sweepEveryMs: number;
  private readonly leases: Leases;
  private readonly outcomes: Outcomes;
  private isStarted = false;
  private stopCount = 0;
  /** A run frees its slot before its outcome is stored, so that the next claim overlaps that. */
  private takenSlots = 0;
  /** Whether there may be runs that the last claim did not see. */
  private mayHaveWork = false;
  private isRefillDue = false;

  // All that is under way, which `stop` ends or waits for.
  private readonly running = new Set<Promise<void>>();
  private readonly processing = new Set<Promise<void>>();
  private readonly timeouts = new Set<NodeJS.Timeout>();
  private filling: Promise<number> | undefined;
  private sweeping: Promise<unknown> | undefined;
  private listening: Promise<StopListening | undefined> | undefined;

  constructor(
    private readonly core: EngineCore,
    table: RunTable,
    private readonly announcer: Announcer,
    settler: Settler,
    private readonly executor: Executor,
    private readonly continuations: Continuations,
    private readonly sweeper: Sweeper,
    options?: WorkerOptions,
  ) {
    const { concurrency = 10, leaseMs = 30_000, sweepEveryMs = 1000 } = checkWorkerOptions(options);
    this.concurrency = concurrency;
    this.sweepEveryMs = sweepEveryMs;
    this.leases = new Leases(core, table, leaseMs, this.report);
    this.outcomes = new Outcomes(core, settler, leaseMs);
  }

  /** Works until `stop`. With a dispatcher it only sweeps, and the other queue's workers call `process`. */
  async start(): Promise<void> {
    if (this.isStarted) return;
    this.isStarted = true;
    this.announcer.subscribe(this.wake);
    await detached(async () => {
      // A database that has not been synced is the caller's to hear of. Later faults go to the logger.
      try {
        await this.core.readOwn(async () => undefined);
      } catch (error) {
        await this.stop();
        throw error;
      }
      await this.listenForRuns();
      this.tick();
    });
  }

  /** Takes no more runs, and waits for those that are under way. */
  async stop(): Promise<void> {
    this.isStarted = false;
    this.stopCount++;
    this.announcer.unsubscribe(this.wake);
    for (const timeout of this.timeouts) clearTimeout(timeout);
    this.timeouts.clear();
    await Promise.allSettled([this.sweeping, this.filling, ...this.processing]);
    const stopListening = await this.listening;
    await stopListening?.();
    this.listening = undefined;
    while (this.running.size > 0) await Promise.all(this.running);
  }

  /** Runs all that is due, and all that becomes due through it, and then returns. */
  async drain(): Promise<void> {
    if (this.core.database.ambientScope() instanceof UserScope) {
      throw invalidInput('drain cannot be awaited inside a transaction, whose runs have not been committed.');
    }
    const { stopCount } = this;
    const isStopped = (): boolean => this.stopCount !== stopCount;
    await detached(async () => {
      while (!isStopped()) {
        const swept = await this.sweeper.sweep();
        const ranAny = await this.runUntilIdle(isStopped);
        if (swept === 0 && !ranAny) return;
      }
    });
  }

  /** Runs one run, if it is queued and due. It is what a dispatcher's workers call. */
  async process(runId: string): Promise<void> {
    const work = detached(async () => {
      const claim = (): Promise<Taken> => this.leases.claim(this.executor.handlers, 1, runId);
      let taken = await claim();
      // The run before it may have ended since it was passed over, and then nothing else would hand it over soon.
      if (taken.runs.length === 0 && taken.mayBeMore) taken = await claim();
      await Promise.all(taken.runs.map((run) => this.begin(run)));
    });
    this.processing.add(work);
    await work.finally(() => this.processing.delete(work));
  }

  private async runUntilIdle(isStopped: () => boolean): Promise<boolean> {
    let ranAny = false;
    for (;;) {
      const claimed = isStopped() ? 0 : await this.fill();
      const mayHaveWork = this.mayHaveWork && !isStopped();
      if (claimed === 0 && this.running.size === 0 && !mayHaveWork) return ranAny;
      ranAny = true;
      await (this.running.size > 0 && !(mayHaveWork && this.freeSlots > 0)
        ? Promise.race(this.running)
        : nextTurn());
    }
  }

  /** Looks for runs, at once or after a delay. The next tick is soon enough for those that are far off. */
  private readonly wake = (delayMs = 0): void => {
    if (!this.isStarted || this.announcer.hasDispatcher) return;
    if (delayMs > 0) {
      if (delayMs < this.sweepEveryMs) this.schedule(delayMs + 1, this.wake);
      return;
    }
    this.mayHaveWork = true;
    if (!this.filling) this.fill().catch(this.report);
  };

  private readonly report = (error: unknown): void => {
    this.core.logger.error(`The worker met an error, and will try again: ${messageOf(error)}`, { error });
  };

  private schedule(delayMs: number, work: () => void): void {
    if (!this.isStarted) return;
    const timeout = setTimeout(() => {
      this.timeouts.delete(timeout);
      work();
    }, delayMs);
    this.timeouts.add(timeout);
  }

  private tick(): void {
    if (!this.isStarted) return;
    this.wake();
    // The next tick does not wait for this sweep, so that a long one does not hold up new runs.
    this.schedule(this.sweepEveryMs, () => this.tick());
    this.sweeping ??= this.listenForRuns()
      .then(() => this.sweeper.sweep())
      .catch(this.report)
      .finally(() => {
        this.sweeping = undefined;
      });
  }

  /** Where the database can tell of other processes' runs, listens for that. A tick replaces a lost connection. */
  private async listenForRuns(): Promise<void> {
    const { database } = this.core;
    if (!database.dialect.notify || this.announcer.hasDispatcher || !this.isStarted) return;
    const onLost = (): undefined => {
      this.listening = undefined;
    };
    this.listening ??= listen(database.knex, RUNS_CHANNEL, () => this.wake(), onLost).catch(onLost);
    await this.listening;
  }

  /** Claims runs for the free slots, and gives their number. One claim is under way at a time. */
  private fill(): Promise<number> {
    this.filling ??= this.claimAndBegin().finally(() => {
      this.filling = undefined;
      this.refill();
    });
    return this.filling;
  }

  /**
   * Claims more once the event loop has had a turn, which a synchronous driver would otherwise never give it.
   * Runs that finish together have freed their slots by then, and one claim fills them all.
   */
  private refill(): void {
    if (!this.mayHaveWork || this.isRefillDue || this.freeSlots <= 0) return;
    this.isRefillDue = true;
    setImmediate(() => {
      this.isRefillDue = false;
      this.wake();
    });
  }

  /** A kill loses every outcome that has not been stored, so claims may run only so far ahead of those. */
  private get freeSlots(): number {
    return Math.min(this.concurrency - this.takenSlots, 2 * this.concurrency - this.running.size);
  }

  private async claimAndBegin(): Promise<number> {
    const { freeSlots } = this;
    if (freeSlots <= 0) return 0;
    this.mayHaveWork = false;
    const { runs, mayBeMore } = await this.leases.claim(this.executor.handlers, freeSlots);
    if (mayBeMore) this.mayHaveWork = true;
    for (const run of runs) void this.begin(run);
    return runs.length;
  }

  /** Starts a claimed run. The promise settles once its outcome is stored, and never rejects. */
  private begin(run: RunRow): Promise<void> {
    const held = this.leases.hold(run);
    const done = this.runInSlot(held)
      .catch(this.report)
      .then(() => {
        this.running.delete(done);
        this.leases.release(held);
        this.refill();
      });
    this.running.add(done);
    return done;
  }

  private async runInSlot(held: HeldRun): Promise<void> {
    let storing: Promise<void> | undefined;
    this.takenSlots++;
    try {
      const change = await this.executor.execute(held);
      storing = change && this.outcomes.store(held.run, change);
      if (change?.continuation) {
        await storing;
        await this.continuations.tryToApply(held.run);
      }
    } finally {
      this.takenSlots--;
      this.refill();
    }
    await storing;
  }
}
