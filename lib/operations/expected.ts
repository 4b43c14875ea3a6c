import { findUnexpectedField } from '../pipeline/expect.js';
import type { CompiledObject } from '../rules/compile.js';
import { compareValues } from '../rules/filter.js';
import { asState } from '../rules/machines.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import { declaredPart } from './call.js';

/** No definition says how many places a computed decimal has, so it may be given with any number of them. */
function isSpellingOf({ computed }: CompiledObject, name: string, text: unknown, value: unknown): boolean {
  if (text === (asState(value) ?? '')) return true;
  const field = computed.get(name);
  return field?.kind === 'decimal' && compareValues(field, text, value) === 0;
}

/** What a caller last saw of a record. The write is a `CONFLICT` if that is no longer so. */
export interface Expected {
  /** By field, its value as text. Empty text is null. */
  readonly values?: Readonly<Record<string, string>>;
}

export function assertAsSeen(expected: Expected, compiled: CompiledObject, record: Row): void {
  const conflict = findConflict(expected, compiled, record);
  if (conflict) throw conflict;
}

export function findConflict(
  { values = {} }: Expected,
  compiled: CompiledObject,
  record: Row,
): WritegateError | undefined {
  const { object } = compiled;
  const field = findUnexpectedField(object.name, declaredPart(object, record), values, (name, text, value) =>
    isSpellingOf(compiled, name, text, value),
  );
  if (field === undefined) return undefined;
  // The stored value is left out, since a caller who may write a record need not be one who may read it.
  return new WritegateError('CONFLICT', `${field} has changed since the record was read. Read it again.`);
}
