// Database triggers refuse some writes that the engine accepts. Those are made under a bypass, where a table has triggers.
import { DatabaseError } from '../db/failures.js';
import { asState } from '../rules/machines.js';
import { SqlValue, type Row } from '../schema/row.js';
import { withTriggerBypass } from '../system/trigger-bypass.js';
import { isRetiredRefusal, isTriggerRefusal } from '../system/triggers.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { RowDraft } from './change.js';
import type { Way } from './choose-way.js';
import type { ObjectRead } from './object-read.js';
import type { Stage } from './stage.js';

type Save = () => Stage<Row[]>;

/** Saves accepted drafts in such a way that the table's triggers, if it has any, let them through. */
export function savePastTriggers(
  call: ObjectRead,
  drafts: readonly RowDraft[],
  way: Way,
  save: Save,
): Stage<Row[]> {
  if (call.compiled.stateFields.length === 0) return save();
  const needsBypass = call.core.catalog.hasTriggers(call.table) && triggersMayRefuse(call, drafts, way);
  return needsBypass ? saveWithBypass(call, drafts, save) : saveWithoutBypass(call, drafts, way, save);
}

function* saveWithoutBypass(
  call: ObjectRead,
  drafts: readonly RowDraft[],
  way: Way,
  save: Save,
): Stage<Row[]> {
  try {
    return yield* save();
  } catch (error) {
    if (isRetiredRefusal(error)) noteRetired(call, drafts);
    else if (!isTriggerRefusal(error) || call.isTableFresh || !triggersMayRefuse(call, drafts, way))
      throw error;
    return yield* retryUnderNewTriggers(call, drafts, save, error);
  }
}

/**
 * A deploy has retired a state that this process's definitions still use. Its writes must not fail until it is
 * replaced, so from now on they enter that state under a bypass.
 */
function noteRetired({ core, compiled, table }: ObjectRead, drafts: readonly RowDraft[]): void {
  for (const field of compiled.stateFields) {
    for (const { values, previous } of drafts) {
      const to = asState(values[field]);
      if (to !== null && to !== asState(previous?.[field])) core.catalog.noteRetired(table, field, to);
    }
  }
}

function triggersMayRefuse(call: ObjectRead, drafts: readonly RowDraft[], way: Way): boolean {
  return call.compiled.stateFields.some((field) =>
    drafts.some((draft) => mayRefuseField(call, draft, field, way)),
  );
}

function mayRefuseField(call: ObjectRead, draft: RowDraft, field: string, way: Way): boolean {
  const { ctx, table } = call;
  const value = draft.values[field];
  if (value === undefined) return false;
  // Triggers know of no exemption, and would refuse a computed value before the rules could say why.
  if (ctx.skipStateMachine === true || ctx.renamedField === field || value instanceof SqlValue) return true;

  const from = asState(draft.previous?.[field]);
  const to = asState(value);
  if (from === to) return false;
  if (to !== null && call.core.catalog.isRetiredSince(table, field, to)) return true;
  // A new record's `create.validate` is never run twice, so the call could not learn that its state has been retired.
  if (!draft.previous) return !call.unit.canRunAgain && table.dialect.failedStatementAbortsTransaction;
  // Triggers refuse a clearing. Those that version 0.1.0 made also judge a move out of a cleared state by `initialStates`.
  if (from === null || to === null) return true;
  if (draft.transition?.field !== field) return false;
  // A transition needs no bypass if the trigger can see that the same statement has written its history.
  return way.name !== 'oneStatement' || !table.dialect.triggers.isUncommitted;
}

function saveWithBypass(
  { unit, registered }: ObjectRead,
  drafts: readonly RowDraft[],
  save: Save,
): Stage<Row[]> {
  restartUnlessLocked(drafts);
  return withTriggerBypass(unit, registered.name, save);
}

/** Another process has given the table triggers, or other ones, since it was read, so it is read again and the write repeated. */
function retryUnderNewTriggers(
  call: ObjectRead,
  drafts: readonly RowDraft[],
  save: Save,
  refusal: unknown,
): Stage<Row[]> {
  const { unit, core, registered } = call;
  // A call that has run the user's code cannot start again. But if its one row was refused, nothing has been written.
  if (!unit.canRunAgain && drafts.length === 1 && !unit.dialect.failedStatementAbortsTransaction) {
    core.database.forget();
    return saveWithBypass(call, drafts, save);
  }
  const message = `${registered.name}: its table was given triggers during the write, which may be tried again.`;
  throw new DatabaseError({ code: 'CONFLICT', stale: true }, message, { object: registered.name }, refusal);
}
