import { anyOf, OwnTable } from './own-table.js';
import type { Session } from './session.js';

/** What a seed record was when it was last loaded. */
export interface Remembered {
  /** A hash of its object, its scope and its natural key. */
  seedKey: string;
  recordId: string;
  /** A hash of each field's seed value. */
  hashes: Record<string, string>;
}

export const SEEDS = new OwnTable<Remembered>(
  'writegate_seeds',
  { seedKey: 'name', recordId: 'name', hashes: 'json' },
  { primaryKey: ['seed_key'] },
);

export async function recall(
  session: Session,
  seedKeys: readonly string[],
): Promise<Map<string, Remembered>> {
  if (seedKeys.length === 0) return new Map();
  const { sql, params } = anyOf(session, 'seedKey', seedKeys);
  const rows = await SEEDS.select(session, `where ${sql}${session.lock('update')}`, params);
  return new Map(rows.map((row) => [row.seedKey, row]));
}

export async function remember(
  session: Session,
  rows: readonly Remembered[],
  replaced: readonly string[],
): Promise<void> {
  if (replaced.length > 0) await SEEDS.remove(session, anyOf(session, 'seedKey', replaced));
  await SEEDS.add(session, rows);
}
