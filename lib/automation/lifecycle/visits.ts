import type { ObjectRead } from '../../pipeline/object-read.js';
import type { Key, Row } from '../../schema/row.js';
import { readTransitions } from '../../system/history.js';
import type { CompiledLifecycle } from './lifecycle.js';

/** A transition from a state to itself raises the version too, so only history can tell that from a return. */
export async function hasLeftVisit(
  call: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
  recordWhenQueued: Row,
): Promise<boolean> {
  const queuedAt = lifecycle.versionOf(recordWhenQueued);
  const current = lifecycle.versionOf(record);
  if (current === queuedAt) return false;
  // Versions only rise, so this is another record under the same key.
  if (current < queuedAt) return true;
  const key = record[call.compiled.key] as Key;
  const history = await call.unit.run(readTransitions(call.table, key, lifecycle.columns.field, current));
  return history.some(({ from, to, version = 0 }) => version > queuedAt && from !== to);
}
