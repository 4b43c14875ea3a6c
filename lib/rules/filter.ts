// Chooses records by the values of their fields, as in { status: 'approved', amount: { $gte: 500 } }.
import { listOptions } from '../schema/field.js';
import { holdsJson, type StoredField } from '../schema/object.js';
import { integerAsText, isRow, Refusal } from '../schema/row.js';
import type { FieldTests, Filter } from '../schema/summary.js';
import { parseIso } from '../schema/time.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { compareNumbers, isNumeric, readDecimal } from './cel-decimals.js';
import {
  findReadable,
  isUntyped,
  listReadable,
  readField,
  type ReadableFields,
  type RecordState,
} from './computed-field.js';
import { valueCheck } from './field-checks.js';

export interface CompiledFilter {
  /** The fields that it reads. */
  readonly fields: readonly StoredField[];
  matches(record: RecordState): boolean;
}

type Test = (value: unknown) => boolean;

export type OrderOperator = '$gt' | '$gte' | '$lt' | '$lte';

/** One test of a field. Null is a value like any other in a list, and is neither above nor below a bound. */
export type ParsedTest =
  | { readonly operator: '$in' | '$nin'; readonly values: readonly unknown[] }
  | { readonly operator: OrderOperator; readonly bound: unknown };

const ORDER_TESTS: Record<OrderOperator, (order: number) => boolean> = {
  $gt: (order) => order > 0,
  $gte: (order) => order >= 0,
  $lt: (order) => order < 0,
  $lte: (order) => order <= 0,
};
export const OPERATORS: (keyof FieldTests)[] = ['$eq', '$ne', '$in', '$nin', '$gt', '$gte', '$lt', '$lte'];

/** Below zero if `a` comes first, and NaN if either is not a value of the field's kind. Neither is null. */
export function compareValues({ kind }: StoredField, a: unknown, b: unknown): number {
  if (kind === 'number' || kind === 'decimal') {
    const left = readDecimal(a);
    const right = readDecimal(b);
    return isNumeric(left) && isNumeric(right) ? compareNumbers(left, right) : NaN;
  }
  if (kind === 'date' || kind === 'datetime') {
    const left = parseIso(String(a));
    const right = parseIso(String(b));
    return left && right ? left.ms - right.ms || left.micros - right.micros : NaN;
  }
  if (String(a) === String(b)) return 0;
  return String(a) < String(b) ? -1 : 1;
}

export const isOrdered = ({ kind }: StoredField): boolean =>
  ['number', 'decimal', 'date', 'datetime', 'time'].includes(kind);

/** Throws an Error that says what is wrong with the filter. */
export function compileFilter(filter: Filter, object: ReadableFields): CompiledFilter {
  const parts = Object.entries(filter).map(([name, given]) => {
    const field = findReadable(object, name);
    if (!field) {
      throw new Error(`names ${show(name)}, which is not a field.${didYouMean(name, listReadable(object))}`);
    }
    // Its own fault is reported, and what reads it is not blamed too.
    if (isUntyped(field)) return { field, tests: [] };
    if (holdsJson(field.kind)) throw new Error(`names ${name}, whose values are lists or JSON.`);
    const tests = parseTests(name, isOrdered(field), given, (operand) => checkOperand(field, operand));
    return { field, tests: tests.map((test) => compileTest(field, test)) };
  });
  return {
    fields: parts.map(({ field }) => field),
    matches: (record) =>
      parts.every(({ field, tests }) => {
        const value = readField(field, record);
        return tests.every((test) => test(value));
      }),
  };
}

/** What a filter gives for one field, as tests of what `readOperand` makes of each operand. Throws as `compileFilter` does. */
export function parseTests(
  name: string,
  hasOrder: boolean,
  given: unknown,
  readOperand: (operand: unknown) => unknown,
): ParsedTest[] {
  const tests = Object.entries(isRow(given) ? given : { $eq: given });
  if (tests.length === 0) throw new Error(`has no test for ${name}.`);
  return tests.map(([operator, operand]) => {
    if (!(OPERATORS as string[]).includes(operator)) {
      throw new Error(`tests ${name} by ${show(operator)}. There are: ${formatList(OPERATORS)}.`);
    }
    if (operator in ORDER_TESTS) {
      const bound = readOperand(operand);
      if (!hasOrder) {
        throw new Error(`tests ${name} by ${operator}, which compares only numbers, dates and times.`);
      }
      if (bound === null)
        throw new Error(`tests ${name} by ${operator}, which needs a value to compare with.`);
      return { operator: operator as OrderOperator, bound };
    }
    const takesList = operator === '$in' || operator === '$nin';
    if (takesList !== Array.isArray(operand)) {
      throw new Error(`must give ${operator} on ${name} ${takesList ? 'a list' : 'one value'}.`);
    }
    const values = Array.from(takesList ? (operand as unknown[]) : [operand], (item) => readOperand(item));
    return { operator: operator === '$eq' || operator === '$in' ? '$in' : '$nin', values };
  });
}

function compileTest(field: StoredField, test: ParsedTest): Test {
  if ('bound' in test) {
    const holds = ORDER_TESTS[test.operator];
    return (value) => value !== null && holds(compareValues(field, value, test.bound));
  }
  const isListed: Test = (value) =>
    test.values.some((item) =>
      item === null || value === null ? item === value : compareValues(field, value, item) === 0,
    );
  return test.operator === '$in' ? isListed : (value) => !isListed(value);
}

/** An operand must be of its field's type, and among its options. It need not be within its limits. */
function checkOperand(field: StoredField, operand: unknown): unknown {
  const definition = { type: 'text', options: listOptions(field.definition) } as const;
  const given = field.kind === 'text' ? integerAsText(operand) : operand;
  const checked = valueCheck({ ...field, definition })(given);
  if (checked instanceof Refusal) throw new Error(`cannot match: ${field.name} ${checked.reason}`);
  return checked;
}
