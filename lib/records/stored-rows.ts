// Puts the rows of a whole table to today's rules, for `audit` and `plan`.
import type { CallContext } from '../db/context.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { checkLookups } from '../pipeline/lookups.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { OtherRecords } from '../pipeline/other-records.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { activeMachines, asState, listStates } from '../rules/machines.js';
import { SYSTEM_ACTOR, type Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { Is, type OptionTypes } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { findWhere } from '../tables/select.js';

export interface JudgedRow {
  readonly key: Key;
  readonly row: Row;
  readonly problems: readonly Problem[];
}

/** The rows that would be refused. All are counted, and the problems of the first are kept. */
export class RefusedRows {
  count = 0;
  readonly problems: Problem[] = [];

  constructor(private readonly limit = DEFAULT_LIMIT) {}

  add(recordId: Key, problems: readonly Problem[]): void {
    if (problems.length === 0 || ++this.count > this.limit) return;
    this.problems.push(...problems.map((problem) => ({ ...problem, recordId })));
  }
}

/** How many rows of each kind a report lists. */
export const DEFAULT_LIMIT = 100;

export const LIMIT_OPTION: OptionTypes<{ limit: number }>['limit'] = {
  ...Is.count,
  accepts: (value) => value === Infinity || Is.count.accepts(value),
};

const MOST_STATES = 1000;

/** How many rows are in each state. Text may hold anything, so only so many are counted besides the `named` ones. */
export class StateCounts {
  readonly byState = new Map<string | null, number>();

  constructor(
    readonly field: string,
    private readonly named: ReadonlySet<string>,
  ) {}

  add(row: Row): void {
    const { byState } = this;
    const state = asState(row[this.field]);
    const count = byState.get(state);
    if (count !== undefined || byState.size < MOST_STATES || state === null || this.named.has(state))
      byState.set(state, (count ?? 0) + 1);
  }
}

/** The context in which stored rows are judged. It is the system's, so that no value is dropped as readonly. */
export function toJudgingContext(caller: CallContext, scopedAs: Actor | undefined): WriteContext {
  return { ...caller, actor: SYSTEM_ACTOR, scopedAs, preserveAudit: true };
}

/** Judges each stored row as an update that supplies all of its values again. */
async function judgePage(read: ObjectRead, rows: readonly Row[]): Promise<Problem[][]> {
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
  // An option that is unknown has been refused by its field already.
  const machines = activeMachines(compiled.object)
    .filter(({ field }) => compiled.fields.get(field)!.kind !== 'option')
    .map((machine) => ({ machine, states: new Set(listStates(machine)) }));
  return updates.map((judged, i) => {
    compiled.judgeAsItStands(judged);
    for (const { machine, states } of machines) {
      const state = asState(rows[i]![machine.field]);
      if (state === null || states.has(state)) continue;
      const message = `${machine.field} holds ${show(state)}, which its machine does not name.`;
      judged.problems.push({ field: machine.field, code: 'unknown_state', message, rule: machine.name });
    }
    return judged.problems;
  });
}

/** Reads a whole table a page at a time, taking no lock, and holds no connection between two pages. */
export async function* judgeStoredRows(
  core: EngineCore,
  name: string,
  ctx: WriteContext,
): AsyncGenerator<JudgedRow[]> {
  const { fields, key } = core.registered(name).compiled;
  let after: Key | undefined;
  for (;;) {
    const page = await core.read(name, ctx, async (read) => {
      const reader = read.table.reader([...fields.keys()]);
      const rows = await read.run(
        findWhere(read.table, read.scope?.condition, { after, limit: PAGE_SIZE / 4, reader }),
      );
      const problems = await judgePage(read, rows);
      return rows.map((row, i) => ({ key: row[key] as Key, row, problems: problems[i]! }));
    });
    if (page.length === 0) return;
    yield page;
    after = page.at(-1)!.key;
  }
}
