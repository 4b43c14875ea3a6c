import type { Key, Row } from '../schema/row.js';
import { having, OwnTable } from './own-table.js';
import type { Lock } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

export type JobStatus = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'reverting' | 'reverted';

/** What became of one row of an import. */
export interface RowResult {
  /** Its place among the data rows, from 1. */
  row: number;
  /** Its line in the file. */
  line?: number;
  ok: boolean;
  action: 'created' | 'updated' | 'skipped' | 'failed';
  id?: Key;
  /** Of its first problem. */
  field?: string;
  code?: string;
  /** The messages of all its problems. */
  error?: string;
}

export interface JobRow {
  id: string;
  object: string;
  status: JobStatus;
  historical: number;
  actorId: string | null;
  /** The host and the process that run it. */
  runner: string;
  counts: { total: number; created: number; updated: number; skipped: number; errors: number };
  results: RowResult[];
  error: string | null;
  startedMs: number;
  updatedMs: number;
}

/** What one step of an import wrote. */
export interface SnapshotContent {
  /** The fields of `after`, the key first. */
  fields: string[];
  /** Each row as the import left it. */
  after: unknown[][];
  /** For updated rows, the values that were overwritten. */
  before?: Row[];
}

export interface Snapshot {
  jobId: string;
  step: number;
  content: SnapshotContent;
}

export const JOBS = new OwnTable<JobRow>('writegate_imports', {
  id: 'name',
  object: 'name',
  status: 'text',
  historical: 'integer',
  actorId: 'text',
  runner: 'text',
  counts: 'json',
  results: 'json',
  error: 'text',
  startedMs: 'bigint',
  updatedMs: 'bigint',
});

export const SNAPSHOTS = new OwnTable<Snapshot>('writegate_import_steps', {
  jobId: 'name',
  step: 'integer',
  content: 'json',
});

export async function findJob(unit: UnitOfWork, id: string, lock: Lock): Promise<JobRow | undefined> {
  return (await JOBS.select(unit, `where id = ?${unit.lock(lock)}`, [id]))[0];
}

export function latestJobs(unit: UnitOfWork, filter: Partial<JobRow>, limit: number): Promise<JobRow[]> {
  const { sql, params } = having(filter);
  return JOBS.select(unit, `where ${sql} order by id desc limit ?`, [...params, limit]);
}

/** Takes a job's latest snapshot out of the table. */
export async function popSnapshot(unit: UnitOfWork, jobId: string): Promise<Snapshot | undefined> {
  const [last] = await SNAPSHOTS.select(
    unit,
    `where job_id = ? order by step desc limit 1${unit.lock('update')}`,
    [jobId],
  );
  if (last) await SNAPSHOTS.remove(unit, having({ jobId, step: last.step }));
  return last;
}

/** Deletes the jobs that were last active before an instant, and what would undo them. */
export async function pruneJobs(unit: UnitOfWork, beforeMs: number): Promise<number> {
  const params = [beforeMs];
  await SNAPSHOTS.remove(unit, {
    sql: `job_id in (select id from ${JOBS.name} where updated_ms < ?)`,
    params,
  });
  return JOBS.remove(unit, { sql: 'updated_ms < ?', params });
}
