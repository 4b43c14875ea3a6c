// With no database to ask, the caller of a hook gives the other records that its rules read.
import type { Problem } from '../schema/errors.js';
import type { StoredField } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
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

/** A record that a verdict rests on. */
export interface WantedRecord {
  readonly need: RelatedNeed;
  /** Whether the lookup will point to it, or an update moves the lookup away from it. */
  readonly side: 'related' | 'previousRelated';
  /** Null if the lookup is empty. */
  readonly key: Key | null;
}

const SIDES = {
  related: { parentKey: 'parent', verb: 'points' },
  previousRelated: { parentKey: 'previousParent', verb: 'pointed' },
} as const;

/** A lookup whose value has been refused wants none, since the rules that read it will not run. */
export function listWantedRecords(draft: Draft, needs: Needs): WantedRecord[] {
  const wanted: WantedRecord[] = [];
  for (const need of needs.related) {
    const { lookup } = need;
    if (draft.problems.some(({ field }) => field === lookup)) continue;
    wanted.push({ need, side: 'related', key: valueAfter(draft, lookup) as Key | null });
    if (need.needsFormer && isMoved(draft, lookup)) {
      wanted.push({ need, side: 'previousRelated', key: (draft.previous![lookup] ?? null) as Key | null });
    }
  }
  return wanted;
}

/** Gives a draft what its rules need, from the caller's context and its stored record. Throws if any is missing. */
export function takeGivenRecords(judged: Judged, draft: Draft, needs: Needs, ctx: HookContext): void {
  const { object, fields, summaries } = judged;
  const { previous } = draft;
  for (const wanted of listWantedRecords(draft, needs)) {
    const { side, key } = wanted;
    const { lookup } = wanted.need;
    const record = key === null ? null : findGivenRecord(judged, wanted, ctx);
    draft[side] = { ...draft[side], [lookup]: record };

    // As in the engine, a stored lookup may have lost its target, but a write may not point to nothing.
    const isNewTarget = side === 'related' && key !== null && (!previous || isMoved(draft, lookup));
    if (record || !isNewTarget) continue;
    draft.problems.push(
      describeMissingTarget(lookup, fields.get(lookup)!.definition.reference!, String(key)),
    );
  }

  const lookups = needs.related.map(({ lookup }) => lookup);
  if (!previous) draft.summaries = listEmptySummaries(summaries, needs.summaries);
  else assertHas(previous, [...needs.summaries, ...lookups], `${object.name}: the stored record`);
}

function describeMissingTarget(field: string, object: string, id: string): Problem {
  const message = `${field} points to ${object} ${show(id)}, which does not exist.`;
  return { field, code: 'reference_not_found', message, constraint: { object, id } };
}

/** Some summaries of a record that has no children. */
export function listEmptySummaries(summaries: Judged['summaries'], names: readonly string[]): Row {
  return Object.fromEntries(names.map((name) => [name, summaries.get(name)!.empty]));
}

/** Null if the caller says that there is no such record. */
function findGivenRecord(
  { object, fields }: Judged,
  { need, side }: WantedRecord,
  ctx: HookContext,
): Row | null {
  const { lookup } = need;
  const { parentKey, verb } = SIDES[side];
  const isParent = listParentLookups(fields).join() === lookup;
  const byLookup = ctx[side]?.[lookup];
  const isGivenAsParent = isParent && byLookup === undefined;
  const record = isGivenAsParent ? ctx[parentKey] : byLookup;
  if (record === null) return null;
  const place = isGivenAsParent ? `ctx.${parentKey}` : `ctx.${side}.${lookup}`;
  if (!isRow(record)) {
    throw invalidInput(
      `${object.name}: its rules read the record that ${lookup} ${verb} to. Give it as ${place}.`,
    );
  }
  assertHas(record, [...need.reads, ...need.summaries], `${object.name}: ${place}`);
  return record;
}

/** A value that is missing would be read as null, and a rule could then pass what it should refuse. */
export function assertHas(record: Row, names: readonly string[], subject: string): void {
  const missing = names.find((name) => record[name] === undefined);
  if (missing) throw invalidInput(`${subject} lacks ${missing}, which the rules read.`);
}
