// The functions of a summary. Each takes its values one at a time, so that one more costs the same however many there are.
import type { StoredField } from '../schema/object.js';
import type { SummaryOperations } from '../schema/summary.js';
import { calculate, isNumeric, readDecimal, type Numeric } from './cel-decimals.js';
import { toRecordNumber } from './computed-field.js';
import { compareValues } from './filter.js';

export interface Tally<T> {
  /** A negative number of times takes back what has been added. */
  add(item: T, times?: number): void;
  /** The result so far. */
  read(): unknown;
}

export const holdsNumbers = ({ kind }: StoredField): boolean => kind === 'number' || kind === 'decimal';

/** A tally of values that are not null. Its result is a value of the field `result`, rounded to `scale`. */
export function startTally(
  operation: SummaryOperations['function'],
  result: StoredField,
  scale: number | undefined,
): Tally<unknown> {
  if (operation === 'count') return startCount();
  if (operation === 'sum' || operation === 'avg') return startSum(operation, result, scale);
  return startExtreme(operation, result, scale);
}

function startCount(): Tally<unknown> {
  let count = 0;
  return {
    add(_, times = 1) {
      count += times;
    },
    read: () => count,
  };
}

/** Sums are in decimal whatever their field, so that they do not depend on the order in which the rows are read. */
function startSum(operation: 'sum' | 'avg', result: StoredField, scale: number | undefined): Tally<unknown> {
  let sum: Numeric = 0;
  let count = 0;
  return {
    add(value, times = 1) {
      const number = readDecimal(value);
      if (!isNumeric(number)) return;
      sum = calculate('+', sum, times === 1 ? number : calculate('*', number, times));
      count += times;
    },
    read: () => toRecordNumber(operation === 'sum' ? sum : calculate('/', sum, count), result, scale),
  };
}

function startExtreme(
  operation: 'min' | 'max',
  result: StoredField,
  scale: number | undefined,
): Tally<unknown> {
  const sign = operation === 'max' ? 1 : -1;
  const counts = new Map<unknown, number>();
  let best: unknown = null;
  const consider = (value: unknown): void => {
    // A value that is not of its field's kind does not even equal itself.
    if (sign * compareValues(result, value, best ?? value) >= 0) best = value;
  };
  return {
    add(value, times = 1) {
      const count = (counts.get(value) ?? 0) + times;
      if (count > 0) counts.set(value, count);
      else counts.delete(value);
      if (count > 0) return consider(value);
      if (value !== best) return;
      best = null;
      for (const other of counts.keys()) consider(other);
    },
    read: () => (holdsNumbers(result) ? toRecordNumber(readDecimal(best), result, scale) : best),
  };
}
