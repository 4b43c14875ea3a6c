import type { Row } from '../../schema/row.js';
import { allOf, among, type Condition } from '../../tables/select.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Table } from '../../tables/table.js';

/** The state field of a lifecycle, and the column that says since when a row has been in its state. */
interface Columns {
  readonly field: string;
  readonly changedAt: string;
}

/** The rows that have been in a state since an instant or longer, longest first. The index on both columns finds them. */
export async function findWaiting(
  unit: UnitOfWork,
  table: Table,
  { field, changedAt }: Columns,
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

function unarmed(table: Table, { field, changedAt }: Columns, states: readonly string[]): Condition {
  return allOf([
    among(table, table.columns.get(field)!, states),
    { sql: `${table.columns.get(changedAt)!.sql} is null`, params: [] },
  ]);
}

/** How many rows are in these states with no time from which to count their wait. */
export async function countUnarmed(
  unit: UnitOfWork,
  table: Table,
  columns: Columns,
  states: readonly string[],
): Promise<number> {
  const { sql, params } = unarmed(table, columns, states);
  return Number((await unit.rows(`select count(*) from ${table.sql} where ${sql}`, params))[0]![0]);
}

/** Starts the wait of those rows, and gives their number. */
export async function arm(
  unit: UnitOfWork,
  table: Table,
  columns: Columns,
  states: readonly string[],
  now: string,
): Promise<number> {
  const column = table.columns.get(columns.changedAt)!;
  const { sql, params } = unarmed(table, columns, states);
  return (
    await unit.query(
      `update ${table.sql} set ${column.sql} = ? where ${sql}`,
      [table.encode(column, now), ...params],
      false,
    )
  ).count;
}
