import type { ReadRow } from '../files/records.js';
import type { CompiledObject } from '../rules/compile.js';
import type { CheckedObject } from '../schema/object.js';
import { estimateSize } from '../schema/size.js';
import type { ImportOptions } from './import-options.js';

const BATCH_ROWS = 1000;
const BATCH_CHARACTERS = 4_000_000;

/** A row of an import. */
export interface SourceRow {
  readonly read: ReadRow;
  /** Its place among the data rows, from 1. */
  readonly number: number;
  /** About how many characters it holds. */
  readonly size: number;
}

/** Gathers rows until they are enough for one transaction, by their number or by their size. */
export class BatchBuilder {
  private rows: SourceRow[] = [];
  private size = 0;

  get isFull(): boolean {
    return this.rows.length >= BATCH_ROWS || this.size >= BATCH_CHARACTERS;
  }

  get isEmpty(): boolean {
    return this.rows.length === 0;
  }

  add(row: SourceRow): void {
    this.rows.push(row);
    this.size += row.size;
  }

  take(): SourceRow[] {
    const { rows } = this;
    this.rows = [];
    this.size = 0;
    return rows;
  }
}

/** An import's rows, in batches. */
export async function* readBatches(
  compiled: CompiledObject,
  options: ImportOptions,
): AsyncGenerator<SourceRow[]> {
  const object = options.declaredOnly ? { ...compiled.object, additionalFields: false } : compiled.object;
  const batch = new BatchBuilder();
  let number = 0;
  for await (const rows of await openSource(object, options)) {
    for (const read of rows) {
      batch.add({ read, number: ++number, size: estimateSize(read.raw, BATCH_CHARACTERS) });
      if (batch.isFull) yield batch.take();
    }
  }
  if (!batch.isEmpty) yield batch.take();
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
