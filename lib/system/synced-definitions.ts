// What `sync` remembers of an object's definitions: the newest that it has seen, and those that came before them.
// `plan` compares against the newest, and a process that still runs earlier ones is known by them.
import { createHash } from 'node:crypto';
import type { Knex } from 'knex';
import type { TableName } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import {
  activeMachines,
  blockingMachines,
  enforcedInitialStates,
  listStates,
  withoutRetiredTargets,
} from '../rules/machines.js';
import { listOptionValues, listRetired } from '../schema/field.js';
import { storedFields, type CheckedObject } from '../schema/object.js';
import { physicalColumn, physicalTable } from '../tables/table-spec.js';

/** A machine as a sync found it. It has no move into a retired state. */
export interface SyncedMachine {
  readonly field: string;
  readonly states: readonly string[];
  readonly retired: readonly string[];
  readonly initialStates?: readonly string[];
  readonly transitions: Readonly<Record<string, readonly string[]>>;
  readonly strict: boolean;
}

/** Where a sync found an object's records and their values. */
export interface SyncedStorage {
  readonly table: TableName;
  readonly fields: readonly { readonly name: string; readonly kind: string; readonly column: string }[];
}

/** The value of an object's row in `writegate_meta`. */
interface Synced {
  readonly fingerprint: string;
  readonly machines: readonly SyncedMachine[];
  readonly storage: SyncedStorage;
  /** The fingerprints of the definitions that were synced before, latest first. */
  readonly earlier: readonly string[];
  /** Whether any of those was replaced while triggers were on. */
  readonly hasHadTriggers: boolean;
}

/** How an object's definitions stand to those of the last sync. */
export interface Standing {
  /** Whether other definitions have been synced since these were. */
  readonly isOlder: boolean;
  /** Whether triggers are on, or were when earlier definitions were replaced. */
  readonly hasHadTriggers: boolean;
  /** What makes these the newest. It is empty if they are already. */
  readonly statements: readonly string[];
}

const MOST_EARLIER = 200;

export function describeMachines(object: CheckedObject): SyncedMachine[] {
  return activeMachines(object).map((machine) => {
    const { field } = machine;
    const definition = object.fields[field]!;
    // A governed field makes only its lifecycle's moves, however many more its own machine lists.
    const { lifecycleMoves } = definition;
    const { transitions, strict = false } = lifecycleMoves
      ? withoutRetiredTargets({ transitions: lifecycleMoves, strict: true }, definition)
      : machine;
    const options = listOptionValues(definition);
    const states = [...new Set([...listStates(machine), ...options])];
    const initialStates = enforcedInitialStates(machine);
    return { field, states, retired: listRetired(definition), initialStates, transitions, strict };
  });
}

function describeStorage(knex: Knex, object: CheckedObject): SyncedStorage {
  const fields = [...storedFields(object).values()].map(({ name, kind }) => ({
    name,
    kind,
    column: physicalColumn(knex, object, name),
  }));
  return { table: physicalTable(knex, object), fields };
}

/** It covers all that the triggers and capture are made from, and so leaves out labels and the other rules. */
function takeFingerprint(object: CheckedObject): string {
  const fields = [...storedFields(object).values()].map(({ name, kind, definition }) => [
    name,
    kind,
    definition.column,
    definition.lifecycle,
  ]);
  const blocking = blockingMachines(object).map(({ field, events }) => [field, events]);
  const text = JSON.stringify([object.table, fields, describeMachines(object), blocking]);
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** Tenants may share Writegate's tables while each has a schema of its own, and is synced by itself. */
async function findRowName(unit: UnitOfWork, knex: Knex, object: CheckedObject): Promise<string> {
  const { tableSchema } = await unit.dialect.triggers.locate(unit.rows, physicalTable(knex, object));
  return `definitions ${object.name}${tableSchema ? ` in ${tableSchema}` : ''}`;
}

async function readSynced(unit: UnitOfWork, rowName: string): Promise<Synced | undefined> {
  if (!(await unit.run(unit.dialect.describe({ name: 'writegate_meta' })))) return undefined;
  const [row] = await unit.rows('select value from writegate_meta where name = ?', [rowName]);
  return row && (JSON.parse(row[0] as string) as Synced);
}

/** The object's machines as of the last sync. Undefined if no sync has recorded them. */
export async function readSyncedMachines(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
): Promise<readonly SyncedMachine[] | undefined> {
  return (await readSynced(unit, await findRowName(unit, knex, object)))?.machines;
}

export async function readSyncedStorage(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
): Promise<SyncedStorage | undefined> {
  return (await readSynced(unit, await findRowName(unit, knex, object)))?.storage;
}

export async function findStanding(
  unit: UnitOfWork,
  knex: Knex,
  object: CheckedObject,
  hasTriggers: boolean,
): Promise<Standing> {
  const { dialect } = unit;
  const rowName = await findRowName(unit, knex, object);
  const last = await readSynced(unit, rowName);
  const fingerprint = takeFingerprint(object);
  const hasHadTriggers = hasTriggers || last?.hasHadTriggers === true;
  if (last?.fingerprint === fingerprint) return { isOlder: false, hasHadTriggers, statements: [] };

  const earlier = last ? [last.fingerprint, ...last.earlier] : [];
  const synced: Synced = {
    fingerprint,
    machines: describeMachines(object),
    storage: describeStorage(knex, object),
    earlier: earlier.filter((other) => other !== fingerprint).slice(0, MOST_EARLIER),
    hasHadTriggers,
  };
  const name = dialect.literal(rowName);
  const value = dialect.literal(JSON.stringify(synced));
  const statement = last
    ? `update writegate_meta set value = ${value} where name = ${name}`
    : `insert into writegate_meta (name, value) values (${name}, ${value})${dialect.orIgnore('name')}`;
  // A table that has been dropped starts afresh, with whatever definitions make it again.
  const isOlder =
    earlier.includes(fingerprint) &&
    (await unit.run(dialect.describe(physicalTable(knex, object)))) !== undefined;
  return { isOlder, hasHadTriggers, statements: [statement] };
}
