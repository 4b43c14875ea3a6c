import { Type } from '@sinclair/typebox';
import { READ_OPTION_SHAPES, type ReadOptions } from '../files/options.js';
import type { ReadRow } from '../files/records.js';
import type { CompiledObject } from '../rules/compile.js';
import { holdsJson } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { assertFits, Callback, freeKeys, keysShape, wordShape } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import type { JobRow, RowResult } from '../system/import-jobs.js';
import type { BatchPlan, WriteMode } from './import-batch.js';

export interface ImportOptions extends ReadOptions, Pick<BatchPlan, 'permit'> {
  /** The rows themselves. Give this, or `file`, or `csv`, or `bytes` with `format`. */
  readonly rows?: Iterable<unknown> | AsyncIterable<unknown>;
  readonly file?: string;
  readonly csv?: string;
  readonly bytes?: Uint8Array;
  /** The default is `insert`. */
  readonly writeMode?: WriteMode;
  /** The fields by which `update` and `upsert` find a row's record. */
  readonly matchFields?: readonly string[];
  /** Imports in a transaction that is rolled back. */
  readonly dryRun?: boolean;
  /** Writes nothing unless every row is accepted. */
  readonly atomic?: boolean;
  /** Sets `skipStateMachine` and `preserveAudit`. */
  readonly treatAsHistorical?: boolean;
  /** The default is true, or false for a historical import. */
  readonly runAutomations?: boolean;
  /** Refuses undeclared columns, even where the object has `additionalFields`. */
  readonly declaredOnly?: boolean;
  /** Stops the import after the batch that is under way. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (counts: JobRow['counts']) => unknown;
  /** Gets every refused row, where `results` holds only the first. */
  readonly onRefused?: (result: RowResult, row: ReadRow) => unknown;
}

const Flag = Type.Boolean();

const OptionsShape = keysShape(
  {},
  {
    ...READ_OPTION_SHAPES,
    ...freeKeys('rows signal'),
    file: Type.String(),
    csv: Type.String(),
    bytes: Type.Uint8Array(),
    writeMode: wordShape(['insert', 'update', 'upsert']),
    matchFields: Type.Array(Type.String()),
    dryRun: Flag,
    atomic: Flag,
    declaredOnly: Flag,
    treatAsHistorical: Flag,
    runAutomations: Flag,
    permit: Callback,
    onProgress: Callback,
    onRefused: Callback,
  },
);

export function planImport({ object, fields }: CompiledObject, options: ImportOptions): BatchPlan {
  assertFits(OptionsShape, options, 'options', 'INVALID_INPUT');
  const { rows, file, csv, bytes, writeMode = 'insert', matchFields = [], permit } = options;
  if ([rows, file, csv, bytes].filter((source) => source !== undefined).length !== 1) {
    throw invalidInput('An import needs just one of rows, file, csv and bytes.');
  }
  if (
    rows !== undefined &&
    !(typeof rows === 'object' && rows !== null && (Symbol.iterator in rows || Symbol.asyncIterator in rows))
  ) {
    throw invalidInput(`rows must be a list, not ${show(rows)}.`);
  }
  if ((writeMode === 'insert') !== (matchFields.length === 0)) {
    throw invalidInput(
      writeMode === 'insert'
        ? 'matchFields (--match) has no effect on an insert. Set writeMode (--mode) to update or upsert.'
        : `An ${writeMode} needs matchFields (--match), the fields by which a row finds its record.`,
    );
  }
  for (const name of matchFields) {
    const kind = fields.get(name)?.kind;
    if (!kind)
      throw invalidInput(
        `Rows cannot be matched by ${show(name)}: it is not a field of ${object.name}.${didYouMean(name, fields.keys())}`,
      );
    if (holdsJson(kind)) throw invalidInput(`Rows cannot be matched by ${name}: it holds JSON.`);
  }
  return { writeMode, matchFields, permit };
}

const BATCH_ROWS = 1000;
const MOST_READS_PER_BATCH = 64;

/** An import's rows, in batches of a steady size. The readers are loaded only now. */
export async function* readBatches(
  compiled: CompiledObject,
  options: ImportOptions,
): AsyncGenerator<ReadRow[]> {
  const object = options.declaredOnly ? { ...compiled.object, additionalFields: false } : compiled.object;
  const [{ readRecords, readRows }, { contentSource, fileSource }] = await Promise.all([
    import('../files/records.js'),
    import('../files/source.js'),
  ]);
  const { rows, file, csv, bytes } = options;
  const source =
    file === undefined
      ? contentSource(csv === undefined ? 'upload' : 'upload.csv', csv ?? bytes ?? '')
      : fileSource(file);
  const waiting: ReadRow[] = [];
  let reads = 0;
  for await (const read of rows ? readRows(object, rows, options) : readRecords(object, source, options)) {
    reads++;
    for (const row of read) {
      // Very wide rows make a batch by their size.
      if (waiting.push(row) < BATCH_ROWS && reads < MOST_READS_PER_BATCH) continue;
      reads = 0;
      yield waiting.splice(0);
    }
  }
  if (waiting.length > 0) yield waiting;
}
