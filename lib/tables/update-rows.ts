import { SqlValue, isDate, sameValue, type Row } from '../schema/row.js';
import { splitIntoChunks } from './chunks.js';
import { DatabaseError } from '../db/failures.js';
import { among } from './select.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { DERIVED, type RowWrite, type Table } from './table.js';

/** A CASE is searched from its start for each row, so a longer one costs more than the round trips that it saves. */
const ROWS_PER_CASE = 50;
const REFUSALS = ['UNIQUE_VIOLATION', 'CONSTRAINT_VIOLATION', 'DATABASE_ERROR'];

/** Updates rows, with the effect that one statement for each would have. */
export async function updateRows(unit: UnitOfWork, table: Table, writes: readonly RowWrite[]): Promise<void> {
  const runs: { values: Row; keys: unknown[] }[] = [];
  for (const { previous, values } of writes) {
    if (!sameValue(runs.at(-1)?.values, values)) runs.push({ values, keys: [] });
    runs.at(-1)!.keys.push(previous![table.key.name]);
  }
  const groups = runs.length > 4 + (2 * writes.length) / ROWS_PER_CASE && byColumns(table, writes);
  if (groups && groups.length * 2 < runs.length && (await updateTogether(unit, table, groups))) return;
  for (const { values, keys } of runs) {
    const params: unknown[] = [];
    const set = assignments(table, values, params);
    const where = among(table, table.key, keys);
    if (set !== '')
      await unit.query(`update ${table.sql} set ${set} where ${where.sql}`, [...params, ...where.params]);
  }
}

/** The SET list of an update. Its parameters are added to `params`. */
export function assignments(table: Table, values: Row, params: unknown[]): string {
  let set = '';
  for (const name in values) {
    if (values[name] === DERIVED) continue;
    const column = table.columns.get(name)!;
    set += `${set === '' ? '' : ', '}${column.sql} = ${table.term(column, values[name], params)}`;
  }
  return set;
}

/** Whether a value comes out of a CASE as it went in. */
function fitsCase({ dialect, columns }: Table, name: string, value: unknown): boolean {
  const isGiven = value instanceof SqlValue;
  if (isGiven && value.sql !== '?') return false;
  if (!dialect.types.caseConvertsBranches || (!isGiven && columns.get(name)!.field)) return true;
  const given = isGiven ? value.bindings[0] : value;
  return given === null || typeof given === 'string' || isDate(given);
}

/** Groups writes by the columns that they set, unless a trigger, an expression or a foreign key could tell their order. */
function byColumns(table: Table, writes: readonly RowWrite[]): RowWrite[][] | undefined {
  if (!table.hasNoUserTriggers) return undefined;
  const unique = table.uniqueKeys.flat();
  const groups = new Map<string, RowWrite[]>();
  for (const write of writes) {
    const names = Object.keys(write.values).filter((name) => write.values[name] !== DERIVED);
    if (!names.every((name) => fitsCase(table, name, write.values[name]))) return undefined;
    if (unique.some((name) => names.includes(name) && !sameValue(write.values[name], write.previous![name])))
      return undefined;
    const id = names.join();
    if (!groups.get(id)?.push(write)) groups.set(id, [write]);
  }
  return [...groups.values()];
}

/**
 * Gives many rows their own values in each statement, and says whether that worked. The database picks the
 * order, so an index on an expression or on some rows may refuse a value that an earlier write gives up.
 */
async function updateTogether(unit: UnitOfWork, table: Table, groups: RowWrite[][]): Promise<boolean> {
  try {
    await unit.savepoint(async () => {
      for (const group of groups) await updateByCase(unit, table, group);
    });
    return true;
  } catch (error) {
    if (error instanceof DatabaseError && REFUSALS.includes(error.code)) return false;
    throw error;
  }
}

async function updateByCase(unit: UnitOfWork, table: Table, writes: readonly RowWrite[]): Promise<void> {
  const { dialect, key } = table;
  const shared = { ...writes[0]!.values };
  const varying = Object.keys(shared)
    .filter((name) => writes.some(({ values }) => values[name] !== shared[name]))
    .map((name) => table.columns.get(name)!);
  if (varying.length === 0) return updateRows(unit, table, writes);
  for (const { name } of varying) delete shared[name];
  const sharedParams: unknown[] = [];
  const sharedSet = assignments(table, shared, sharedParams);

  // Each value follows its row's key, which is how a CASE takes them.
  const pairs: unknown[] = [];
  for (const { previous, values } of writes) {
    const id = table.encode(key, previous![key.name]);
    for (const column of varying) {
      pairs.push(id);
      table.term(column, values[column.name], pairs);
    }
  }
  const width = 2 * varying.length;
  for (const chunk of splitIntoChunks(pairs, width, ROWS_PER_CASE)) {
    const params = [...sharedParams];
    const cases = varying.map(({ sql }, i) => {
      for (let at = 2 * i; at < chunk.params.length; at += width)
        params.push(chunk.params[at], chunk.params[at + 1]);
      // PostgreSQL takes the parameters' type from the ELSE. MySQL would convert them to a type between the two.
      const otherwise = dialect.types.infersParameters ? ` else ${sql}` : '';
      return `${sql} = case ${key.sql}${' when ? then ?'.repeat(chunk.rows)}${otherwise} end`;
    });
    for (let at = 0; at < chunk.params.length; at += width) params.push(chunk.params[at]);
    const set = [sharedSet, ...cases].filter(Boolean).join(', ');
    const sql = `${dialect.strictUpdate} ${table.sql} set ${set} where ${key.sql} in (?${', ?'.repeat(chunk.rows - 1)})`;
    await unit.query(sql, params, chunk.isFull);
  }
}
