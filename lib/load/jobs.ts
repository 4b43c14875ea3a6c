import { hostname } from 'node:os';
import { WritegateError } from '../schema/errors.js';
import { show } from '../schema/wording.js';
import { findJob, type JobRow, type JobStatus, type RowResult } from '../system/import-jobs.js';
import type { Lock } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

type Counts = JobRow['counts'];

/** An import as it stands. Its counts are those of the batches that have been committed. */
export interface ImportReport extends Counts {
  /** Null for a dry run. */
  jobId: string | null;
  object: string;
  /** `interrupted` is a job whose process has died or gone silent. */
  status: JobStatus | 'interrupted';
  historical: boolean;
  actorId: string | null;
  startedAt: string;
  /** Why it failed as a whole. */
  error: string | null;
  /** At most 1,000, failures first. */
  results: RowResult[];
}

const SILENT_MS = 5 * 60_000;

export const thisRunner = (): string => `${process.pid} ${hostname()}`;

function hasStopped({ runner, updatedMs }: JobRow, now: Date): boolean {
  const pid = parseInt(runner);
  if (runner !== `${pid} ${hostname()}`) return now.getTime() - updatedMs > SILENT_MS;
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as { code?: string }).code === 'ESRCH';
  }
}

export function toReport(job: JobRow, now: Date): ImportReport {
  const { id, object, status, counts, actorId, error, results } = job;
  return {
    jobId: id,
    object,
    status: status === 'running' && hasStopped(job, now) ? 'interrupted' : status,
    historical: job.historical === 1,
    actorId,
    startedAt: new Date(job.startedMs).toISOString(),
    ...counts,
    error,
    results,
  };
}

export async function requireJob(unit: UnitOfWork, id: unknown, lock: Lock): Promise<JobRow> {
  const job = typeof id === 'string' && /^[\w-]+$/.test(id) ? await findJob(unit, id, lock) : undefined;
  if (job) return job;
  throw new WritegateError('JOB_NOT_FOUND', `There is no import job ${show(id)}.`, { jobId: id });
}
