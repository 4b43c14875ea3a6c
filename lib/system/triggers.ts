// The database triggers that hold outside SQL to an object's machines and lifecycles.
import type { Knex } from 'knex';
import type { Dialect } from '../db/dialects/dialect.js';
import { isOwnTrigger, type TableFacts } from '../db/dialects/facts.js';
import type { PlannedTrigger, TriggerSite, TriggerSpec } from '../db/dialects/triggers/triggers.js';
import { DatabaseError } from '../db/failures.js';
import { queryRows, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { activeMachines, blockingMachines } from '../rules/machines.js';
import { messageOf } from '../schema/errors.js';
import { listRetired } from '../schema/field.js';
import { keyOf, storedFields, type CheckedObject } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { boundedName } from '../tables/ddl.js';
import { physicalColumn, physicalTable } from '../tables/table-spec.js';
import type { Table } from '../tables/table.js';
import { readVersions } from './format.js';
import { bypassCondition } from './trigger-bypass.js';
import {
  breaksMachine,
  entersRetired,
  movesWithoutTransition,
  startsOutside,
  type StateColumn,
} from './trigger-conditions.js';

const PREFIX = 'writegate_';
/** How the message of each trigger starts. */
const SIGNATURE = 'writegate: ';
const EVENTS = ['insert', 'update'] as const;
const ENTER_RETIRED = 'enter a retired state';
/** MySQL takes a message of at most 128 characters. */
const LONGEST_NAME_IN_MESSAGE = 40;

/** How a table's triggers differ from what its object needs. */
export interface TriggerDifference {
  readonly missing: string[];
  readonly stale: string[];
}

/** One thing that outside SQL must not do to a field. */
interface Ban {
  readonly field: string;
  readonly event: TriggerSpec['event'];
  readonly condition: string;
  /** What the message says that the field cannot do. */
  readonly action: string;
}

/** The row of `writegate_meta` which says that an object was last synced with triggers. */
const settingName = (object: CheckedObject): string => `triggers ${object.name}`;

function* hasSetting(object: CheckedObject): Steps<boolean> {
  const rows = yield* queryRows('select 1 from writegate_meta where name = ?', [settingName(object)]);
  return rows.length > 0;
}

function listOwnTriggers(facts: TableFacts | undefined): string[] {
  return (facts?.triggers ?? []).filter(isOwnTrigger);
}

/** Whether a table that has just been read has Writegate's triggers. */
export function* findsTriggers({ facts, object, dialect }: Table): Steps<boolean> {
  if (listOwnTriggers(facts).length > 0) return true;
  return dialect.triggers.mayBeHidden && activeMachines(object).length > 0 && (yield* hasSetting(object));
}

export function isTriggerRefusal(error: unknown): boolean {
  return (
    error instanceof DatabaseError && error.code === 'CONSTRAINT_VIOLATION' && hasTriggersSignature(error)
  );
}

export function isRetiredRefusal(error: unknown): boolean {
  return isTriggerRefusal(error) && messageOf(error).includes(`cannot ${ENTER_RETIRED}`);
}

export const hasTriggersSignature = (error: unknown): boolean => messageOf(error).includes(SIGNATURE);

/** Whether an error, of the driver's or of ours, comes from one of this object's triggers. */
export function isRefusalOf({ name }: CheckedObject, error: unknown): boolean {
  return messageOf(error).includes(`${SIGNATURE}${name.slice(0, LONGEST_NAME_IN_MESSAGE)}.`);
}

/**
 * The statements that give an object's table the triggers that it needs, or take them away. If `wanted` is left
 * out, they stay on or off. Tenants may share the setting, so a table that has triggers keeps them without it.
 */
export async function planTriggers(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
  { wanted, hasOwnTables }: { wanted: boolean | undefined; hasOwnTables: boolean },
): Promise<{ statements: string[]; wereOn: boolean; areOn: boolean }> {
  const { dialect } = unit;
  const table = physicalTable(knex, object);
  const existing = listOwnTriggers(await unit.run(dialect.describe(table)));
  const isSet = hasOwnTables && (await unit.run(hasSetting(object)));
  const wereOn = isSet || existing.length > 0;
  const areOn = wanted ?? wereOn;
  const site = await dialect.triggers.locate(unit.rows, table);
  const needed = areOn ? buildTriggers(dialect, knex, site, object) : [];
  const { missing, stale } = compare(needed, existing);

  // On MySQL each statement commits, so the order keeps the table guarded, and the setting there while any trigger is.
  const setting = dialect.literal(settingName(object));
  const statements: string[] = [];
  if (wanted === true && !isSet) {
    statements.push(
      `insert into writegate_meta (name, value) values (${setting}, '')${dialect.orIgnore('name')}`,
    );
  }
  const creates = needed
    .filter(({ name }) => missing.includes(name))
    .flatMap((trigger) => trigger.statements);
  const drops = stale.flatMap((name) => dialect.triggers.drop(site.table, name));
  // A drop takes a stronger lock. Asked for second, it would deadlock with a transaction that has read the table and
  // now waits to write it.
  statements.push(...(dialect.ddlCommits ? [...creates, ...drops] : [...drops, ...creates]));
  if (wanted === false && isSet) statements.push(`delete from writegate_meta where name = ${setting}`);
  return { statements, wereOn, areOn };
}

/** Null if the object's triggers are off. */
export async function auditTriggers(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
): Promise<TriggerDifference | null> {
  const { dialect } = unit;
  const table = physicalTable(knex, object);
  const existing = listOwnTriggers(await unit.run(dialect.describe(table)));
  const hasOwnTables = (await unit.run(readVersions(unit))).format !== undefined;
  if (existing.length === 0 && !(hasOwnTables && (await unit.run(hasSetting(object))))) return null;
  const site = await dialect.triggers.locate(unit.rows, table);
  return compare(buildTriggers(dialect, knex, site, object), existing);
}

/** A trigger's name ends in a hash of what it does, so the names alone tell which are missing or stale. */
function compare(needed: readonly PlannedTrigger[], existing: readonly string[]): TriggerDifference {
  const names = needed.map(({ name }) => name);
  return {
    missing: names.filter((name) => !existing.includes(name)),
    stale: existing.filter((name) => !names.includes(name)),
  };
}

function buildTriggers(
  dialect: Dialect,
  knex: Knex,
  site: TriggerSite,
  object: CheckedObject,
): PlannedTrigger[] {
  const checks = buildChecks(dialect, knex, site, object);
  if (!site.movesRows || checks.length === 0) {
    return checks.map((check) => ({ name: check.name, statements: dialect.triggers.create(check, site) }));
  }
  const identity = checks.map(({ name }) => name);
  const nameFor = (time: string): string =>
    boundedName(`${PREFIX}${site.table.name}_${time}`, [time, identity]);
  const fields = new Set([keyOf(object), ...activeMachines(object).map(({ field }) => field)]);
  return dialect.triggers.createPartitioned!({
    ...site,
    names: { before: nameFor('before'), after: nameFor('after') },
    checks,
    columns: [...fields].map((field) => physicalColumn(knex, object, field)),
  });
}

function buildChecks(dialect: Dialect, knex: Knex, site: TriggerSite, object: CheckedObject): TriggerSpec[] {
  const { table, heirs = [] } = site;
  const quoted = (field: string): string => dialect.quote(physicalColumn(knex, object, field));
  const keySql = quoted(keyOf(object));
  const bans = listBans(object, (field) => ({
    dialect,
    site,
    object: object.name,
    field,
    sql: quoted(field),
    isNumber: ['number', 'decimal'].includes(storedFields(object).get(field)!.kind),
    retired: listRetired(object.fields[field]!),
    keySql,
  }));
  const isMarked = bypassCondition(dialect, site, object.name);

  // Two machines that refuse the same rows share a trigger.
  const triggers = new Map<string, TriggerSpec>();
  for (const ban of bans) {
    const { field, event } = ban;
    // A CASE, unlike an AND, is sure to spare a legal write the search for a mark.
    const condition = `(case when ${ban.condition} then not ${isMarked} else 1 = 0 end)`;
    const name = boundedName(`${PREFIX}${table.name}_${field}_${event}`, [
      table.name,
      event,
      condition,
      ...heirs,
    ]);
    triggers.set(name, { table, name, event, condition, message: describeBan(object, ban) });
  }
  return [...triggers.values()];
}

function listBans(object: CheckedObject, findColumn: (field: string) => StateColumn): Ban[] {
  if (object.enforce === 'report') return [];
  const isGoverned = ({ field }: StateMachineRule): boolean => object.fields[field]?.lifecycle !== undefined;
  // A lifecycle binds its field whatever the severity of the field's machine, and leaves that nothing to refuse.
  const governed = activeMachines(object).filter(isGoverned);
  const plain = blockingMachines(object).filter((machine) => !isGoverned(machine));
  return [
    ...governed.flatMap(({ field }) =>
      listLifecycleBans(findColumn(field), String(object.fields[field]!.defaultValue)),
    ),
    ...plain.flatMap((machine) => listMachineBans(findColumn(machine.field), machine)),
  ];
}

function listLifecycleBans(column: StateColumn, initial: string): Ban[] {
  const { field } = column;
  return [
    { field, event: 'insert', condition: startsOutside(column, [initial]), action: 'start in that state' },
    {
      field,
      event: 'update',
      condition: movesWithoutTransition(column),
      action: 'move without a transition',
    },
    ...listRetiredBans(column, ['insert']),
  ];
}

function listMachineBans(column: StateColumn, machine: StateMachineRule): Ban[] {
  const bans = EVENTS.flatMap((event) => {
    const condition = breaksMachine(column, machine, event);
    const action = event === 'insert' ? 'start in that state' : 'make that move';
    return condition === undefined ? [] : [{ field: column.field, event, condition, action }];
  });
  return [...bans, ...listRetiredBans(column, EVENTS)];
}

function listRetiredBans(column: StateColumn, events: readonly Ban['event'][]): Ban[] {
  const { field, retired } = column;
  if (retired.length === 0) return [];
  return events.map((event) => ({
    field,
    event,
    condition: entersRetired(column, event),
    action: ENTER_RETIRED,
  }));
}

function describeBan(object: CheckedObject, { field, action }: Ban): string {
  const names = [object.name, field].map((name) => name.slice(0, LONGEST_NAME_IN_MESSAGE));
  return `${SIGNATURE}${names.join('.')} cannot ${action}`;
}
