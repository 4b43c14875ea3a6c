// Runs the rules that had to wait for the records which some lookups point to.
import { eventOf } from '../rules/draft.js';
import type { Key } from '../schema/row.js';
import type { RowDraft } from './change.js';
import { awaitsTarget, OtherRecords } from './other-records.js';
import { Overlay } from './overlay.js';
import type { ObjectCall } from './object-call.js';
import type { Stage } from './stage.js';

/**
 * Judges drafts that have just been stored, under these keys. Each sees its targets as they were just before its
 * own turn. The rules of a lookup whose target has still not come go on waiting.
 */
export function* judgeStoredInTurn(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  keys: readonly Key[],
): Stage<void> {
  const { registered } = call;
  const overlay = new Overlay();
  for (const [i, { previous }] of drafts.entries()) overlay.set(registered, keys[i]!, previous);
  yield* judgeInTurn(call, drafts, overlay, (i) => overlay.lift(registered, keys[i]!));
}

/** Judges the drafts of deletes that are yet to be made. Each sees its targets as the ones before it will leave them. */
export function* judgeDeletesInTurn(call: ObjectCall, drafts: readonly RowDraft[]): Stage<void> {
  const { registered, compiled } = call;
  const overlay = new Overlay();
  yield* judgeInTurn(call, drafts, overlay, (i) =>
    overlay.set(registered, drafts[i]!.previous![compiled.key] as Key, null),
  );
}

/** Judges a draft that has been refused already, and so will not be stored, so that its refusal lists every problem. */
export function judgeRefused(call: ObjectCall, draft: RowDraft): Stage<void> {
  return judgeInTurn(call, [draft], new Overlay(), () => undefined);
}

function* judgeInTurn(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  overlay: Overlay,
  endTurn: (i: number) => void,
): Stage<void> {
  const { registered, compiled } = call;
  const others = new OtherRecords(call);
  const needs = compiled.needs[eventOf(drafts[0]!)].related.filter(({ lookup }) =>
    drafts.some(({ postponed }) => postponed?.includes(lookup)),
  );
  // All are read together first, so that the turns take no queries.
  yield* others.addRelated(registered, drafts, needs, overlay);
  for (const [i, draft] of drafts.entries()) {
    const own = needs.filter(({ lookup }) => draft.postponed?.includes(lookup));
    yield* others.addRelated(registered, [draft], own, overlay);
    const ready = own.map(({ lookup }) => lookup).filter((lookup) => !awaitsTarget(draft, lookup));
    compiled.judgeReadersOf(draft, ready);
    compiled.conclude(draft);
    endTurn(i);
  }
}

export const isWaiting = ({ postponed }: RowDraft): boolean =>
  postponed !== undefined && postponed.length > 0;
