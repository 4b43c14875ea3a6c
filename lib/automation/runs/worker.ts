import { Type } from '@sinclair/typebox';
import { detached } from '../../db/ambient.js';
import { NO_CONTEXT } from '../../db/context.js';
import { listen } from '../../db/drivers/knex-pool.js';
import { UserScope } from '../../db/scope.js';
import { newId } from '../../pipeline/ids.js';
import { messageOf, WritegateError } from '../../schema/errors.js';
import { keysShape, shapeProblems } from '../../schema/shape.js';
import { RUNS_CHANNEL, type RunRow } from '../../system/runs.js';
import { tryContinuation } from './continuations.js';
import { execute, type Held } from './execute.js';
import { Outcomes } from './outcomes.js';
import type { RunQueue } from './queue.js';
import { sweep } from './sweep.js';

export interface WorkerOptions {
  /** How many runs at once. The default is 10. */
  readonly concurrency?: number;
  /** How long after a worker dies its runs are taken over. The default is 30 seconds. */
  readonly leaseMs?: number;
  /** How often to look for timers, lapsed leases and runs that nothing announced. The default is a second. */
  readonly sweepEveryMs?: number;
}

const Positive = Type.Integer({ minimum: 1, maximum: 2 ** 31 - 1 });
const OptionsShape = keysShape({}, { concurrency: Positive, leaseMs: Positive, sweepEveryMs: Positive });

/** Runs effects and workflows. Any number of workers, in any number of processes, can share one database. */
export class Worker {
  private readonly options: Required<WorkerOptions>;
  private readonly outcomes: Outcomes;
  private readonly active = new Map<Held, Promise<void>>();
  private readonly timers = new Set<NodeJS.Timeout>();
  private renewal: NodeJS.Timeout | undefined;
  private readonly processing = new Set<Promise<unknown>>();
  private started = false;
  private stops = 0;
  /** How many slots are taken. A run frees its own before its outcome is stored, so that the next claim overlaps that. */
  private taken = 0;
  private filling: Promise<number> | undefined;
  /** Whether there may be runs that the last claim did not see. */
  private mayHaveWork = false;
  private sweeping: Promise<unknown> | undefined;
  private listener: Promise<(() => Promise<void>) | undefined> | undefined;

  constructor(
    private readonly queue: RunQueue,
    options: WorkerOptions = {},
  ) {
    const [fault] = shapeProblems(OptionsShape, options);
    if (fault)
      throw new WritegateError('INVALID_CONFIG', `The worker's ${fault.path || 'options'} ${fault.message}`);
    const { concurrency = 10, leaseMs = 30_000, sweepEveryMs = 1000 } = options;
    this.options = { concurrency, leaseMs, sweepEveryMs };
    this.outcomes = new Outcomes(queue, leaseMs);
  }

  /** Works until `stop`. With a dispatcher it only sweeps, and the other queue's workers call `process`. */
  async start(): Promise<void> {
    if (this.started) return;
    this.started = true;
    this.queue.wakers.add(this.wake);
    await detached(async () => {
      // A database that has not been synced is the caller's to hear of. Later faults go to the logger.
      await this.queue.core
        .readOwn(async () => undefined)
        .catch(async (error: unknown) => {
          await this.stop();
          throw error;
        });
      await this.listenForRuns();
      this.tick();
    });
  }

  /** Takes no more runs, and waits for those that are under way. */
  async stop(): Promise<void> {
    this.started = false;
    this.stops++;
    this.queue.wakers.delete(this.wake);
    for (const timer of this.timers) clearTimeout(timer);
    this.timers.clear();
    await Promise.allSettled([this.sweeping, this.filling, ...this.processing]);
    await (
      await this.listener
    )?.();
    this.listener = undefined;
    while (this.active.size > 0) await Promise.all(this.active.values());
  }

  /** Runs all that is due, and all that becomes due through it, and then returns. */
  async drain(): Promise<void> {
    if (this.queue.core.database.ambientScope() instanceof UserScope) {
      throw new WritegateError(
        'INVALID_INPUT',
        'drain cannot be awaited inside a transaction, whose runs have not been committed.',
      );
    }
    await detached(async () => {
      const { stops } = this;
      for (let busy = true; busy && stops === this.stops;) {
        busy = (await sweep(this.queue)) > 0;
        while ((stops === this.stops && (await this.fill()) > 0) || this.active.size > 0) {
          busy = true;
          if (this.active.size > 0) await Promise.race(this.active.values());
        }
      }
    });
  }

