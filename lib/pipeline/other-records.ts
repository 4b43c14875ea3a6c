// Gives drafts what their rules read besides their own rows: their summaries, and the records that they point to.
import { eventOf, isMoved, valueAfter } from '../rules/draft.js';
import { listEmptySummaries } from '../rules/given-records.js';
import type { RelatedNeed } from '../rules/needs.js';
import { sameValue, SqlValue, type Key, type Row } from '../schema/row.js';
import type { RowDraft } from './change.js';
import { ANYTHING, findLink, listHeldLinks, type MayChange } from './feeds.js';
import { findTargets, HeldRecords, isKey } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import type { Overlay } from './overlay.js';
import type { RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';
import { SummaryReader } from './summaries.js';

/** Which fields any of some drafts may change. They are all of one event. */
export function findChanges(drafts: readonly RowDraft[]): MayChange {
  if (eventOf(drafts[0]!) !== 'update') return ANYTHING;
  return (name) =>
    drafts.some(
      ({ previous, values }) => values[name] !== undefined && !sameValue(values[name], previous![name]),
    );
}

const listSides = (drafts: readonly RowDraft[]): (Row | null)[] =>
  drafts.flatMap(({ previous, values }) => [previous, values]);

/** Reads other records for the verdicts on some drafts. It is good only until something is written. */
export class OtherRecords {
  readonly summaries: SummaryReader;

  constructor(
    private readonly call: ObjectCall,
    readonly held = new HeldRecords(),
  ) {
    this.summaries = new SummaryReader(call, call.isWrite, held.children);
  }

  /** Locks the records that the drafts' rules read, and those whose summaries the drafts may change. */
  hold(registered: RegisteredObject, drafts: readonly RowDraft[]): Stage<void> {
    const links = listHeldLinks(registered, eventOf(drafts[0]!), findChanges(drafts));
    return this.held.hold(findTargets(links, listSides(drafts)));
  }

  /** Gives each draft the summaries that its rules read. */
  *addSummaries(registered: RegisteredObject, drafts: readonly RowDraft[], overlay?: Overlay): Stage<void> {
    const { compiled } = registered;
    const names = compiled.needs[eventOf(drafts[0]!)].summaries;
    if (names.length === 0) return;
    // Nothing can point to a key that has only just been made.
    const keyOf = (draft: RowDraft): unknown => (draft.hasNewKey ? null : valueAfter(draft, compiled.key));
    const keyed = drafts.filter((draft) => isKey(keyOf(draft)));
    const keys = keyed.map(keyOf) as Key[];
    const found =
      (drafts[0]!.previous ?? drafts[0]!.stored)
        ? yield* this.summaries.read(registered, names, keys, overlay)
        : yield* this.summaries.readOfNew(registered, names, keys);
    const empty = listEmptySummaries(compiled.summaries, names);
    for (const draft of drafts) draft.summaries = empty;
    for (const [i, draft] of keyed.entries()) draft.summaries = found[i];
  }

  /** Gives each draft the targets of some of its lookups, as `overlay` would have them. */
  *addRelated(
    registered: RegisteredObject,
    drafts: readonly RowDraft[],
    needs: readonly RelatedNeed[],
    overlay?: Overlay,
  ): Stage<void> {
    for (const need of needs) {
      const { lookup, needsFormer } = need;
      const moved = needsFormer ? drafts.filter((draft) => isMoved(draft, lookup)) : [];
      const keys = [
        ...drafts.map((draft) => valueAfter(draft, lookup)),
        ...moved.map(({ previous }) => previous![lookup]),
      ];
      const targets = yield* this.readTargets(registered, need, keys.filter(isKey), overlay);
      const find = (key: unknown): Row | null => (isKey(key) ? (targets.get(String(key)) ?? null) : null);
      for (const draft of drafts)
        draft.related = { ...draft.related, [lookup]: find(valueAfter(draft, lookup)) };
      for (const draft of moved) {
        draft.previousRelated = { ...draft.previousRelated, [lookup]: find(draft.previous![lookup]) };
      }
    }
  }

  private *readTargets(
    registered: RegisteredObject,
    { lookup, summaries }: RelatedNeed,
    keys: readonly Key[],
    overlay: Overlay | undefined,
  ): Stage<Map<string, Row>> {
    const link = findLink(registered, lookup);
    yield* this.held.hold([{ link, keys, summaries: [] }]);
    const scope = this.call.hasScopes
      ? this.call.scopeOf(link.to, yield* loadTable(link.to.compiled.object))
      : undefined;
    const targets = new Map<string, Row>();
    for (const key of keys) {
      const row =
        overlay?.get(link.to, key) ??
        this.held.get(link.to, key) ??
        this.call.ctx.statement?.before.get(link.to, key);
      // No rule may tell of another tenant's record, even in a write that is refused anyway.
      if (row && (!scope || scope.owns(row))) targets.set(String(key), row);
    }
    if (summaries.length === 0) return targets;

    const storedKeys = [...targets.values()].map((row) => row[link.to.compiled.key] as Key);
    const found = yield* this.summaries.read(link.to, summaries, storedKeys, overlay);
    return new Map([...targets].map(([key, row], i) => [key, { ...row, ...found[i] }]));
  }
}

export function postpone(draft: RowDraft, names: readonly string[]): void {
  if (names.length > 0) draft.postponed = [...new Set([...(draft.postponed ?? []), ...names])];
}

/** Whether a lookup is given a target that is not stored yet, or that only the database can name. */
export function awaitsTarget(draft: RowDraft, lookup: string): boolean {
  const key = draft.values[lookup];
  if (key instanceof SqlValue) return true;
  const isNew = isKey(key) && (!draft.previous || isMoved(draft, lookup));
  const isRefused = draft.problems.some(({ field }) => field === lookup) || draft.reported?.includes(lookup);
  return isNew && !isRefused && draft.related?.[lookup] === null;
}
