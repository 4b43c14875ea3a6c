import type { Database } from '../db/database.js';
import type { Check } from '../db/dialects/checks/checks.js';
import { narrowToColumn } from '../db/dialects/checks/conditions.js';
import type { TableFacts } from '../db/dialects/facts.js';
import { tokenize } from '../db/dialects/tokens.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { listStates, toFieldValue, withTextStates } from '../rules/machines.js';
import { hasCode } from '../schema/errors.js';
import { listOptionValues, listRetired } from '../schema/field.js';
import { findMachines, keyOf, type CheckedObject } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { show } from '../schema/wording.js';
import { openTable } from '../tables/open-table.js';
import { physicalColumn } from '../tables/table-spec.js';
import { findColumn, type Column, type Table } from '../tables/table.js';
import { Claims } from '../tables/write-routes.js';
import type { Harm } from './harm.js';

/** The states and options that a record may be given, and that their columns would refuse. */
export async function findUnstorableStates(
  database: Database,
  unit: UnitOfWork,
  object: CheckedObject,
  facts: TableFacts,
): Promise<Harm[]> {
  const { knex, dialect } = database;
  const key = keyOf(object);
  const exists = (field: string): boolean =>
    findColumn(dialect, facts, physicalColumn(knex, object, field)) !== undefined;
  const fields = Object.entries(object.fields).filter(
    ([name]) => exists(name) && (name === key || listChoices(object, name).length > 0),
  );
  if (!exists(key) || fields.every(([name]) => name === key)) return [];

  // Only these fields are opened, since the table may not have the columns of the others yet.
  const present = { ...object, systemFields: false, fields: Object.fromEntries(fields) };
  const table = await unit.run(openTable(database, present, new Claims(knex, [present])));
  const checks = await unit.run(dialect.checks.list(table.name));
  const harms: Harm[] = [];
  for (const column of table.declared.filter((each) => each !== table.key)) {
    const members =
      column.facts.members ??
      (dialect.checks.findElementMembers &&
        (await unit.run(dialect.checks.findElementMembers(table.name, column.facts.name))));
    for (const state of listChoices(object, column.name)) {
      const obstacle =
        explainByType(table, column, members, state) ??
        (await explainByChecks(unit, table, column, checks, state));
      if (obstacle === undefined) continue;
      const message = `${object.name}.${column.name} cannot be given ${show(state)}: ${obstacle}`;
      harms.push({ code: 'state_not_storable', object: object.name, field: column.name, state, message });
    }
  }
  return harms;
}

/** No record is given a retired one, so its column may drop it. */
function listChoices(object: CheckedObject, field: string): string[] {
  const definition = object.fields[field]!;
  const options = listOptionValues(definition);
  const machines = findMachines(object).filter((machine) => machine.field === field);
  const states = machines.flatMap((machine) => listStates(withTextStates(machine)));
  const retired = listRetired(definition);
  return [...new Set(options.length > 0 ? options : states)].filter((state) => !retired.includes(state));
}

const holdsList = ({ field }: Column): boolean => field!.kind === 'options';

/** MySQL's catalog shows a backslash doubled, and a question mark for a character outside the basic plane. */
const asCatalogued = (text: string): string =>
  text.replaceAll('\\', '\\\\').replace(/[\u{10000}-\u{10ffff}]/gu, '?');

function explainByType(
  table: Table,
  column: Column,
  members: readonly string[] | undefined,
  state: string,
): string | undefined {
  const { type } = column.facts;
  if (members) {
    if (members.includes(state) || members.includes(asCatalogued(state))) return undefined;
    return `its column's type, ${type}, has no such member. Add it to the type.`;
  }
  const fitted = table.fit(
    column,
    holdsList(column) ? [state] : toFieldValue(column.field!.definition, state),
  );
  return fitted instanceof Refusal
    ? `it does not fit its column, of type ${type}. Widen the column.`
    : undefined;
}

async function explainByChecks(
  unit: UnitOfWork,
  table: Table,
  column: Column,
  checks: readonly Check[],
  state: string,
): Promise<string | undefined> {
  // A check that refuses a list of this option alone may allow it beside others.
  if (holdsList(column)) return undefined;
  for (const check of checks) {
    if (!(await refuses(unit, table, column, check, toFieldValue(column.field!.definition, state)))) continue;
    const name = check.name ?? `(${check.condition.replace(/\s+/g, ' ')})`;
    return `the CHECK constraint ${name} refuses it. Change the constraint.`;
  }
  return undefined;
}

/** Has the database work out a check for a value, on a row that is not in any table. */
async function refuses(
  unit: UnitOfWork,
  table: Table,
  column: Column,
  check: Check,
  value: State,
): Promise<boolean> {
  const { dialect } = unit;
  const own = column.facts.name;
  if (check.column !== undefined && check.column !== own) return false;
  const name = check.column === undefined ? own : 'value';
  const others = table.facts.columns
    .map((each) => each.name)
    .filter((other) => other !== own && name === own);
  const condition = narrowToColumn(tokenize(dialect.lexicons[0], check.condition), name, others);
  if (condition === 'null') return false;

  // The empty half gives the value its column's collation. The limit keeps the halves from being worked out apart.
  const row =
    `select ${column.sql} as ${dialect.quote(name)} from ${table.sql} where 1 = 0 ` +
    `union all select ${dialect.checks.asStored(value, column.facts)} limit 1`;
  const sql = `select case when not ${condition} then 1 else 0 end from (${row}) as ${dialect.quote(table.name.name)}`;
  const ask = async (): Promise<boolean> =>
    Number((await unit.query(sql, undefined, false)).rows[0]![0]) === 1;
  try {
    return await (unit.isJoined ? unit.savepoint(ask) : ask());
  } catch (error) {
    // A check may refuse a value by failing on it, as a cast does.
    if (hasCode(error, 'CONSTRAINT_VIOLATION')) return true;
    // It may also call a function that only the application's connections have.
    if (hasCode(error, 'DATABASE_ERROR') || hasCode(error, 'COLUMN_MISSING')) return false;
    throw error;
  }
}
