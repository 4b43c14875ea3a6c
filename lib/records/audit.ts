import type { EngineCore } from '../pipeline/engine-core.js';
import { checkLookups } from '../pipeline/lookups.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { OtherRecords } from '../pipeline/other-records.js';
import { activeMachines, asState, listStates } from '../rules/machines.js';
import { SYSTEM_ACTOR, type Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { Is, optionsChecker } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { auditTriggers } from '../system/triggers.js';
import { findGaps } from '../system/gaps.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { findWhere } from '../tables/select.js';

export interface AuditOptions {
  /** How many refused rows to list. The default is 100; all are counted. */
  readonly limit?: number;
  /** Whose scope to read. The default is the actor of the context around the call, or else the system. */
  readonly actor?: Actor;
  readonly onProgress?: (rows: number) => void;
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
  /** The triggers that the next `sync` would create and drop. Null where they are not switched on. */
  triggers: { missing: string[]; stale: string[] } | null;
  /** What cannot be held on the table as it is, and what to do about it. Left out if there is nothing. */
  gaps?: string[];
}

const MOST_STATES = 1000;

const checkAuditOptions = optionsChecker<AuditOptions>('the options', {
  limit: { ...Is.count, accepts: (value) => value === Infinity || Is.count.accepts(value) },
  actor: Is.actor,
  onProgress: Is.callback,
});

/** Judges each stored row as an update that supplies all of its values again. */
async function auditPage(read: ObjectRead, rows: readonly Row[]): Promise<Problem[][]> {
  const { compiled } = read;
  const drafts = rows.map((row) => {
    const declared = compiled.object.additionalFields
      ? Object.fromEntries([...compiled.fields.keys()].map((name) => [name, row[name]]))
      : row;
    // Defaults and stamps would hide what is stored, and an unchanged option would pass.
    return compiled.prepareStored(declared, read.hookContext);
  });
  const fields = [...compiled.fields.keys()];
  await read.run(checkLookups(read, drafts, { storedFields: () => fields }));
  const updates = drafts.map((draft, i) => ({ ...draft, previous: rows[i]!, problems: [...draft.problems] }));
  if (compiled.readsOtherRecords && updates.length > 0) {
    const others = new OtherRecords(read);
    await read.run(others.addSummaries(read.registered, updates));
    await read.run(others.addRelated(read.registered, updates, compiled.needs.update.related));
  }
  return updates.map((judged, i) => {
    compiled.judgeAsItStands(judged);
    for (const machine of activeMachines(compiled.object)) {
      const state = asState(rows[i]![machine.field]);
      if (
        state === null ||
        compiled.fields.get(machine.field)!.kind === 'option' ||
        listStates(machine).includes(state)
      )
        continue;
      const message = `${machine.field} holds ${show(state)}, which its machine does not name.`;
      judged.problems.push({ field: machine.field, code: 'unknown_state', message, rule: machine.name });
    }
    return judged.problems;
  });
}

/** Reads a whole table a page at a time, taking no lock, and reports what today's schema would refuse. */
export async function audit(core: EngineCore, name: string, options?: AuditOptions): Promise<AuditReport> {
  const { limit = 100, actor, onProgress } = checkAuditOptions(options);
  const { compiled } = core.registered(name);
  const { object, key } = compiled;
  const report: AuditReport = { object: name, rows: 0, refused: 0, problems: [], states: {}, triggers: null };
  const counts = new Map(compiled.stateFields.map((field) => [field, new Map<string | null, number>()]));
  const caller = core.contexts.resolve({ actor });
  const ctx = { ...caller, actor: SYSTEM_ACTOR, scopedAs: caller.actor, preserveAudit: true };

  let after: Key | undefined;
  for (;;) {
    const [rows, problems] = await core.read(name, ctx, async (read) => {
      const page = await read.unit.run(
        findWhere(read.table, read.scope?.condition, {
          after,
          limit: PAGE_SIZE / 4,
          reader: read.table.reader([...compiled.fields.keys()]),
        }),
      );
      return [page, await auditPage(read, page)] as const;
    });
    rows.forEach((row, i) => {
      for (const [field, byState] of counts) {
        const state = asState(row[field]);
        if (byState.has(state) || byState.size < MOST_STATES)
          byState.set(state, (byState.get(state) ?? 0) + 1);
      }
      if (problems[i]!.length === 0 || ++report.refused > limit) return;
      report.problems.push(...problems[i]!.map((problem) => ({ ...problem, recordId: row[key] as Key })));
    });
    report.rows += rows.length;
    onProgress?.(report.rows);
    if (rows.length === 0) break;
    after = rows.at(-1)![key] as Key;
  }

  for (const [field, byState] of counts) {
    const machine = activeMachines(object).find((rule) => rule.field === field);
    const known = (state: string | null): boolean =>
      state === null || !machine || listStates(machine).includes(state);
    report.states[field] = [...byState]
      .map(([state, count]) => ({ state, count, known: known(state) }))
      .sort((a, b) => b.count - a.count);
  }
  report.triggers = await core.read(name, ctx, ({ unit }) => auditTriggers(unit, core.database.knex, object));
  const objects = [...core.objects.values()].map((each) => each.compiled.object);
  const gaps = await core.read(name, ctx, ({ unit }) => findGaps(unit, core.database.knex, object, objects));
  return gaps.length > 0 ? { ...report, gaps } : report;
}
