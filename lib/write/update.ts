import { deserialize, serialize } from 'node:v8';
import { ValidationError } from '../schema/errors.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { among, findWhere, type Condition } from '../store/select.js';
import type { Reader } from '../store/table.js';
import { findRecord, notFound } from './keys.js';
import { PAGE, type Write } from './pipeline.js';
import { needsReadBack } from './read-back.js';

const KEYS_PER_READ = 20_000;

/** Checking a lookup and reading a value back each take a transaction, so an attempt without one would be wasted. */
function needsLocks(write: Write, patch: Row): boolean {
  return needsReadBack(write, patch) || write.target.lookups.some(({ field }) => patch[field.name] != null);
}

/** Updates the record with this id, and gives it; or gives undefined if there is none. `complete` works the patch out from the row. */
export async function updateIfFound(
  write: Write,
  id: unknown,
  data: unknown,
  complete?: (previous: Row) => Row,
  also?: Condition,
): Promise<Row | undefined> {
  const previous = await findRecord(
    write,
    id,
    isRow(data) && needsLocks(write, data) ? 'update' : 'optimistic',
    also,
  );
  if (!previous) return undefined;
  const [record] = await write.apply([{ previous, data: complete ? complete(previous) : data }]);
  write.assertAccepted();
  return record;
}

export async function updateOne(write: Write, id: unknown, data: unknown): Promise<Row> {
  return (await updateIfFound(write, id, data)) ?? notFound(write.target.name, id);
}

/** Reads just what a verdict on this patch rests on, unless an extension wants whole records or the table may rewrite them. */
export function readerFor({ table, hooks, target, ctx }: Write, patch: Row): Reader {
  if (target.extensions.length > 0 || ctx.expect || !table.faithful) return table.whole;
  return table.reader([
    ...new Set([hooks.key, ...hooks.reads, ...Object.keys(patch).filter((name) => hooks.fields.has(name))]),
  ]);
}

/** Locks the rows that have these keys, and gives them a page at a time. */
export async function* pagesByKey(
  { session, table }: Write,
  keys: readonly Key[],
  reader?: Reader,
  size = PAGE,
): AsyncGenerator<Row[]> {
  for (let start = 0; start < keys.length; start += size) {
    yield await findWhere(session, table, among(table, table.key, keys.slice(start, start + size)), {
      lock: 'update',
      reader,
    });
  }
}

/**
 * Locks every row that meets a condition, and then gives them a page at a time. All are chosen before any
 * is written, since the condition may read what the write changes. Past the first few, only keys are held.
 */
export async function* lockedPages(write: Write, where: Condition, reader?: Reader): AsyncGenerator<Row[]> {
  const { session, table, hooks } = write;
  const limit = 10 * PAGE;
  const first = await findWhere(session, table, where, { lock: 'update', reader, limit });
  // Packed outside the heap, which grows to several times what it holds.
  const rest: Buffer[] = [];
  let after = first[limit - 1]?.[hooks.key] as Key | undefined;
  while (after !== undefined) {
    const rows = await findWhere(session, table, where, {
      lock: 'update',
      reader: table.reader([hooks.key]),
      after,
      limit: KEYS_PER_READ,
    });
    rest.push(serialize(rows.map((row) => row[hooks.key])));
    after = rows[KEYS_PER_READ - 1]?.[hooks.key] as Key | undefined;
  }
  while (first.length > 0) yield first.splice(0, PAGE);
  for (const keys of rest) yield* pagesByKey(write, deserialize(keys) as Key[], reader);
}

export async function updateMany(
  write: Write,
  where: Condition,
  data: unknown,
  complete?: (previous: Row) => Row,
): Promise<number> {
  if (!isRow(data)) throw new ValidationError(write.target.name, write.hooks.prepare({}, data, {}).problems);
  write.isBatch = true;
  let count = 0;
  for await (const rows of lockedPages(write, where, readerFor(write, data))) {
    await write.apply(rows.map((previous) => ({ previous, data: complete ? complete(previous) : data })));
    count += rows.length;
  }
  return count;
}
