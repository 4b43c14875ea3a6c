import type { Knex } from 'knex';
import type { CheckedObject } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { boundedName } from '../tables/ddl.js';
import { quoteTable, type Dialect } from '../db/dialects/dialect.js';
import { physicalName } from '../db/drivers/knex-pool.js';
import { bypassCondition, BYPASS_TABLE } from './trigger-bypass.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { physicalTable } from '../tables/table-spec.js';

/** What the database is to enforce for one object. */
export interface Enforced {
  readonly object: CheckedObject;
  readonly machines: readonly StateMachineRule[];
}

/** How a table's triggers differ from what its machines need. */
export interface TriggerPlan {
  readonly missing: string[];
  readonly stale: string[];
  /** New triggers come first, so that the table is never unguarded. */
  readonly statements: string[];
}

const PREFIX = 'writegate_';

/** The condition under which a change of the column breaks the machine, or undefined if none does. */
function violation(
  dialect: Dialect,
  machine: StateMachineRule,
  column: string,
  event: 'insert' | 'update',
): string | undefined {
  const bytewise = (row: string): string =>
    dialect.exactText(`coalesce(${dialect.asText(`${row}.${column}`)}, '')`);
  const [from, to] = [bytewise('old'), bytewise('new')];
  const isIn = (value: string, states: readonly string[]): string =>
    states.length > 0 ? `${value} in (${states.map((state) => dialect.literal(state)).join(', ')})` : '1 = 0';
  const { initialStates, events = ['insert', 'update'], strict, transitions } = machine;
  if (!events.includes(event)) return undefined;
  const badStart =
    initialStates && events.includes('insert') ? `not (${isIn(to, ['', ...initialStates])})` : undefined;
  if (event === 'insert') return badStart;
  const moves = Object.entries(transitions).map(
    ([state, targets]) => `when ${from} = ${dialect.literal(state)} then not (${isIn(to, targets)})`,
  );
  return [
    `case when ${from} = ${to} then 1 = 0`,
    // Outside SQL leaves no history, so nothing could judge the move after a clearing.
    `when ${to} = '' then 1 = 1`,
    `when ${from} = '' then ${badStart ?? '1 = 0'}`,
    ...moves,
    `else 1 = ${strict ? 1 : 0} end`,
  ].join(' ');
}

/** A trigger's name ends in a hash of what it does, so the names alone tell which are missing or stale. */
export async function planTriggers(
  unit: UnitOfWork,
  knex: Knex,
  { object, machines }: Enforced,
): Promise<TriggerPlan> {
  const { dialect } = unit;
  const table = physicalTable(knex, object);
  const facts = await dialect.describe(unit.rows, table);
  const existing = (facts?.triggers ?? []).filter((name) => name.startsWith(PREFIX));
  const { ownSchema: schema } = await dialect.triggers.locate(unit.rows, table);
  const unmarked = `not ${bypassCondition(dialect, quoteTable(dialect, { schema, name: BYPASS_TABLE }), object.name)}`;

  const wanted = new Map<string, string[]>();
  for (const machine of machines) {
    for (const event of ['insert', 'update'] as const) {
      const broken = violation(dialect, machine, dialect.quote(physicalName(knex, machine.field)), event);
      if (broken === undefined) continue;
      const condition = `(case when ${broken} then ${unmarked} else 1 = 0 end)`;
      const what = event === 'insert' ? 'start in that state' : 'make that move';
      const message = `writegate: ${object.name.slice(0, 40)}.${machine.field.slice(0, 40)} cannot ${what}`;
      const name = boundedName(`${PREFIX}${table.name}_${machine.field}_${event}`, [
        table.name,
        event,
        condition,
      ]);
      wanted.set(name, dialect.triggers.create({ table, name, event, condition, message }));
    }
  }
  const missing = [...wanted.keys()].filter((name) => !existing.includes(name));
  const stale = existing.filter((name) => !wanted.has(name));
  const statements = [
    ...missing.flatMap((name) => wanted.get(name)!),
    ...stale.flatMap((name) => dialect.triggers.drop(table, name)),
  ];
  return { missing, stale, statements };
}
