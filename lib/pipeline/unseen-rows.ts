// A transaction that reads from a snapshot cannot see the rows that have been written since. Where one of those would
// change a verdict, the write fails as a foreign key would make it, and may be tried again.
import type { Database } from '../db/database.js';
import { queryRows, waitFor, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Row } from '../schema/row.js';
import type { Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';

/** The rows that a snapshot must not lack. */
export interface UnseenRows {
  readonly table: Table;
  readonly where: Condition;
  /** What `isUnseen` reads, besides the key. */
  readonly fields: readonly string[];
  isUnseen(row: Row): boolean;
  /** Makes the error for a table whose policies would hide rows from another connection. */
  refuse(): Error;
}

const MISSED = 'could not serialize access due to a concurrent write of a row that points to this one';

/** A transaction keeps its isolation level, so a unit that has no snapshot is asked only once. */
const seeLatestRows = new WeakSet<UnitOfWork>();

/** Describes the unit's snapshot. Undefined if each of its statements sees the latest rows. */
export function* findSnapshot(unit: UnitOfWork): Steps<unknown[] | undefined> {
  const { snapshots } = unit.dialect;
  if (!snapshots || seeLatestRows.has(unit)) return undefined;
  const snapshot = yield* waitFor(() => snapshots.describe(unit.rows));
  if (!snapshot) seeLatestRows.add(unit);
  return snapshot;
}

/** Throws a `CONFLICT` if another connection sees such a row. */
export function* assertNoneUnseen(
  database: Database,
  unit: UnitOfWork,
  rows: UnseenRows,
  known?: unknown[],
): Steps<void> {
  const { table, where, fields } = rows;
  const snapshots = unit.dialect.snapshots!;
  const snapshot = known ?? (yield* findSnapshot(unit))!;
  const reader = table.reader([...new Set([table.key.name, ...fields])]);
  const recent = yield* waitFor(() =>
    database.outsidePool(unit.ctx, (other) =>
      snapshots.findWrittenSince(other.rows, snapshot, table.sql, reader.sql, where),
    ),
  );
  if (!recent) throw rows.refuse();
  if (recent.some((row) => rows.isUnseen(reader.read(row)))) yield* queryRows(snapshots.failure(MISSED));
}
