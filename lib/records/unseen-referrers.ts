// A record that has come to point to a row since the transaction's snapshot would be left dangling by its delete.
import type { ObjectWrite } from '../pipeline/object-write.js';
import type { Link } from '../pipeline/registered-object.js';
import type { Stage } from '../pipeline/stage.js';
import { assertNoneUnseen, findSnapshot } from '../pipeline/unseen-rows.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';

/** Throws a `CONFLICT` if the table has a row that meets `where` and `isUnseen`, and that the snapshot lacks. */
export function* assertNoUnseenReferrers(
  { core, unit }: ObjectWrite,
  { from, field, to }: Link,
  table: Table,
  where: Condition,
  isUnseen: (row: Row) => boolean,
): Stage<void> {
  const snapshot = yield* findSnapshot(unit);
  if (!snapshot) return;

  // The database itself sees to this for a column that has a foreign key.
  const target = yield* core.catalog.table(unit, to.compiled.object);
  const column = table.columns.get(field.name)!.facts.name;
  for (const { table: child, columns } of yield* unit.dialect.foreignKeysTo(target.name)) {
    if (columns.join() === column && (yield* unit.dialect.isSameTable(child, table.name))) return;
  }

  const refuse = (): Error => {
    const message = `${to.name} cannot be deleted at this isolation level, since row-level security hides from other connections which ${from.name} records point to it. Use READ COMMITTED, or give ${field.name} a foreign key.`;
    return new WritegateError('UNSUPPORTED_WRITE', message, { object: to.name });
  };
  yield* assertNoneUnseen(
    core.database,
    unit,
    { table, where, fields: [field.name], isUnseen, refuse },
    snapshot,
  );
}
