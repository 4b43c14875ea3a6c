// Stage 1, read: finds the stored row that a call is about, and locks it if it is to be written.
import type { Lock } from '../db/steps.js';
import { isStorableText } from '../rules/json-value.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import {
  allOf,
  among,
  findByKey,
  findWithVersion,
  type Condition,
  type RowToUpdate,
} from '../tables/select.js';
import { mayReadUnlocked } from './choose-way.js';
import type { JudgeOptions, ObjectRead } from './object-read.js';
import { lockParentsFirst, locksParents, type Purpose } from './parents-first.js';
import { within } from './row-scope.js';

/** The key that a caller's id would be stored under, or undefined if no record can have it. */
export function keyFor({ table, registered }: ObjectRead, id: unknown): Key | undefined {
  if (typeof id === 'string') return isStorableText(id) ? table.toKey(id) : undefined;
  if (typeof id === 'bigint') return table.toKey(String(id));
  if (Number.isSafeInteger(id)) return table.toKey(id as number);
  throw invalidInput(`${registered.name}: an id must be text or a whole number, not ${show(id)}.`);
}

/** The record with a caller's id, if it is in the call's scope and `also` meets a condition. */
export function findRecord(
  call: ObjectRead,
  id: unknown,
  lock: Lock,
  also?: Condition,
): Promise<Row | undefined> | undefined {
  const key = keyFor(call, id);
  if (key === undefined) return undefined;
  const where = within(call.scope, also);
  if ((lock === 'update' || lock === 'delete') && locksParents(call)) {
    return lockAfterParents(call, key, where, { event: lock }).then((found) => found?.previous);
  }
  return findByKey(call.unit, call.table, key, lock, where);
}

/** A row that is about to be updated, and the other records that have been locked for that. */
export type Found = RowToUpdate & Pick<JudgeOptions, 'held'>;

async function lockAfterParents(
  call: ObjectRead,
  key: Key,
  where: Condition | undefined,
  purpose: Purpose,
): Promise<Found | undefined> {
  const { unit, table } = call;
  const held = await call.run(
    lockParentsFirst(call, allOf([among(table, table.key, [key]), where]), purpose),
  );
  const previous = await findByKey(unit, table, key, purpose.event, where);
  return previous && { previous, held };
}

/** Reads the record that one patch is for. It is locked, unless the update can check its version instead. */
export async function readForUpdate(
  call: ObjectRead,
  id: unknown,
  patch: unknown,
  also?: Condition,
): Promise<Found | undefined> {
  const { unit, table, core } = call;
  const key = keyFor(call, id);
  if (key === undefined) return undefined;
  const where = within(call.scope, also);
  if (unit.canSkipBegin && isRow(patch) && mayReadUnlocked(call, core.shortPaths, patch)) {
    return findWithVersion(unit, table, key, where);
  }
  if (locksParents(call)) return lockAfterParents(call, key, where, { event: 'update', patch });
  const previous = await findByKey(unit, table, key, 'update', where);
  return previous && { previous };
}

export function notFound(object: string, id: unknown): never {
  throw new WritegateError('RECORD_NOT_FOUND', `There is no ${object} with the id ${show(id)}.`, {
    object,
    id,
  });
}
