import { setMaxListeners } from 'node:events';
import { detached } from '../../db/ambient.js';
import { listen } from '../../db/drivers/pg-session.js';
import { UserScope } from '../../db/scope.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { messageOf } from '../../schema/errors.js';
import { invalidInput } from '../../schema/options.js';
import { RUNS_CHANNEL, type RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';
import type { Continuations } from './continuations.js';
import type { Executor } from './executor.js';
import { Leases } from './leases.js';
import { Outcomes } from './outcomes.js';
import type { QuietLog } from './quiet-log.js';
import type { Settler } from './settle.js';
import { Slots } from './slots.js';
import { Sweeper, type Sweep, type SweepTasks } from './sweeper.js';
import { TimeLimits } from './time-limits.js';
import { checkWorkerOptions, type WorkerOptions } from './worker-options.js';

/** What all the workers of one engine share. */
export interface WorkerParts {
  readonly core: EngineCore;
  readonly table: RunTable;
  readonly announcer: Announcer;
  readonly settler: Settler;
  readonly executor: Executor;
  readonly continuations: Continuations;
  readonly sweepTasks: SweepTasks;
  readonly log: QuietLog;
  /** Those that are started or have a call under way. An idle one is left out, so that it can be collected. */
  readonly activeWorkers: Set<Worker>;
}

type StopListening = () => Promise<void>;

/** Runs effects and workflows. Any number of workers, in any number of processes, can share one database. */
export class Worker {
  private readonly sweepEveryMs: number;
  private readonly limits: TimeLimits;
  private readonly slots: Slots;
  private readonly sweeper: Sweeper;
  private readonly timeouts = new Set<NodeJS.Timeout>();
  private isStarted = false;
  private callsUnderWay = 0;
  private stopping = new AbortController();
  private listening: Promise<StopListening | undefined> | undefined;

  constructor(
    private readonly parts: WorkerParts,
    options?: WorkerOptions,
  ) {
    const { core, table, settler, executor, continuations, sweepTasks } = parts;
    const {
      concurrency = 10,
      leaseMs = 30_000,
      sweepEveryMs = 1000,
      transitionTimeoutMs,
    } = checkWorkerOptions(options);
    this.sweepEveryMs = sweepEveryMs;
    this.limits = new TimeLimits(core, transitionTimeoutMs);
    this.sweeper = new Sweeper(sweepTasks, this.report);
    this.slots = new Slots({
      concurrency,
      executor,
      leases: new Leases(core, table, leaseMs, this.report),
      outcomes: new Outcomes(core, settler, leaseMs),
      continueAfter: (run) =>
        continuations.tryToApply(run, { limits: this.limits, signal: this.stopping.signal }),
      onRoom: this.wake,
      onError: this.report,
    });
  }

  /** Works until `stop`. With a dispatcher it only sweeps, and the other queue's workers call `process`. */
  async start(): Promise<void> {
    if (this.isStarted) return;
    this.isStarted = true;
    this.parts.announcer.subscribe(this.wake);
    await this.runCall(async () => {
      // A database that has not been synced is the caller's to hear of. Later faults go to the logger.
      try {
        await this.parts.core.readOwn(async () => undefined);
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
    this.stopping.abort();
    this.parts.announcer.unsubscribe(this.wake);
    for (const timeout of this.timeouts) clearTimeout(timeout);
    this.timeouts.clear();
    await this.runCall(async () => {
      await this.sweeper.finish();
      const stopListening = await this.listening;
      await stopListening?.();
      this.listening = undefined;
      await this.slots.finish();
    });
  }

  /** Runs all that is due, and all that becomes due through it, and then returns. */
  async drain(): Promise<void> {
    if (this.parts.core.database.ambientScope() instanceof UserScope) {
      throw invalidInput('drain cannot be awaited inside a transaction, whose runs have not been committed.');
    }
    const sweep = this.beginSweep();
    await this.runCall(async () => {
      while (!sweep.signal.aborted) {
        const { done, errors } = await this.sweeper.sweepOnce(sweep);
        const ranAny = await this.slots.runUntilIdle(sweep.signal);
        if (done > 0 || ranAny) continue;
        // A task that fails, as a timer whose table is gone does, has not kept the others from their work.
        if (errors.length > 0) throw errors[0];
        return;
      }
    });
  }

  /** Runs one run, if it is queued and due. It is what a dispatcher's workers call. */
  process(runId: string): Promise<void> {
    return this.runCall(() => this.slots.process(runId));
  }

  /** Does the work of a call outside its caller's transaction, and where the engine's `close` can find it. */
  private async runCall(work: () => Promise<void>): Promise<void> {
    const { activeWorkers } = this.parts;
    this.callsUnderWay++;
    activeWorkers.add(this);
    try {
      await detached(work);
    } finally {
      this.callsUnderWay--;
      if (this.callsUnderWay === 0 && !this.isStarted) activeWorkers.delete(this);
    }
  }

  /** Looks for runs, at once or after a delay. The next tick is soon enough for those that are far off. */
  private readonly wake = (delayMs = 0): void => {
    if (!this.isStarted || this.parts.announcer.hasDispatcher) return;
    if (delayMs <= 0) this.slots.lookForRuns();
    else if (delayMs < this.sweepEveryMs) this.schedule(delayMs + 1, this.wake);
  };

  private readonly report = (error: unknown): void => {
    const message = `The worker met an error, and will try again: ${messageOf(error)}`;
    this.parts.log.log('error', 'worker', message, { error });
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
    this.schedule(this.sweepEveryMs, () => this.tick());
    void this.listenForRuns();
    this.sweeper.start(this.beginSweep());
  }

  private beginSweep(): Sweep {
    if (this.stopping.signal.aborted) this.stopping = new AbortController();
    const { signal } = this.stopping;
    // Any number of tasks may be waiting on it, which Node would take for a leak.
    setMaxListeners(0, signal);
    return { limits: this.limits, signal };
  }

  /** Where the database can tell of other processes' runs, listens for that. A tick replaces a lost connection. */
  private async listenForRuns(): Promise<void> {
    const { core, announcer } = this.parts;
    if (!core.database.dialect.notify || announcer.hasDispatcher || !this.isStarted) return;
    const onLost = (): undefined => {
      this.listening = undefined;
    };
    this.listening ??= listen(core.database.knex, RUNS_CHANNEL, () => this.wake(), onLost).catch(onLost);
    await this.listening;
  }
}
