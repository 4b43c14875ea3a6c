import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isRow, Refusal, sameValue, SqlValue, type Key, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { ObjectCall } from './object-call.js';

/** A caller's value as the record would hold it in that field, or a `Refusal`. */
export function asStored({ compiled, table }: ObjectCall, name: string, given: unknown): unknown {
  const value = given instanceof SqlValue && given.sql === '?' ? given.bindings[0] : given;
  const checked = compiled.fields.get(name)?.check(value);
  if (checked === undefined) return value;
  return checked instanceof Refusal ? checked : table.fit(table.columns.get(name)!, checked);
}

/** Throws a `CONFLICT` unless a stored row has the values that the caller expects of it. */
export function assertExpected(call: ObjectCall, stored: Row, expect = call.ctx.expect): void {
  if (expect === undefined) return;
  if (!isRow(expect)) throw invalidInput(`expect must be an object of field values, not ${show(expect)}.`);
  const { table, compiled } = call;
  const object = call.registered.name;
  for (const [field, expected] of Object.entries(expect)) {
    if (!Object.hasOwn(table.blank, field)) {
      const hint = didYouMean(field, table.columns.keys());
      throw invalidInput(`expect names ${show(field)}, which is not a field of ${object}.${hint}`);
    }
    if (expected === undefined) {
      throw invalidInput(`expect.${field} is undefined. Use null to expect no value.`);
    }
    const actual = stored[field];
    if (sameValue(expected, actual) || sameValue(asStored(call, field, expected), actual)) continue;
    const id = stored[compiled.key] as Key;
    const message = `${object} ${id}: ${field} is ${show(actual)}, not ${show(expected)} as expected. Read it again.`;
    throw new WritegateError('CONFLICT', message, { object, id, field, expected, actual });
  }
}
