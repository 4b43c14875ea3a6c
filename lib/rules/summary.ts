import type { FieldDefinition } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import type { SummaryOperations } from '../schema/summary.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { holdsDecimals } from './cel-decimals.js';
import {
  findInputs,
  findReadable,
  isComputed,
  isUntyped,
  listReadable,
  readField,
  readGiven,
  toRecordNumber,
  UNTYPED,
  type ComputedField,
  type FindObject,
  type ReadableFields,
  type RecordState,
} from './computed-field.js';
import { compileFilter, isOrdered, type CompiledFilter } from './filter.js';
import { holdsNumbers, startTally, type Tally } from './tally.js';

/** Where a summary's value comes from: the records that point to its own, which are called its children. */
export interface SummarySource {
  readonly object: string;
  /** The children's field that holds their parent's key. */
  readonly lookup: string;
  /** The children's stored fields that it rests on, the lookup among them. */
  readonly reads: readonly string[];
  /** The children's own summaries that it rests on. */
  readonly summaries: readonly string[];
  /** Starts to work it out for one record, from no children. */
  startTally(): Tally<RecordState>;
}

export interface Summary extends ComputedField {
  /** Its value for a record that has no children. */
  readonly empty: unknown;
  /** Undefined where the object has been compiled by itself. */
  readonly source?: SummarySource;
}

export const isSummary = (field: StoredField): field is Summary => 'empty' in field;

/** Compiles one part of `summaryOperations`, so that a fault is reported under that part's key. */
export type At = <T>(key: keyof SummaryOperations, build: () => T) => T;

type Description = Pick<StoredField, 'kind' | 'definition'>;

const COUNT: Description = { kind: 'number', definition: { type: 'number' } };

/** A summary of which nothing is known but its own definition. Its value must be given with its record. */
export function describeSummary(name: string, given: FieldDefinition, description?: Description): Summary {
  const operation = given.summaryOperations!.function;
  const guess: Description =
    operation === 'sum' || operation === 'avg'
      ? { kind: 'decimal', definition: { type: 'number', exact: true } }
      : UNTYPED;
  const field = { name, audit: false, ...(operation === 'count' ? COUNT : (description ?? guess)) };
  return {
    ...field,
    reads: [],
    summaries: [name],
    readsClock: false,
    empty: operation === 'count' || operation === 'sum' ? toRecordNumber(0, field, undefined) : null,
    valueIn: (state) => (state.summaries ? state.summaries[name] : readGiven(name, state)),
  };
}

/** Compiles a summary field of the object `parent` against the object that it sums up. */
export function compileSummary(
  parent: string,
  name: string,
  given: FieldDefinition,
  findObject: FindObject,
  at: At,
): Summary {
  const operations = given.summaryOperations!;
  const child = at('object', () => findObject(operations.object));
  const lookup = at('relationshipField', () => findLookup(parent, operations, child));
  const filter = at('filter', () => compileFilter(operations.filter ?? {}, child));
  const summed = at('field', () => findSummed(operations, child, given.scale));

  const summary = describeSummary(name, given, summed && describeResult(summed, given.scale));
  const inputs = [lookup, ...filter.fields, ...(summed ? [summed] : [])];
  return {
    ...summary,
    readsClock: inputs.some((input) => isComputed(input) && input.readsClock),
    source: {
      object: operations.object,
      lookup: lookup.name,
      ...findInputs(inputs),
      startTally: () => tallyChildren(startTally(operations.function, summary, given.scale), filter, summed),
    },
  };
}

function findLookup(parent: string, operations: SummaryOperations, child: ReadableFields): StoredField {
  const { object, relationshipField } = operations;
  const lookups = [...child.fields.values()].filter(
    ({ definition }) => definition.reference === parent && !definition.multiple,
  );
  const names = lookups.map(({ name }) => name);
  if (lookups.length === 0) throw new Error(`cannot be found: ${object} has no single lookup to ${parent}.`);
  if (relationshipField === undefined && lookups.length === 1) return lookups[0]!;
  const named = lookups.find(({ name }) => name === relationshipField);
  if (named) return named;
  throw new Error(`must say which lookup of ${object} is meant: ${formatList(names)}.`);
}

/** The field whose values are combined. A count has none. */
function findSummed(
  { object, field: name, function: operation }: SummaryOperations,
  child: ReadableFields,
  scale: number | undefined,
): StoredField | undefined {
  if (name === undefined) return undefined;
  if (!listReadable(child).includes(name)) {
    throw new Error(`${show(name)} is not a field of ${object}.${didYouMean(name, listReadable(child))}`);
  }
  if (operation === 'count') return undefined;
  const field = findReadable(child, name)!;
  // Its own fault is reported, and what reads it is not blamed too.
  if (isUntyped(field)) return field;
  const needsNumbers = operation === 'sum' || operation === 'avg' || scale !== undefined;
  if (needsNumbers ? holdsNumbers(field) : isOrdered(field)) return field;
  const hint = isComputed(field) && field.kind === 'json' ? ' Give its formula a returnType.' : '';
  throw new Error(
    `must hold ${needsNumbers ? 'numbers' : 'numbers, dates or times'}, and ${name} does not.${hint}`,
  );
}

function describeResult(summed: StoredField, scale: number | undefined): Description {
  const { kind, definition } = summed;
  if (isUntyped(summed)) return UNTYPED;
  if (!holdsNumbers(summed)) return { kind, definition: { type: definition.type } };
  const type = holdsDecimals(summed) ? 'currency' : 'number';
  return { kind, definition: { type, exact: definition.exact, scale: scale ?? definition.scale } };
}

/** Gives a tally one value for each child that counts. As in SQL, a child whose field is null is passed over. */
function tallyChildren(
  values: Tally<unknown>,
  filter: CompiledFilter,
  summed: StoredField | undefined,
): Tally<RecordState> {
  return {
    add(child, times) {
      if (!filter.matches(child)) return;
      const value = summed ? readField(summed, child) : child;
      if (value !== null) values.add(value, times);
    },
    read: () => values.read(),
  };
}
