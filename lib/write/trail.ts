import { asState } from '../rules/machines.js';
import type { Key } from '../schema/row.js';
import type { Append } from '../store/append.js';
import { DELETED, HistoryRows } from '../store/history.js';
import type { Write } from './pipeline.js';
import type { Change } from './target.js';

/** The rows that commit with these changes: their history, and whatever the extensions queue. */
export async function trailOf(write: Write, changes: readonly Change[]): Promise<Append[]> {
  const { hooks, ctx, target } = write;
  const history = new HistoryRows(
    target.name,
    ctx.actor ? String(ctx.actor.id) : null,
    write.hookContext.now,
    ctx.source ?? 'write',
  );
  for (const { event, previous, record, details } of hooks.stateFields.length > 0 ? changes : []) {
    const key = record[hooks.key] as Key;
    if (event === 'delete') {
      history.add(key, DELETED, null, null);
      continue;
    }
    for (const field of hooks.stateFields) {
      const [from, to, detail] = [asState(previous?.[field]), asState(record[field]), details?.[field]];
      if (from !== to || detail) history.add(key, field, from, to, detail);
    }
  }
  const trail: Append[] = history.rows > 0 ? [history] : [];
  for (const extension of ctx.skipAutomations === true ? [] : target.extensions) {
    const queued = await extension.react?.(changes, write);
    if (queued) trail.push(queued);
  }
  return trail;
}
