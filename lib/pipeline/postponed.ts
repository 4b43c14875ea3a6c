// Runs the rules that had to wait for the records which some lookups point to.
import { eventOf } from '../rules/draft.js';
import type { RelatedNeed } from '../rules/needs.js';
import type { Key, Row } from '../schema/row.js';
import type { RowDraft } from './change.js';
import { awaitsTarget, OtherRecords } from './other-records.js';
import { Overlay } from './overlay.js';
import type { ObjectCall } from './object-call.js';
import type { Stage } from './stage.js';
import type { RowTurn } from './summaries.js';

/**
 * Judges drafts that have just been stored, as these records. Each sees its targets as they were just before its
 * own turn. The rules of a lookup whose target has still not come go on waiting.
 */
export function judgeStoredInTurn(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  records: readonly Row[],
): Stage<void> {
  const turns = records.map((after, i) => ({
    key: after[call.compiled.key] as Key,
    before: drafts[i]!.previous,
    after,
  }));
  const overlay = new Overlay();
  for (const { key, before } of turns) overlay.set(call.registered, key, before);
  return judgeInTurn(call, drafts, overlay, turns);
}

/** Judges the drafts of deletes that are yet to be made. Each sees its targets as the ones before it will leave them. */
export function judgeDeletesInTurn(call: ObjectCall, drafts: readonly RowDraft[]): Stage<void> {
  const turns = drafts.map(({ previous }) => ({
    key: previous![call.compiled.key] as Key,
    before: previous,
    after: null,
  }));
  return judgeInTurn(call, drafts, call.ctx.statement?.before.copy() ?? new Overlay(), turns);
}

function* judgeInTurn(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  overlay: Overlay,
  turns: readonly RowTurn[],
): Stage<void> {
  const { registered } = call;
  const others = new OtherRecords(call);
  // All are read together first, so that the turns take no queries.
  yield* others.addRelated(registered, drafts, listAwaited(call, drafts), overlay);
  for (const [i, draft] of drafts.entries()) {
    yield* judgeAwaited(call, draft, others, overlay);
    if (i < drafts.length - 1) yield* others.summaries.replace(overlay, registered, turns[i]!);
  }
}

/** Runs the rules of one draft that have waited for a lookup, with its target as `overlay` would have it. */
export function* judgeAwaited(
  call: ObjectCall,
  draft: RowDraft,
  others: OtherRecords,
  overlay?: Overlay,
): Stage<void> {
  const { registered, compiled } = call;
  const needs = listAwaited(call, [draft]);
  yield* others.addRelated(registered, [draft], needs, overlay);
  const ready = needs.map(({ lookup }) => lookup).filter((lookup) => !awaitsTarget(draft, lookup));
  compiled.judgeReadersOf(draft, ready);
  compiled.conclude(draft);
}

function listAwaited({ compiled }: ObjectCall, drafts: readonly RowDraft[]): RelatedNeed[] {
  return compiled.needs[eventOf(drafts[0]!)].related.filter(({ lookup }) =>
    drafts.some(({ postponed }) => postponed?.includes(lookup)),
  );
}

export const isWaiting = ({ postponed }: RowDraft): boolean =>
  postponed !== undefined && postponed.length > 0;
