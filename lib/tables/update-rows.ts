import { execute, type Steps } from '../db/steps.js';
import { addTo } from '../schema/groups.js';
import { SqlValue, isDate, sameValue, type Row } from '../schema/row.js';
import { splitIntoChunks } from './chunks.js';
import { DatabaseError } from '../db/failures.js';
import { among } from './select.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { DERIVED, type Table } from './table.js';
import type { RowWrite } from './row-write.js';

/** A CASE is searched from its start for each row, so a longer one costs more than the round trips that it saves. */
const ROWS_PER_CASE = 50;
const REFUSALS = ['UNIQUE_VIOLATION', 'CONSTRAINT_VIOLATION', 'DATABASE_ERROR'];

/**
 * Updates rows, with the effect that one statement for each would have. Answers whether the database reports
 * having found them all. With `mayGroup`, rows that each have their own values can share a statement.
 */
export function* updateRows(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
  mayGroup: boolean,
): Steps<boolean> {
  const runs: { values: Row; keys: unknown[] }[] = [];
  for (const { previous, values } of writes) {
    if (!sameValue(runs.at(-1)?.values, values)) runs.push({ values, keys: [] });
    runs.at(-1)!.keys.push(previous![table.key.name]);
  }
  // Grouping costs a savepoint's statements, and each CASE about two plain ones. It must at least halve their number.
  const isWorthGrouping = mayGroup && runs.length > 4 + (2 * writes.length) / ROWS_PER_CASE;
  const groups = isWorthGrouping && groupByColumns(table, writes);
  if (groups && groups.length * 2 < runs.length) {
    const foundAll = yield* updateTogether(unit, table, groups);
    if (foundAll !== undefined) return foundAll;
  }

  let foundAll = true;
  for (const { values, keys } of runs) {
    const params: unknown[] = [];
    const set = assignments(table, values, params);
    if (set === '') continue;
    const where = among(table, table.key, keys);
    const { count } = yield* execute({
      sql: `update${table.conflictClause} ${table.sql} set ${set} where ${where.sql}`,
      params: [...params, ...where.params],
    });
    foundAll &&= count === keys.length;
  }
  return foundAll;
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

/**
 * Groups writes by the columns that they set. Within a group the database picks the order, so there are no groups
 * if the order could matter: an expression may read an earlier row, and a foreign key may follow a unique column.
 */
function groupByColumns(table: Table, writes: readonly RowWrite[]): RowWrite[][] | undefined {
  const unique = table.uniqueKeys.flat();
  const groups = new Map<string, RowWrite[]>();
  for (const write of writes) {
    const names = Object.keys(write.values).filter((name) => write.values[name] !== DERIVED);
    if (!names.every((name) => fitsCase(table, name, write.values[name]))) return undefined;
    if (unique.some((name) => names.includes(name) && !sameValue(write.values[name], write.previous![name])))
      return undefined;
    addTo(groups, names.join(), write);
  }
  return [...groups.values()];
}

/**
 * Gives many rows their own values in each statement, and answers whether all were found. There is no answer, and
 * nothing is written, if the database refuses: an index on an expression or on some rows may not take a value before
 * an earlier write has given it up.
 */
function* updateTogether(unit: UnitOfWork, table: Table, groups: RowWrite[][]): Steps<boolean | undefined> {
  try {
    return yield* unit.inSavepoint(updateGroups(unit, table, groups));
  } catch (error) {
    if (error instanceof DatabaseError && REFUSALS.includes(error.code)) return undefined;
    throw error;
  }
}

function* updateGroups(unit: UnitOfWork, table: Table, groups: RowWrite[][]): Steps<boolean> {
  let foundAll = true;
  for (const group of groups) {
    if (!(yield* updateByCase(unit, table, group))) foundAll = false;
  }
  return foundAll;
}

function* updateByCase(unit: UnitOfWork, table: Table, writes: readonly RowWrite[]): Steps<boolean> {
  const { dialect, key, facts } = table;
  const shared = { ...writes[0]!.values };
  const varying = Object.keys(shared)
    .filter((name) => writes.some(({ values }) => values[name] !== shared[name]))
    .map((name) => table.columns.get(name)!);
  if (varying.length === 0) return yield* updateRows(unit, table, writes, false);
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
  let found = 0;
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
    const sql = `update${facts.onConflict ? dialect.orFail : ''} ${table.sql} set ${set} where ${key.sql} in (?${', ?'.repeat(chunk.rows - 1)})`;
    found += (yield* execute({ sql, params, keep: chunk.isFull })).count;
  }
  return found === writes.length;
}
