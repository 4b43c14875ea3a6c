// What a lifecycle has done to a record since an earlier version. An edit raises the version too, and so does a
// transition from a state to itself, so only history can tell.
import type { ObjectRead } from '../../pipeline/object-read.js';
import { findRecord } from '../../pipeline/read.js';
import { asState } from '../../rules/machines.js';
import { sameValue, type Key, type Row } from '../../schema/row.js';
import { findLatestEntry, latest } from '../../system/history.js';
import type { CompiledLifecycle } from './lifecycle.js';

/** Whether a locked record has left the visit of its state in which an effect was queued. */
export async function hasLeftVisit(
  call: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
  recordWhenQueued: Row,
): Promise<boolean> {
  const { field, changedAt } = lifecycle.columns;
  const queuedAt = lifecycle.versionOf(recordWhenQueued);
  if (lifecycle.versionOf(record) === queuedAt) return false;
  if (await hasPlainlyMoved(call, lifecycle, record, recordWhenQueued)) return true;

  // This transaction's own write could hide a move from `isInSnapshot`, but not the time of that move.
  const mayBeBehind =
    call.table.dialect.onlyLockingReadsAreCurrent &&
    !(
      sameValue(record[changedAt], recordWhenQueued[changedAt]) &&
      (await isInSnapshot(call, lifecycle, record))
    );
  const entry = await call.unit.run(
    findLatestEntry(
      call.table,
      record[call.compiled.key] as Key,
      field,
      ({ from, to, version }) => version !== undefined && (from !== to || version <= queuedAt),
      mayBeBehind ? 'share' : 'none',
    ),
  );
  return (entry?.version ?? 0) > queuedAt;
}

/** Whether a record has made any transition between two reads of it by this call. */
export async function hasMovedSince(
  call: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
  before: Row,
): Promise<boolean> {
  if (lifecycle.versionOf(record) === lifecycle.versionOf(before)) return false;
  if (await hasPlainlyMoved(call, lifecycle, record, before)) return true;
  const key = record[call.compiled.key] as Key;
  const last = await call.unit.run(
    findLatestEntry(call.table, key, lifecycle.columns.field, ({ source }) => source !== 'rename', 'none'),
  );
  return (last?.version ?? 0) > lifecycle.versionOf(before);
}

/**
 * Whether a plain read shows a locked record at its present version. Then it shows all of its history too, unless
 * this transaction has written the record, since a transaction always sees its own writes.
 */
export async function isInSnapshot(
  call: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
): Promise<boolean> {
  const seen = await findRecord(call, record[call.compiled.key], 'none');
  return seen !== undefined && lifecycle.versionOf(seen) === lifecycle.versionOf(record);
}

async function hasPlainlyMoved(
  { unit, table, compiled }: ObjectRead,
  lifecycle: CompiledLifecycle,
  record: Row,
  before: Row,
): Promise<boolean> {
  const { field } = lifecycle.columns;
  // Versions only rise, so one that has fallen is that of another record under the same key.
  if (lifecycle.versionOf(record) < lifecycle.versionOf(before)) return true;
  const state = asState(record[field]);
  if (state === asState(before[field])) return false;

  // A state that has been renamed is still the same state.
  const key = record[compiled.key] as Key;
  const last = await unit.run(
    findLatestEntry(table, key, field, ({ from, to }) => from !== to, latest(table.dialect)),
  );
  return last?.source !== 'rename' || last.to !== state;
}
