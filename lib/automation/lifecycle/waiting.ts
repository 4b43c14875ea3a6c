// Finds the records that have waited in a state for long enough.
import type { ObjectRead } from '../../pipeline/object-read.js';
import type { Key } from '../../schema/row.js';
import { allOf, among, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { CompiledLifecycle } from './lifecycle.js';

/** One record's wait. Any transition of the record ends it, since that gives the record another version. */
export interface Wait {
  readonly id: Key;
  readonly version: number;
}

/** The condition that a record has been in one of these states since an instant, or longer. */
export function hasWaited(
  table: Table,
  { columns }: CompiledLifecycle,
  states: readonly string[],
  since: string,
): Condition {
  const changedAt = table.columns.get(columns.changedAt)!;
  return allOf([
    among(table, table.columns.get(columns.field)!, states),
    { sql: `${changedAt.sql} <= ?`, params: [table.encode(changedAt, since)] },
  ]);
}

/** The longest waits in one state. The lifecycle's index on both columns gives them in order. */
export async function findWaits(
  { unit, table, compiled }: ObjectRead,
  lifecycle: CompiledLifecycle,
  state: string,
  since: string,
  limit: number,
): Promise<Wait[]> {
  const reader = table.reader([compiled.key, lifecycle.columns.version]);
  const order = table.columns.get(lifecycle.columns.changedAt)!.sql;
  const where = hasWaited(table, lifecycle, [state], since);
  const sql = `select ${reader.sql} from ${table.sql} where ${where.sql} order by ${order} limit ?`;
  const { rows } = await unit.query(sql, [...where.params, limit]);
  const records = rows.map((row) => reader.read(row));
  return records.map((record) => ({ id: record[compiled.key] as Key, version: lifecycle.versionOf(record) }));
}
