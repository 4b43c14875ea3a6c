// Formulas and summaries have no column. Their values are worked out whenever a record is read or judged.
import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import type { StoredField } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { isBig, isNumeric, roundToPlaces } from './cel-decimals.js';

/** A record, as a stored row with some values laid over it. */
export interface RecordState {
  readonly previous?: Row | null;
  readonly values?: Row;
  /** Its summaries. Without this, they are looked for among its other values. */
  readonly summaries?: Row;
  readonly now?: Date;
}

/** To whatever reads it, this is a field like any other: `kind` and `definition` describe the value that it gives. */
export interface ComputedField extends StoredField {
  /** The stored fields of its own record that its value rests on. */
  readonly reads: readonly string[];
  /** The summaries of its own record that its value rests on. A summary lists itself. */
  readonly summaries: readonly string[];
  /** Whether its value can change from one instant to the next. */
  readonly readsClock: boolean;
  valueIn(state: RecordState): unknown;
}

/** The fields of one object that an expression can read. */
export interface ReadableFields {
  readonly fields: ReadonlyMap<string, StoredField>;
  readonly computed?: {
    readonly names: readonly string[];
    get(name: string): ComputedField | undefined;
  };
}

/** Gives the fields of a registered object, and throws for any other name. */
export type FindObject = (name: string) => ReadableFields;

export const isComputed = (field: StoredField): field is ComputedField => 'valueIn' in field;

/** Describes a field that has a fault, or whose type could be told only from an object that is not at hand. */
export const UNTYPED: Pick<StoredField, 'kind' | 'definition'> = {
  kind: 'json',
  definition: { type: 'json' },
};

export const isUntyped = ({ definition }: StoredField): boolean => definition === UNTYPED.definition;

export function findReadable({ fields, computed }: ReadableFields, name: string): StoredField | undefined {
  return fields.get(name) ?? computed?.get(name);
}

export const listReadable = ({ fields, computed }: ReadableFields): string[] => [
  ...fields.keys(),
  ...(computed?.names ?? []),
];

/** The stored fields and the summaries that some fields of one record rest on. */
export function findInputs(fields: Iterable<StoredField>): Pick<ComputedField, 'reads' | 'summaries'> {
  const all = [...fields];
  return {
    reads: [...new Set(all.flatMap((field) => (isComputed(field) ? field.reads : [field.name])))],
    summaries: [...new Set(all.flatMap((field) => (isComputed(field) ? field.summaries : [])))],
  };
}

/** A field's value in a record, whether it is stored or computed. */
export function readField(field: StoredField, state: RecordState): unknown {
  return isComputed(field) ? field.valueIn(state) : readGiven(field.name, state);
}

export function readGiven(name: string, { previous, values }: RecordState): unknown {
  const value = values?.[name];
  return (value === undefined ? previous?.[name] : value) ?? null;
}

/** A result as a record holds it in a field of numbers, rounded to `places` if there are any. What is no finite number is null. */
export function toRecordNumber(
  result: unknown,
  { kind, definition }: StoredField,
  places: number | undefined,
): string | number | null {
  if (!isNumeric(result) || (typeof result === 'number' && !Number.isFinite(result))) return null;
  const rounded = places === undefined ? result : roundToPlaces(result, places);
  // Adding zero turns -0 into 0.
  if (kind !== 'decimal') return Number(rounded) + 0;
  const decimal = parseDecimal(isBig(rounded) ? rounded.toFixed() : rounded);
  return decimal ? formatDecimal(decimal, definition.scale) : null;
}
