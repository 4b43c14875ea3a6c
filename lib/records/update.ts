import type { ObjectWrite } from '../pipeline/object-write.js';
import { needsReadBack } from '../pipeline/read-back.js';
import { lockedPages } from '../pipeline/read-many.js';
import { notFound, readForUpdate } from '../pipeline/read.js';
import { ValidationError } from '../schema/errors.js';
import { isRow, type Row } from '../schema/row.js';
import type { Condition } from '../tables/select.js';
import type { Reader } from '../tables/table.js';

/** Checking a lookup and reading a value back each take a transaction, so an attempt without one would be wasted. */
function needsLocks(write: ObjectWrite, patch: Row): boolean {
  return (
    needsReadBack(write, patch) || write.registered.lookups.some(({ field }) => patch[field.name] != null)
  );
}

/** Updates the record with this id, and gives it; or gives undefined if there is none. `complete` works the patch out from the row. */
export async function updateIfFound(
  write: ObjectWrite,
  id: unknown,
  data: unknown,
  complete?: (previous: Row) => Row,
  also?: Condition,
): Promise<Row | undefined> {
  const found = await readForUpdate(
    write,
    id,
    isRow(data) && needsLocks(write, data) ? 'update' : 'optimistic',
    also,
  );
  if (!found) return undefined;
  const { previous, version } = found;
  const [record] = await write.apply([{ previous, version, data: complete ? complete(previous) : data }]);
  write.assertAccepted();
  return record;
}

export async function updateOne(write: ObjectWrite, id: unknown, data: unknown): Promise<Row> {
  return (await updateIfFound(write, id, data)) ?? notFound(write.registered.name, id);
}

/** Reads just what a verdict on this patch rests on, unless an extension wants whole records or the table may rewrite them. */
export function readerFor({ table, compiled, registered, ctx }: ObjectWrite, patch: Row): Reader {
  if (registered.extensions.length > 0 || ctx.expect || !table.storesVerbatim) return table.whole;
  return table.reader([
    ...new Set([
      compiled.key,
      ...compiled.reads,
      ...Object.keys(patch).filter((name) => compiled.fields.has(name)),
    ]),
  ]);
}

export async function updateMany(
  write: ObjectWrite,
  where: Condition,
  data: unknown,
  complete?: (previous: Row) => Row,
): Promise<number> {
  if (!isRow(data))
    throw new ValidationError(write.registered.name, write.compiled.prepare({}, data, {}).problems);
  write.isBatch = true;
  let count = 0;
  for await (const rows of lockedPages(write, where, readerFor(write, data))) {
    await write.apply(rows.map((previous) => ({ previous, data: complete ? complete(previous) : data })));
    count += rows.length;
  }
  return count;
}
