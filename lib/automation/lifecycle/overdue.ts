// Finds the records that a timer is to try: those that are due, and that have no row to say otherwise.
import type { ObjectRead } from '../../pipeline/object-read.js';
import type { Key, Row } from '../../schema/row.js';
import type { TimerRow } from '../../system/runs.js';
import { MOST_PER_SWEEP } from '../runs/sweeper.js';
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
  /** The `fired` rows whose records have moved on, or have another deadline. */
  readonly outdated: readonly TimerRow[];
}

export async function findOverdue(read: ObjectRead, schedule: Schedule, rows: TimerRows): Promise<Overdue> {
  const { lifecycle, mayStayDue } = schedule;
  const nowMs = read.hookContext.now.getTime();
  // These are read first. One that is made after its record was read would seem to be outdated.
  const firedRows = mayStayDue ? await rows.list(read, 'fired') : [];
  let page = await schedule.readOverdue(read, MOST_PER_SWEEP);
  const blockedRows = page.records.length > 0 ? await rows.list(read, 'blocked') : [];
  // Records that have a row are the longest overdue. They are read past, so that they starve no other.
  const passedOver = firedRows.length + blockedRows.length;
  if (!page.isWhole && passedOver > 0)
    page = await schedule.readOverdue(read, 2 * passedOver + MOST_PER_SWEEP);

  const keyOf = (record: Row): Key => record[read.compiled.key] as Key;
  const deadlineOf = (record: Row): string =>
    describeDeadline({ id: keyOf(record), dueMs: schedule.findDueMs(record)! });
  const fired = new Set(firedRows.filter(hasRecord).map(toDeadline).map(describeDeadline));
  const blocked = new Set(blockedRows.filter(hasRecord).map(toWait).map(describeWait));
  const untried = page.records
    .filter((record) => fired.size === 0 || !fired.has(deadlineOf(record)))
    .map((record) => ({ id: keyOf(record), version: lifecycle.versionOf(record) }))
    .filter((wait) => !blocked.has(describeWait(wait)));
  if (firedRows.length === 0 || !page.isWhole) return { untried, outdated: [] };

  const stillDue = new Set(page.records.map(deadlineOf));
  const isOutdated = (row: TimerRow): boolean => {
    const deadline = toDeadline(row);
    // A host whose clock is ahead of ours may have fired for what is not yet due here.
    return !hasRecord(row) || (deadline.dueMs <= nowMs && !stillDue.has(describeDeadline(deadline)));
  };
  return { untried, outdated: firedRows.filter(isOutdated) };
}

/** The row of a record that has been deleted says nothing of a new one with its key. */
const hasRecord = ({ recordId }: TimerRow): boolean => recordId !== null;
