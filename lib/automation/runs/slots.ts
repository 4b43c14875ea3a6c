import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RunRow } from '../../system/run-row.js';
import type { Executor } from './executor.js';
import type { HeldRun, Leases } from './leases.js';
import type { Outcomes } from './outcomes.js';

export interface SlotsOptions {
  readonly concurrency: number;
  readonly executor: Executor;
  readonly leases: Leases;
  readonly outcomes: Outcomes;
  /** Tries the transition that follows a run whose outcome has been stored. */
  readonly continueAfter: (run: RunRow) => Promise<unknown>;
  /** Is called when slots are free and there may be runs for them. */
  readonly onRoom: () => void;
  readonly onError: (error: unknown) => void;
}

/** The runs that one worker has under way, and its claims for more. */
export class Slots {
  /** A run frees its slot before its outcome is stored, so that the next claim overlaps that. */
  private takenSlots = 0;
  /** Whether there may be runs that the last claim did not see. */
  private mayHaveWork = false;
  private isRefillDue = false;
  private filling: Promise<number> | undefined;
  private readonly running = new Set<Promise<void>>();
  private readonly processing = new Set<Promise<void>>();

  constructor(private readonly options: SlotsOptions) {}

  /** Claims runs for the free slots, now or as soon as there are any. */
  lookForRuns(): void {
    this.mayHaveWork = true;
    if (!this.filling) this.fill().catch(this.options.onError);
  }

  /** Runs one run, if it is queued, due and the first of its line. */
  async process(runId: string): Promise<void> {
    const work = this.claimAndRun(runId);
    this.processing.add(work);
    await work.finally(() => this.processing.delete(work));
  }

  /** Runs all that can be claimed, and gives whether there was anything. */
  async runUntilIdle(signal: AbortSignal): Promise<boolean> {
    for (let ranAny = false; ; ranAny = true) {
      const claimed = signal.aborted ? 0 : await this.fill();
      if (this.mayHaveWork && this.freeSlots > 0 && !signal.aborted) await nextTurn();
      else if (this.running.size > 0) await Promise.race(this.running);
      else if (claimed === 0) return ranAny;
    }
  }

  /** Waits for the claims and the runs that are under way. */
  async finish(): Promise<void> {
    await Promise.allSettled([this.filling, ...this.processing]);
    while (this.running.size > 0) await Promise.all(this.running);
  }

  /** A kill loses every outcome that has not been stored, so claims may run only so far ahead of those. */
  private get freeSlots(): number {
    const { concurrency } = this.options;
    return Math.min(concurrency - this.takenSlots, 2 * concurrency - this.running.size);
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
   * Asks for more once the event loop has had a turn, which a synchronous driver would otherwise never give it.
   * Runs that finish together have freed their slots by then, and one claim fills them all.
   */
  private refill(): void {
    if (!this.mayHaveWork || this.isRefillDue || this.freeSlots <= 0) return;
    this.isRefillDue = true;
    setImmediate(() => {
      this.isRefillDue = false;
      this.options.onRoom();
    });
  }

  private async claimAndBegin(): Promise<number> {
    const { leases, executor } = this.options;
    const { freeSlots } = this;
    if (freeSlots <= 0) return 0;
    this.mayHaveWork = false;
    const { runs, mayBeMore } = await leases.claim(executor.handlers, freeSlots);
    if (mayBeMore) this.mayHaveWork = true;
    for (const run of runs) void this.begin(run);
    return runs.length;
  }

  private async claimAndRun(runId: string): Promise<void> {
    const { leases, executor } = this.options;
    let taken = await leases.claim(executor.handlers, 1, runId);
    // The run before it may have ended since it was passed over, and then only a sweep would hand it over again.
    if (taken.runs.length === 0 && taken.mayBeMore) taken = await leases.claim(executor.handlers, 1, runId);
    await Promise.all(taken.runs.map((run) => this.begin(run)));
  }

  /** Starts a claimed run. The promise settles once its outcome is stored, and never rejects. */
  private begin(run: RunRow): Promise<void> {
    const { leases, onError } = this.options;
    const held = leases.hold(run);
    const done = this.runInSlot(held)
      .catch(onError)
      .then(() => {
        this.running.delete(done);
        leases.release(held);
        this.refill();
      });
    this.running.add(done);
    return done;
  }

  private async runInSlot(held: HeldRun): Promise<void> {
    const { executor, outcomes, continueAfter } = this.options;
    let storing: Promise<void> | undefined;
    this.takenSlots++;
    try {
      const change = await executor.execute(held);
      storing = change ? outcomes.store(held.run, change) : outcomes.letGo(held.run);
      if (change?.continuation) {
        await storing;
        await continueAfter(held.run);
      }
    } finally {
      this.takenSlots--;
      this.refill();
    }
    await storing;
  }
}
