import { compareValues, isOrdered } from '../rules/filter.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isDate, Refusal, sameValue, SqlValue, type Key, type Row } from '../schema/row.js';
import { withoutMicros } from '../schema/time.js';
import { didYouMean, show } from '../schema/wording.js';
import type { ObjectCall } from './object-call.js';

/** A caller's value as the record would hold it in that field, or a `Refusal`. */
export function asStored({ compiled, table }: ObjectCall, name: string, given: unknown): unknown {
  const value = given instanceof SqlValue && given.sql === '?' ? given.bindings[0] : given;
  const checked = compiled.fields.get(name)?.check(value);
  if (checked === undefined) return value;
  return checked instanceof Refusal ? checked : table.fit(table.columns.get(name)!, checked);
}

/** The first field in which a stored row is not as expected. `isAlike` may accept another spelling of its value. */
export function findUnexpectedField(
  object: string,
  stored: Row,
  expect: Readonly<Row>,
  isAlike: (field: string, expected: unknown, actual: unknown) => boolean,
): string | undefined {
  for (const [field, expected] of Object.entries(expect)) {
    if (!Object.hasOwn(stored, field)) {
      const hint = didYouMean(field, Object.keys(stored));
      throw invalidInput(`expect names ${show(field)}, which is not a field of ${object}.${hint}`);
    }
    if (expected === undefined) {
      throw invalidInput(`expect.${field} is undefined. Use null to expect no value.`);
    }
    if (!sameValue(expected, stored[field]) && !isAlike(field, expected, stored[field])) return field;
  }
  return undefined;
}

/** A Date holds no microseconds, so a time that has none is compared to the millisecond. */
function isAsExpected({ compiled }: ObjectCall, name: string, expected: unknown, actual: unknown): boolean {
  if (sameValue(expected, actual)) return true;
  const computed = compiled.computed.get(name);
  if (computed && isOrdered(computed)) {
    return compareValues(computed, isDate(expected) ? expected.toJSON() : expected, actual) === 0;
  }
  return compiled.fields.get(name)?.kind === 'datetime' && expected === withoutMicros(actual);
}

/** Throws a `CONFLICT` unless a stored row has the values that the caller expects of it. */
export function assertExpected(call: ObjectCall, stored: Row, expect = call.ctx.expect): void {
  if (expect === undefined) return;
  const object = call.registered.name;
  const field = findUnexpectedField(object, stored, expect, (name, expected, actual) =>
    isAsExpected(call, name, asStored(call, name, expected), actual),
  );
  if (field === undefined) return;
  const id = stored[call.compiled.key] as Key;
  const expected = expect[field];
  const actual = stored[field];
  const message = `${object} ${id}: ${field} is ${show(actual)}, not ${show(expected)} as expected. Read it again.`;
  throw new WritegateError('CONFLICT', message, { object, id, field, expected, actual });
}
