// Database triggers refuse some writes that the engine accepts. Those are made under a bypass, where a table has triggers.
import { DatabaseError } from '../db/failures.js';
import { asState } from '../rules/machines.js';
import { SqlValue, type Row } from '../schema/row.js';
import { withTriggerBypass } from '../system/trigger-bypass.js';
import { isTriggerRefusal } from '../system/triggers.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { RowDraft } from './change.js';
import type { Way } from './choose-way.js';
import type { ObjectCall } from './object-call.js';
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
  if (!triggersMayRefuse(call, drafts, way)) return save();
  if (call.core.catalog.hasTriggers(call.table)) return saveWithBypass(call, drafts, save);
  return saveWithoutBypass(call, drafts, save);
}

function* saveWithoutBypass(call: ObjectRead, drafts: readonly RowDraft[], save: Save): Stage<Row[]> {
  try {
    return yield* save();
  } catch (error) {
    if (!isTriggerRefusal(error) || call.isTableFresh) throw error;
    return yield* retryUnderNewTriggers(call, drafts, save, error);
  }
}

function triggersMayRefuse(call: ObjectCall, drafts: readonly RowDraft[], way: Way): boolean {
  return call.compiled.stateFields.some((field) =>
    drafts.some((draft) => mayRefuseField(call, draft, field, way)),
  );
}

function mayRefuseField({ ctx, table }: ObjectCall, draft: RowDraft, field: string, way: Way): boolean {
  const value = draft.values[field];
  if (value === undefined) return false;
  // Triggers know of no exemption, and would refuse a computed value before the rules could say why.
  if (ctx.skipStateMachine === true || value instanceof SqlValue) return true;
  if (!draft.previous) return false;

  const from = asState(draft.previous[field]);
  const to = asState(value);
  if (from === to) return false;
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

/** Another process has given the table triggers since it was read, so it is read again and the write repeated. */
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
