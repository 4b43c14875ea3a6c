import { isUint8Array } from 'node:util/types';
import { READ_OPTION_TYPES, type ReadOptions } from '../files/options.js';
import type { ReadRow } from '../files/records.js';
import type { CompiledObject } from '../rules/compile.js';
import { holdsJson, type CheckedObject } from '../schema/object.js';
import { invalidInput, Is, oneOf, optionsChecker, type OptionType } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { JobRow, RowResult } from '../system/import-jobs.js';
import type { LookupBy } from './row-names.js';

/** Says whether a row may be written: the stored record for an update, the row's own values for an insert. */
export type Permit = (
  action: 'create' | 'update',
  record: Row,
  changes?: Row,
) => boolean | PromiseLike<boolean>;

export type WriteMode = 'insert' | 'update' | 'upsert';

export interface BatchPlan {
  /** What a lookup's cells hold. By default each may hold an id or a natural key, and one that is both is refused. */
  readonly lookupBy?: LookupBy;
  /** Says whether a stored record may be found by its natural key. One that may not is taken not to have it. */
  readonly mayRead?: (object: CheckedObject, record: Row) => boolean | PromiseLike<boolean>;
  readonly writeMode: WriteMode;
  readonly matchFields: readonly string[];
  readonly permit?: Permit;
}

export interface ImportOptions extends ReadOptions, Pick<BatchPlan, 'permit' | 'lookupBy' | 'mayRead'> {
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

const ROWS: OptionType = {
  expected: 'a list',
  accepts: (value) =>
    typeof value === 'object' &&
    value !== null &&
    (Symbol.iterator in value || Symbol.asyncIterator in value),
};

const checkImportOptions = optionsChecker<ImportOptions>('the options', {
  rows: ROWS,
  file: Is.text,
  // It may hold any character, and it is for its reader to say in which row a wrong one is.
  csv: { expected: 'text', accepts: (value) => typeof value === 'string' },
  bytes: { expected: 'a Uint8Array', accepts: isUint8Array },
  ...READ_OPTION_TYPES,
  writeMode: oneOf(['insert', 'update', 'upsert']),
  matchFields: Is.textList,
  dryRun: Is.flag,
  atomic: Is.flag,
  declaredOnly: Is.flag,
  treatAsHistorical: Is.flag,
  runAutomations: Is.flag,
  signal: Is.signal,
  lookupBy: oneOf(['id', 'natural-key']),
  mayRead: Is.callback,
  permit: Is.callback,
  onProgress: Is.callback,
  onRefused: Is.callback,
});

export function planImport(compiled: CompiledObject, options: ImportOptions): BatchPlan {
  const {
    rows,
    file,
    csv,
    bytes,
    writeMode = 'insert',
    matchFields = [],
    permit,
    lookupBy,
    mayRead,
  } = checkImportOptions(options);
  const sources = [rows, file, csv, bytes].filter((source) => source !== undefined);
  if (sources.length !== 1) throw invalidInput('An import needs just one of rows, file, csv and bytes.');
  if (writeMode === 'insert' && matchFields.length > 0) {
    throw invalidInput(
      'matchFields (--match) has no effect on an insert. Set writeMode (--mode) to update or upsert.',
    );
  }
  if (writeMode !== 'insert' && matchFields.length === 0) {
    throw invalidInput(
      `An ${writeMode} needs matchFields (--match), the fields by which a row finds its record.`,
    );
  }
  for (const name of matchFields) assertCanMatchBy(compiled, name);
  return { writeMode, matchFields, permit, lookupBy, mayRead };
}

function assertCanMatchBy({ object, fields, computed }: CompiledObject, name: string): void {
  if (computed.has(name)) {
    throw invalidInput(
      `Rows cannot be matched by ${name}: it is a ${object.fields[name]!.type}, and is not stored.`,
    );
  }
  const field = fields.get(name);
  if (!field) {
    const hint = didYouMean(name, fields.keys());
    throw invalidInput(
      `Rows cannot be matched by ${show(name)}: it is not a field of ${object.name}.${hint}`,
    );
  }
  if (holdsJson(field.kind)) throw invalidInput(`Rows cannot be matched by ${name}: it holds JSON.`);
}
