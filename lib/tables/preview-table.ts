import type { ColumnFacts, TableFacts } from '../db/dialects/facts.js';
import type { Steps } from '../db/steps.js';
import { storedFields, type CheckedObject } from '../schema/object.js';
import { buildTable, describeObjectTable, type TableSource } from './open-table.js';
import { physicalColumn } from './table-spec.js';
import { findColumn, type Table } from './table.js';
import type { Claims } from './write-routes.js';

const MISSING_TABLE: TableFacts = { columns: [], indexes: [], triggers: [], isView: false, isMissing: true };

const MISSING_COLUMN: Omit<ColumnFacts, 'name'> = {
  type: 'text',
  nullable: true,
  defaultSql: undefined,
  auto: false,
  derived: false,
  utc: false,
  isMissing: true,
};

/** An object's table as it will read once `sync` has added what it lacks. It must not be written. */
export function* previewTable(source: TableSource, object: CheckedObject, claims: Claims): Steps<Table> {
  const facts = (yield* describeObjectTable(source, object, claims)) ?? MISSING_TABLE;
  const columns = [...facts.columns];
  for (const field of storedFields(object).values()) {
    const name = physicalColumn(source.knex, object, field.name);
    // No sync gives a key to a table that is there already.
    const canBeAdded = field.kind !== 'key' || facts.isMissing;
    if (canBeAdded && !findColumn(source.driver.dialect, facts, name))
      columns.push({ ...MISSING_COLUMN, name });
  }
  // For a role that may not lock rows, the check of a lookup would take advisory locks in their place.
  return yield* buildTable(source, object, { ...facts, columns, mayRefuseLocks: false });
}
