import type { RunStatus, RunRow } from '../../system/runs.js';
import { tryContinuation } from './continuations.js';
import { afterFailure, ended } from './execute.js';
import type { RunQueue } from './queue.js';
import { isStep } from './runner.js';

const MOST_PER_SWEEP = 200;

/** Puts the runs of dead workers back in the queue, or fails them if that was their last try. */
function takeOver(queue: RunQueue, handlers: readonly string[]): Promise<number> {
  return queue.core.writeOwn(async (unit) => {
    const runs = await queue.table.due(unit, 'running', handlers, MOST_PER_SWEEP, 'skip');
    for (const run of runs) {
      const next = queue.runners.get(run.handler)!.next(run);
      const change = isStep(next)
        ? afterFailure(queue, run, next, 'Its worker stopped, or lost its lease.', true)
        : ended(queue, run, next);
      await queue.table.change(unit, [run.id], queue.stamped(change));
    }
    queue.announce(unit, runs);
    return runs.length;
  });
}

/** Does what no commit announces: lapsed leases, blocked continuations, timers. Gives how much it did. */
export async function sweep(queue: RunQueue): Promise<number> {
  const { handlers, core, table } = queue;
  // These take no lock, so an idle sweep never holds up a writer.
  const due = async (status: RunStatus): Promise<RunRow[]> =>
    handlers.length === 0 ? [] : core.readOwn((unit) => table.due(unit, status, handlers, MOST_PER_SWEEP));
  let done = (await due('running')).length > 0 ? await takeOver(queue, handlers) : 0;
  for (const run of [...(await due('succeeded')), ...(await due('failed'))])
    done += Number(await tryContinuation(queue, run));
  for (const sweepTask of queue.sweepTasks) done += await sweepTask();
  if (queue.dispatcher)
    void queue.dispatch((await due('queued')).map(({ id, attempt }) => ({ id, attempt, delayMs: 0 })));
  return done;
}
