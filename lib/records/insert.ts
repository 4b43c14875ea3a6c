import { isRow, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { invalidInput } from '../pipeline/context.js';
import { PAGE, type Write } from '../pipeline/object-write.js';

export async function insertOne(write: Write, data: unknown): Promise<Row> {
  return (await write.apply([{ previous: null, data }]))[0]!;
}

/** Checks that a batch is a list, and lets its rows point to each other. */
export function beginBatch(write: Write, rows: readonly unknown[]): void {
  const { target, hooks } = write;
  if (!Array.isArray(rows)) throw invalidInput(`${target.name}: rows must be a list, not ${show(rows)}.`);
  write.isBatch = true;
  if (!target.lookups.some(({ to }) => to === target)) return;
  const keys = new Set(
    rows.flatMap((row) => (isRow(row) && row[hooks.key] != null ? [String(row[hooks.key])] : [])),
  );
  write.promised = (to, key) => to === target && keys.has(key);
}

export async function insertMany(write: Write, rows: readonly unknown[]): Promise<Row[]> {
  beginBatch(write, rows);
  const records: Row[] = [];
  for (let start = 0; start < rows.length; start += PAGE) {
    const page = Array.from(rows.slice(start, start + PAGE), (data, i) => ({
      previous: null,
      data,
      index: start + i,
    }));
    records.push(...(await write.apply(page)));
  }
  return records;
}
