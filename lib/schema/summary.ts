import { Type } from '@sinclair/typebox';
import { keysShape, NameShape, wordShape } from './shape.js';

export const SUMMARY_FUNCTIONS = ['count', 'sum', 'min', 'max', 'avg'] as const;

type FilterValue = string | number | boolean | null;

/** The tests that one field must all pass. */
export interface FieldTests<Value = FilterValue, Bound = string | number> {
  readonly $eq?: Value;
  readonly $ne?: Value;
  readonly $in?: readonly Value[];
  readonly $nin?: readonly Value[];
  readonly $gt?: Bound;
  readonly $gte?: Bound;
  readonly $lt?: Bound;
  readonly $lte?: Bound;
}

/** For each field, the value that it must have, or the tests that it must pass. */
export type Filter = Readonly<Record<string, FilterValue | FieldTests>>;

/** What a summary field makes of the records that point to its own. */
export interface SummaryOperations {
  readonly object: string;
  readonly function: (typeof SUMMARY_FUNCTIONS)[number];
  /** A count counts records, so it needs none. */
  readonly field?: string;
  /** The lookup by which they point to it, where they have more than one. */
  readonly relationshipField?: string;
  readonly filter?: Filter;
}

export const SummaryShape = keysShape(
  { object: NameShape, function: wordShape(SUMMARY_FUNCTIONS) },
  { field: NameShape, relationshipField: NameShape, filter: Type.Object({}) },
);
