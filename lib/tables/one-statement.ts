// Where a WITH clause can write, one row and the rows that record it go in one statement, which needs no transaction.
import { NeedsLocks } from '../db/retry.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Append } from './append.js';
import { buildInsert } from './insert-rows.js';
import type { RowWrite } from './row-write.js';
import { COLUMN_DEFAULT, type Table } from './table.js';
import { assignments } from './update-rows.js';

/** Writes a row and its appends. With `returnsRow`, it gives the row as it is stored. */
export async function writeInOneStatement(
  unit: UnitOfWork,
  table: Table,
  write: RowWrite,
  appends: readonly Append[],
  returnsRow: boolean,
): Promise<Row | undefined> {
  const params: unknown[] = [];
  const steps = [buildWrite(table, write, params)];
  const isKeyUnknown = write.values[table.key.name] === COLUMN_DEFAULT;
  for (const added of appends) addSteps(steps, params, added, isKeyUnknown);

  const { count, rows } = await unit.runFinal(chain(table, steps, returnsRow), params);
  if (count === 0 && write.version !== undefined) throw new NeedsLocks();
  if (count === 0) {
    throw new WritegateError(
      'PERMISSION_DENIED',
      `${table.object.name}: the database let the write touch no row.`,
    );
  }
  for (const { onCommit } of appends) if (onCommit) unit.afterCommit(onCommit);
  return returnsRow ? table.whole.read(rows[0]!) : undefined;
}

/** The INSERT or UPDATE of one row. An update is made only to the version that was read, if no lock was taken. */
function buildWrite(table: Table, { previous, values, version }: RowWrite, params: unknown[]): string {
  if (!previous) return buildInsert(table, values, params);
  const update = `update ${table.sql} set ${assignments(table, values, params)} where ${table.key.sql} = ?`;
  params.push(table.encode(table.key, previous[table.key.name]));
  if (version === undefined) return update;
  params.push(version);
  return `${update} and ${table.dialect.rowVersion} = ?`;
}

/**
 * Each step reads the one before it, so they run in order, and not at all if the first touches no row. A key
 * that the database makes is handed from step to step, and goes in the first column of each.
 */
function addSteps(steps: string[], params: unknown[], added: Append, isKeyUnknown: boolean): void {
  const width = added.params.length / added.rows;
  for (let start = 0; start < added.params.length; start += width) {
    const before = `w${steps.length - 1}`;
    params.push(...added.params.slice(isKeyUnknown ? start + 1 : start, start + width));
    steps.push(isKeyUnknown ? added.insert.listed(before) : added.insert.from(before));
  }
}

function chain(table: Table, steps: string[], returnsRow: boolean): string {
  const key = `${table.dialect.asText(table.key.sql)} as value`;
  const last = returnsRow ? 'select * from w0' : steps.pop()!;
  if (steps.length === 0) return last;
  const named = steps.map((step, i) => {
    if (i > 0) return `w${i} as (${step} returning record_id as value)`;
    return `w0 as (${step} returning ${returnsRow ? `${table.whole.sql}, ${key}` : key})`;
  });
  return `with ${named.join(', ')} ${last}`;
}
