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

/** One part of the statement. All but the last are named, by their places, in its WITH clause. */
interface Step {
  readonly sql: string;
  readonly returning?: string;
}

/** Writes a row and its appends. With `returnsRow`, it gives the row as it is stored. */
export async function writeInOneStatement(
  unit: UnitOfWork,
  table: Table,
  write: RowWrite,
  appends: readonly Append[],
  returnsRow: boolean,
): Promise<Row | undefined> {
  const params: unknown[] = [];
  const isKeyUnknown = write.values[table.key.name] === COLUMN_DEFAULT;
  const sql = buildWrite(table, write, params);
  // To return a column takes the right to read the row.
  const isKeyGiven =
    !write.previous && !isKeyUnknown && table.facts.mayHideNewRows === true && appends.length > 0;
  if (isKeyGiven) params.push(String(write.values[table.key.name]));
  const key = `${table.dialect.asText(isKeyGiven ? '?' : table.key.sql)} as value`;
  const first = { sql, returning: returnsRow ? `${table.whole.sql}, ${key}` : key };
  const steps: Step[] = [first];
  for (const added of appends) addSteps(steps, params, added, isKeyUnknown);
  if (returnsRow) steps.push({ sql: 'select * from w0' });

  const { count, rows } = await unit.runFinal(chain(steps), params);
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
function addSteps(steps: Step[], params: unknown[], added: Append, isKeyUnknown: boolean): void {
  const { insert, onlyIf } = added;
  const width = added.params.length / added.rows;
  for (let start = 0; start < added.params.length; start += width) {
    const before = `w${steps.length - 1}`;
    const sql = isKeyUnknown ? insert.listed(before) : insert.from(before);
    params.push(...added.params.slice(isKeyUnknown ? start + 1 : start, start + width));
    steps.push({ sql: onlyIf ? `${sql} where ${onlyIf.sql}` : sql, returning: 'record_id as value' });
    if (!onlyIf) continue;
    params.push(...onlyIf.params);
    // What follows must run whether or not this step has written its row.
    steps.push({ sql: `select value from ${before} where (select count(*) from w${steps.length - 1}) >= 0` });
  }
}

function chain(steps: readonly Step[]): string {
  let named = '';
  for (let i = 0; i < steps.length - 1; i++) {
    const { sql, returning } = steps[i]!;
    named += `${i === 0 ? 'with' : ','} w${i} as (${sql}${returning ? ` returning ${returning}` : ''}) `;
  }
  return named + steps.at(-1)!.sql;
}
