import type { EngineCore } from '../../pipeline/engine-core.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import type { Continuation, RunChange, RunRow, RunTable } from '../../system/runs.js';
import { waitAfter } from './retry-policy.js';
import { errorText } from './storable.js';

/** Fires the transition that a row of the table is waiting to make. */
export interface Continuer {
  /** It works in the transaction of `ctx`, and throws if the transition is blocked. */
  fire(run: RunRow, transition: string, ctx: WriteContext): Promise<'applied' | 'superseded'>;
  logBlocked(run: RunRow, error: unknown): void;
}

/** A transition has been refused. It stays pending, and each wait for its next try is longer than the last. */
export function afterRefusal(continuation: Continuation, error: unknown): RunChange {
  const tries = continuation.tries + 1;
  return { continuation: { ...continuation, tries, error: errorText(error) }, dueIn: waitAfter(tries) };
}

/** Tries the transitions that are pending in the table of runs. */
export class Continuations {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly findContinuer: (run: RunRow) => Continuer,
  ) {}

  /**
   * Fires a run's transition, if it is still pending, and marks it so in the same transaction. If that is
   * blocked, it stays pending for a later sweep, and the error is thrown.
   */
  async apply({ id }: RunRow, lock: 'update' | 'skip'): Promise<boolean> {
    const { core, table } = this;
    let wasTried = false;
    try {
      return await core.database.transaction(core.contexts.resolve(), async ({ trx }) => {
        const ctx = core.contexts.resolve({ trx, actor: SYSTEM_ACTOR });
        const run = await core.writeOwn((unit) => table.find(unit, id, lock), ctx);
        if (run?.continuation?.state !== 'pending') return false;
        wasTried = true;
        const { transition, tries } = run.continuation;
        const state = await this.findContinuer(run).fire(run, transition, ctx);
        const change = { continuation: { state, transition, tries: tries + 1 }, dueIn: null };
        await core.writeOwn((unit) => table.change(unit, [id], change), ctx);
        return true;
      });
    } catch (error) {
      if (wasTried) await this.postpone(id, error);
      throw error;
    }
  }

  /** `apply` for a worker, which passes over a run that another holds, and logs one that is blocked. */
  async tryToApply(run: RunRow): Promise<boolean> {
    try {
      return await this.apply(run, 'skip');
    } catch (error) {
      this.findContinuer(run).logBlocked(run, error);
      return false;
    }
  }

  private postpone(id: string, error: unknown): Promise<void> {
    const { core, table } = this;
    return core.writeOwn(async (unit) => {
      const run = await table.find(unit, id, 'update');
      if (run?.continuation?.state !== 'pending') return;
      await table.change(unit, [id], afterRefusal(run.continuation, error));
    });
  }
}
