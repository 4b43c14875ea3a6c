// Stores what has become of runs: they are queued again, or they end and leave their lines.
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { staysInLine, toCancelled } from '../../system/run-cancellation.js';
import type { RunRow } from '../../system/run-row.js';
import type { ChangeOptions, RunChange, RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';

const OUT_OF_LINE = { orderKey: null, turn: null };

/** Runs under one lease that get the same change, apart from their tries. */
export interface Group {
  readonly lease: string;
  readonly change: RunChange;
  readonly runs: RunRow[];
}

export class Settler {
  constructor(
    private readonly table: RunTable,
    private readonly announcer: Announcer,
    private readonly now: () => Date,
  ) {}

  /** Stores the outcomes that a worker has gathered. It is all that its unit does. */
  async settleGroups(unit: UnitOfWork, groups: readonly Group[]): Promise<void> {
    const isFinal = groups.length === 1;
    if (!isFinal && unit.dialect.onlyLockingReadsAreCurrent) {
      await this.table.lines.lock(
        unit,
        groups.flatMap(({ runs }) => runs.map(({ id }) => id)),
      );
    }
    for (const { lease, change, runs } of groups) await this.settle(unit, runs, change, { lease, isFinal });
  }

  /** Gives runs one change and each its own tries. It announces those that may be claimed as a result. */
  async settle(
    unit: UnitOfWork,
    runs: readonly RunRow[],
    change: RunChange,
    given: Pick<ChangeOptions, 'lease' | 'isFinal'> = {},
  ): Promise<void> {
    const { table, announcer } = this;
    const ids = runs.map(({ id }) => id);
    const options = { ...given, tries: runs.map(({ tries }) => tries) };
    let changed = 0;
    if (change.status === 'queued') {
      changed = await table.change(unit, ids, change, options);
      unit.afterCommit(announcer.prepare(runs, change.dueIn!));
    } else {
      const ending = { ...change, ...OUT_OF_LINE, finishedMs: this.now().getTime() };
      // Most runs have none held behind them, and then this one statement is all.
      if (runs.every(({ turn }) => turn === null)) {
        changed = await table.change(unit, ids, ending, { ...options, unlessAwaited: true });
      }
      if (changed < ids.length) {
        await this.passTurns(unit, ids);
        changed += await table.change(unit, ids, ending, options);
      }
    }
    // The others have been cancelled or taken over while their handlers ran.
    if (changed < ids.length) await this.letGo(unit, ids);
  }

  async cancel(unit: UnitOfWork, run: RunRow): Promise<void> {
    if (!staysInLine(run)) await this.passTurns(unit, [run.id]);
    await this.table.change(unit, [run.id], toCancelled(run, this.now()));
  }

  /** No handler is at work on these runs any more, so those that were cancelled while running leave their lines. */
  async letGo(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    const cancelled = await this.table.lockCancelled(unit, ids);
    if (cancelled.length === 0) return;
    await this.passTurns(unit, cancelled);
    await this.table.change(unit, cancelled, { ...OUT_OF_LINE, dueMs: null });
  }

  private async passTurns(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    const next = await this.table.lines.passTurns(unit, ids);
    unit.afterCommit(this.announcer.prepare(next));
  }
}
