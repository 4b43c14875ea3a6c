// The sweep tasks that try again the transitions which are pending: those that follow effects, and blocked timers.
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { DueQuery, RunTable } from '../../system/runs.js';
import type { Continuations } from './continuations.js';
import { listReadyHandlers, type Runners } from './runner.js';
import { MOST_PER_SWEEP, type Sweep, type SweepTask } from './sweeper.js';

type Rows = Pick<DueQuery, 'status' | 'handlers'>;

/** Each timer has a task to itself, so that one with many blocked records holds up no other. */
export function listPendingTasks(
  core: EngineCore,
  table: RunTable,
  continuations: Continuations,
  runners: Runners,
  timerHandlers: readonly string[],
): SweepTask[] {
  async function tryDue({ limits, signal }: Sweep, kinds: readonly Rows[], isSlow: boolean): Promise<number> {
    const limit = isSlow ? limits.slow(signal) : limits.quick(signal);
    let done = 0;
    for (const { status, handlers } of kinds) {
      if (handlers.length === 0) continue;
      const runs = await core.readOwn((unit) =>
        table.due(unit, { status, handlers, isSlow, limit: MOST_PER_SWEEP }),
      );
      for (const run of runs) {
        if (signal.aborted) return done;
        if (await continuations.tryToApply(run, limit, signal)) done++;
      }
    }
    return done;
  }

  const afterRuns = (): Rows[] => {
    const handlers = listReadyHandlers(runners);
    return [
      { status: 'succeeded', handlers },
      { status: 'failed', handlers },
    ];
  };
  const blocked = (handlers: readonly string[]): Rows => ({ status: 'blocked', handlers });
  return [
    (sweep) => tryDue(sweep, afterRuns(), false),
    ...timerHandlers.map(
      (handler): SweepTask =>
        (sweep) =>
          tryDue(sweep, [blocked([handler])], false),
    ),
    (sweep) => tryDue(sweep, [...afterRuns(), blocked(timerHandlers)], true),
  ];
}
