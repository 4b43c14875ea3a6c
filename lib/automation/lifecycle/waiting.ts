// The records that are waiting in a lifecycle's timed states.
import type { ObjectRead } from '../../pipeline/object-read.js';
import type { Row } from '../../schema/row.js';
import { among } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { CompiledLifecycle } from './lifecycle.js';

/** The rows that have been in a state since an instant or longer, longest first. The index on both columns finds them. */
export async function findWaiting(
  unit: ObjectRead['unit'],
  table: Table,
  { field, changedAt }: CompiledLifecycle['columns'],
  state: string,
  since: string,
  limit: number,
): Promise<Row[]> {
  const column = table.columns.get(changedAt)!;
  const { sql, params } = among(table, table.columns.get(field)!, [state]);
  const { rows } = await unit.query(
    `select ${table.whole.sql} from ${table.sql} where ${sql} and ${column.sql} <= ? order by ${column.sql} limit ?`,
    [...params, table.encode(column, since), limit],
  );
  return rows.map((row) => table.whole.read(row));
}
