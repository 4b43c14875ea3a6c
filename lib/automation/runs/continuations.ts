import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import type { Continuation, RunChange, RunRow, RunTable } from '../../system/runs.js';
import { waitAfter } from './retry-policy.js';
import { errorText } from './storable.js';

/** A transition is `superseded` if its record has moved on, or is gone. */
export type Continued = 'applied' | 'superseded';

/** Fires the transition that a row of the table is waiting to make. */
export interface Continuer {
  /** It works in the transaction of `ctx`, and throws if the transition is blocked. */
  fire(run: RunRow, transition: string, ctx: WriteContext): Promise<Continued>;
  logBlocked(run: RunRow, error: unknown): void;
}

interface Attempt {
  readonly wasTried: boolean;
  readonly refusal?: { readonly error: unknown };
}

/** A transition has been refused. It stays pending, and each wait for its next try is longer than the last. */
export function afterRefusal(continuation: Continuation, error: unknown): RunChange {
  const tries = continuation.tries + 1;
  return { continuation: { ...continuation, tries, error: errorText(error) }, dueIn: waitAfter(tries) };
}

/** Tries the transitions that are pending in the table of runs: those that follow effects, and blocked timers. */
export class Continuations {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly findContinuer: (run: RunRow) => Continuer,
  ) {}

  /** Fires a run's transition, if it is still pending. If that is blocked, it throws the reason. */
  async apply(run: RunRow): Promise<void> {
    const { refusal } = await this.attempt(run, 'update');
    if (refusal) throw refusal.error;
  }

  /** `apply` for a worker, which passes over a run that another holds, and only logs. It gives whether it tried. */
  async tryToApply(run: RunRow): Promise<boolean> {
    try {
      const { wasTried, refusal } = await this.attempt(run, 'skip');
      if (refusal) this.findContinuer(run).logBlocked(run, refusal.error);
      return wasTried;
    } catch (error) {
      this.findContinuer(run).logBlocked(run, error);
      return false;
    }
  }

  /** The transition and the mark that it has been made commit together, so it is made once. */
  private async attempt({ id }: RunRow, lock: 'update' | 'skip'): Promise<Attempt> {
    const { core, table } = this;
    let wasTried = false;
    try {
      await core.database.transaction(core.contexts.resolve(), async ({ trx }) => {
        const ctx = core.contexts.resolve({ trx, actor: SYSTEM_ACTOR });
        const run = await core.writeOwn((unit) => table.find(unit, id, lock), ctx);
        if (run?.continuation?.state !== 'pending') return;
        wasTried = true;
        const state = await this.findContinuer(run).fire(run, run.continuation.transition, ctx);
        await core.writeOwn((unit) => this.settle(unit, run, state), ctx);
      });
      return { wasTried };
    } catch (error) {
      if (!wasTried) throw error;
      await this.postpone(id, error);
      return { wasTried, refusal: { error } };
    }
  }

  /** A timer's row is there only while it is blocked. */
  private async settle(
    unit: UnitOfWork,
    { id, status, continuation }: RunRow,
    state: Continued,
  ): Promise<void> {
    if (status === 'blocked') return this.table.remove(unit, id);
    const { transition, tries } = continuation!;
    await this.table.change(unit, [id], {
      continuation: { state, transition, tries: tries + 1 },
      dueIn: null,
    });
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
