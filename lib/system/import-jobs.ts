import type { Lock } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Key, Row } from '../schema/row.js';
import { allOf, type Condition } from '../tables/select.js';
import { having, OwnTable } from './own-table.js';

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
  /** Which tenant's table it writes to, where that is known. */
  tableSchema: string | null;
  /** The scope in which it was started, if it had one. See `scope-marks.ts`. */
  scopeMarks: string | null;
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
  /** The history that these rows have had since has greater ids than this. Format 1 did not store it. */
  historyId?: number;
  /** Set where these rows were written with those of the step before, and may be in a cycle with them. */
  continues?: boolean;
  /** The keys of the rows that have been erased from `after` and `before`. */
  erased?: Key[];
}

export interface Snapshot {
  jobId: string;
  step: number;
  content: SnapshotContent;
}

export const JOBS = new OwnTable<JobRow>('writegate_imports', {
  id: 'name',
  object: 'name',
  tableSchema: 'text',
  scopeMarks: 'text',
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

export async function findJob(unit: UnitOfWork, where: Condition, lock: Lock): Promise<JobRow | undefined> {
  const [job] = await JOBS.select(unit, `where ${where.sql}${unit.lock(lock)}`, where.params);
  return job;
}

export function latestJobs(unit: UnitOfWork, where: Condition, limit: number): Promise<JobRow[]> {
  return JOBS.select(unit, `where ${where.sql} order by id desc limit ?`, [...where.params, limit]);
}

export async function updateJob(unit: UnitOfWork, id: string, changes: Partial<JobRow>): Promise<void> {
  await JOBS.update(unit, changes, having({ id }));
}

/** Whether any job that may have written to a job's table since it began is undone, in whole or in part. */
export async function hasUndoneJobSince(unit: UnitOfWork, job: JobRow): Promise<boolean> {
  const { sql, params } = allOf([
    having({ object: job.object }),
    { sql: "status in ('reverting', 'reverted') and updated_ms >= ?", params: [job.startedMs] },
    job.tableSchema === null
      ? undefined
      : { sql: 'table_schema is null or table_schema = ?', params: [job.tableSchema] },
  ]);
  const rows = await unit.rows(`select 1 from ${JOBS.name} where ${sql} limit 1`, params);
  return rows.length > 0;
}

/** Takes a job's latest snapshot out of the table, joined with those that it continues. */
export async function popSnapshot(unit: UnitOfWork, jobId: string): Promise<SnapshotContent | undefined> {
  const [last] = await SNAPSHOTS.select(
    unit,
    `where job_id = ? order by step desc limit 1${unit.lock('update')}`,
    [jobId],
  );
  if (!last) return undefined;
  await SNAPSHOTS.remove(unit, having({ jobId, step: last.step }));
  const { content } = last;
  const earlier = content.continues ? await popSnapshot(unit, jobId) : undefined;
  if (!earlier) return content;
  const erased = [...(earlier.erased ?? []), ...(content.erased ?? [])];
  return { ...content, after: earlier.after.concat(content.after), erased };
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
