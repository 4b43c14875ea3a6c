// The sweep tasks that try again the transitions which are pending: those that follow effects, and blocked timers.
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { PendingGroup } from '../../system/due-runs.js';
import type { RunTable } from '../../system/runs.js';
import type { Continuations } from './continuations.js';
import { MOST_PER_SWEEP, type Sweep, type SweepTask } from './sweeper.js';

export class PendingTransitions {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly continuations: Continuations,
    private readonly listHandlers: () => readonly string[],
  ) {}

  /** Each timer and each effect that has any due gets tasks of its own, so that it holds up no other. */
  async findTasks(): Promise<SweepTask[]> {
    const handlers = this.listHandlers();
    if (handlers.length === 0) return [];
    const groups = await this.core.readOwn((unit) => this.table.due.listPending(unit, handlers));
    return groups.map((group) => ({
      name: JSON.stringify(group),
      run: (sweep) => this.tryDue(group, sweep),
    }));
  }

  private async tryDue({ status, handler, isSlow }: PendingGroup, sweep: Sweep): Promise<number> {
    const query = { status, handlers: [handler], isSlow, limit: MOST_PER_SWEEP };
    let done = 0;
    for (const run of await this.core.readOwn((unit) => this.table.due.find(unit, query))) {
      if (sweep.signal.aborted) break;
      if (await this.continuations.tryToApply(run, sweep)) done++;
    }
    return done;
  }
}
