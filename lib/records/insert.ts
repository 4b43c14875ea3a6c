import type { ObjectWrite } from '../pipeline/object-write.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { PAGE_SIZE } from '../tables/chunks.js';

export async function insertOne(write: ObjectWrite, data: unknown): Promise<Row> {
  return (await write.apply([{ previous: null, data }]))[0]!;
}

/** Checks that a batch is a list, and lets its rows point to each other. */
export function beginBatch(write: ObjectWrite, rows: readonly unknown[]): void {
  const { registered, compiled } = write;
  if (!Array.isArray(rows)) throw invalidInput(`${registered.name}: rows must be a list, not ${show(rows)}.`);
  write.isBatch = true;
  if (!registered.lookups.some(({ to }) => to === registered)) return;
  const keys = new Set(
    rows.flatMap((row) => (isRow(row) && row[compiled.key] != null ? [String(row[compiled.key])] : [])),
  );
  write.pendingKeys = (to, key) => to === registered && keys.has(key);
}

export async function insertMany(write: ObjectWrite, rows: readonly unknown[]): Promise<Row[]> {
  beginBatch(write, rows);
  const records: Row[] = [];
  for (let start = 0; start < rows.length; start += PAGE_SIZE) {
    const page = Array.from(rows.slice(start, start + PAGE_SIZE), (data, i) => ({
      previous: null,
      data,
      index: start + i,
    }));
    records.push(...(await write.apply(page)));
  }
  return records;
}
