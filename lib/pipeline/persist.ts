// Stage 5, persist: writes accepted drafts in the way that was chosen, and gives the rows as they are stored.
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import { insertRows } from '../tables/insert-rows.js';
import { requireLocks, type RowWrite } from '../tables/row-write.js';
import { findMatches } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { updateRows } from '../tables/update-rows.js';
import type { Way } from './choose-way.js';

export interface Persisted {
  readonly records: Row[];
  /** Whether they were read from the database, and so may differ in any way from what was written. */
  readonly wereRead: boolean;
}

export async function persist(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
): Promise<Persisted> {
  requireLocks(rows);
  const { name } = table.key;
  if (rows[0]!.previous) {
    const foundAll = await updateRows(unit, table, rows, way.groupsUpdates);
    if (way.name === 'predicted' && foundAll) return { records: predict(table, rows), wereRead: false };
    return readBack(
      unit,
      table,
      rows.map(({ previous }) => previous![name]),
    );
  }
  const keys = await insertRows(unit, table, rows);
  if (way.name === 'readBack') return readBack(unit, table, keys);
  const records = predict(table, rows);
  if (way.name === 'predictedButKeys') records.forEach((record, i) => (record[name] = keys[i]));
  return { records, wereRead: false };
}

/** The rows as they will be if the database stores just what it is given. */
export function predict(table: Table, rows: readonly RowWrite[]): Row[] {
  return rows.map(({ previous, values }) => {
    const before = previous ?? table.blank;
    // A spread is by far the fastest copy, until a key is added to it.
    for (const name in values) {
      if (before[name] === undefined) return Object.assign({}, before, values);
    }
    return { ...before, ...values };
  });
}

async function readBack(unit: UnitOfWork, table: Table, keys: readonly unknown[]): Promise<Persisted> {
  const tuples = keys.map((key) => [key]);
  const found = await unit.run(findMatches(table, [table.key.name], tuples, { lock: 'update' }));
  const records = found.map(([row]) => {
    if (row) return row;
    const message = `${table.object.name}: the database did not keep the row under its key. Does a trigger change it?`;
    throw new WritegateError('DATABASE_ERROR', message);
  });
  return { records, wereRead: true };
}
