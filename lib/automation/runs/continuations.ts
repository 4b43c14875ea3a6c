import type { Lock } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import type { Continuation, RunRow } from '../../system/run-row.js';
import type { RunChange, RunTable } from '../../system/runs.js';
import { waitAfter } from './retry-policy.js';
import { errorText } from './storable.js';
import type { Sweep } from './sweeper.js';
import type { Tenants } from './tenants.js';
import { OutOfTime, Stopped } from './time-limits.js';

/** A transition is `superseded` if its record has moved on, or is gone. */
export type Continued = 'applied' | 'superseded';

/** Fires the transition that a row of the table is waiting to make. */
export interface Continuer {
  /** It works in the transaction of `ctx`, and throws if the transition is blocked. */
  fire(run: RunRow, transition: string, ctx: WriteContext): Promise<Continued>;
  logBlocked(run: RunRow, error: unknown): void;
}

const needsMoreTime = (error: unknown): boolean => error instanceof OutOfTime && !error.wasSlow;

/** A transition that has only moved over to the slow ones has not been refused. */
export const isWorthLogging = (error: unknown): boolean => !needsMoreTime(error);

/** A transition has been refused. It stays pending, and each wait for its next try is longer than the last. */
export function afterRefusal(continuation: Continuation, error: unknown): RunChange {
  const tries = continuation.tries + 1;
  const change = {
    continuation: { ...continuation, tries, error: errorText(error) },
    dueIn: waitAfter(tries),
  };
  return needsMoreTime(error) ? { ...change, isSlow: 1, dueIn: 0 } : change;
}

/** Tries the transitions that are pending in the table of runs: those that follow effects, and blocked timers. */
export class Continuations {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly tenants: Tenants,
    private readonly findContinuer: (run: RunRow) => Continuer,
  ) {}

  /** Fires a run's transition, if it is still pending. If that is blocked, it is postponed, and the reason is thrown. */
  async apply(run: RunRow): Promise<void> {
    try {
      await this.fireForTenant(run, 'update');
    } catch (error) {
      await this.postpone(run.id, error);
      throw error;
    }
  }

  /** `apply` for a worker, which passes over a run that another holds, and only logs. It gives whether it tried. */
  async tryToApply(run: RunRow, { limits, signal }: Sweep): Promise<boolean> {
    try {
      const transitionTry = { handler: run.handler, isSlow: run.isSlow !== null, signal };
      return await limits.run(transitionTry, () => this.fireForTenant(run, 'skip'));
    } catch (error) {
      if (error instanceof Stopped) return false;
      if (isWorthLogging(error)) this.findContinuer(run).logBlocked(run, error);
      await this.postpone(run.id, error);
      return true;
    }
  }

  private async fireForTenant(run: RunRow, lock: Lock): Promise<boolean> {
    const searchPath = await this.tenants.findSearchPath(run);
    const fire = (): Promise<boolean> => this.fireIfPending(run.id, lock);
    return searchPath ? this.core.contexts.within({ searchPath }, fire) : fire();
  }

  /** The transition and the mark that it has been made commit together, so it is made once. */
  private fireIfPending(id: string, lock: Lock): Promise<boolean> {
    const { core, table } = this;
    return core.database.transaction(core.contexts.resolve(), async ({ trx }) => {
      const ctx = core.contexts.resolve({ trx, actor: SYSTEM_ACTOR });
      const run = await core.writeOwn((unit) => table.find(unit, id, lock), ctx);
      if (run?.continuation?.state !== 'pending') return false;
      const state = await this.findContinuer(run).fire(run, run.continuation.transition, ctx);
      await core.writeOwn((unit) => this.settle(unit, run, state), ctx);
      return true;
    });
  }

  /** A timer's row is there only while it is blocked. */
  private async settle(
    unit: UnitOfWork,
    { id, status, continuation }: RunRow,
    state: Continued,
  ): Promise<void> {
    if (status === 'blocked') return this.table.remove(unit, [id]);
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
