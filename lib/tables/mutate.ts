import { NeedsLocks } from '../db/retry.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { append, type Append } from './append.js';
import { insertRows } from './insert-rows.js';
import { writeOne } from './one-statement.js';
import { among, findMatches } from './select.js';
import type { RowWrite, Table } from './table.js';
import { updateRows } from './update-rows.js';

const MOST_APPENDS_IN_ONE_STATEMENT = 8;

/** The records that these writes will store, if that can be known without reading them back. */
export function predict(table: Table, writes: readonly RowWrite[]): Row[] | undefined {
  if (!table.storesVerbatim) return undefined;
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

/** Starts the call again with locks if its row was read without one, since what follows takes several statements. */
export function requireLocks(writes: readonly RowWrite[]): void {
  if (writes[0]?.version !== undefined) throw new NeedsLocks();
}

/** Writes rows whose result was predicted, with the rows that record them. */
export async function writeWith(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
  appends: readonly Append[],
): Promise<void> {
  const rows = appends.reduce((sum, next) => sum + next.rows, 0);
  if (table.dialect.supportsWritableCte && writes.length === 1 && rows <= MOST_APPENDS_IN_ONE_STATEMENT) {
    const [write] = writes as [RowWrite];
    const setsNothing = write.previous && Object.keys(write.values).length === 0;
    if (setsNothing && appends.length > 0) requireLocks(writes);
    return setsNothing ? append(unit, appends) : writeOne(unit, table, write, appends);
  }
  requireLocks(writes);
  await (writes[0]!.previous ? updateRows(unit, table, writes) : insertRows(unit, table, writes));
  await append(unit, appends);
}

/** Writes rows, and gives them as the database then holds them. */
export async function writeAndRead(
  unit: UnitOfWork,
  table: Table,
  writes: readonly RowWrite[],
): Promise<Row[]> {
  requireLocks(writes);
  const { key } = table;
  let keys = writes.map(({ previous }) => previous?.[key.name]);
  if (writes[0]!.previous) await updateRows(unit, table, writes);
  else {
    keys = await insertRows(unit, table, writes);
    const keyed = writes.map(({ values }, i) => ({
      previous: null,
      values: { ...values, [key.name]: keys[i] },
    }));
    const predicted = predict(table, keyed);
    if (predicted) return predicted;
  }
  const found = await unit.run(
    findMatches(
      table,
      [key.name],
      keys.map((value) => [value]),
      { lock: 'update' },
    ),
  );
  return found.map(([row]) => {
    if (row) return row;
    const message = `${table.object.name}: the database did not keep the row under its key. Does a trigger change it?`;
    throw new WritegateError('DATABASE_ERROR', message);
  });
}

export async function remove(unit: UnitOfWork, table: Table, keys: readonly Key[]): Promise<void> {
  const { sql, params } = among(table, table.key, keys);
  await unit.query(`delete from ${table.sql} where ${sql}`, params);
}
