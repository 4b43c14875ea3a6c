// With no database to ask, the caller of a hook gives the other records that its rules read.
import { invalidInput } from '../schema/options.js';
import { isRow, type Row } from '../schema/row.js';
import type { StoredField } from '../schema/object.js';
import { listParentLookups } from './cel-uses.js';
import { isMoved, valueAfter, type Draft } from './draft.js';
import type { HookContext } from './hook-context.js';
import type { Needs, RelatedNeed } from './needs.js';
import type { Summary } from './summary.js';

interface Judged {
  readonly object: { readonly name: string };
  readonly fields: ReadonlyMap<string, StoredField>;
  readonly summaries: ReadonlyMap<string, Summary>;
}

/** Gives a draft what its rules need, from the caller's context and its stored record. Throws if any is missing. */
export function takeGivenRecords(judged: Judged, draft: Draft, needs: Needs, ctx: HookContext): void {
  const { object, fields, summaries } = judged;
  const { previous } = draft;
  const parents = listParentLookups(fields);
  const take = (need: RelatedNeed, key: 'related' | 'previousRelated', parent: unknown): Row => {
    const isParent = parents.join() === need.lookup;
    const record = ctx[key]?.[need.lookup] ?? (isParent ? parent : undefined);
    const place = isParent
      ? `ctx.${key === 'related' ? 'parent' : 'previousParent'}`
      : `ctx.${key}.${need.lookup}`;
    if (!isRow(record)) {
      const verb = key === 'related' ? 'points' : 'pointed';
      throw invalidInput(
        `${object.name}: its rules read the record that ${need.lookup} ${verb} to. Give it as ${place}.`,
      );
    }
    assertHas(record, [...need.reads, ...need.summaries], `${object.name}: ${place}`);
    return record;
  };

  const related: Record<string, Row | null> = {};
  const previousRelated: Record<string, Row | null> = {};
  for (const need of needs.related) {
    const { lookup } = need;
    related[lookup] = valueAfter(draft, lookup) === null ? null : take(need, 'related', ctx.parent);
    if (!need.needsFormer || !isMoved(draft, lookup)) continue;
    previousRelated[lookup] =
      previous![lookup] == null ? null : take(need, 'previousRelated', ctx.previousParent);
  }
  draft.related = related;
  draft.previousRelated = previousRelated;

  if (previous) assertHas(previous, needs.summaries, `${object.name}: the stored record`);
  else
    draft.summaries = Object.fromEntries(needs.summaries.map((name) => [name, summaries.get(name)!.empty]));
}

function assertHas(record: Row, names: readonly string[], subject: string): void {
  const missing = names.find((name) => record[name] === undefined);
  if (missing) throw invalidInput(`${subject} lacks ${missing}, which the rules read.`);
}
