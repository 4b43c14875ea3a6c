import { inBatch, type Batch } from '../pipeline/batch.js';
import type { ObjectWrite, StoreOptions } from '../pipeline/object-write.js';
import { PendingKeys } from '../pipeline/pending-keys.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { inPages } from '../tables/chunks.js';
import type { GivenRow } from './match.js';

export async function insertOne(
  write: ObjectWrite,
  data: unknown,
  onVetoed?: StoreOptions['onVetoed'],
): Promise<Row> {
  return write.run(write.apply({ previous: null, data }, { onVetoed }));
}

export function insertMany(
  write: ObjectWrite,
  rows: readonly unknown[],
  onVetoed?: StoreOptions['onVetoed'],
): Promise<Row[]> {
  return inBatchOf(write, rows, async (batch) => {
    const records: Row[] = [];
    for (const page of inPages(toGivenRows(rows))) {
      const intents = page.map(({ data, index }) => ({ previous: null, data, index }));
      records.push(...(await write.run(batch.apply(intents, onVetoed))));
    }
    return records;
  });
}

/** Numbers a caller's rows. Unlike `map`, `Array.from` visits the holes of a sparse list. */
export const toGivenRows = (rows: readonly unknown[]): GivenRow[] =>
  Array.from(rows, (data, index) => ({ data, index }));

/** Runs `work` on a batch for a caller's rows, which may point to each other by the ids that they give. */
export async function inBatchOf<T>(
  write: ObjectWrite,
  rows: readonly unknown[],
  work: (batch: Batch) => Promise<T>,
): Promise<T> {
  if (!Array.isArray(rows))
    throw invalidInput(`${write.registered.name}: rows must be a list, not ${show(rows)}.`);
  return inBatch(write, work, PendingKeys.among(write, rows));
}
