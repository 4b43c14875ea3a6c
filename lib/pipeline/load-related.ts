// Stage 3, load related: fetches what a verdict rests on besides the row itself. Most writes need nothing.
import { eventOf } from '../rules/draft.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { RowDraft } from './change.js';
import { findLink } from './feeds.js';
import { isKey } from './held-records.js';
import { recallLastStates } from './last-states.js';
import { checkLookups, type LookupOptions } from './lookups.js';
import type { ObjectCall } from './object-call.js';
import { awaitsTarget, postpone, type OtherRecords } from './other-records.js';
import type { Stage } from './stage.js';

/** `others` is given if the object spans records. */
export function* loadRelated(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  others: OtherRecords | undefined,
  options?: LookupOptions,
): Stage<void> {
  const { registered } = call;
  // This comes first, since to check a lookup takes a weaker lock, and two writes that both had that would deadlock.
  if (others) {
    restartUnlessLocked(drafts);
    yield* others.hold(registered, drafts);
  }
  yield* recallLastStates(call, drafts);
  if (registered.lookups.length > 0) yield* checkLookups(call, drafts, options);
  if (others) yield* addOtherRecords(call, drafts, others);
}

/** What cannot be known before the drafts are written is postponed. `postponed.ts` takes it up. */
function* addOtherRecords(call: ObjectCall, drafts: readonly RowDraft[], others: OtherRecords): Stage<void> {
  const { registered, compiled, ctx } = call;
  const event = eventOf(drafts[0]!);
  const { related, summaries } = compiled.needs[event];
  const before = event === 'delete' ? ctx.statement?.before : undefined;
  if (mayPrecedeChildren(call, drafts)) for (const draft of drafts) postpone(draft, summaries);
  else yield* others.addSummaries(registered, drafts, before);

  for (const need of related) {
    const waits = need.summaries.length > 0 && readsSummariesOnceStored(call, drafts);
    if (!waits) yield* others.addRelated(registered, drafts, [need], before);
    const pointsWithin = findPointsWithin(call, drafts, need.lookup);
    for (const draft of drafts) {
      if (waits || awaitsTarget(draft, need.lookup) || pointsWithin(draft)) postpone(draft, [need.lookup]);
    }
  }
}

/** Whether the same call may go on to write the drafts' children, as a load of seeds or the rows of a tree can. */
function mayPrecedeChildren({ registered, ctx, isWrite }: ObjectCall, drafts: readonly RowDraft[]): boolean {
  if (ctx.source === 'seed') return true;
  const isTree = registered.feeds.some(({ link }) => link.to === registered);
  return isTree && isWrite && eventOf(drafts[0]!) !== 'delete';
}

/** Tells whether a draft's target, or its former one, is being updated with it, and so must be seen in turn. */
function findPointsWithin(
  { registered, compiled }: ObjectCall,
  drafts: readonly RowDraft[],
  lookup: string,
): (draft: RowDraft) => boolean {
  const isOwnKind = findLink(registered, lookup).to === registered;
  if (!isOwnKind || drafts.length === 1 || eventOf(drafts[0]!) !== 'update') return () => false;
  const keys = new Set(drafts.map(({ previous }) => String(previous![compiled.key])));
  return ({ previous, values }) =>
    [previous![lookup], values[lookup]].some((key) => isKey(key) && keys.has(String(key)));
}

/** Whether the summaries of the drafts' targets, which the drafts may count towards, are to be read after the write. */
function readsSummariesOnceStored(
  { registered, table, isWrite }: ObjectCall,
  drafts: readonly RowDraft[],
): boolean {
  if (registered.feeds.length === 0) return false;
  // Each row must see the summaries as the rows before it have left them.
  if (drafts.length > 1 || drafts[0]!.stored) return true;
  // Neighbouring parents share a gap in their children's index. Two writes that each locked it and then inserted would deadlock.
  return isWrite && table.dialect.locksGaps && eventOf(drafts[0]!) === 'insert';
}
