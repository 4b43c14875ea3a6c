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

const ORDER_TESTS: Record<string, (order: number) => boolean> = {
  $gt: (order) => order > 0,
  $gte: (order) => order >= 0,
  $lt: (order) => order < 0,
  $lte: (order) => order <= 0,
};
const OPERATORS: (keyof FieldTests)[] = ['$eq', '$ne', '$in', '$nin', '$gt', '$gte', '$lt', '$lte'];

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
    const tests = Object.entries(isRow(given) ? given : { $eq: given });
    if (tests.length === 0) throw new Error(`has no test for ${name}.`);
    return { field, tests: tests.map(([operator, operand]) => compileTest(field, operator, operand)) };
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

function compileTest(field: StoredField, operator: string, operand: unknown): Test {
  if (!(OPERATORS as string[]).includes(operator)) {
    throw new Error(`tests ${field.name} by ${show(operator)}. There are: ${formatList(OPERATORS)}.`);
  }
  const holds = ORDER_TESTS[operator];
  if (holds) {
    const bound = checkOperand(field, operand);
    if (!isOrdered(field) || bound === null) {
      throw new Error(`tests ${field.name} by ${operator}, which compares only numbers, dates and times.`);
    }
    return (value) => value !== null && holds(compareValues(field, value, bound));
  }

  const takesList = operator === '$in' || operator === '$nin';
  if (takesList !== Array.isArray(operand)) {
    throw new Error(`must give ${operator} on ${field.name} ${takesList ? 'a list' : 'one value'}.`);
  }
  const listed = [operand].flat().map((item) => checkOperand(field, item));
  const isListed: Test = (value) =>
    listed.some((item) =>
      item === null || value === null ? item === value : compareValues(field, value, item) === 0,
    );
  return operator === '$eq' || operator === '$in' ? isListed : (value) => !isListed(value);
}

/** An operand must be of its field's type, and among its options. It need not be within its limits. */
function checkOperand(field: StoredField, operand: unknown): unknown {
  const definition = { type: 'text', options: listOptions(field.definition) } as const;
  const given = field.kind === 'text' ? integerAsText(operand) : operand;
  const checked = valueCheck({ ...field, definition })(given);
  if (checked instanceof Refusal) throw new Error(`cannot match: ${field.name} ${checked.reason}`);
  return checked;
}
