import type { ObjectRead } from '../../pipeline/object-read.js';
import { actorIdOf } from '../../schema/actor.js';
import { WritegateError } from '../../schema/errors.js';
import { sameValue, type Key, type Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import { findRequest, readLatestEntries } from '../../system/history.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { describeRequest, type FireRequest } from './request.js';
import { isInSnapshot } from './visits.js';

/** Up to this version, a record's entries are counted to save a locking read. */
const MOST_COUNTED = 16;

/** Whether the record's history shows that this request has been applied. It throws if another had its id. */
export async function isReplay(call: ObjectRead, request: FireRequest, record: Row): Promise<boolean> {
  const { lifecycle, name, input, requestId } = request;
  if (requestId === undefined) return false;
  const key = record[call.compiled.key] as Key;
  const lock = (await seesWholeHistory(call, lifecycle, record)) ? 'none' : 'share';
  // Another lifecycle of the object may have been fired for the same request.
  const earlier = await call.unit.run(findRequest(call.table, key, lifecycle.columns.field, requestId, lock));
  if (!earlier) return false;

  const isSameActor = earlier.actorId === actorIdOf(call.ctx.actor);
  if (earlier.transition === name && isSameActor && sameValue(earlier.input, input)) return true;
  const message = `${describeRequest(request)}: the requestId ${show(requestId)} was used for another request.`;
  throw new WritegateError('REQUEST_REUSED', message, { requestId });
}

/**
 * Whether a plain read is sure to show every transition of a locked record. On MySQL it shows a snapshot, which
 * may be older than the lock. A locking read also locks a gap, so one is made only where there is doubt.
 */
async function seesWholeHistory(
  call: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
): Promise<boolean> {
  const { unit, table, compiled } = call;
  if (!table.dialect.onlyLockingReadsAreCurrent) return true;
  if (!unit.isJoined) return isInSnapshot(call, lifecycle, record);

  // The caller's transaction may have written the record already. Only an entry for every version is proof then.
  const version = lifecycle.versionOf(record);
  if (version > MOST_COUNTED) return false;
  const key = record[compiled.key] as Key;
  const entries = await unit.run(readLatestEntries(table, key, lifecycle.columns.field, version));
  return entries.length === version && entries.every((entry, i) => entry.version === version - i);
}
