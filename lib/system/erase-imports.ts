// Takes one record's values out of what imports have stored.
import type { UnitOfWork } from '../db/unit-of-work.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import type { Table } from '../tables/table.js';
import { ERASED_MESSAGE } from './erased.js';
import { latest } from './history.js';
import { findJob, JOBS, SNAPSHOTS, updateJob, type RowResult, type SnapshotContent } from './import-jobs.js';
import { having } from './own-table.js';
import { hasMarks } from './scope-marks.js';
import { inTableSchema } from './table-schema.js';

/** What sets a tenant's present record apart from earlier ones with its key, which may have been other tenants'. */
export interface PresentRecord {
  readonly stamps: Row;
  /** The stamps as a job holds them. */
  readonly marks: string;
  /** The id in history of the mark of the key's last delete, or 0. */
  readonly lastDeleteMark: number;
}

/** Gives the number of jobs that held any of the record's values. */
export async function eraseFromImports(
  unit: UnitOfWork,
  table: Table,
  key: string,
  only?: PresentRecord,
): Promise<number> {
  const pattern = toPattern(key);
  const lock = unit.lock(latest(unit.dialect));
  const ofTable = `object = ? and ${inTableSchema(table)}`;
  const params = [table.object.name, pattern];
  const changed = new Set<string>();

  const steps = await unit.rows(
    `select job_id, step from ${SNAPSHOTS.name} join ${JOBS.name} on id = job_id
      where ${ofTable} and content like ? order by job_id, step${lock}`,
    params,
  );
  for (const [jobId, step] of steps as [string, number][]) {
    if (await eraseFromSnapshot(unit, jobId, step, key, only)) changed.add(jobId);
  }

  const jobs = await unit.rows(
    `select id from ${JOBS.name} where ${ofTable} and results like ? order by id${lock}`,
    params,
  );
  for (const [jobId] of jobs as [string][]) {
    if (await eraseFromResults(unit, jobId, key, only)) changed.add(jobId);
  }
  return changed.size;
}

/**
 * A LIKE pattern that any JSON with this key in it matches, so that most snapshots need not be fetched. It is the
 * longest part of the key that neither JSON nor LIKE would escape.
 */
function toPattern(key: string): string {
  const [longest] = key.split(/[^A-Za-z0-9-]/).sort((a, b) => b.length - a.length);
  return `%${longest}%`;
}

/** The row is taken out and not blanked, since an undo would write the blanks. */
async function eraseFromSnapshot(
  unit: UnitOfWork,
  jobId: string,
  step: number,
  key: string,
  only: PresentRecord | undefined,
): Promise<boolean> {
  const where = having({ jobId, step });
  const [snapshot] = await SNAPSHOTS.select(unit, `where ${where.sql}${unit.lock('update')}`, where.params);
  // An undo may have taken the step meanwhile.
  if (!snapshot) return false;
  const { after, before, erased = [] } = snapshot.content;
  const isOwn = ([id]: readonly unknown[]): boolean => String(id) === key;
  const own = after.find(isOwn);
  if (!own || (only && !isOfPresent(snapshot.content, own, only))) return false;
  const content: SnapshotContent = {
    ...snapshot.content,
    after: after.filter((row) => !isOwn(row)),
    before: before?.filter((_, i) => !isOwn(after[i]!)),
    erased: [...erased, own[0] as Key],
  };
  await SNAPSHOTS.update(unit, { content }, where);
  return true;
}

/** An object that keeps no history has no marks of deletes, and then the row's own stamps must tell. */
function isOfPresent(
  { fields, historyId = Infinity }: SnapshotContent,
  row: readonly unknown[],
  { stamps, lastDeleteMark }: PresentRecord,
): boolean {
  const hasStamps = Object.entries(stamps).every(([name, value]) =>
    sameValue(row[fields.indexOf(name)], value),
  );
  return hasStamps && historyId >= lastDeleteMark;
}

async function eraseFromResults(
  unit: UnitOfWork,
  jobId: string,
  key: string,
  only: PresentRecord | undefined,
): Promise<boolean> {
  const job = await findJob(unit, having({ id: jobId }), 'update');
  const mayQuoteValues = ({ id, error }: RowResult): boolean =>
    id !== undefined && String(id) === key && error !== undefined && error !== ERASED_MESSAGE;
  if (!job?.results.some(mayQuoteValues)) return false;
  if (only && !hasMarks(job.scopeMarks, only.marks)) return false;
  const results = job.results.map((row) => (mayQuoteValues(row) ? { ...row, error: ERASED_MESSAGE } : row));
  await updateJob(unit, jobId, { results });
  return true;
}
