import type { ObjectWrite } from '../pipeline/object-write.js';
import type { Key, Row } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import { lockMatches } from './match.js';

/**
 * Locks the record that each reference names, by its natural key within a scope or else by its id, and gives
 * its id. A reference that names no record, or several, has none.
 */
export async function lockReferenced(
  write: ObjectWrite,
  naturalKey: readonly string[],
  references: readonly unknown[],
  scope: Readonly<Row>,
): Promise<(Key | undefined)[]> {
  const { key, fields } = write.compiled;
  const scoped = Object.keys(scope).filter((name) => fields.has(name));
  const ids = new Array<Key | undefined>(references.length).fill(undefined);
  for (const keyFields of [naturalKey, [key]]) {
    const matchFields = keyFields[0] === key ? keyFields : [...new Set([...keyFields, ...scoped])];
    const wanted: { index: number; values: Row }[] = [];
    for (const [index, reference] of references.entries()) {
      const parts = [reference].flat();
      if (ids[index] !== undefined || parts.length !== keyFields.length) continue;
      const named = Object.fromEntries(keyFields.map((name, i) => [name, parts[i]]));
      wanted.push({ index, values: { ...scope, ...named } });
    }
    for (const page of inPages(wanted)) {
      const rows = page.map(({ values }) => values);
      for (const [i, records] of (await lockMatches(write, matchFields, rows)).entries()) {
        if (records.length === 1) ids[page[i]!.index] = records[0]![key] as Key;
      }
    }
  }
  return ids;
}
