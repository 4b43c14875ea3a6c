// Tells the unique indexes that `sync` has made from the user's own. Most have a hash in their name. One that its
// definition names has a row in `writegate_meta` instead.
import type { Dialect } from '../db/dialects/dialect.js';
import type { IndexFacts } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { nameIndex, startIndex } from '../tables/ddl.js';
import type { TableSpec } from '../tables/table-spec.js';

const rowName = (table: TableSpec, index: string): string => `index ${table.name} ${index}`;

/** The statements that remember the named unique indexes which `ddl` creates. */
export function planIndexNotes(dialect: Dialect, spec: TableSpec, ddl: readonly string[]): string[] {
  return (spec.indexes ?? []).flatMap(({ name, unique }) => {
    if (name === undefined || !unique) return [];
    if (!ddl.some((sql) => sql.startsWith(startIndex(dialect, spec, name, unique)))) return [];
    const row = dialect.literal(rowName(spec, name));
    return `insert into writegate_meta (name, value) values (${row}, '')${dialect.orIgnore('name')}`;
  });
}

export async function isOwnUniqueIndex(
  unit: UnitOfWork,
  spec: TableSpec,
  index: IndexFacts,
): Promise<boolean> {
  if (!index.unique || index.primary) return false;
  if (hasOwnName(spec, index)) return true;
  if (!(await unit.run(unit.dialect.describe({ name: 'writegate_meta' })))) return false;
  const rows = await unit.rows('select 1 from writegate_meta where name = ?', [rowName(spec, index.name)]);
  return rows.length > 0;
}

/** The hash is of the columns as the definition spelt them, which may differ in case from the table's. */
function hasOwnName(spec: TableSpec, { name, columns }: IndexFacts): boolean {
  const asDefined = columns.map(
    (column) => spec.columns.find((each) => each.name.toLowerCase() === column.toLowerCase())?.name ?? column,
  );
  return [columns, asDefined].some(
    (spelling) => name === nameIndex(spec.name, { columns: spelling, unique: true }),
  );
}
