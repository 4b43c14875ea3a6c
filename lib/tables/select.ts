import { execute, type Lock, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { addTo } from '../schema/groups.js';
import { tupleKey, type Key, type Row } from '../schema/row.js';
import { inPages } from './chunks.js';
import type { Column, Reader, Table } from './table.js';

/** A condition in SQL, with `?` placeholders. */
export interface Condition {
  readonly sql: string;
  readonly params: readonly unknown[];
}

export interface ReadOptions {
  readonly lock?: Lock;
  readonly reader?: Reader;
}

export interface MatchOptions extends ReadOptions {
  readonly also?: Condition;
  /** By field, a collation to compare it by in place of its own. */
  readonly collations?: ReadonlyMap<string, string | undefined>;
}

/** The statement that reads the row with a key, if it `also` meets a condition. */
function byKey(table: Table, key: Key, also: Condition | undefined, more: string, lock: string): Condition {
  const text = (): string =>
    `select ${table.whole.sql}${more} from ${table.sql} where ${table.key.sql} = ?${also ? ` and (${also.sql})` : ''}${lock}`;
  const id = table.encode(table.key, key);
  return also
    ? { sql: text(), params: [id, ...also.params] }
    : { sql: table.cached(more + lock, text), params: [id] };
}

export async function findByKey(
  unit: UnitOfWork,
  table: Table,
  key: Key,
  lock: Lock,
  also?: Condition,
): Promise<Row | undefined> {
  const { sql, params } = byKey(table, key, also, '', unit.lock(lock));
  const [row] = (await unit.query(sql, params)).rows;
  return row && table.whole.read(row);
}

/** A row that is about to be updated. With a `version`, it is not locked, and the update must find that version. */
export interface RowToUpdate {
  readonly previous: Row;
  readonly version?: string;
}

/** Reads a row and its version, taking no lock and opening no transaction, which halves an update's round trips. */
export async function findWithVersion(
  unit: UnitOfWork,
  table: Table,
  key: Key,
  also?: Condition,
): Promise<RowToUpdate | undefined> {
  const { sql, params } = byKey(table, key, also, `, ${table.dialect.asText(table.dialect.rowVersion!)}`, '');
  const [row] = (await unit.runWithoutBegin(sql, params)).rows;
  return row && { previous: table.whole.read(row), version: row[table.whole.width] as string };
}

/** The condition that a column holds one of these values. */
export function among(table: Table, column: Column, values: readonly unknown[]): Condition {
  const { dialect } = table;
  if (values.length === 1) return { sql: `${column.sql} = ?`, params: [table.encode(column, values[0])] };
  const encoded = column.codec.encode ? values.map((value) => table.encode(column, value)) : values;
  return { sql: dialect.among(column.sql), params: [dialect.list(encoded)] };
}

export function allOf(conditions: readonly (Condition | undefined)[]): Condition {
  const given = conditions.filter((condition) => condition !== undefined);
  return {
    sql: given.map(({ sql }) => `(${sql})`).join(' and ') || '1 = 1',
    params: given.flatMap(({ params }) => params),
  };
}

export function anyOf(conditions: readonly (Condition | undefined)[]): Condition {
  const given = conditions.filter((condition) => condition !== undefined);
  return {
    sql: given.map(({ sql }) => `(${sql})`).join(' or ') || '1 = 0',
    params: given.flatMap(({ params }) => params),
  };
}

export interface PageOptions extends ReadOptions {
  /** Start after this key. */
  readonly after?: Key;
  readonly limit?: number;
  /** Set where one plan suits all values, as for a unique key, so that the statement is worth keeping. */
  readonly keep?: boolean;
}

/** Selects the rows that meet a condition in the order of their keys, which is the order in which to lock them. */
function selectWhere(
  table: Table,
  where: Condition | undefined,
  { reader = table.whole, after, limit }: PageOptions,
): Condition {
  const { key } = table;
  const beyond =
    after === undefined ? undefined : { sql: `${key.sql} > ?`, params: [table.encode(key, after)] };
  const { sql, params } = allOf([where, beyond]);
  const tail = `order by ${key.sql}${limit === undefined ? '' : ` limit ${limit}`}`;
  return { sql: `select ${reader.sql} from ${table.sql} where ${sql} ${tail}`, params };
}

/** The rows that meet a condition, in the order of their keys. */
export function* findWhere(
  table: Table,
  where: Condition | undefined,
  options: PageOptions = {},
): Steps<Row[]> {
  const { reader = table.whole, keep = false, lock } = options;
  const { sql, params } = selectWhere(table, where, options);
  const { rows } = yield* execute({ sql, params, lock, keep });
  return rows.map((row) => reader.read(row));
}

export async function countRows(unit: UnitOfWork, table: Table, { sql, params }: Condition): Promise<number> {
  const [row] = await unit.rows(`select count(*) from ${table.sql} where ${sql}`, params);
  return Number(row![0]);
}

/** Locks and gives the rows that have these keys. */
export function* lockRows(table: Table, keys: readonly Key[], reader?: Reader): Steps<Row[]> {
  const rows: Row[] = [];
  for (const page of inPages(keys)) {
    rows.push(...(yield* findWhere(table, among(table, table.key, page), { lock: 'update', reader })));
  }
  return rows;
}

/**
 * Locks the rows that meet a condition, and hands over each one's key. It is one statement, since a database
 * that does not follow the key's index would scan the table again for each page.
 */
export function lockEach(
  unit: UnitOfWork,
  table: Table,
  where: Condition,
  after: Key | undefined,
  onKey: (key: Key) => void,
): Promise<void> {
  const { name } = table.key;
  const reader = table.reader([name]);
  const { sql, params } = selectWhere(table, where, { reader, after });
  return unit.each(sql + unit.lock('update'), params, (row) => onKey(reader.read(row)[name] as Key));
}

function withCollation({ dialect }: Table, column: Column, collation: string | undefined): Column {
  return collation ? { ...column, sql: `${column.sql} collate ${dialect.quote(collation)}` } : column;
}

/** For each list of values, the rows that have them in these fields. The values must fit their columns. */
export function* findMatches(
  table: Table,
  fields: readonly string[],
  tuples: readonly (readonly unknown[])[],
  options: MatchOptions = {},
): Steps<Row[][]> {
  if (tuples.length === 0) return [];
  const wanted = fields.map((_, i) => new Map(tuples.map((tuple) => [String(tuple[i]), tuple[i]])));
  const tests = fields.map((name, i) => {
    const column = withCollation(table, table.columns.get(name)!, options.collations?.get(name));
    return among(table, column, [...wanted[i]!.values()]);
  });
  const where = allOf([...tests, options.also]);
  const keep =
    tuples.length === 1 && table.uniqueKeys.some((key) => key.every((name) => fields.includes(name)));
  const rows = yield* findWhere(table, where, { keep, ...options });
  if (tuples.length === 1) return [rows];

  const found = new Map<string, Row[]>();
  for (const row of rows) {
    const key = tupleKey(fields.map((name) => row[name]));
    addTo(found, key, row);
  }
  // A row that we did not ask for shows a collation at work. Then only the database can say what matches.
  const collated = rows.some((row) => fields.some((name, i) => !wanted[i]!.has(String(row[name]))));
  const exact = tuples.map((tuple) => found.get(tupleKey(tuple)));
  const rest = tuples.filter((_, i) => !exact[i]);
  let others: Row[][] = [];
  if (collated) {
    for (const tuple of rest) others.push(...(yield* findMatches(table, fields, [tuple], options)));
  } else if (rest.length < tuples.length) {
    // A row that one list spells exactly may also match another by collation. Asking for just the others shows that.
    others = yield* findMatches(table, fields, rest, options);
  }
  let next = 0;
  return exact.map((rows) => rows ?? others[next++] ?? []);
}

/**
 * The row of each key, where there is one, as this transaction has left it. A transaction sees its own writes with
 * no lock, and to take one would need the right to update the rows.
 */
export function* findByKeys(table: Table, keys: readonly unknown[]): Steps<(Row | undefined)[]> {
  const tuples = keys.filter((key) => key !== undefined).map((key) => [key]);
  // But a row that an update has left as it was may be newer than the snapshot.
  const lock = table.dialect.onlyLockingReadsAreCurrent ? 'update' : 'none';
  const found = yield* findMatches(table, [table.key.name], tuples, { lock });
  let next = 0;
  return keys.map((key) => (key === undefined ? undefined : found[next++]![0]));
}

/** As `findMatches`, where null matches null. Lists that have their nulls in the same places are looked for together. */
export function* findMatchesWithNulls(
  table: Table,
  fields: readonly string[],
  tuples: readonly (readonly unknown[])[],
  options: MatchOptions,
): Steps<Row[][]> {
  const byNulls = new Map<string, number[]>();
  for (const [i, tuple] of tuples.entries()) addTo(byNulls, tuple.map((value) => value === null).join(), i);

  const found: Row[][] = [];
  for (const places of byNulls.values()) {
    const isNull = tuples[places[0]!]!.map((value) => value === null);
    const nullTests = fields
      .filter((_, i) => isNull[i])
      .map((name) => ({ sql: `${table.columns.get(name)!.sql} is null`, params: [] }));
    const others = places.map((place) => tuples[place]!.filter((_, i) => !isNull[i]));
    const matches = yield* findMatches(
      table,
      fields.filter((_, i) => !isNull[i]),
      others,
      { ...options, also: allOf([...nullTests, options.also]) },
    );
    for (const [i, place] of places.entries()) found[place] = matches[i]!;
  }
  return found;
}

/** How many rows hold each value of a column, commonest first. Both names are quoted already. */
export async function countValues(
  unit: UnitOfWork,
  table: string,
  column: string,
  where: Condition = allOf([]),
): Promise<{ value: string | null; count: number }[]> {
  const text = unit.dialect.asText(column);
  // A collation could count 'Open' and 'open ' as 'open'.
  const bytes = unit.dialect.exactText(text);
  const rows = await unit.rows(
    `select min(${text}), count(*) from ${table} where ${where.sql} group by ${bytes} order by 2 desc`,
    where.params,
  );
  return rows.map(([value, count]) => ({ value: value as string | null, count: Number(count) }));
}
