import type { ReadRow } from '../files/records.js';
import type { CompiledObject } from '../rules/compile.js';
import type { CheckedObject } from '../schema/object.js';
import type { ImportOptions } from './import-options.js';

const BATCH_ROWS = 1000;
/** Very wide rows make a batch by their size, since each read takes a fixed number of bytes. */
const MOST_READS_PER_BATCH = 64;

/** An import's rows, in batches of a steady size. */
export async function* readBatches(
  compiled: CompiledObject,
  options: ImportOptions,
): AsyncGenerator<ReadRow[]> {
  const object = options.declaredOnly ? { ...compiled.object, additionalFields: false } : compiled.object;
  const waiting: ReadRow[] = [];
  let reads = 0;
  for await (const rows of await openSource(object, options)) {
    reads++;
    for (const row of rows) {
      waiting.push(row);
      if (waiting.length < BATCH_ROWS && reads < MOST_READS_PER_BATCH) continue;
      reads = 0;
      yield waiting.splice(0);
    }
  }
  if (waiting.length > 0) yield waiting;
}

/** The readers are loaded only now, so that a program which imports nothing does not pay for them. */
async function openSource(object: CheckedObject, options: ImportOptions): Promise<AsyncIterable<ReadRow[]>> {
  const { readRecords, readRows } = await import('../files/records.js');
  const { contentSource, fileSource } = await import('../files/source.js');
  const { rows, file, csv, bytes } = options;
  if (rows) return readRows(object, rows, options);
  if (file !== undefined) return readRecords(object, fileSource(file), options);
  const source = csv === undefined ? contentSource('upload', bytes!) : contentSource('upload.csv', csv);
  return readRecords(object, source, options);
}
