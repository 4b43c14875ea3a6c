import { findUnexpectedField } from '../pipeline/expect.js';
import type { CompiledObject } from '../rules/compile.js';
import { compareValues } from '../rules/filter.js';
import { asState } from '../rules/machines.js';
import { WritegateError } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { declaredPart, type Call } from './call.js';
import { computeEtag, parseIfMatch } from './etag.js';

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
  /** The record's `etag`, or anything else that an `If-Match` header may hold. */
  readonly ifMatch?: string;
}

/** The `CONFLICT` of a tag that does not match, for which HTTP has a status of its own. */
export class StaleTag extends WritegateError {
  constructor() {
    super('CONFLICT', 'The record has changed since it was read. Read it again.');
  }
}

export async function assertAsSeen(
  call: Call,
  object: CheckedObject,
  record: Row,
  expected: Expected,
): Promise<void> {
  const conflict = await findConflict(call, object, record, expected);
  if (conflict) throw conflict;
}

/** No tag matches for an actor who may not read the record, or they could test a guess at its values. */
async function matches(call: Call, object: CheckedObject, record: Row, ifMatch: string): Promise<boolean> {
  const tags = parseIfMatch(ifMatch);
  if (!tags) return true;
  return (
    (await call.can('read', { object, record })) &&
    tags.includes(computeEtag(call.compiled(object.name), record))
  );
}

export async function findConflict(
  call: Call,
  object: CheckedObject,
  record: Row,
  { values = {}, ifMatch }: Expected,
): Promise<WritegateError | undefined> {
  if (ifMatch !== undefined && !(await matches(call, object, record, ifMatch))) return new StaleTag();
  const compiled = call.compiled(object.name);
  const field = findUnexpectedField(object.name, declaredPart(object, record), values, (name, text, value) =>
    isSpellingOf(compiled, name, text, value),
  );
  if (field === undefined) return undefined;
  // The stored value is left out, since a caller who may write a record need not be one who may read it.
  return new WritegateError('CONFLICT', `${field} has changed since the record was read. Read it again.`);
}
