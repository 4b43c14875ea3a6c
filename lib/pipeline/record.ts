import { asState } from '../rules/machines.js';
import { actorIdOf } from '../schema/actor.js';
import type { Key } from '../schema/row.js';
import type { Append } from '../tables/append.js';
import { DELETED, HistoryRows } from '../system/history.js';
import type { ObjectWrite } from './object-write.js';
import type { Change } from './registered-object.js';

/** The rows that commit with these changes: their history, and whatever the extensions queue. */
export async function historyAndRuns(write: ObjectWrite, changes: readonly Change[]): Promise<Append[]> {
  const { compiled, ctx, registered } = write;
  const history = new HistoryRows(
    registered.name,
    actorIdOf(ctx.actor),
    write.hookContext.now,
    ctx.source ?? 'write',
  );
  if (changes[0]?.event === 'delete' && compiled.stateFields.length > 0) {
    for (const { record } of changes) history.add(record[compiled.key] as Key, DELETED, null, null);
  }
  for (const field of compiled.stateFields) {
    for (const { previous, record, details } of changes) {
      const [from, to, detail] = [asState(previous?.[field]), asState(record[field]), details?.[field]];
      if (from !== to || detail) history.add(record[compiled.key] as Key, field, from, to, detail);
    }
  }
  const appends = history.appends(write.table.dialect);
  for (const extension of ctx.skipAutomations === true ? [] : registered.extensions) {
    const queued = await extension.onChange?.(changes, write);
    if (queued) appends.push(queued);
  }
  return appends;
}
