// Drafts objects from existing tables. It only reads.
import type { Knex } from 'knex';
import { NO_CONTEXT } from '../db/context.js';
import { Database } from '../db/database.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { ObjectDefinition } from '../schema/object.js';
import { draftObject } from './draft-object.js';
import { findKey } from './keys.js';
import { draftLookups, type KeyedTable } from './lookups.js';
import { nameObject } from './names.js';
import { assignStateColumns, findStateColumns } from './states.js';
import { surveyTable, type Survey } from './survey.js';

export interface TableDraft {
  /** The table as the user named it. */
  readonly table: string;
  readonly object: ObjectDefinition;
  /** The fields that it would have with no lookups. */
  readonly plainFields: ObjectDefinition['fields'];
  /** What the object leaves out and why, and whatever else its reader should know. */
  readonly notes: readonly string[];
}

export interface SkippedTable {
  readonly table: string;
  readonly reason: string;
}

export interface Drafts {
  readonly drafts: readonly TableDraft[];
  readonly skipped: readonly SkippedTable[];
}

/** A table that is named twice, in whatever spelling, is surveyed once. */
async function surveyTables(unit: UnitOfWork, names: readonly string[]): Promise<Survey[]> {
  const surveys: Survey[] = [];
  for (const name of names) {
    const survey = await surveyTable(unit, name);
    let isRepeat = false;
    for (const { table } of surveys)
      isRepeat ||= await unit.run(unit.dialect.isSameTable(table, survey.table));
    if (!isRepeat) surveys.push(survey);
  }
  return surveys;
}

/** `stateColumns` are each `column` or `table.column`. */
export function draftTables(
  knex: Knex,
  names: readonly string[],
  stateColumns: readonly string[],
): Promise<Drafts> {
  return new Database(knex).read(NO_CONTEXT, async (unit) => {
    const surveys = await surveyTables(unit, names);
    const skipped: SkippedTable[] = [];
    const keyed: { table: KeyedTable; wanted: string[]; notes: string[] }[] = [];
    for (const [survey, wanted] of assignStateColumns(surveys, stateColumns)) {
      const search = await findKey(unit, survey);
      if (!search.key) {
        skipped.push({ table: survey.given, reason: search.obstacle });
        continue;
      }
      const taken = keyed.map(({ table }) => table.objectName);
      const table = { ...survey, key: search.key, objectName: nameObject(survey.table.name, taken) };
      keyed.push({ table, wanted, notes: search.note === undefined ? [] : [search.note] });
    }

    const tables = keyed.map(({ table }) => table);
    const drafts: TableDraft[] = [];
    for (const { table, wanted, notes } of keyed) {
      const states = await findStateColumns(unit, table, table.key, wanted, notes);
      const stateful = states.map(({ column }) => column);
      const lookups = await draftLookups(unit, table, tables, stateful, notes);
      const object = draftObject({ ...table, states, lookups }, unit.dialect, notes);
      const plain = draftObject({ ...table, states, lookups: new Map() }, unit.dialect, []);
      drafts.push({ table: table.given, object, plainFields: plain.fields, notes });
    }
    return { drafts, skipped };
  });
}
