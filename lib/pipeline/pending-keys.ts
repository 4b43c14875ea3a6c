import { addTo } from '../schema/groups.js';
import { isRow } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import type { RowDraft } from './change.js';
import { findSpellings, missingTarget } from './lookups.js';
import type { ObjectCall } from './object-call.js';
import { pointsToItsKind, type Link, type RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';

const isAccepted = ({ problems }: RowDraft): boolean => problems.length === 0;

/**
 * Lets a row point to one that its call is going to insert later. That row may yet be passed over, or get
 * another key, so every such lookup is checked once all are written.
 */
export class PendingKeys {
  private readonly deferred = new Map<Link, { key: string; draft: RowDraft }[]>();

  constructor(private readonly isComing: (registered: RegisteredObject, key: string) => boolean) {}

  /** For rows that may point to each other by the ids that they give. Undefined if their object has no such lookup. */
  static among(
    { registered, compiled, table }: ObjectCall,
    rows: readonly unknown[],
  ): PendingKeys | undefined {
    if (!pointsToItsKind(registered)) return undefined;
    const keys = new Set<string>();
    for (const row of rows) {
      const id = isRow(row) ? row[compiled.key] : undefined;
      if (id != null) keys.add(String(table.toKey(String(id)) ?? id));
    }
    return new PendingKeys((to, key) => to === registered && keys.has(key));
  }

  defer(link: Link, key: string, draft: RowDraft): boolean {
    if (!this.isComing(link.to, key)) return false;
    addTo(this.deferred, link, { key, draft });
    return true;
  }

  /** Refuses each draft that points to one which is refused, however indirectly. They are all of one object. */
  refuseDependants({ compiled }: ObjectCall, drafts: readonly RowDraft[]): void {
    const pointing = new Map<string, { link: Link; draft: RowDraft }[]>();
    for (const [link, waiting] of this.deferred)
      for (const { key, draft } of waiting) addTo(pointing, key, { link, draft });
    const keyOf = ({ values }: RowDraft): string => String(values[compiled.key]);
    const accepted = new Map<string, number>();
    for (const draft of drafts.filter(isAccepted))
      accepted.set(keyOf(draft), (accepted.get(keyOf(draft)) ?? 0) + 1);

    const missing = [...pointing.keys()].filter((key) => !accepted.has(key));
    for (const key of missing) {
      for (const { link, draft } of pointing.get(key) ?? []) {
        if (!isAccepted(draft)) continue;
        draft.problems.push(missingTarget(link, key));
        compiled.conclude(draft);
        if (isAccepted(draft)) continue;
        // Another row may have the same key, and be written.
        const left = accepted.get(keyOf(draft))! - 1;
        accepted.set(keyOf(draft), left);
        if (left === 0) missing.push(keyOf(draft));
      }
    }
    for (const [link, waiting] of this.deferred) {
      this.deferred.set(
        link,
        waiting.filter(({ key, draft }) => isAccepted(draft) && accepted.get(key)),
      );
    }
  }

  /** Gives the drafts of one object whose targets never came, each with that problem added. */
  *findDangling(call: ObjectCall): Stage<RowDraft[]> {
    const dangling = new Set<RowDraft>();
    for (const link of call.registered.lookups) {
      for (const page of inPages(this.deferred.get(link) ?? [])) {
        const target = yield* loadTable(link.to.compiled.object);
        const keys = [...new Set(page.map(({ key }) => key))];
        const spellings = yield* findSpellings(target, keys, call.scopeOf(link.to, target));
        for (const { key, draft } of page) {
          if (spellings.get(key) === key) continue;
          draft.problems.push(missingTarget(link, key));
          dangling.add(draft);
        }
      }
    }
    return [...dangling];
  }
}
