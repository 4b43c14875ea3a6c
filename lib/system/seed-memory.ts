import type { UnitOfWork } from '../db/unit-of-work.js';
import { latest } from './history.js';
import { anyOf, having, OwnTable } from './own-table.js';

/** What a seed record was when it was last loaded. */
export interface Remembered {
  /** A hash of its object, its scope and its natural key. */
  seedKey: string;
  /** A hash of what tells its row from any that later gets the same id. */
  rowKey: string;
  recordId: string;
  /** A hash of each field's seed value. */
  hashes: Record<string, string>;
}

export const SEEDS = new OwnTable<Remembered>('writegate_seeds', {
  seedKey: 'name',
  rowKey: 'name',
  recordId: 'name',
  hashes: 'json',
});

/**
 * What has been loaded into one table. Where tenants' tables can share a name, the stored keys end in the
 * table's schema. Keys with no such ending are from a release that did not tell tenants apart. They may be
 * any tenant's, so they are never replaced, and they count for each tenant that has nothing newer.
 */
export class SeedMemory {
  private readonly suffix: string;

  constructor(
    private readonly unit: UnitOfWork,
    tableSchema: string | null,
  ) {
    this.suffix = tableSchema === null ? '' : `@${tableSchema}`;
  }

  async recall(by: 'seedKey' | 'rowKey', keys: readonly string[]): Promise<Map<string, Remembered>> {
    const found = new Map<string, Remembered>();
    if (keys.length === 0) return found;
    const { unit, suffix } = this;
    const wanted = suffix === '' ? keys : keys.flatMap((key) => [key, key + suffix]);
    const { sql, params } = anyOf(unit, by, wanted);
    for (const stored of await SEEDS.select(unit, `where ${sql}${unit.lock('update')}`, params)) {
      const memory = {
        ...stored,
        seedKey: withoutSuffix(stored.seedKey),
        rowKey: withoutSuffix(stored.rowKey),
      };
      if (stored[by].endsWith(suffix) || !found.has(memory[by])) found.set(memory[by], memory);
    }
    return found;
  }

  /** Replaces what was remembered under these seed keys. */
  async remember(memories: readonly Remembered[]): Promise<void> {
    if (memories.length === 0) return;
    const { unit, suffix } = this;
    const rows = memories.map((memory) => ({
      ...memory,
      seedKey: memory.seedKey + suffix,
      rowKey: memory.rowKey + suffix,
    }));
    const seedKeys = rows.map(({ seedKey }) => seedKey);
    await SEEDS.remove(unit, anyOf(unit, 'seedKey', seedKeys));
    await SEEDS.add(unit, rows);
  }

  /** Deletes those memories of a record's id that `isMeant` picks, and gives their number. Other objects may use that id too. */
  async forget(
    recordId: string,
    isMeant: (memory: Pick<Remembered, 'rowKey' | 'hashes'>) => Promise<boolean>,
  ): Promise<number> {
    const { unit, suffix } = this;
    const lock = unit.lock(latest(unit.dialect));
    let count = 0;
    for (const { seedKey, rowKey, hashes } of await SEEDS.select(unit, `where record_id = ?${lock}`, [
      recordId,
    ])) {
      const ending = seedKey.slice(withoutSuffix(seedKey).length);
      if (ending !== '' && ending !== suffix) continue;
      if (await isMeant({ rowKey: withoutSuffix(rowKey), hashes })) {
        count += await SEEDS.remove(unit, having({ seedKey }));
      }
    }
    return count;
  }
}

function withoutSuffix(key: string): string {
  return key.split('@', 1)[0]!;
}
