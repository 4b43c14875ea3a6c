// Stage 4, judge: runs the object's rules. A write that is about to be made is judged on its draft. One that has
// been made, and can still be rolled back, is judged on the row as the database now holds it.
import { computedFields, emptyDraft, eventOf } from '../rules/draft.js';
import { isDate, sameValue, SqlValue, type Row } from '../schema/row.js';
import { DERIVED } from '../tables/table.js';
import type { MadeUpdate, RowDraft } from './change.js';
import { recallLastStates } from './last-states.js';
import { loadRelated } from './load-related.js';
import { checkLookups, type LookupOptions } from './lookups.js';
import type { ObjectCall } from './object-call.js';
import { OtherRecords, postpone } from './other-records.js';
import { isWaiting, judgeDeletesInTurn, judgeStoredInTurn } from './postponed.js';
import { checkStoredStamps } from './scope-stamps.js';
import type { Stage } from './stage.js';

/** Runs the rules, apart from those that read a value which the database has yet to compute. */
export function judgeDrafts({ compiled }: ObjectCall, drafts: readonly RowDraft[]): void {
  for (const draft of drafts) compiled.judge(draft);
}

/** Closes the verdicts on drafts that are yet to be written. After this, a draft that has problems is refused. */
export function concludeVerdicts(call: ObjectCall, drafts: readonly RowDraft[]): void {
  for (const draft of drafts) {
    call.compiled.conclude(draft);
    if (draft.reported) passAsGiven(call, draft);
  }
}

/** Under `enforce: 'report'`, a value that failed its check goes to the database as the caller gave it. */
function passAsGiven({ compiled }: ObjectCall, { values, reported }: RowDraft): void {
  for (const name of reported!) {
    const value = values[name];
    if (value === undefined || value === null || value instanceof SqlValue) continue;
    const isNumberForText = typeof value === 'number' && compiled.fields.get(name)?.kind === 'text';
    const isJson = typeof value === 'object' && !isDate(value);
    if (name === compiled.key || isNumberForText) values[name] = String(value);
    else values[name] = SqlValue.asGiven(isJson ? JSON.stringify(value) : value);
  }
}

/** Marks each value that the database stored otherwise than it was asked to, so that it is judged as it now stands. */
export function markRewrites({ table }: ObjectCall, draft: RowDraft, stored: Row): void {
  const before = draft.previous ?? table.blank;
  for (const { name } of table.declared) {
    const expected = draft.values[name] === undefined ? before[name] : draft.values[name];
    if (expected === undefined || expected instanceof SqlValue) continue;
    if (!sameValue(expected, stored[name])) draft.values[name] = DERIVED;
  }
}

/** Finishes the verdicts on writes that have been made: checks what the database computed, and runs the rules that waited. */
export function* judgeStored(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  records: readonly Row[],
  { pendingKeys }: LookupOptions = {},
): Stage<void> {
  const { compiled, registered, scope } = call;
  yield* recallLastStates(call, drafts);
  // The database may have pointed a lookup elsewhere than at the record that was read for it.
  for (const draft of registered.spansRecords ? drafts : []) {
    const { related } = compiled.needs[eventOf(draft)];
    postpone(
      draft,
      related.map(({ lookup }) => lookup).filter((lookup) => draft.values[lookup] instanceof SqlValue),
    );
  }
  const computed =
    registered.lookups.length > 0 && new Map(drafts.map((draft) => [draft, computedFields(draft)]));
  for (const [i, draft] of drafts.entries()) compiled.resolve(draft, records[i]!);
  if (scope) drafts.forEach((draft, i) => checkStoredStamps(scope, draft, records[i]!));
  if (computed)
    yield* checkLookups(call, drafts, { pendingKeys, storedFields: (draft) => computed.get(draft) });
  for (const draft of drafts) compiled.conclude(draft);
  if (registered.spansRecords && drafts.some(isWaiting)) yield* judgeStoredInTurn(call, drafts, records);
}

/** The verdicts on updates that none of our statements asked for, such as those of a foreign key or a trigger. */
export function* judgeMadeUpdates(call: ObjectCall, updates: readonly MadeUpdate[]): Stage<RowDraft[]> {
  const { registered, compiled } = call;
  const lookups = compiled.needs.update.related.map(({ lookup }) => lookup);
  const drafts = updates.map(({ previous, record }) => {
    const draft = emptyDraft(previous, call.hookContext);
    markRewrites(call, draft, record);
    postpone(draft, lookups);
    return draft;
  });
  if (registered.spansRecords) yield* new OtherRecords(call).addSummaries(registered, drafts);
  judgeDrafts(call, drafts);
  yield* judgeStored(
    call,
    drafts,
    updates.map(({ record }) => record),
  );
  return drafts;
}

/** The verdicts on deletes that are yet to be made. It locks what they read, and the parents that they bear on. */
export function* judgeDeletes(call: ObjectCall, rows: readonly Row[]): Stage<RowDraft[]> {
  const { registered, compiled, hookContext } = call;
  const drafts = rows.map((row) => compiled.prepareDelete(row, hookContext));
  if (registered.spansRecords) yield* loadRelated(call, drafts, new OtherRecords(call));
  judgeDrafts(call, drafts);
  for (const draft of drafts) compiled.conclude(draft);
  if (drafts.some(isWaiting)) yield* judgeDeletesInTurn(call, drafts);
  return drafts;
}
