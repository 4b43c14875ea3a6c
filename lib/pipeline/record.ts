// Stage 6, record: works out the rows that commit with some changes: their history, and the runs that they queue.
import type { Steps } from '../db/steps.js';
import { asState } from '../rules/machines.js';
import { actorIdOf } from '../schema/actor.js';
import { sameValue, type Key } from '../schema/row.js';
import { findKeysWithHistory, HistoryRows } from '../system/history.js';
import { keepsHistory, listTrackedFields } from '../system/tracked-fields.js';
import type { Append } from '../tables/append.js';
import type { Change } from './change.js';
import type { ObjectCall } from './object-call.js';
import { publishOnCommit, writeChannel, type CommittingCall } from './write-channel.js';

/** `changes` are all of one event. With `isAhead`, the one row has yet to be written, in one statement with these. */
export function* recordChanges(
  call: CommittingCall,
  changes: readonly Change[],
  isAhead = false,
): Steps<Append[]> {
  const { compiled, ctx, registered, table, hookContext } = call;
  const reason = ctx.reason === '' ? undefined : ctx.reason;
  const history = new HistoryRows(table, actorIdOf(ctx.actor), hookContext.now, ctx.source ?? 'write', {
    reason,
    via: ctx.via,
  });
  const keyOf = ({ record }: Change): Key => record[compiled.key] as Key;
  const appends: Append[] = [];

  if (changes[0]?.event === 'delete') yield* forgetKeys(call, changes.map(keyOf), history);
  // A row may have been deleted unseen, by outside SQL, and its key be given to a new one.
  const isInsert = changes[0]?.event === 'insert';
  const reusing = isInsert && keepsHistory(compiled) ? changes.filter(({ hasNewKey }) => !hasNewKey) : [];
  if (reusing.length > 0 && isAhead) {
    appends.push(history.deletedIfAny(keyOf(reusing[0]!)));
  } else if (reusing.length > 0) {
    yield* forgetKeys(call, yield* findKeysWithHistory(table, reusing.map(keyOf)), history);
  }
  // Values go before moves, since an import takes the move of its last new row for the last entry that it made.
  addValues(call, changes, history);
  addMoves(call, changes, history);
  appends.push(...history.appends());
  if (writeChannel.hasSubscribers) publishOnCommit(call, changes);

  if (ctx.skipAutomations === true) return appends;
  for (const extension of registered.extensions) {
    const queued = extension.onChange && (yield* extension.onChange(changes, call));
    if (queued) appends.push(queued);
  }
  return appends;
}

function addValues({ compiled }: ObjectCall, changes: readonly Change[], history: HistoryRows): void {
  for (const field of listTrackedFields(compiled)) {
    for (const { previous, record } of changes) {
      const from = previous ? previous[field] : null;
      const to = record[field] ?? null;
      // An update may leave a field unread only if it cannot change it.
      if (from === undefined) continue;
      // A column may hold NaN, which equals nothing.
      if (sameValue(from, to) || Object.is(from, to)) continue;
      history.addValue(record[compiled.key] as Key, field, from, to);
    }
  }
}

function addMoves({ compiled }: ObjectCall, changes: readonly Change[], history: HistoryRows): void {
  for (const field of compiled.stateFields) {
    for (const { previous, record, details } of changes) {
      const from = asState(previous?.[field]);
      const to = asState(record[field]);
      const detail = details?.[field];
      if (from !== to || detail) history.add(record[compiled.key] as Key, field, from, to, detail);
    }
  }
}

/** A key may be used again, and the record that gets it must inherit nothing from the one that had it. */
function* forgetKeys(call: ObjectCall, keys: readonly Key[], history: HistoryRows): Steps<void> {
  if (keys.length === 0) return;
  if (keepsHistory(call.compiled)) history.addDeleted(keys);
  for (const extension of call.registered.extensions) {
    if (extension.onDelete) yield* extension.onDelete(keys, call);
  }
}
