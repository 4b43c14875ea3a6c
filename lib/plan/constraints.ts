import type { Knex } from 'knex';
import type { Database } from '../db/database.js';
import type { IndexFacts } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { keyOf, storedFields, type CheckedObject } from '../schema/object.js';
import { isOwnUniqueIndex } from '../system/own-indexes.js';
import { readSyncedStorage } from '../system/synced-definitions.js';
import { covers } from '../tables/ddl.js';
import { buildTableSpec, physicalColumn, type TableSpec } from '../tables/table-spec.js';
import { findChangedTypes } from './changed-types.js';
import type { Harm } from './harm.js';
import { findDataLeftBehind } from './moved-data.js';
import { findUnstorableStates } from './unstorable-states.js';

/** Where the tables, with their types and constraints, disagree with the definitions. */
export async function findConstraintHarm(
  database: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
): Promise<Harm[]> {
  const { knex } = database;
  const harms: Harm[] = [];
  for (const object of objects) {
    const spec = buildTableSpec(knex, object, objects);
    const facts = await unit.run(unit.dialect.describe(spec));
    const synced = await readSyncedStorage(unit, knex, object);
    harms.push(...(await findDataLeftBehind(database, unit, object, facts, synced)));
    if (!facts) continue;
    harms.push(...(await findUnstorableStates(database, unit, object, facts)));
    harms.push(...findChangedTypes(database, object, facts, synced));
    harms.push(...findTakenNames(database, object, spec, facts.indexes));
    for (const index of facts.indexes) {
      if (isAskedFor(knex, object, spec, index) || !(await isOwnUniqueIndex(unit, spec, index))) continue;
      harms.push(describeLeftover(database, object, spec, index));
    }
  }
  return harms;
}

const isSameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** `sync` never changes an index, so it fails on a named one whose definition has changed. */
function findTakenNames(
  { dialect }: Database,
  object: CheckedObject,
  table: TableSpec,
  existing: readonly IndexFacts[],
): Harm[] {
  return (table.indexes ?? []).flatMap((wanted) => {
    const holder = existing.find(({ name }) => name === wanted.name);
    if (!holder || existing.some((index) => covers(index, wanted))) return [];
    const message =
      `The index ${holder.name} on ${table.name} (${holder.columns.join(', ')}) differs from its definition, so migrate would fail. ` +
      `Give the new index another name, or run: ${dialect.dropIndex(holder.name, table)}`;
    return { code: 'index_name_taken', object: object.name, message };
  });
}

/** An index that holds all the columns of a unique key refuses nothing that the key allows. */
function isAskedFor(knex: Knex, object: CheckedObject, spec: TableSpec, index: IndexFacts): boolean {
  const uniqueKeys = (spec.indexes ?? []).filter(({ unique }) => unique).map(({ columns }) => columns);
  return [[physicalColumn(knex, object, keyOf(object))], ...uniqueKeys].some((key) =>
    key.every((column) => index.columns.some((other) => isSameName(column, other))),
  );
}

function describeLeftover(
  { knex, dialect }: Database,
  object: CheckedObject,
  table: TableSpec,
  { name, columns }: IndexFacts,
): Harm {
  const [only, another] = columns;
  const field = storedFields(object)
    .keys()
    .find((each) => another === undefined && isSameName(physicalColumn(knex, object, each), only!));
  const message =
    `The unique index ${name} on ${table.name} (${columns.join(', ')}) was made for a rule that is gone, and still ` +
    `refuses duplicates. Put the rule back, or run: ${dialect.dropIndex(name, table)}`;
  return { code: 'leftover_constraint', object: object.name, ...(field && { field }), message };
}
