import { addTo } from '../schema/groups.js';
import { inPages } from '../tables/chunks.js';
import type { RowDraft } from './change.js';
import { findSpellings, missingTarget } from './lookups.js';
import type { Link, RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';

/**
 * Lets a row point to one that its call is going to insert later. That row may yet be passed over, or get
 * another key, so every such lookup is checked once all are written.
 */
export class PendingKeys {
  private readonly deferred = new Map<Link, { key: string; draft: RowDraft }[]>();

  constructor(private readonly isComing: (registered: RegisteredObject, key: string) => boolean) {}

  defer(link: Link, key: string, draft: RowDraft): boolean {
    if (!this.isComing(link.to, key)) return false;
    addTo(this.deferred, link, { key, draft });
    return true;
  }

  /** Gives the drafts of one object whose targets never came, each with that problem added. */
  *findDangling(from: RegisteredObject): Stage<RowDraft[]> {
    const dangling = new Set<RowDraft>();
    for (const link of from.lookups) {
      for (const page of inPages(this.deferred.get(link) ?? [])) {
        const target = yield* loadTable(link.to.compiled.object);
        const spellings = yield* findSpellings(target, [...new Set(page.map(({ key }) => key))]);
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
