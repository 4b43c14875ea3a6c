// A transaction that reads from a snapshot cannot see a record that has come to point to its rows since. Deleting
// them would leave that record dangling, so the delete fails as a foreign key would make it, and may be tried again.
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import type { Link } from '../pipeline/registered-object.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';

const MISSED = 'could not serialize access due to a concurrent write of a row that points to a deleted one';

/** A transaction keeps its isolation level, so a unit that has no snapshot is asked only once. */
const seeLatestRows = new WeakSet<UnitOfWork>();

/** Throws a `CONFLICT` if the table has a row that meets `where` and `isUnseen`, and that the snapshot lacks. */
export async function assertNoUnseenReferrers(
  { core, unit, ctx }: ObjectWrite,
  { from, field, to }: Link,
  table: Table,
  where: Condition,
  isUnseen: (row: Row) => boolean,
): Promise<void> {
  const { snapshots } = unit.dialect;
  if (!snapshots || seeLatestRows.has(unit)) return;
  const snapshot = await snapshots.describe(unit.rows);
  if (!snapshot) {
    seeLatestRows.add(unit);
    return;
  }

  // The database itself sees to this for a column that has a foreign key.
  const target = await core.catalog.table(unit, to.compiled.object);
  const column = table.columns.get(field.name)!.facts.name;
  for (const { table: child, columns } of await unit.dialect.foreignKeysTo(unit.rows, target.name)) {
    if (columns.join() === column && (await unit.dialect.isSameTable(unit.rows, child, table.name))) return;
  }

  const reader = table.reader([...new Set([table.key.name, field.name])]);
  const recent = await core.database.outsidePool(ctx, (other) =>
    snapshots.findWrittenSince(other.rows, snapshot, table.sql, reader.sql, where),
  );
  if (!recent) {
    const message = `${to.name} cannot be deleted at this isolation level, since row-level security hides from other connections which ${from.name} records point to it. Use READ COMMITTED, or give ${field.name} a foreign key.`;
    throw new WritegateError('UNSUPPORTED_WRITE', message, { object: to.name });
  }
  if (recent.some((row) => isUnseen(reader.read(row)))) await unit.rows(snapshots.failure(MISSED));
}
