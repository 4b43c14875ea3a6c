import type { ObjectWrite } from '../../pipeline/object-write.js';
import { WritegateError } from '../../schema/errors.js';
import type { Key, Row } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { inPages } from '../../tables/chunks.js';
import { among } from '../../tables/select.js';
import { compileTable, type Builder } from './knex-internals.js';
import { readReturning } from './raw-sql.js';

const KEY = 'writegate_key';

/** Whether knex would give rows for this write. */
export function returnsRows(
  { table, registered }: ObjectWrite,
  { _single: single, _method: method, _statements: clauses }: Builder,
): boolean {
  if (!single.returning || !table.dialect.knexReturnsRowsFrom.some((each) => each === method)) return false;
  const hasOthers =
    single.updateFrom ??
    single.using ??
    (method === 'del' && clauses.some(({ grouping }) => grouping === 'join'));
  const isOwn = (column: unknown): boolean =>
    typeof column === 'string' && table.columnFor(column.replace(`${registered.name}.`, '')) !== undefined;
  if (hasOthers && ![single.returning].flat().every(isOwn))
    throw cannotJudge(registered.name, "it may return another table's columns. Name this table's.");
  return true;
}

/** Where `returning` asks for no more than a key that the driver can parse from its text, its type. */
function returnedKeyType({ table }: ObjectWrite, { _single: { returning } }: Builder): number | undefined {
  const [column, another] = [returning].flat();
  const isKey = another === undefined && typeof column === 'string' && table.columnFor(column) === table.key;
  return isKey ? table.dialect.types.keyTypeIds[table.key.facts.type.split('(', 1)[0]!] : undefined;
}

/** Whether `returned` has to read the rows, which it must do in the transaction that wrote them. */
export const readsRows = (write: ObjectWrite, builder: Builder): boolean =>
  returnsRows(write, builder) && !returnedKeyType(write, builder);

/** What `returning` asks for, of these rows and in their order, as the driver itself gives it. */
export async function returned(write: ObjectWrite, builder: Builder, keys: readonly Key[]): Promise<Row[]> {
  const { unit, table } = write;
  const { key } = table;
  const { knex } = write.core.database;
  const type = returnedKeyType(write, builder);
  if (type) return keys.map((one) => ({ [key.facts.name]: unit.parse(type, String(one)) }));
  const list = readReturning(write, builder);
  const select = `select ${list.sql}, ${key.codec.select ?? key.sql} as ${KEY} from ${compileTable(knex, builder)}`;
  const rows: Row[] = [];
  for (const page of inPages(keys)) {
    const where = among(table, key, page);
    const found = await unit.objects(`${select} where ${where.sql}`, [...list.bindings, ...where.params]);
    const byKey = new Map(found.map(({ [KEY]: value, ...row }) => [String(value), row]));
    if (found.length < new Set(page).size) {
      const message = `${write.registered.name}: a policy hides a row that this write was to return.`;
      throw new WritegateError('PERMISSION_DENIED', message, { object: write.registered.name });
    }
    rows.push(...page.map((one) => ({ ...byKey.get(String(one)) })));
  }
  return rows;
}

/**
 * What knex gives for an insert with no `returning`, which is different on each database. `reported` is the key of
 * the row whose number a driver would give.
 */
export async function insertResult(
  { unit, table }: ObjectWrite,
  keys: readonly Key[],
  reported: Key | undefined,
  isKeyNumbered: boolean,
): Promise<unknown> {
  const { key } = table;
  const { insertId } = table.dialect;
  if (!insertId) return { command: 'INSERT', rowCount: keys.length, oid: 0, rows: [], fields: [] };
  if (reported === undefined) return [0];
  if (isKeyNumbered) return [Number.isSafeInteger(Number(reported)) ? Number(reported) : reported];
  const numbered = table.numberedColumn?.sql ?? insertId.rowNumber;
  if (!numbered) return [0];
  // What is reported is another column. On SQLite that is the row's number, which a table WITHOUT ROWID lacks.
  const rowid = unit.query(`select ${numbered} from ${table.sql} where ${key.sql} = ?`, [
    table.encode(key, reported),
  ]);
  return rowid.then(
    ({ rows }) => rows[0],
    () => [0],
  );
}
