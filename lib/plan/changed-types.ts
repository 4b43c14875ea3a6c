// Finds the fields that have changed type while their columns have not. `sync` never retypes a column.
import type { Database } from '../db/database.js';
import type { TableFacts } from '../db/dialects/facts.js';
import { storedFields, type CheckedObject } from '../schema/object.js';
import type { SyncedStorage } from '../system/synced-definitions.js';
import { physicalColumn } from '../tables/table-spec.js';
import { findColumn } from '../tables/table.js';
import type { Harm } from './harm.js';

interface NarrowColumn {
  readonly type: RegExp;
  /** The kinds of field that such a column can serve. */
  readonly serves: readonly string[];
}

/** A column of text takes anything, so it is not here. */
const NARROW_COLUMNS: readonly NarrowColumn[] = [
  { type: /^(boolean$|bit\(1\)|tinyint\(1\))/, serves: ['boolean'] },
  { type: /^date$/, serves: ['date'] },
  { type: /^(datetime|timestamp)\b/, serves: ['datetime', 'date'] },
  { type: /^time\b/, serves: ['time'] },
  {
    type: /^(\w*int|integer|numeric|decimal|double|float|real)\b/,
    // Options are tried on their column one by one.
    serves: ['number', 'decimal', 'boolean', 'reference', 'key', 'option'],
  },
];

/** A field that was synced as it is now is left alone, since a table that was adopted may hold text in any column. */
export function findChangedTypes(
  { knex, dialect }: Database,
  object: CheckedObject,
  facts: TableFacts,
  synced: SyncedStorage | undefined,
): Harm[] {
  if (!dialect.types.enforced) return [];
  const syncedKinds = new Map(synced?.fields.map(({ name, kind }) => [name, kind]));
  return [...storedFields(object).values()].flatMap(({ name, kind, definition }) => {
    if (!syncedKinds.has(name) || syncedKinds.get(name) === kind) return [];
    const column = findColumn(dialect, facts, physicalColumn(knex, object, name));
    const narrow = column && NARROW_COLUMNS.find(({ type }) => type.test(column.type));
    if (!narrow || narrow.serves.includes(kind)) return [];
    const message = `${object.name}.${name} is now of type ${definition.type}, and its column is still of type ${column.type}, which migrate does not change. Change the column's type first, or add a new field.`;
    return { code: 'type_changed', object: object.name, field: name, message };
  });
}
