import { anyOf, OwnTable } from './own-table.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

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

export async function recall(
  unit: UnitOfWork,
  by: 'seedKey' | 'rowKey',
  keys: readonly string[],
): Promise<Map<string, Remembered>> {
  if (keys.length === 0) return new Map();
  const { sql, params } = anyOf(unit, by, keys);
  return new Map(
    (await SEEDS.select(unit, `where ${sql}${unit.lock('update')}`, params)).map((row) => [row[by], row]),
  );
}

/** Replaces what was remembered under these seed keys. */
export async function remember(unit: UnitOfWork, rows: readonly Remembered[]): Promise<void> {
  if (rows.length === 0) return;
  await SEEDS.remove(
    unit,
    anyOf(
      unit,
      'seedKey',
      rows.map(({ seedKey }) => seedKey),
    ),
  );
  await SEEDS.add(unit, rows);
}
