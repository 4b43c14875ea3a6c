// What has happened to some records since a point in their history. A record's entries are written under its
// lock, so their ids ascend, whatever the clocks say.
import { execute, type Steps } from '../db/steps.js';
import type { Key } from '../schema/row.js';
import type { Table } from '../tables/table.js';
import { trackedFieldIn } from './history-entry.js';
import { latest, type Source } from './history.js';
import { inTableSchema } from './table-schema.js';

export interface LaterEntry {
  readonly field: string;
  /** Whether it is a change of a tracked field, and not a move or the mark of a delete. */
  readonly isTracked: boolean;
  readonly source: Source;
  readonly atMs: number;
}

/**
 * The id of the last entry of the key in `value`. Asked for many keys at once, PostgreSQL would read the
 * whole table, as long as it has no statistics.
 */
function lastIdSql({ dialect }: Table): string {
  return `(select max(id) from writegate_history where record_id = ${dialect.exactText('value')} and object = ?)`;
}

/** An id that no entry of these locked records is above, and that all their later ones will be. */
export function* readLastHistoryId(table: Table, keys: readonly Key[]): Steps<number> {
  const { dialect, object } = table;
  const list = dialect.list(keys.map(String));
  const statement = dialect.listed
    ? { sql: `select max(${lastIdSql(table)}) from ${dialect.listed}`, params: [object.name, list] }
    : {
        sql: `select max(id) from writegate_history where ${dialect.among('record_id')} and object = ?`,
        params: [list, object.name],
      };
  const { rows } = yield* execute({ ...statement, keep: false });
  return Number(rows[0]![0] ?? 0);
}

/** The entries of these locked records that come after an id, oldest first, by key. */
export function* readLaterEntries(
  table: Table,
  keys: readonly Key[],
  afterId: number,
): Steps<Map<string, LaterEntry[]>> {
  const { dialect, object } = table;
  const entries = new Map<string, LaterEntry[]>();
  const candidates = yield* narrowKeys(table, keys.map(String), afterId);
  if (candidates.length === 0) return entries;
  const { rows } = yield* execute({
    sql: `select record_id, field, source, at_ms from writegate_history
      where ${dialect.among('record_id')} and object = ? and id > ? and ${inTableSchema(table)} order by id`,
    params: [dialect.list(candidates), object.name, afterId],
    lock: latest(dialect),
    keep: false,
  });
  for (const [key, stored, source, atMs] of rows as [string, string, Source, unknown][]) {
    if (!entries.has(key)) entries.set(key, []);
    const tracked = trackedFieldIn(stored);
    entries
      .get(key)!
      .push({ field: tracked ?? stored, isTracked: tracked !== undefined, source, atMs: Number(atMs) });
  }
  return entries;
}

/** Leaves out keys that have no later entry, as most have not. */
function* narrowKeys(table: Table, keys: readonly string[], afterId: number): Steps<readonly string[]> {
  const { dialect, object } = table;
  if (!dialect.listed) return keys;
  const { rows } = yield* execute({
    sql: `select value from ${dialect.listed} where ${lastIdSql(table)} > ?`,
    params: [dialect.list(keys), object.name, afterId],
    keep: false,
  });
  return rows.flat() as string[];
}
