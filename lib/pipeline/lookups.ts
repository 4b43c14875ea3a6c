// A lookup must point to a record that exists, and must spell its key just as that record does. A delete
// finds what points to a record by that spelling, while the database may take several spellings for one key.
import type { Problem } from '../schema/errors.js';
import { addTo } from '../schema/groups.js';
import { SqlValue, type Key } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import { holdTargets } from '../tables/key-locks.js';
import type { Table } from '../tables/table.js';
import type { RowDraft } from './change.js';
import type { ObjectCall } from './object-call.js';
import type { Link } from './registered-object.js';
import type { RowScope } from './row-scope.js';
import { loadTable, type Stage } from './stage.js';

export interface LookupOptions {
  /** Takes over the check of a key whose record the call has yet to insert, and answers whether it did. */
  readonly pendingKeys?: { defer(link: Link, key: string, draft: RowDraft): boolean };
  /** For values that are stored already, and so cannot be respelt: the fields of each draft to check. */
  readonly storedFields?: (draft: RowDraft) => readonly string[] | undefined;
}

/** The keys that a lookup's value holds: none, one or, for a `multiple` one, several. */
export function keysIn(value: unknown): Key[] {
  if (value === undefined || value === null || value instanceof SqlValue) return [];
  return Array.isArray(value) ? (value as Key[]) : [value as Key];
}

/** Checks that the records which drafts point to exist, and keeps them from being deleted until the write commits. */
export function* checkLookups(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  options: LookupOptions = {},
): Stage<void> {
  for (const link of call.registered.lookups) {
    const pointing = groupByNewKeys(link, drafts, options);
    if (pointing.size === 0) continue;
    restartUnlessLocked(drafts);
    const target = yield* loadTable(link.to.compiled.object);
    const spellings = yield* findSpellings(target, [...pointing.keys()], call.scopeOf(link.to, target));

    for (const [given, waiting] of pointing) {
      const stored = spellings.get(given);
      if (stored === given) continue;
      const fitted = stored ?? String(target.toKey(given) ?? given);
      for (const draft of waiting) {
        const mayRespell = !options.storedFields;
        const exists =
          stored !== undefined ||
          isOwnKey(link, draft, fitted) ||
          options.pendingKeys?.defer(link, fitted, draft);
        if (!exists) draft.problems.push(missingTarget(link, given));
        else if (mayRespell) respell(draft, link, given, fitted);
        else if (fitted !== given) draft.problems.push(misspelt(link, given, fitted));
      }
    }
  }
}

/** The drafts that point to each key, apart from those that did so before this write. */
function groupByNewKeys(
  link: Link,
  drafts: readonly RowDraft[],
  { storedFields }: LookupOptions,
): Map<string, RowDraft[]> {
  const { name } = link.field;
  const pointing = new Map<string, RowDraft[]>();
  for (const draft of drafts) {
    if (draft.values[name] == null || draft.problems.some(({ field }) => field === name)) continue;
    if (storedFields && !storedFields(draft)?.includes(name)) continue;
    const held = keysIn(draft.previous?.[name]).map(String);
    for (const key of keysIn(draft.values[name]).map(String)) {
      if (held.includes(key) || isOwnKey(link, draft, key)) continue;
      addTo(pointing, key, draft);
    }
  }
  return pointing;
}

function isOwnKey({ from, to }: Link, { values }: RowDraft, key: string): boolean {
  const own = values[to.compiled.key];
  return from === to && own !== undefined && key === String(own);
}

/** Locks the records in scope that have these keys, and gives each one's key as it is stored. */
export function* findSpellings(
  table: Table,
  keys: readonly string[],
  scope: RowScope | undefined,
): Stage<Map<string, string>> {
  const { name } = table.key;
  const possible = keys.filter((key) => table.toKey(key) !== undefined);
  const found = yield* holdTargets(
    table,
    possible.map((key) => table.toKey(key)!),
    scope?.condition,
  );
  const spellings = new Map<string, string>();
  for (const [i, row] of found.entries()) {
    if (row) spellings.set(possible[i]!, String(row[name]));
  }
  return spellings;
}

function respell({ values }: RowDraft, { field }: Link, given: string, stored: string): void {
  const value = values[field.name];
  const replace = (key: Key): Key => (String(key) === given && given !== stored ? stored : key);
  values[field.name] = Array.isArray(value)
    ? [...new Set(keysIn(value).map(replace))]
    : replace(value as Key);
}

export function missingTarget(
  { field, to }: { field: { name: string }; to: { name: string } },
  id: string,
): Problem {
  const message = `${field.name} points to ${to.name} ${show(id)}, which does not exist.`;
  return { field: field.name, code: 'reference_not_found', message, constraint: { object: to.name, id } };
}

function misspelt(link: Link, id: string, stored: string): Problem {
  const message = `${link.field.name} holds ${show(id)}, but the key of that ${link.to.name} is spelt ${show(stored)}.`;
  return { ...missingTarget(link, id), message };
}
