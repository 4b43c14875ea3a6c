import type { EngineCore } from '../../pipeline/engine-core.js';
import type { RowStatus, RunRow } from '../../system/run-row.js';
import type { RunChange, RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';
import type { Continuations } from './continuations.js';
import { afterEnding, afterFailedTry } from './run-changes.js';
import { isStep, listReadyHandlers, type Runners } from './runner.js';
import type { Settler } from './settle.js';
import { nodeOf, withTryCutShort } from './tries.js';

/** How many things of one kind a sweep takes on. */
export const MOST_PER_SWEEP = 200;

/** What a sweep asks of a lifecycle's timer. */
export interface SweptTimer {
  /** What its blocked waits are stored under. */
  readonly handler: string;
  /** Fires it for the records that have waited long enough, and gives how many it tried. */
  fireDue(): Promise<number>;
}

/** Does the work that no commit announces: lapsed leases, blocked transitions and timers. */
export class Sweeper {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly announcer: Announcer,
    private readonly settler: Settler,
    private readonly runners: Runners,
    private readonly continuations: Continuations,
    private readonly timers: readonly SweptTimer[],
  ) {}

  /** Gives how much it did. */
  async sweep(): Promise<number> {
    const handlers = listReadyHandlers(this.runners);
    let done = await this.takeOverLapsed(handlers);
    done += await this.tryPending('succeeded', handlers);
    done += await this.tryPending('failed', handlers);
    const timerHandlers = this.timers.map(({ handler }) => handler);
    done += await this.tryPending('blocked', timerHandlers);
    for (const timer of this.timers) done += await timer.fireDue();
    if (this.announcer.hasDispatcher) await this.dispatchQueued(handlers);
    return done;
  }

  /** This takes no lock, so an idle sweep never holds up a writer. */
  private async findDue(status: RowStatus, handlers: readonly string[]): Promise<RunRow[]> {
    if (handlers.length === 0) return [];
    return this.core.readOwn((unit) => this.table.due(unit, status, handlers, MOST_PER_SWEEP));
  }

  /** Puts the runs of dead workers back in the queue, or fails them if that was their last try. */
  private async takeOverLapsed(handlers: readonly string[]): Promise<number> {
    const { core, table } = this;
    const lapsed = await this.findDue('running', handlers);
    if (lapsed.length === 0) return 0;
    return core.writeOwn(async (unit) => {
      const runs = await table.due(unit, 'running', handlers, MOST_PER_SWEEP, 'skip');
      for (const run of runs) await this.settler.settle(unit, [run], this.afterLapse(run));
      return runs.length;
    });
  }

  private afterLapse(run: RunRow): RunChange {
    const runner = this.runners.get(run.handler)!;
    const next = runner.next(run);
    if (!isStep(next)) return afterEnding(runner, run, next);
    const error = 'Its worker stopped, or lost its lease.';
    run.tries = withTryCutShort(run, error, nodeOf(next));
    return afterFailedTry(this.core.logger, runner, run, { step: next, error, isCrash: true });
  }

  private async tryPending(status: RowStatus, handlers: readonly string[]): Promise<number> {
    let done = 0;
    for (const run of await this.findDue(status, handlers)) {
      if (await this.continuations.tryToApply(run)) done++;
    }
    return done;
  }

  /** The other queue may have lost a run, or never have been told of it. The sweep does not wait for its answer. */
  private async dispatchQueued(handlers: readonly string[]): Promise<void> {
    const runs = await this.findDue('queued', handlers);
    void this.announcer.dispatch(runs.map(({ id, attempt }) => ({ id, attempt, delayMs: 0 })));
  }
}
