import { WritegateError } from '../schema/errors.js';
import { Computed, type Key, type Row } from '../schema/row.js';
import { append, Insert, type Append } from './append.js';
import type { Result } from './drivers.js';
import { among, findMatches } from './select.js';
import { NeedsLocks, type Session } from './session.js';
import { COLUMN_DEFAULT, type Column, type RowWrite, type Table } from './table.js';
import { assignments, updateRows } from './update-rows.js';

const MOST_APPENDS_IN_ONE_STATEMENT = 8;

/** The records that these writes will store, if that can be known without reading them back. */
export function predict(table: Table, writes: readonly RowWrite[]): Row[] | undefined {
  if (!table.faithful) return undefined;
  const records: Row[] = [];
  for (const { previous, values } of writes) {
    const before = previous ?? table.blank;
    let addsKeys = false;
    for (const name in values) {
      if (!table.keeps(name, values[name])) return undefined;
      addsKeys ||= before[name] === undefined;
    }
    // A spread is by far the fastest copy, until a key is added to it.
    records.push(addsKeys ? Object.assign({}, before, values) : { ...before, ...values });
  }
  return records;
}

/** Writes rows whose result was predicted, with the rows that record them. */
export async function writeWith(
  session: Session,
  table: Table,
  writes: readonly RowWrite[],
  appends: readonly Append[],
): Promise<void> {
  const rows = appends.reduce((sum, next) => sum + next.rows, 0);
  if (table.dialect.writableCte && writes.length === 1 && rows <= MOST_APPENDS_IN_ONE_STATEMENT) {
    return writeInOneStatement(session, table, writes[0]!, appends);
  }
  await (writes[0]!.previous ? updateRows(session, table, writes) : insert(session, table, writes));
  await append(session, appends);
}

/** Writes rows, and gives them as the database then holds them. */
export async function writeAndRead(
  session: Session,
  table: Table,
  writes: readonly RowWrite[],
): Promise<Row[]> {
  const { key } = table;
  let keys = writes.map(({ previous }) => previous?.[key.name]);
  if (writes[0]!.previous) await updateRows(session, table, writes);
  else {
    keys = await insert(session, table, writes);
    const keyed = writes.map(({ values }, i) => ({
      previous: null,
      values: { ...values, [key.name]: keys[i] },
    }));
    const predicted = predict(table, keyed);
    if (predicted) return predicted;
  }
  const found = await findMatches(
    session,
    table,
    [key.name],
    keys.map((value) => [value]),
    { lock: 'update' },
  );
  return found.map(([row]) => {
    if (row) return row;
    const message = `${table.object.name}: the database did not keep the row under its key. Does a trigger change it?`;
    throw new WritegateError('DATABASE_ERROR', message);
  });
}

export async function remove(session: Session, table: Table, keys: readonly Key[]): Promise<void> {
  const { sql, params } = among(table, table.key, keys);
  await session.query(`delete from ${table.sql} where ${sql}`, params);
}

async function writeInOneStatement(
  session: Session,
  table: Table,
  write: RowWrite,
  appends: readonly Append[],
): Promise<void> {
  const { previous, values } = write;
  const params: unknown[] = [];
  let main: string;
  if (previous) {
    const set = assignments(table, values, params);
    if (set === '') return append(session, appends);
    params.push(table.encode(table.key, previous[table.key.name]));
    if (session.version !== undefined) params.push(session.version);
    main = `update ${table.sql} set ${set} where ${table.key.sql} = ?${session.version === undefined ? '' : ' and xmin = ?'}`;
  } else {
    const columns = insertColumns(table, values);
    for (const column of columns) params.push(table.encode(column, values[column.name]));
    main = insertInto(table, columns).text(1);
  }
  const recorded = appends.flatMap(({ insert, rows }) => Array<Insert>(rows).fill(insert));
  for (const added of appends) params.push(...added.params);
  // Each step reads the one before it, so they run in order, and not at all if the first touches no row.
  const steps = [main, ...recorded.map((insert, i) => insert.from(`w${i}`))];
  const last = steps.pop()!;
  const sql =
    steps.length === 0
      ? last
      : `with ${steps.map((step, i) => `w${i} as (${step} returning 1)`).join(', ')} ${last}`;
  const { count } = await session.last(sql, params);
  if (count > 0) return;
  if (session.version !== undefined) throw new NeedsLocks();
  throw new WritegateError(
    'PERMISSION_DENIED',
    `${table.object.name}: the database let the write touch no row.`,
  );
}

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
  return dialect.writableCte && columns[0] !== key ? ` returning ${key.codec.select ?? key.sql}` : '';
}

const isExpression = (value: unknown): value is Computed =>
  value instanceof Computed && value !== COLUMN_DEFAULT;

/** Inserts rows, and gives their keys. Neighbours with the same columns share a statement. */
async function insert(session: Session, table: Table, writes: readonly RowWrite[]): Promise<unknown[]> {
  const keys: unknown[] = [];
  let batch: { statement: Insert; params: unknown[]; generated: boolean } | undefined;
  const flush = async (): Promise<void> => {
    if (!batch) return;
    const { statement, params, generated } = batch;
    const results: [Result, number][] = [];
    batch = undefined;
    await statement.run(session, params, generated ? (...result) => results.push(result) : undefined);
    for (const [result, rows] of results) keys.push(...(await generatedKeys(session, table, result, rows)));
  };
  for (const { values } of writes) {
    const columns = insertColumns(table, values);
    const generated = columns[0] !== table.key;
    let alone = columns.length === 0;
    for (const name in values) alone ||= isExpression(values[name]);
    const statement = alone ? undefined : insertInto(table, columns);
    if (batch && batch.statement !== statement) await flush();
    if (!generated) keys.push(values[table.key.name]);
    if (statement) {
      batch ??= { statement, params: [], generated };
      for (const column of columns) batch.params.push(table.encode(column, values[column.name]));
      continue;
    }
    const params: unknown[] = [];
    const terms = columns.map((column) => table.term(column, values[column.name], params));
    const list = `(${columns.map(({ sql }) => sql).join(', ')}) values (${terms.join(', ')})`;
    const body = columns.length > 0 || table.dialect.name === 'mysql' ? list : 'default values';
    const result = await session.query(
      `insert into ${table.sql} ${body}${returning(table, columns)}`,
      params,
      false,
    );
    if (generated) keys.push(...(await generatedKeys(session, table, result, 1)));
  }
  await flush();
  return keys;
}

/** SQLite and MySQL give one statement's rows evenly spaced keys, and tell the last or the first. */
async function generatedKeys(
  session: Session,
  table: Table,
  result: Result,
  rows: number,
): Promise<unknown[]> {
  const decode = table.key.codec.decode ?? ((raw: unknown) => raw);
  if (table.dialect.writableCte) return result.rows.map(([raw]) => decode(raw));
  const isMysql = table.dialect.name === 'mysql';
  const step =
    isMysql && rows > 1 ? Number((await session.rows('select @@auto_increment_increment'))[0]![0]) : 1;
  let reported = result.insertId!;
  if (typeof reported === 'number' && !Number.isSafeInteger(reported)) {
    const last = table.dialect.asText(isMysql ? 'last_insert_id()' : 'last_insert_rowid()');
    reported = (await session.rows(`select ${last}`))[0]![0] as string;
  }
  const first = BigInt(reported) - BigInt(isMysql ? 0 : rows - 1);
  return Array.from({ length: rows }, (_, i) => decode(String(first + BigInt(i * step))));
}
