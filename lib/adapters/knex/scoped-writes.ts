// The engine does not find another tenant's row. A builder would, so its write is refused instead of being
// narrowed in silence. A null in the scope only filters, here as there.
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { keyFor } from '../../pipeline/read.js';
import { outOfScope } from '../../pipeline/row-scope.js';
import type { Key } from '../../schema/row.js';
import { inPages } from '../../tables/chunks.js';
import { allOf, among, findWhere, type Condition } from '../../tables/select.js';

/** Throws if a row that meets a condition is another tenant's. The write itself must still be narrowed to the scope. */
export async function assertNoneForeign(write: ObjectWrite, where: Condition): Promise<void> {
  const { unit, table, scope } = write;
  if (!scope?.isForeign) return;
  const reader = table.reader([table.key.name]);
  const found = await unit.run(findWhere(table, allOf([where, scope.isForeign]), { reader, limit: 1 }));
  if (found.length > 0) throw outOfScope(write.registered.name);
}

/** The same, for a builder that names one row by its key. */
export async function assertNotForeign(
  write: ObjectWrite,
  one: { id: Key; also?: Condition },
): Promise<void> {
  const { table, scope } = write;
  if (scope)
    await assertNoneForeign(write, allOf([among(table, table.key, [keyFor(write, one.id)]), one.also]));
}

/** Of some locked rows, by their keys, takes out those that the scope hides. It throws if any is another tenant's. */
export async function narrowToScope(write: ObjectWrite, chosen: Map<Key, unknown>): Promise<void> {
  const { unit, table, scope } = write;
  if (!scope) return;
  const { name } = table.key;
  const options = { reader: table.reader([name]), lock: 'update' } as const;
  for (const page of inPages([...chosen.keys()])) {
    const byKey = among(table, table.key, page);
    const rows = await unit.run(findWhere(table, allOf([byKey, scope.condition]), options));
    if (rows.length === page.length) continue;
    await assertNoneForeign(write, byKey);
    const kept = new Set(rows.map((row) => row[name]));
    for (const key of page) if (!kept.has(key)) chosen.delete(key);
  }
}
