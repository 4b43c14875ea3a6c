// Stage 5, persist: writes accepted drafts in the way that was chosen, and gives the rows as they are stored.
import { waitFor, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { sameValue, SqlValue, type Row } from '../schema/row.js';
import { assertNoneBlanked } from '../tables/blank-states.js';
import { insertRows } from '../tables/insert-rows.js';
import { insertUnseen } from '../tables/insert-unseen.js';
import { restartUnlessLocked, type RowWrite } from '../tables/row-write.js';
import { findByKeys } from '../tables/select.js';
import { DERIVED, type Table } from '../tables/table.js';
import { updateRows } from '../tables/update-rows.js';
import { hasChanged } from './change.js';
import type { Way } from './choose-way.js';
import { shareStatements } from './versions.js';

export interface Persisted {
  readonly records: Row[];
  /** Whether they were read from the database, and so may differ in any way from what was written. */
  readonly wereRead: boolean;
  /** The places of the writes that the database has passed over. For an insert, `records` then has what was to be stored. */
  readonly vetoed?: ReadonlySet<number>;
}

export function persist(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
  versions: readonly string[],
): Steps<Persisted> {
  restartUnlessLocked(rows);
  return rows[0]!.previous
    ? persistUpdates(unit, table, rows, way, versions)
    : persistInserts(unit, table, rows, way);
}

function* persistUpdates(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
  versions: readonly string[],
): Steps<Persisted> {
  const foundAll = yield* updateRows(unit, table, shareStatements(table, versions, rows), way.groupsUpdates);
  if (way.name === 'predicted' && foundAll) return { records: predict(table, rows), wereRead: false };
  const records = yield* readBack(
    table,
    rows.map(({ previous }) => previous![table.key.name]),
  );
  yield* assertNoneBlanked(table, rows, records);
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

function* persistInserts(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
  way: Way,
): Steps<Persisted> {
  if (way.name === 'unseen')
    return { records: yield* waitFor(() => insertUnseen(unit, table, rows)), wereRead: true };
  if (table.maySkipRows) return yield* persistSkippableInserts(unit, table, rows);
  const { keys } = yield* insertRows(unit, table, rows);
  if (way.name === 'readBack') {
    const stored = yield* readBack(table, keys);
    yield* assertNoneBlanked(table, rows, stored);
    return { records: stored, wereRead: true };
  }
  const records = predict(table, rows);
  if (way.name === 'predictedButKeys') records.forEach((record, i) => (record[table.key.name] = keys[i]));
  return { records, wereRead: false };
}

/** A row counts as inserted if its key was free before, and finds a row afterwards. */
function* persistSkippableInserts(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
): Steps<Persisted> {
  const { name } = table.key;
  const supplied = rows.filter(({ values, hasNewKey }) => !hasNewKey && !(values[name] instanceof SqlValue));
  const before = yield* findByKeys(
    table,
    supplied.map(({ values }) => values[name]),
  );
  const taken = new Set(before.map((row) => row?.[name]));

  const { keys, stored } = yield* insertRows(unit, table, rows);
  const found = yield* findByKeys(table, keys);
  const vetoed = new Set<number>();
  const records = found.map((row, i) => {
    if (row && !taken.has(row[name])) {
      taken.add(row[name]);
      return row;
    }
    vetoed.add(i);
    return row ?? rows[i]!.values;
  });
  // A row may be missing because a trigger has stored it under another key, where nothing would judge it.
  if (stored > rows.length - vetoed.size) throw keyNotKept(table);
  return { records, wereRead: true, vetoed };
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

function* readBack(table: Table, keys: readonly unknown[]): Steps<Row[]> {
  return (yield* findByKeys(table, keys)).map((row) => {
    if (row) return row;
    throw keyNotKept(table);
  });
}

function keyNotKept({ object }: Table): WritegateError {
  const message = `${object.name}: the database did not keep the row under its key. Does a trigger change it?`;
  return new WritegateError('DATABASE_ERROR', message);
}
