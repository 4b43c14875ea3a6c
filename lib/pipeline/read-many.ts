// Stage 1, read, for a call that writes many rows.
import { deserialize, serialize } from 'node:v8';
import type { Key, Row } from '../schema/row.js';
import { inPages, PAGE_SIZE } from '../tables/chunks.js';
import { findWhere, lockEach, lockRows, type Condition } from '../tables/select.js';
import type { Reader } from '../tables/table.js';
import { chooseColumns } from './choose-way.js';
import type { ObjectRead } from './object-read.js';
import { lockParentsFirst, locksParents } from './parents-first.js';
import { within } from './row-scope.js';

const MOST_HELD = 10 * PAGE_SIZE;

/** Reads what the verdicts on one patch rest on. */
export function readerFor(call: ObjectRead, patch: Row): Reader {
  const columns = chooseColumns(call, call.core.shortPaths, patch);
  return columns ? call.table.reader(columns) : call.table.whole;
}

/** Locks the rows that have these keys, and gives them a page at a time. */
export async function* pagesByKey(
  { unit, table }: ObjectRead,
  keys: readonly Key[],
  reader?: Reader,
  size = PAGE_SIZE,
): AsyncGenerator<Row[]> {
  for (const page of inPages(keys, size)) {
    yield await unit.run(lockRows(table, page, reader));
  }
}

/** Locks every row that meets a condition, and then gives their keys, some at a time. */
export async function lockKeys(
  { unit, table }: ObjectRead,
  where: Condition,
  after?: Key,
): Promise<Iterable<Key[]>> {
  // Packed outside the heap, which grows to several times what it holds.
  const packed: Buffer[] = [];
  const loose: Key[] = [];
  await lockEach(unit, table, where, after, (key) => {
    if (loose.push(key) === PAGE_SIZE) packed.push(serialize(loose.splice(0)));
  });
  return (function* () {
    for (const keys of packed) yield deserialize(keys) as Key[];
    yield loose;
  })();
}

/**
 * Locks every row in scope that meets a condition, and then gives them a page at a time. All are chosen before any
 * is written, since the condition may read what the write changes. Past the first few, only keys are held.
 */
export async function* lockedPages(
  call: ObjectRead,
  filter: Condition,
  reader: Reader,
  patch: Row = {},
): AsyncGenerator<Row[]> {
  const where = within(call.scope, filter);
  if (locksParents(call)) await call.run(lockParentsFirst(call, where, { event: 'update', patch }));
  const first = await call.unit.run(
    findWhere(call.table, where, {
      lock: 'update',
      reader,
      limit: MOST_HELD,
    }),
  );
  const after = first[MOST_HELD - 1]?.[call.compiled.key] as Key | undefined;
  const rest = after === undefined ? [] : await lockKeys(call, where, after);
  while (first.length > 0) yield first.splice(0, PAGE_SIZE);
  for (const keys of rest) yield* pagesByKey(call, keys, reader);
}
