// In a seed or an import, a lookup holds a reference: its target's id, or its natural key.
import type { Lock } from '../db/steps.js';
import { asStored } from '../pipeline/expect.js';
import { makeKey } from '../pipeline/ids.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { Refusal, type Key, type Row } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import { lockMatches } from './match.js';

export interface ReferenceOptions {
  readonly lock: Lock;
  /** Values that a record must have too, in those of these fields that it has. They do not apply to ids. */
  readonly scope?: Readonly<Row>;
}

/** For each reference, the records that have it in these fields, which are a natural key or just the id. */
export async function findReferenced(
  call: ObjectRead,
  keyFields: readonly string[],
  references: readonly unknown[],
  { lock, scope = {} }: ReferenceOptions,
): Promise<Row[][]> {
  const { key, fields } = call.compiled;
  const scoped = keyFields[0] === key ? [] : Object.keys(scope).filter((name) => fields.has(name));
  const matchFields = [...new Set([...keyFields, ...scoped])];
  const toValues = (reference: unknown): Row | undefined => {
    const parts = [reference].flat();
    if (reference === undefined || parts.length !== keyFields.length) return undefined;
    return { ...scope, ...Object.fromEntries(keyFields.map((name, i) => [name, parts[i]])) };
  };
  const pages: Row[][][] = [];
  for (const page of inPages(references)) {
    pages.push(await lockMatches(call, matchFields, page.map(toValues), { lock }));
  }
  return pages.flat();
}

/** The id that a new record is going to have, unless only its insert can tell. The record must be given it. */
export function reserveKey(call: ObjectRead, values: Row): Key | undefined {
  const { compiled, table } = call;
  const isLeftToInsert = table.generatesKey || compiled.fields.get(compiled.key)!.fallback !== undefined;
  const given = values[compiled.key] ?? (isLeftToInsert ? undefined : makeKey(compiled));
  const id = given === undefined ? null : asStored(call, compiled.key, given);
  return id === null || id instanceof Refusal ? undefined : (id as Key);
}
