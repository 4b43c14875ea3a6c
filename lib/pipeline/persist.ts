// Stage 5, persist: writes accepted drafts in the way that was chosen, and gives the rows as they are stored.
import { DatabaseError } from '../db/failures.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { sameValue, SqlValue, type Row } from '../schema/row.js';
import { insertRows } from '../tables/insert-rows.js';
import { restartUnlessLocked, type RowWrite } from '../tables/row-write.js';
import { findMatches } from '../tables/select.js';
import { DERIVED, type Table } from '../tables/table.js';
import { updateRows } from '../tables/update-rows.js';
import { hasChanged } from './change.js';
import type { Way } from './choose-way.js';

export interface Persisted {
  readonly records: Row[];
  /** Whether they were read from the database, and so may differ in any way from what was written. */
  readonly wereRead: boolean;
  /** The places of the updates that a trigger or a policy has kept from happening. */
  readonly vetoed?: ReadonlySet<number>;
}

export async function persist(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
): Promise<Persisted> {
  restartUnlessLocked(rows);
  return rows[0]!.previous ? persistUpdates(unit, table, rows, way) : persistInserts(unit, table, rows, way);
}

async function persistUpdates(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
): Promise<Persisted> {
  const foundAll = await updateRows(unit, table, rows, way.groupsUpdates);
  if (way.name === 'predicted' && foundAll) return { records: predict(table, rows), wereRead: false };
  const records = await readBack(
    unit,
    table,
    rows.map(({ previous }) => previous![table.key.name]),
  );
  if (foundAll) return { records, wereRead: true };

  // A short count alone proves nothing: a view may report none, and MySQL can be set to count only changed rows.
  const vetoed = new Set<number>();
  for (const [i, row] of rows.entries()) {
    if (asksForChange(row) && !hasChanged({ previous: row.previous!, record: records[i]! })) vetoed.add(i);
  }
  return { records, wereRead: true, vetoed };
}

function asksForChange({ previous, values }: RowWrite): boolean {
  return Object.entries(values).some(
    ([name, value]) => value !== DERIVED && !sameValue(value, previous![name]),
  );
}

async function persistInserts(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
): Promise<Persisted> {
  const mayPassOverRows = !table.hasNoUserTriggers && table.dialect.triggers.canSkipRows;
  const areKeysFree = !mayPassOverRows || (await findsNoneOf(unit, table, rows));
  const keys = await insertRows(unit, table, rows);
  // The database should have refused. Reading back would take the record that was there for the new one.
  if (!areKeysFree) {
    throw new DatabaseError(
      { code: 'UNIQUE_VIOLATION', columns: [table.key.facts.name] },
      'The key is taken.',
    );
  }
  if (way.name === 'readBack') return { records: await readBack(unit, table, keys), wereRead: true };
  const records = predict(table, rows);
  if (way.name === 'predictedButKeys') records.forEach((record, i) => (record[table.key.name] = keys[i]));
  return { records, wereRead: false };
}

/** Whether no stored row has any of the keys that these inserts supply. */
async function findsNoneOf(unit: UnitOfWork, table: Table, rows: readonly RowWrite[]): Promise<boolean> {
  const { name } = table.key;
  const supplied = rows.filter(({ values, hasNewKey }) => !hasNewKey && !(values[name] instanceof SqlValue));
  const tuples = supplied.map(({ values }) => [values[name]]);
  const found = await unit.run(findMatches(table, [name], tuples, { reader: table.reader([name]) }));
  return found.every((matches) => matches.length === 0);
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

async function readBack(unit: UnitOfWork, table: Table, keys: readonly unknown[]): Promise<Row[]> {
  const tuples = keys.map((key) => [key]);
  const found = await unit.run(findMatches(table, [table.key.name], tuples, { lock: 'update' }));
  return found.map(([row]) => {
    if (row) return row;
    const message = `${table.object.name}: the database did not keep the row under its key. Does a trigger change it?`;
    throw new WritegateError('DATABASE_ERROR', message);
  });
}
