import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Table } from '../tables/table.js';
import { DELETED, TRACKED_PREFIX, trackedFieldIn, type HistoryEntry } from './history-entry.js';
import { latest } from './history.js';
import { inTableSchema } from './table-schema.js';

const IS_TRACKED = `field like '${TRACKED_PREFIX}%'`;

const HAS_ANYTHING_TO_ERASE = `case when ${IS_TRACKED} then detail not like '{"erased":%'
  else detail like '{"reason":%' or detail like '%"input":{"%' end`;

/** The id of the last mark of a delete under a key, or 0. The present record's entries come after it. */
export async function findLastDeleteMark(unit: UnitOfWork, table: Table, key: string): Promise<number> {
  const rows = await unit.rows(
    `select id from writegate_history where record_id = ? and object = ? and field = ?
      and ${inTableSchema(table)}${unit.lock(latest(unit.dialect))}`,
    [key, table.object.name, DELETED],
  );
  return rows.reduce((last, [id]) => Math.max(last, Number(id)), 0);
}

/**
 * Removes the tracked values, reasons and transitions' input under a key, from the entries after `afterId`.
 * It gives the number of entries that lost any.
 */
export async function eraseFromHistory(
  unit: UnitOfWork,
  table: Table,
  key: string,
  afterId = 0,
): Promise<number> {
  const ofRecord = 'record_id = ? and object = ?';
  const params = [key, table.object.name];
  // A tracked field's values may be long, and nothing of them is kept, so only the start of its detail is read.
  const rows = await unit.rows(
    `select id, field, case when ${IS_TRACKED} then substr(detail, 1, 48) else detail end from writegate_history
      where ${ofRecord} and id > ? and ${inTableSchema(table)} and ${HAS_ANYTHING_TO_ERASE}${unit.lock('update')}`,
    [...params, afterId],
  );
  for (const [id, stored, detail] of rows as [unknown, string, string][]) {
    const field = trackedFieldIn(stored);
    const kept = field === undefined ? eraseFromMove(detail) : eraseFromValue(field, detail);
    await unit.query(`update writegate_history set detail = ? where ${ofRecord} and id = ?`, [
      kept,
      ...params,
      id,
    ]);
  }
  return rows.length;
}

function eraseFromValue(field: string, start: string): string {
  return JSON.stringify({ erased: true, field, via: /^\{"via":"([^"]+)"/.exec(start)?.[1] });
}

/** The keys stay in their order, since a request is looked up by this text. */
function eraseFromMove(text: string): string | null {
  const detail = JSON.parse(text) as Partial<HistoryEntry>;
  delete detail.reason;
  if (detail.input) detail.input = {};
  return Object.keys(detail).length > 0 ? JSON.stringify(detail) : null;
}
