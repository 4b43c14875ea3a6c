// Finds the objects and fields that now name another table or column. `sync` makes that empty, and moves no data.
import type { Database } from '../db/database.js';
import type { TableFacts } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { storedFields, type CheckedObject } from '../schema/object.js';
import { plural } from '../schema/wording.js';
import type { SyncedStorage } from '../system/synced-definitions.js';
import { physicalColumn, physicalTable } from '../tables/table-spec.js';
import { findColumn } from '../tables/table.js';
import type { Harm } from './harm.js';

/** `facts` are those of the table that the object names now. */
export async function findDataLeftBehind(
  { knex, dialect }: Database,
  unit: UnitOfWork,
  object: CheckedObject,
  facts: TableFacts | undefined,
  synced: SyncedStorage | undefined,
): Promise<Harm[]> {
  const before = synced && (await unit.run(dialect.describe(synced.table)));
  if (!synced || !before) return [];
  const countIn = async (counted: string): Promise<number> => {
    const [row] = await unit.rows(`select count(${counted}) from ${quoteTable(dialect, synced.table)}`);
    return Number(row![0]);
  };

  const table = physicalTable(knex, object);
  if (!facts) {
    const count = await countIn('*');
    const message = `${object.name} has ${plural(count, 'row')} in ${synced.table.name}, and migrate would give it the empty table ${table.name}. Rename the table first.`;
    return count > 0 ? [{ code: 'data_left_behind', object: object.name, count, message }] : [];
  }

  const fields = storedFields(object);
  const harms: Harm[] = [];
  for (const { name: field, column } of synced.fields) {
    if (!fields.has(field)) continue;
    const wanted = physicalColumn(knex, object, field);
    const old = findColumn(dialect, before, column);
    if (!old || findColumn(dialect, facts, wanted)) continue;
    const count = await countIn(dialect.quote(old.name));
    const message = `${object.name}.${field} has ${plural(count, 'value')} in ${old.name}, and migrate would give it the empty column ${wanted}. Rename the column first.`;
    if (count > 0) harms.push({ code: 'data_left_behind', object: object.name, field, count, message });
  }
  return harms;
}
