import type { CallContext, Context } from '../db/context.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { WritegateError } from '../schema/errors.js';
import type { Key } from '../schema/row.js';
import { hasUndoneJobSince, popSnapshot, updateJob, type JobRow } from '../system/import-jobs.js';
import { ChangeFinder, listMaintained } from './changed-since.js';
import { requireJob } from './jobs.js';
import { UndoStep, type Kept } from './undo-step.js';

export interface UndoReport {
  jobId: string;
  deleted: number;
  restored: number;
  /** How many rows were left alone. `kept` lists the first 1,000. */
  skipped: number;
  kept: Kept[];
}

const MOST_LISTED = 1000;

/** Takes back an import, last step first. Each step commits by itself, so an undo that is cut short can be run again. */
export async function undo(core: EngineCore, jobId: string, given: Context | undefined): Promise<UndoReport> {
  const base = core.contexts.resolve(given);
  const { job, followsAnUndo } = await beginUndo(core, jobId, base);
  const ctx: WriteContext = {
    ...base,
    skipStateMachine: true,
    skipAutomations: true,
    preserveAudit: job.historical === 1,
    source: 'undo',
    trusted: listMaintained(core.registered(job.object)),
  };
  const spared = new Set<Key>();
  const restored = new Set<Key>();
  const mayBeRestamped = (id: Key): boolean => followsAnUndo || restored.has(id);

  const undoLastStep = async (write: ObjectWrite): Promise<UndoStep | undefined> => {
    await requireJob(core, write.unit, jobId, 'update');
    const snapshot = await popSnapshot(write.unit, jobId);
    if (!snapshot) {
      await updateJob(write.unit, jobId, { status: 'reverted' });
      return undefined;
    }
    const step = new UndoStep(write, new ChangeFinder(write, job, mayBeRestamped));
    await step.run(snapshot, spared);
    return step;
  };

  const report: UndoReport = { jobId, deleted: 0, restored: 0, skipped: 0, kept: [] };
  const warnings = new Warnings();
  for (;;) {
    const step = await core.write(job.object, ctx, undoLastStep, warnings);
    if (!step) break;
    for (const { id } of step.kept) spared.add(id);
    for (const id of step.restored) restored.add(id);
    addStep(report, step);
  }
  warnings.deliver(core.logger);
  return report;
}

/** Marks the job, and says whether an undo has run since it began: another job's, or its own that was cut short. */
function beginUndo(
  core: EngineCore,
  jobId: string,
  ctx: CallContext,
): Promise<{ job: JobRow; followsAnUndo: boolean }> {
  return core.writeOwn(async (unit) => {
    const job = await requireJob(core, unit, jobId, 'update');
    if (job.status === 'reverted') {
      throw new WritegateError('ALREADY_REVERTED', `The import ${jobId} has been undone already.`, { jobId });
    }
    // A job that this engine cannot undo must not be marked.
    core.registered(job.object);
    const followsAnUndo = await hasUndoneJobSince(unit, job);
    // An import that is still running sees this at its next batch, and stops.
    await updateJob(unit, jobId, { status: 'reverting' });
    return { job, followsAnUndo };
  }, ctx);
}

function addStep(report: UndoReport, { deleted, restored, kept }: UndoStep): void {
  report.deleted += deleted;
  report.restored += restored.length;
  report.skipped += kept.length;
  report.kept.push(...kept.slice(0, MOST_LISTED - report.kept.length));
}
