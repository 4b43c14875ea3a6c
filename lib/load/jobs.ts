import { hostname } from 'node:os';
import { quoteTable } from '../db/dialects/quoting.js';
import type { Lock } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { listScopes } from '../pipeline/actor-scopes.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { Actor } from '../schema/actor.js';
import { WritegateError } from '../schema/errors.js';
import { show } from '../schema/wording.js';
import { findJob, type JobRow, type JobStatus, type RowResult } from '../system/import-jobs.js';
import { having } from '../system/own-table.js';
import { eitherOf, hasMarks, havingMarks, toMarks } from '../system/scope-marks.js';
import { allOf, type Condition } from '../tables/select.js';
import { physicalTable } from '../tables/table-spec.js';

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
    // Signal 0 sends nothing, and only asks whether the process exists.
    process.kill(pid, 0);
    return false;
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

/** The condition that a job is not another tenant's: it wrote to the table that its object's name means now. */
export function ofThisTenant({ database, objects }: EngineCore): Condition | undefined {
  const { dialect, knex } = database;
  if (!dialect.schemaUnlessBeside) return undefined;
  const cases: string[] = [];
  for (const { name, compiled } of objects.values()) {
    const table = physicalTable(knex, compiled.object);
    if (table.schema !== undefined) continue;
    const schema = dialect.schemaUnlessBeside(quoteTable(dialect, table), 'writegate_history', true);
    cases.push(`when ${dialect.literal(name)} then ${schema}`);
  }
  const expected = cases.length > 0 ? `case object ${cases.join(' ')} else '' end` : "''";
  return { sql: `table_schema is null or table_schema = ${expected}`, params: [] };
}

/** The marks of an actor's scope for one object, or null if it has none. */
export function findMarks(core: EngineCore, actor: Actor | undefined, object: string): string | null {
  const values = core.scopes?.ask(actor, core.registered(object).compiled);
  return values ? toMarks([values]) : null;
}

export function isInScope(core: EngineCore, actor: Actor | undefined, job: JobRow): boolean {
  // Nothing can say whose job it is if its object is no longer registered.
  if (!core.objects.has(job.object)) return listScopes(core, actor).size === 0;
  const wanted = findMarks(core, actor, job.object);
  return wanted === null || hasMarks(job.scopeMarks, wanted);
}

/** `isInScope` as a condition, for the jobs of one object or of all. Undefined if every one of those is. */
export function inScope(
  core: EngineCore,
  actor: Actor | undefined,
  only: string | undefined,
): Condition | undefined {
  const objects = only ? [only] : [...core.objects.keys()];
  const marks = objects.map((object) => findMarks(core, actor, object));
  if (marks.every((wanted) => wanted === null)) return undefined;
  return eitherOf(
    marks.map((wanted, i) =>
      allOf([
        having({ object: objects[i] }),
        wanted === null ? undefined : havingMarks(core.database.dialect, wanted),
      ]),
    ),
  );
}

/** Another tenant's job is not found, whether a search path or a scope sets the two apart. */
export async function requireJob(
  core: EngineCore,
  unit: UnitOfWork,
  id: unknown,
  lock: Lock,
): Promise<JobRow> {
  const isId = typeof id === 'string' && /^[\w-]+$/.test(id);
  const job = isId ? await findJob(unit, allOf([having({ id }), ofThisTenant(core)]), lock) : undefined;
  if (job && isInScope(core, unit.ctx.actor, job)) return job;
  throw new WritegateError('JOB_NOT_FOUND', `There is no import job ${show(id)}.`, { jobId: id });
}
