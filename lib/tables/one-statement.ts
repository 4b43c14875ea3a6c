// On PostgreSQL, one row and the rows that record it are written by one statement, which needs no transaction.
import { NeedsLocks } from '../db/retry.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Append, Insert } from './append.js';
import { buildInsert } from './insert-rows.js';
import type { RowWrite, Table } from './table.js';
import { assignments } from './update-rows.js';

/** The INSERT or UPDATE of one row. An update is made only to the version that was read, if no lock was taken. */
function buildWrite(table: Table, { previous, values, version }: RowWrite, params: unknown[]): string {
  if (!previous) return buildInsert(table, values, params);
  const set = assignments(table, values, params);
  params.push(table.encode(table.key, previous[table.key.name]));
  if (version !== undefined) params.push(version);
  return `update ${table.sql} set ${set} where ${table.key.sql} = ?${version === undefined ? '' : ` and ${table.dialect.rowVersion} = ?`}`;
}

/** Runs steps that each read the one before, so that they run in order, and not at all if the first touches no row. */
async function run(
  unit: UnitOfWork,
  table: Table,
  { version }: RowWrite,
  steps: string[],
  last: string,
  params: unknown[],
): Promise<unknown[][]> {
  const named = steps.map((step, i) => `w${i} as (${step})`).join(', ');
  const { count, rows } = await unit.runFinal(named === '' ? last : `with ${named} ${last}`, params);
  if (count > 0) return rows;
  if (version !== undefined) throw new NeedsLocks();
  throw new WritegateError(
    'PERMISSION_DENIED',
    `${table.object.name}: the database let the write touch no row.`,
  );
}

/** Writes a row whose result was predicted. It must set a column. */
export async function writeOne(
  unit: UnitOfWork,
  table: Table,
  write: RowWrite,
  appends: readonly Append[],
): Promise<void> {
  const params: unknown[] = [];
  const main = buildWrite(table, write, params);
  const recorded = appends.flatMap(({ insert, rows }) => Array<Insert>(rows).fill(insert));
  for (const added of appends) params.push(...added.params);
  const steps = [main, ...recorded.map((insert, i) => insert.from(`w${i}`))];
  const last = steps.pop()!;
  await run(
    unit,
    table,
    write,
    steps.map((step) => `${step} returning 1`),
    last,
    params,
  );
}

/** Writes a row and its history, whose first column takes the key that the row gets. Gives the row as it is stored. */
export async function writeOneAndRead(
  unit: UnitOfWork,
  table: Table,
  write: RowWrite,
  history: readonly Append[],
): Promise<Row> {
  const params: unknown[] = [];
  const steps = [
    `${buildWrite(table, write, params)} returning ${table.whole.sql}, ${table.key.sql}::text as value`,
  ];
  for (const { insert, rows, params: all } of history) {
    for (let start = 0, width = all.length / rows; start < all.length; start += width) {
      params.push(...all.slice(start + 1, start + width));
      steps.push(`${insert.listed(`w${steps.length - 1}`)} returning record_id as value`);
    }
  }
  const [row] = await run(unit, table, write, steps, 'select * from w0', params);
  return table.whole.read(row!);
}
