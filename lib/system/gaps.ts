// What Writegate cannot hold on a table as it is. `sync` logs these and `audit` reports them, so none passes in silence.
import type { Knex } from 'knex';
import type { TableName } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { findStateFields, storedFields, type CheckedObject } from '../schema/object.js';
import { explainMissingRollback } from '../tables/cannot-judge.js';
import { physicalColumn, physicalTable } from '../tables/table-spec.js';

/** `objects` are those that its lookups may point to. Each gap is a sentence or two that say what to do. */
export async function findGaps(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
  objects: readonly CheckedObject[],
): Promise<string[]> {
  const table = physicalTable(knex, object);
  const facts = await unit.run(unit.dialect.describe(table));
  if (!facts) return [];
  const gaps = await findCascadesIntoStates(unit, knex, object, table);
  const noRollback = explainMissingRollback(facts);
  if (noRollback) gaps.push(`Every write is refused, because ${noRollback}`);
  if (facts.hasPolicies) {
    gaps.push(...(await findLookupsUnderPolicies(unit, knex, object, objects)));
    gaps.push(...listSummariesUnderPolicies(object, objects));
  }
  return gaps;
}

async function findCascadesIntoStates(
  { dialect, rows }: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
  table: TableName,
): Promise<string[]> {
  const fields = findStateFields(object);
  const actions = fields.length > 0 ? await dialect.triggers.findUnseenActions?.(rows, table) : undefined;
  return (actions ?? []).flatMap(({ constraint, column }) => {
    const field = fields.find(
      (name) => physicalColumn(knex, object, name).toLowerCase() === column.toLowerCase(),
    );
    if (field === undefined) return [];
    return `The foreign key ${constraint} can change ${field} and fires no trigger, so outside SQL that sets it off can make an illegal move. Make it RESTRICT.`;
  });
}

async function findLookupsUnderPolicies(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
  objects: readonly CheckedObject[],
): Promise<string[]> {
  const own = physicalTable(knex, object);
  const gaps: string[] = [];
  for (const { name, definition } of storedFields(object).values()) {
    const target = objects.find((each) => each.name === definition.reference);
    if (!target) continue;
    const foreignKeys = await unit.run(unit.dialect.foreignKeysTo(physicalTable(knex, target)));
    if (
      foreignKeys.some(
        ({ table, columns }) =>
          table.name === own.name && columns.includes(physicalColumn(knex, object, name)),
      )
    )
      continue;
    gaps.push(
      `A delete of a ${target.name} cannot see the rows that a policy hides, and may leave their ${name} dangling. Give that column a foreign key.`,
    );
  }
  return gaps;
}

function listSummariesUnderPolicies(object: CheckedObject, objects: readonly CheckedObject[]): string[] {
  return objects.flatMap((parent) =>
    Object.entries(parent.fields)
      .filter(([, field]) => field.summaryOperations?.object === object.name)
      .map(
        ([name]) =>
          `${parent.name}.${name} cannot count the rows that a policy hides. Let whoever can see a record of ${parent.name} see all of its own.`,
      ),
  );
}
