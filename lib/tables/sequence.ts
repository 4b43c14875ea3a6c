import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Table } from './table.js';

/**
 * Keeps a table's sequence ahead of the keys that inserts supply. No rollback takes that back, so it is done only
 * for rows that the database has accepted.
 */
export class SequenceFollower {
  private highest: bigint | undefined;

  constructor(
    private readonly unit: UnitOfWork,
    private readonly table: Table,
  ) {}

  get isBehind(): boolean {
    return this.highest !== undefined;
  }

  note(keys: readonly unknown[]): void {
    if (!this.table.needsSequenceAdvanced) return;
    for (const key of keys.map(String).filter((text) => /^-?\d+$/.test(text))) {
      if (this.highest === undefined || BigInt(key) > this.highest) this.highest = BigInt(key);
    }
  }

  async catchUp(): Promise<void> {
    const { unit, table } = this;
    const target = { table: table.sql, column: table.key.facts.name, key: String(this.highest) };
    this.highest = undefined;
    await table.dialect.advanceSequence!(unit.rows, target, unit.ctx.isDryRun !== true);
  }
}