  /** Runs one run, if it is queued and due. It is what a dispatcher's workers call. */
  async process(runId: string): Promise<void> {
    const work = detached(async () =>
      Promise.all((await this.claim(1, runId)).map((run) => this.begin(run))),
    );
    this.processing.add(work);
    await work.finally(() => this.processing.delete(work));
  }

  private readonly wake = (delayMs = 0): void => {
    if (!this.started || this.queue.dispatcher) return;
    if (delayMs > 0)
      return delayMs < this.options.sweepEveryMs ? this.later(delayMs + 1, this.wake) : undefined;
    this.mayHaveWork = true;
    if (!this.filling) this.fill().catch(this.report);
  };

  private readonly report = (error: unknown): void => {
    this.queue.core.logger.error(`The worker met an error, and will try again: ${messageOf(error)}`, {
      error,
    });
  };

  private later(delayMs: number, work: () => void): void {
    if (!this.started) return;
    const timer = setTimeout(() => this.timers.delete(timer) && work(), delayMs);
    this.timers.add(timer);
  }

  private tick(): void {
    if (!this.started) return;
    this.wake();
    // Polling has its own timer, so that a long sweep does not hold up new runs.
    this.later(this.options.sweepEveryMs, () => this.tick());
    this.sweeping ??= this.listenForRuns()
      .then(() => sweep(this.queue))
      .catch(this.report)
      .finally(() => (this.sweeping = undefined));
  }

  private async listenForRuns(): Promise<void> {
    const { database } = this.queue.core;
    if (!database.dialect.notify || this.queue.dispatcher || !this.started) return;
    const lost = (): undefined => (this.listener = undefined);
    await (this.listener ??= listen(database.knex, RUNS_CHANNEL, () => this.wake(), lost).catch(lost));
  }

  /** Claims runs for the free slots. One claim is under way at a time. */
  private fill(): Promise<number> {
    const claim = async (): Promise<number> => {
      const free = this.options.concurrency - this.taken;
      if (free <= 0) return 0;
      this.mayHaveWork = false;
      const runs = await this.claim(free);
      this.mayHaveWork ||= runs.length === free;
      for (const run of runs) void this.begin(run);
      return runs.length;
    };
    return (this.filling ??= claim().finally(() => {
      this.filling = undefined;
      if (this.mayHaveWork && this.taken < this.options.concurrency) this.wake();
    }));
  }

  private async claim(limit: number, id?: string): Promise<RunRow[]> {
    const { handlers, core, table } = this.queue;
    if (handlers.length === 0) return [];
    // A claim takes SQLite's one write lock, so it looks first.
    if (
      core.database.dialect.hasSingleWriter &&
      (await core.readOwn((unit) => table.due(unit, 'queued', handlers, 1))).length === 0
    )
      return [];
    return core.writeOwn((unit) => table.claim(unit, handlers, limit, newId(), this.options.leaseMs, id));
  }

  private begin(run: RunRow): Promise<void> {
    const held: Held = { run };
    const work = async (): Promise<{ stored?: Promise<void> }> => {
      const change = await execute(this.queue, held);
      const stored = change && this.outcomes.store(run, change);
      if (change?.continuation) await stored!.then(() => tryContinuation(this.queue, run));
      return { stored };
    };
    this.taken++;
    const done = work()
      .finally(() => {
        this.taken--;
        // Runs that finish together free their slots together, and one claim fills them all.
        if (this.mayHaveWork) process.nextTick(this.wake);
      })
      .then(({ stored }) => stored)
      .catch(this.report)
      .then(() => {
        this.active.delete(held);
        if (this.active.size === 0) this.renewal = void clearInterval(this.renewal);
      });
    this.active.set(held, done);
    this.renewal ??= setInterval(() => void this.renew().catch(this.report), this.options.leaseMs / 3);
    return done;
  }

  /** Extends the leases. A run that has been cancelled or taken over is told to stop. */
  private async renew(): Promise<void> {
    const { core, table } = this.queue;
    const change = { status: 'running', dueIn: this.options.leaseMs } as const;
    // The handlers may be holding every connection of the pool.
    await core.database.outsidePool(NO_CONTEXT, async (unit) => {
      for (const held of [...this.active.keys()]) {
        const { id, lease } = held.run;
        if (lease === null || (await table.change(unit, [id], change, lease)) > 0) continue;
        held.run.lease = null;
        held.abort?.(new Error('The run was cancelled or taken over.'));
      }
    });
  }
}
