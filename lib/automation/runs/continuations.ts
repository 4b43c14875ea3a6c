import { SYSTEM_ACTOR } from '../../schema/actor.js';
import type { RunRow } from '../../system/runs.js';
import { errorText } from './execute.js';
import type { RunQueue } from './queue.js';
import { backoffMs } from './runner.js';

/**
 * Fires a finished run's transition, if it is still pending, and marks it so in the same transaction.
 * If that is blocked, it stays pending for a later sweep, and the error is thrown.
 */
export async function applyContinuation(
  queue: RunQueue,
  id: string,
  lock: 'update' | 'skip',
): Promise<boolean> {
  const { core, table } = queue;
  let pending: RunRow['continuation'] | undefined;
  try {
    return await core.database.transaction(core.contexts.resolve(), async ({ trx }) => {
      const ctx = core.contexts.resolve({ trx, actor: SYSTEM_ACTOR });
      const run = await core.writeOwn((unit) => table.find(unit, id, lock), ctx);
      if (run?.continuation?.state !== 'pending') return false;
      pending = run.continuation;
      const { transition, tries } = pending;
      const state = await queue.continuer!(run, transition, {
        ...ctx,
        cause: { runId: id, depth: run.depth },
      });
      const change = { continuation: { state, transition, tries: tries + 1 }, dueIn: null };
      await core.writeOwn((unit) => table.change(unit, [id], change), ctx);
      return true;
    });
  } catch (error) {
    if (pending) await postpone(queue, id, error);
    throw error;
  }
}

function postpone({ core, table }: RunQueue, id: string, error: unknown): Promise<void> {
  return core.writeOwn(async (unit) => {
    const continuation = (await table.find(unit, id, 'update'))?.continuation;
    if (continuation?.state !== 'pending') return;
    const tries = continuation.tries + 1;
    await table.change(unit, [id], {
      continuation: { ...continuation, tries, error: errorText(error) },
      dueIn: backoffMs({}, tries),
    });
  });
}

/** `applyContinuation` for the worker, which logs a blocked one and goes on. */
export function tryContinuation(queue: RunQueue, { id, handler }: RunRow): Promise<boolean> {
  return applyContinuation(queue, id, 'skip').catch((error: unknown) => {
    queue.core.logger.warn(
      `What follows the ${handler} (run ${id}) is blocked, and will be tried again: ${errorText(error)}`,
      { runId: id, error },
    );
    return false;
  });
}
