import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Table } from '../tables/table.js';
import type { HistoryDetail } from './history.js';
import { inTableSchema } from './table-schema.js';

/** Empties the input of each transition under a key, also for earlier records that had it, and gives their number. */
export async function eraseTransitionInput(unit: UnitOfWork, table: Table, key: string): Promise<number> {
  const ofRecord = 'record_id = ? and object = ?';
  const params = [key, table.object.name];
  const rows = await unit.rows(
    `select id, detail from writegate_history
      where ${ofRecord} and ${inTableSchema(table)} and detail like '%"input":{"%'${unit.lock('update')}`,
    params,
  );
  for (const [id, text] of rows) {
    // The keys stay in their order, since a request is looked up by this text.
    const detail: HistoryDetail = { ...(JSON.parse(text as string) as HistoryDetail), input: {} };
    const sql = `update writegate_history set detail = ? where ${ofRecord} and id = ?`;
    await unit.query(sql, [JSON.stringify(detail), ...params, id]);
  }
  return rows.length;
}
