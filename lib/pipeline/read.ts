import type { Lock } from '../db/steps.js';
import { isStorableText } from '../rules/json-value.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { findByKey, findWithVersion, type Condition, type RowToUpdate } from '../tables/select.js';
import type { ObjectWrite } from './object-write.js';

/** The key that a caller's id would be stored under, or undefined if no record can have it. */
export function keyFor({ table, registered }: ObjectWrite, id: unknown): Key | undefined {
  if (typeof id === 'string') return isStorableText(id) ? table.toKey(id) : undefined;
  if (typeof id === 'bigint') return table.toKey(String(id));
  if (Number.isSafeInteger(id)) return table.toKey(id as number);
  throw invalidInput(`${registered.name}: an id must be text or a whole number, not ${show(id)}.`);
}

/** The record with a caller's id, if it `also` meets a condition. */
export function findRecord(
  write: ObjectWrite,
  id: unknown,
  lock: Lock,
  also?: Condition,
): Promise<Row | undefined> | undefined {
  const key = keyFor(write, id);
  return key === undefined ? undefined : findByKey(write.unit, write.table, key, lock, also);
}

/** Reads a record for a single update. `optimistic` goes without a lock where the database allows it. */
export async function readForUpdate(
  write: ObjectWrite,
  id: unknown,
  lock: Lock | 'optimistic',
  also?: Condition,
): Promise<RowToUpdate | undefined> {
  const { unit, table } = write;
  const key = keyFor(write, id);
  if (key === undefined) return undefined;
  if (lock === 'optimistic' && unit.canSkipBegin && table.storesVerbatim)
    return findWithVersion(unit, table, key, also);
  const previous = await findByKey(unit, table, key, lock === 'optimistic' ? 'update' : lock, also);
  return previous && { previous };
}

export function notFound(object: string, id: unknown): never {
  throw new WritegateError('RECORD_NOT_FOUND', `There is no ${object} with the id ${show(id)}.`, {
    object,
    id,
  });
}
