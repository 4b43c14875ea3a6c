import { execute, queryRows, waitFor, type Steps } from '../db/steps.js';
import { WritegateError } from '../schema/errors.js';
import { SqlValue, type Row } from '../schema/row.js';
import { Insert, type Sent } from './append.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { SequenceFollower } from './sequence.js';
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
        { verb: `insert${table.conflictClause}`, tail: returning(table, columns) },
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

/** The INSERT of one row. Its parameters are added to `params`, and a `modifier` goes before its VALUES. */
export function buildInsert(table: Table, values: Row, params: unknown[], modifier = ''): string {
  const columns = insertColumns(table, values);
  const terms = columns.map((column) => table.term(column, values[column.name], params));
  if (columns === table.declared && !modifier && terms.every((term) => term === '?'))
    return insertInto(table, columns).text(1);
  const into = `insert${table.conflictClause} into ${table.sql}`;
  if (columns.length === 0) return `${into} ${table.dialect.defaultValues(table.key.sql)}`;
  return `${into} (${columns.map(({ sql }) => sql).join(', ')})${modifier} values (${terms.join(', ')})`;
}

/**
 * Inserts rows, and gives their keys and the count that the database reports. Neighbours with the same columns share a statement. Where the table may pass
 * over rows, one that was to be numbered may get no key, and one that has its own must be looked for.
 */
export function* insertRows(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
): Steps<{ keys: unknown[]; stored: number }> {
  const keys: unknown[] = [];
  let stored = 0;
  const sequence = new SequenceFollower(unit, table);
  for (const group of groupNeighbours(table, writes)) {
    if (group.columns[0] === table.key) {
      const given = group.rows.map((values) => values[table.key.name]);
      const results = yield* send(unit, table, group);
      for (const { result } of results) stored += result.count;
      if (!storedAll(results) && table.hasNoUserTriggers && !table.maySkipRows) throw new PassedOver(table);
      sequence.note(given);
      keys.push(...given);
    } else {
      if (sequence.isBehind) yield* waitFor(() => sequence.catchUp());
      const generated = yield* (table.maySkipRows ? insertSkippable : insertNumbered)(unit, table, group);
      stored += generated.filter((key) => key !== undefined).length;
      keys.push(...generated);
    }
  }
  if (sequence.isBehind) yield* waitFor(() => sequence.catchUp());
  return { keys, stored };
}

function* insertNumbered(unit: UnitOfWork, table: Table, group: Group): Steps<unknown[]> {
  const results = yield* send(unit, table, group);
  if (!storedAll(results)) throw new PassedOver(table);
  const keys: unknown[] = [];
  for (const sent of results) keys.push(...(yield* generatedKeys(table, sent)));
  return keys;
}

/** Nothing tells which of a statement's rows were passed over, so if any was, each gets a statement of its own. */
function* insertSkippable(unit: UnitOfWork, table: Table, group: Group): Steps<unknown[]> {
  // Where keys are worked out from the last one, a trigger that adds rows could also come between them.
  if (group.rows.length > 1 && table.dialect.supportsReturning) {
    try {
      return yield* unit.inSavepoint(insertNumbered(unit, table, group));
    } catch (error) {
      if (!(error instanceof PassedOver)) throw error;
    }
  }
  const keys: unknown[] = [];
  for (const values of group.rows) {
    const [sent] = (yield* send(unit, table, { ...group, rows: [values] })) as [Sent];
    keys.push(sent.result.count === 0 ? undefined : (yield* generatedKeys(table, sent))[0]);
  }
  return keys;
}

function* send(unit: UnitOfWork, table: Table, { columns, rows, sharesStatement }: Group): Steps<Sent[]> {
  return sharesStatement
    ? yield* insertTogether(unit, table, columns, rows)
    : [yield* insertAlone(table, columns, rows[0]!)];
}

const storedAll = (results: readonly Sent[]): boolean =>
  results.every(({ result, rows }) => result.count === rows);

class PassedOver extends WritegateError {
  constructor({ object: { name } }: Table) {
    super(
      'DATABASE_ERROR',
      `${name}: the database passed over a new row. Has its table been given a trigger? Then run sync.`,
      { object: name },
    );
  }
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
): Steps<Sent[]> {
  const params: unknown[] = [];
  for (const values of rows) {
    for (const column of columns) params.push(table.encode(column, values[column.name]));
  }
  const insert = insertInto(table, columns);
  const types = rows.length >= LEAST_BY_COLUMN && findArrayTypes(table, columns);
  return types ? insert.runByColumn(types, params) : insert.run(unit, params);
}

function* insertAlone(table: Table, columns: readonly Column[], values: Row): Steps<Sent> {
  const params: unknown[] = [];
  const sql = buildInsert(table, values, params) + returning(table, columns);
  return { result: yield* execute({ sql, params, keep: false }), rows: 1 };
}

function* selectValue(expression: string): Steps<unknown> {
  return (yield* queryRows(`select ${expression}`))[0]![0];
}

/** The keys that the database gave to one statement's rows. */
function* generatedKeys(table: Table, { result, rows }: Sent): Steps<unknown[]> {
  const decode = table.key.codec.decode ?? ((raw: unknown) => raw);
  const { insertId } = table.dialect;
  if (!insertId) return result.rows.map(([raw]) => decode(raw));
  const step = insertId.step && rows > 1 ? Number(yield* selectValue(insertId.step)) : 1;
  let reported = result.insertId!;
  if (typeof reported === 'number' && !Number.isSafeInteger(reported)) {
    reported = (yield* selectValue(table.dialect.asText(insertId.sql))) as string;
  }
  const first = BigInt(reported) - BigInt(insertId.of === 'first row' ? 0 : rows - 1);
  return Array.from({ length: rows }, (_, i) => decode(String(first + BigInt(i * step))));
}
