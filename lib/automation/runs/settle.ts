// Stores what has become of runs: they are queued again, or they end and leave their lines.
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { RunRow } from '../../system/run-row.js';
import type { ChangeOptions, RunChange, RunTable } from '../../system/runs.js';
import type { Announcer } from './announcer.js';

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
    if (change.status === 'queued') {
      await table.change(unit, ids, change, options);
      unit.afterCommit(announcer.prepare(runs, change.dueIn!));
      return;
    }

    const ending = { ...change, finishedMs: this.now().getTime(), orderKey: null, turn: null };
    // Most runs have none held behind them, and then this one statement is all.
    if (runs.every(({ turn }) => turn === null)) {
      const ended = await table.change(unit, ids, ending, { ...options, unlessAwaited: true });
      if (ended === ids.length) return;
    }
    const next = await table.lines.passTurns(unit, ids);
    await table.change(unit, ids, ending, options);
    unit.afterCommit(announcer.prepare(next));
  }
}
