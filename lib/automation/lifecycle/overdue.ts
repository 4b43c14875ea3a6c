// Finds the records that a timer is to try: those that are due, and that have no row to say otherwise.
import type { ObjectRead } from '../../pipeline/object-read.js';
import { asState } from '../../rules/machines.js';
import type { Key } from '../../schema/row.js';
import type { TimerRow } from '../../system/runs.js';
import { findByKeys } from '../../tables/select.js';
import { MOST_PER_SWEEP } from '../runs/sweeper.js';
import { statesIn } from './definition.js';
import {
  describeDeadline,
  describeWait,
  toDeadline,
  toWait,
  type TimerRows,
  type Wait,
} from './timer-rows.js';
import type { Schedule } from './waiting.js';

export interface Overdue {
  readonly untried: readonly Wait[];
  /** The rows whose records have changed, moved on or gone. */
  readonly outdated: readonly TimerRow[];
}

export async function findOverdue(read: ObjectRead, schedule: Schedule, rows: TimerRows): Promise<Overdue> {
  const { lifecycle, mayStayDue } = schedule;
  const nowMs = read.hookContext.now.getTime();
  // These are read first. One that is made after its record was read would seem to be outdated.
  const firedRows = mayStayDue ? await rows.list(read, 'fired') : [];
  const blockedRows = await rows.list(read, 'blocked');
  // Records that have a row are the longest overdue. They are read past, so that they starve no other.
  const passedOver = firedRows.length + blockedRows.length;
  const { records, isWhole } = await schedule.readOverdue(read, 2 * passedOver + MOST_PER_SWEEP);

  const unmetFired = new Map(
    firedRows.filter(hasRecord).map((row) => [describeDeadline(toDeadline(row)), row]),
  );
  const unmetBlocked = new Map(blockedRows.filter(hasRecord).map((row) => [describeWait(toWait(row)), row]));
  const untried: Wait[] = [];
  for (const record of records) {
    const wait = { id: record[read.compiled.key] as Key, version: lifecycle.versionOf(record) };
    const hasFired =
      mayStayDue && unmetFired.delete(describeDeadline({ id: wait.id, dueMs: schedule.findDueMs(record)! }));
    if (!hasFired && !unmetBlocked.delete(describeWait(wait))) untried.push(wait);
  }
  if (!isWhole) return { untried, outdated: [] };

  // A host whose clock is ahead of ours may have fired for what is not yet due here.
  const dueFired = [...unmetFired.values()].filter((row) => toDeadline(row).dueMs <= nowMs);
  const outdatedFired = await withoutUnknownStates(read, schedule, dueFired);
  const orphans = [...firedRows, ...blockedRows].filter((row) => !hasRecord(row));
  return { untried, outdated: [...outdatedFired, ...unmetBlocked.values(), ...orphans] };
}

/**
 * A record in a state that these definitions lack may have been renamed for newer ones, in which it still waits.
 * Without its row, their timer would fire for it again.
 */
async function withoutUnknownStates(
  { unit, table }: ObjectRead,
  { lifecycle }: Schedule,
  fired: readonly TimerRow[],
): Promise<readonly TimerRow[]> {
  if (fired.length === 0) return fired;
  const known = statesIn(lifecycle.definition).map(({ name }) => name);
  const records = await unit.run(
    findByKeys(
      table,
      fired.map((row) => toDeadline(row).id),
    ),
  );
  return fired.filter((_, i) => {
    const state = asState(records[i]?.[lifecycle.columns.field]);
    return state === null || known.includes(state);
  });
}

/** The row of a record that has been deleted says nothing of a new one with its key. */
const hasRecord = ({ recordId }: TimerRow): boolean => recordId !== null;
