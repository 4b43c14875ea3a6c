import { WritegateError } from '../schema/errors.js';
import { SqlValue, type Row } from '../schema/row.js';
import { Insert, type Sent } from './append.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { COLUMN_DEFAULT, type Column, type Table } from './table.js';
import type { RowWrite } from './row-write.js';

/** Every declared column is named, null or not, so that most inserts share one statement. */
function insertColumns(table: Table, values: Row): readonly Column[] {
  let plain = true;
  const isOpen = table.columns.size > table.declared.length;
  for (const name in values)
    plain &&= values[name] !== COLUMN_DEFAULT && (!isOpen || table.columns.get(name)!.field !== undefined);
  if (plain) return table.declared;
  return [...table.columns.values()].filter(
    ({ name, field }) => values[name] !== COLUMN_DEFAULT && (field ?? values[name] !== undefined),
  );
}

function insertInto(table: Table, columns: readonly Column[]): Insert {
  const id = columns === table.declared ? 'insert' : `insert ${columns.map(({ name }) => name).join()}`;
  return table.cached(
    id,
    () =>
      new Insert(
        table.sql,
        columns.map(({ sql }) => sql),
        returning(table, columns),
      ),
  );
}

function returning({ key, dialect }: Table, columns: readonly Column[]): string {
  return dialect.supportsReturning && columns[0] !== key ? ` returning ${key.codec.select ?? key.sql}` : '';
}

const LEAST_BY_COLUMN = 16;
/** A cast to one of these, with no size, shortens no value, as one to `character` would. */
const ARRAY_TYPE =
  /^(text|character varying|uuid|boolean|smallint|integer|bigint|numeric|real|double precision|date|time(stamp)? with(out)? time zone|jsonb?)$/;

/** The types of arrays that can carry these columns' values to PostgreSQL, if there are such. */
function findArrayTypes({ dialect }: Table, columns: readonly Column[]): string[] | undefined {
  if (!dialect.supportsArrays || columns.some(({ field }) => !field)) return undefined;
  const types = columns.map(({ facts }) => facts.type.replace(/\(.*\)/, ''));
  return types.every((type) => ARRAY_TYPE.test(type)) ? types : undefined;
}

const isExpression = (value: unknown): value is SqlValue =>
  value instanceof SqlValue && value !== COLUMN_DEFAULT;

/** The INSERT of one row. Its parameters are added to `params`. */
export function buildInsert(table: Table, values: Row, params: unknown[]): string {
  const columns = insertColumns(table, values);
  const terms = columns.map((column) => table.term(column, values[column.name], params));
  if (columns === table.declared && terms.every((term) => term === '?'))
    return insertInto(table, columns).text(1);
  if (columns.length === 0) return `insert into ${table.sql} ${table.dialect.defaultValues(table.key.sql)}`;
  return `insert into ${table.sql} (${columns.map(({ sql }) => sql).join(', ')}) values (${terms.join(', ')})`;
}

/** Inserts rows, and gives their keys. Neighbours with the same columns share a statement. */
export async function insertRows(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
): Promise<unknown[]> {
  if (table.needsSequenceAdvanced) await advancePastGivenKeys(unit, table, writes);
  const keys: unknown[] = [];
  for (const { columns, rows, sharesStatement } of groupNeighbours(table, writes)) {
    const results = sharesStatement
      ? await insertTogether(unit, table, columns, rows)
      : [await insertAlone(unit, table, columns, rows[0]!)];
    const isGenerated = columns[0] !== table.key;
    for (const sent of results) {
      assertAllInserted(table, sent, isGenerated);
      if (isGenerated) keys.push(...(await generatedKeys(unit, table, sent)));
    }
    if (!isGenerated) for (const values of rows) keys.push(values[table.key.name]);
  }
  return keys;
}

/** Rows that follow each other and have the same columns. One that holds an expression is a group by itself. */
interface Group {
  readonly columns: readonly Column[];
  readonly rows: Row[];
  readonly sharesStatement: boolean;
}

function groupNeighbours(table: Table, writes: readonly RowWrite[]): Group[] {
  const groups: Group[] = [];
  for (const { values } of writes) {
    const columns = insertColumns(table, values);
    let sharesStatement = columns.length > 0;
    for (const name in values) sharesStatement &&= !isExpression(values[name]);
    const last = groups.at(-1);
    if (sharesStatement && last?.sharesStatement && areSame(last.columns, columns)) last.rows.push(values);
    else groups.push({ columns, rows: [values], sharesStatement });
  }
  return groups;
}

const areSame = (a: readonly Column[], b: readonly Column[]): boolean =>
  a === b || (a.length === b.length && a.every((column, i) => column === b[i]));

function insertTogether(
  unit: UnitOfWork,
  table: Table,
  columns: readonly Column[],
  rows: readonly Row[],
): Promise<Sent[]> {
  const params: unknown[] = [];
  for (const values of rows) {
    for (const column of columns) params.push(table.encode(column, values[column.name]));
  }
  const insert = insertInto(table, columns);
  const types = rows.length >= LEAST_BY_COLUMN && findArrayTypes(table, columns);
  return types ? insert.runByColumn(unit, types, params) : insert.run(unit, params);
}

async function insertAlone(
  unit: UnitOfWork,
  table: Table,
  columns: readonly Column[],
  values: Row,
): Promise<Sent> {
  const params: unknown[] = [];
  const sql = buildInsert(table, values, params) + returning(table, columns);
  return { result: await unit.query(sql, params, false), rows: 1 };
}

/**
 * A trigger may store a row that the count leaves out, so such a table's rows are looked for by their keys
 * instead. That cannot be done where the keys themselves are worked out from the count.
 */
function assertAllInserted(table: Table, { result, rows }: Sent, isGenerated: boolean): void {
  if (result.count === rows || !(isGenerated || table.hasNoUserTriggers)) return;
  const message = `${table.object.name}: the database stored ${result.count} of ${rows} new rows. Does its table or a trigger pass over some?`;
  throw new WritegateError('DATABASE_ERROR', message, { object: table.object.name });
}

/** This comes before the insert, since some of its own rows may be numbered by the sequence. */
async function advancePastGivenKeys(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
): Promise<void> {
  let highest: bigint | undefined;
  for (const { values } of writes) {
    const key = String(values[table.key.name]);
    if (/^-?\d+$/.test(key) && (highest === undefined || BigInt(key) > highest)) highest = BigInt(key);
  }
  if (highest === undefined) return;
  await table.dialect.advanceSequence!(unit.rows, table.sql, table.key.facts.name, String(highest));
}

/** The keys that the database gave to one statement's rows. */
async function generatedKeys(unit: UnitOfWork, table: Table, { result, rows }: Sent): Promise<unknown[]> {
  const decode = table.key.codec.decode ?? ((raw: unknown) => raw);
  const { insertId } = table.dialect;
  if (!insertId) return result.rows.map(([raw]) => decode(raw));
  const select = async (expression: string): Promise<unknown> =>
    (await unit.rows(`select ${expression}`))[0]![0];
  const step = insertId.step && rows > 1 ? Number(await select(insertId.step)) : 1;
  let reported = result.insertId!;
  if (typeof reported === 'number' && !Number.isSafeInteger(reported)) {
    reported = (await select(table.dialect.asText(insertId.sql))) as string;
  }
  const first = BigInt(reported) - BigInt(insertId.of === 'first row' ? 0 : rows - 1);
  return Array.from({ length: rows }, (_, i) => decode(String(first + BigInt(i * step))));
}
