import { RUN_SYNC } from '../db/failures.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { activeMachines, listStates } from '../rules/machines.js';
import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import { isMigrated } from '../system/format.js';
import { findGaps } from '../system/gaps.js';
import { findHistoryMismatches, type HistoryMismatch } from '../system/history-mismatches.js';
import { auditTriggers } from '../system/triggers.js';
import { tableMissing } from '../tables/open-table.js';
import type { Table } from '../tables/table.js';
import {
  DEFAULT_LIMIT,
  judgeStoredRows,
  LIMIT_OPTION,
  RefusedRows,
  StateCounts,
  toJudgingContext,
  type JudgedRow,
} from './stored-rows.js';

export interface AuditOptions {
  /** How many refused rows to list, and how many that differ from their history. The default is 100; all are counted. */
  readonly limit?: number;
  /** Whose scope to read. The default is the actor of the context around the call, or else the system. */
  readonly actor?: Actor;
  readonly onProgress?: (rows: number) => void;
}

interface HistoryAudit {
  /** How many rows have a state that is not the last one in their history. */
  mismatched: number;
  /** How the first of them differ. */
  mismatches: HistoryMismatch[];
}

export interface AuditReport {
  object: string;
  rows: number;
  /** How many rows today's schema would refuse. */
  refused: number;
  /** The problems of the first of them. */
  problems: Problem[];
  /** For each state field, how many rows are in each state. `known` is whether its machine names the state. */
  states: Record<string, { state: string | null; count: number; known: boolean }[]>;
  /** Null until Writegate's own tables have been migrated. */
  history: HistoryAudit | null;
  /** The triggers that the next `sync` would create and drop. Null where they are not switched on. */
  triggers: { missing: string[]; stale: string[] } | null;
  /** What cannot be held on the table as it is, and what to do about it. Left out if there is nothing. */
  gaps?: string[];
}

const checkAuditOptions = optionsChecker<AuditOptions>('the options', {
  limit: LIMIT_OPTION,
  actor: Is.actor,
  onProgress: Is.callback,
});

/** Reads a whole table a page at a time, taking no lock, and reports what today's schema would refuse. */
export async function audit(
  engineCore: EngineCore,
  name: string,
  options?: AuditOptions,
): Promise<AuditReport> {
  const { limit = DEFAULT_LIMIT, actor, onProgress } = checkAuditOptions(options);
  const { object, stateFields } = engineCore.registered(name).compiled;
  const caller = engineCore.contexts.resolve({ actor });
  const ctx = toJudgingContext(caller, caller.actor);
  const core = engineCore.preview();
  const { triggers, gaps, hasHistory } = await core.read(name, ctx, (read) => inspectTable(core, read));

  const counts = stateFields.map(
    (field) => new StateCounts(field, findNamedStates(object, field) ?? new Set()),
  );
  const refused = new RefusedRows(limit);
  const history: HistoryAudit = { mismatched: 0, mismatches: [] };
  let rows = 0;
  for await (const page of judgeStoredRows(core, name, ctx)) {
    for (const { key, row, problems } of page) {
      for (const counted of counts) counted.add(row);
      refused.add(key, problems);
    }
    const mismatched = hasHistory ? await core.read(name, ctx, (read) => compareWithHistory(read, page)) : [];
    for (const mismatches of mismatched) {
      if (++history.mismatched <= limit) history.mismatches.push(...mismatches);
    }
    rows += page.length;
    onProgress?.(rows);
  }

  return {
    object: name,
    rows,
    refused: refused.count,
    problems: refused.problems,
    states: Object.fromEntries(counts.map((counted) => [counted.field, listCounts(object, counted)])),
    history: hasHistory ? history : null,
    triggers,
    ...(gaps.length > 0 && { gaps }),
  };
}

async function inspectTable(
  { database: { knex }, objects }: EngineCore,
  { unit, table }: ObjectRead,
): Promise<{ triggers: AuditReport['triggers']; gaps: string[]; hasHistory: boolean }> {
  // A misspelt name must not pass for a table with nothing wrong in it.
  if (table.facts.isMissing) throw tableMissing(table.name);
  const all = [...objects.values()].map(({ compiled }) => compiled.object);
  return {
    triggers: await auditTriggers(unit, knex, table.object),
    gaps: [...describeMissingColumns(table), ...(await findGaps(unit, knex, table.object, all))],
    hasHistory: await unit.run(isMigrated(unit)),
  };
}

function describeMissingColumns({ facts }: Table): string[] {
  const names = facts.columns.filter(({ isMissing }) => isMissing).map(({ name }) => name);
  if (names.length === 0) return [];
  return [`Columns that are missing were judged as null: ${names.join(', ')}. ${RUN_SYNC}`];
}

/** The mismatches of each row that has any. */
async function compareWithHistory(
  read: ObjectRead,
  page: readonly JudgedRow[],
): Promise<HistoryMismatch[][]> {
  const rows = page.map(({ row }) => row);
  const mismatches: HistoryMismatch[] = [];
  for (const field of read.compiled.stateFields) {
    mismatches.push(...(await read.run(findHistoryMismatches(read.table, field, rows))));
  }
  return [...Map.groupBy(mismatches, ({ recordId }) => recordId).values()];
}

/** Undefined if the field's only machines are under a condition. */
function findNamedStates(object: CheckedObject, field: string): Set<string> | undefined {
  const machine = activeMachines(object).find((rule) => rule.field === field);
  return machine && new Set(listStates(machine));
}

function listCounts(object: CheckedObject, { field, byState }: StateCounts): AuditReport['states'][string] {
  const named = findNamedStates(object, field);
  return [...byState]
    .map(([state, count]) => ({ state, count, known: state === null || !named || named.has(state) }))
    .sort((a, b) => b.count - a.count);
}
