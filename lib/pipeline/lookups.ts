import { SqlValue, type Key } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { requireLocks } from '../tables/mutate.js';
import { findMatches } from '../tables/select.js';
import type { ObjectWrite } from './object-write.js';
import type { RowDraft } from './registered-object.js';

/** The keys that a lookup's value holds: none, one or, for a `multiple` one, several. */
export function keysIn(value: unknown): Key[] {
  if (value === undefined || value === null || value instanceof SqlValue) return [];
  return Array.isArray(value) ? (value as Key[]) : [value as Key];
}

/**
 * Checks that the records which drafts point to exist, and keeps them from being deleted until the write
 * commits. `only` limits it to some fields of each draft.
 */
export async function checkLookups(
  write: ObjectWrite,
  drafts: readonly RowDraft[],
  only?: readonly (string[] | undefined)[],
): Promise<void> {
  const { unit, core } = write;
  for (const {
    field: { name },
    to,
  } of write.registered.lookups) {
    const waiting = new Map<string, RowDraft[]>();
    drafts.forEach((draft, i) => {
      if ((only && !only[i]?.includes(name)) || draft.problems.some(({ field }) => field === name)) return;
      const held = keysIn(draft.previous?.[name]).map(String);
      for (const key of keysIn(draft.values[name]).map(String)) {
        const isItself = to === write.registered && key === String(draft.values[to.compiled.key]);
        if (isItself || held.includes(key) || write.pendingKeys?.(to, key)) continue;
        if (!waiting.get(key)?.push(draft)) waiting.set(key, [draft]);
      }
    });
    if (waiting.size === 0) continue;
    requireLocks(drafts);

    const table = await core.catalog.table(unit, to.compiled.object);
    const possible = [...waiting.keys()].filter((key) => table.toKey(key) !== undefined);
    const fields = [table.key.name];
    const tuples = possible.map((key) => [table.toKey(key)]);
    const found = await unit.run(
      findMatches(table, fields, tuples, {
        lock: 'share',
        reader: table.reader(fields),
      }),
    );
    possible.forEach((key, i) => found[i]!.length > 0 && waiting.delete(key));
    for (const [id, refused] of waiting) {
      const message = `${name} points to ${to.name} ${show(id)}, which does not exist.`;
      for (const { problems } of refused) {
        problems.push({
          field: name,
          code: 'reference_not_found',
          message,
          constraint: { object: to.name, id },
        });
      }
    }
  }
}
