import { inBatch } from '../pipeline/batch.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockedPages, readerFor } from '../pipeline/read-many.js';
import { notFound, readForUpdate } from '../pipeline/read.js';
import { ValidationError } from '../schema/errors.js';
import { isRow, type Row } from '../schema/row.js';
import type { Condition } from '../tables/select.js';

/** Works a row's own patch out from the row. */
type Complete = (previous: Row) => Row;

/** Updates the record with this id if it `also` meets a condition, and gives it. Gives undefined if none was updated. */
export async function updateIfFound(
  write: ObjectWrite,
  id: unknown,
  data: unknown,
  complete?: Complete,
  also?: Condition,
): Promise<Row | undefined> {
  const found = await readForUpdate(write, id, data, also);
  if (!found) return undefined;
  const { previous, version, held } = found;
  let isVetoed = false;
  const intent = { previous, version, data: complete ? complete(previous) : data };
  const record = await write.run(write.apply(intent, { held, onVetoed: () => (isVetoed = true) }));
  return isVetoed ? undefined : record;
}

export async function updateOne(write: ObjectWrite, id: unknown, data: unknown): Promise<Row> {
  const { previous, version, held } =
    (await readForUpdate(write, id, data)) ?? notFound(write.registered.name, id);
  return await write.run(write.apply({ previous, version, data }, { held }));
}

/** Updates the records that meet a condition, and gives their number. */
export async function updateMany(
  write: ObjectWrite,
  where: Condition,
  data: unknown,
  complete?: Complete,
): Promise<number> {
  if (!isRow(data)) {
    throw new ValidationError(write.registered.name, write.compiled.prepare({}, data, {}).problems);
  }
  return inBatch(write, async (batch) => {
    let count = 0;
    for await (const rows of lockedPages(write, where, readerFor(write, data), data)) {
      count += rows.length;
      const intents = rows.map((previous) => ({ previous, data: complete ? complete(previous) : data }));
      await write.run(batch.apply(intents, () => count--));
    }
    return count;
  });
}
