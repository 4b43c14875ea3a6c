import type { EngineCore } from '../../pipeline/engine-core.js';
import type { RowStatus, RunRow } from '../../system/run-row.js';
import { withTryCutShort } from '../../system/run-tries.js';
import type { RunChange, RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';
import { afterEnding, afterFailedTry } from './run-changes.js';
import { isStep, listReadyHandlers, type Runners } from './runner.js';
import type { Settler } from './settle.js';
import { MOST_PER_SWEEP, type SweepTask } from './sweeper.js';
import { nodeOf } from './nodes.js';

/** Finds the runs that have been lost: with their worker, or by the queue that they were handed to. */
export class Recovery {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly announcer: Announcer,
    private readonly settler: Settler,
    private readonly runners: Runners,
  ) {}

  listTasks(): SweepTask[] {
    const tasks = [
      { name: 'lapsed', run: () => this.takeOverLapsed() },
      { name: 'cancelled', run: () => this.letGoOfCancelled() },
    ];
    if (this.announcer.hasDispatcher) tasks.push({ name: 'undispatched', run: () => this.dispatchQueued() });
    return tasks;
  }

  /** This takes no lock, so an idle sweep never holds up a writer. */
  private async findDue(status: RowStatus): Promise<RunRow[]> {
    const handlers = listReadyHandlers(this.runners);
    if (handlers.length === 0) return [];
    return this.core.readOwn((unit) =>
      this.table.due.find(unit, { status, handlers, limit: MOST_PER_SWEEP }),
    );
  }

  /** Puts the runs of dead workers back in the queue, or fails them if that was their last try. */
  private async takeOverLapsed(): Promise<number> {
    const lapsed = await this.findDue('running');
    if (lapsed.length === 0) return 0;
    const handlers = listReadyHandlers(this.runners);
    return this.core.writeOwn(async (unit) => {
      const runs = await this.table.due.find(
        unit,
        { status: 'running', handlers, limit: MOST_PER_SWEEP },
        'skip',
      );
      for (const run of runs) await this.settler.settle(unit, [run], this.afterLapse(run));
      return runs.length;
    });
  }

  /** A run that was cancelled while running holds up its line until its lease ends, if its worker has died. */
  private async letGoOfCancelled(): Promise<number> {
    const ids = (await this.findDue('cancelled')).map(({ id }) => id);
    if (ids.length > 0) await this.core.writeOwn((unit) => this.settler.letGo(unit, ids));
    return ids.length;
  }

  private afterLapse(run: RunRow): RunChange {
    const runner = this.runners.get(run.handler)!;
    const next = runner.next(run);
    if (!isStep(next)) return afterEnding(runner, run, next);
    const error = 'Its worker stopped, or lost its lease.';
    run.tries = withTryCutShort(run, error, nodeOf(next));
    return afterFailedTry(this.core.logger, runner, run, { step: next, error, isCrash: true });
  }

  /** The sweep does not wait for the other queue's answer, and counts nothing as done. */
  private async dispatchQueued(): Promise<number> {
    const runs = await this.findDue('queued');
    void this.announcer.dispatch(runs.map(({ id, attempt }) => ({ id, attempt, delayMs: 0 })));
    return 0;
  }
}
