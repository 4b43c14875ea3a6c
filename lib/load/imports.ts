import type { Context } from '../db/context.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { checkLimit, parseCutoff } from '../records/paging.js';
import { messageOf } from '../schema/errors.js';
import { checkOptions, invalidInput } from '../schema/options.js';
import { JOBS, latestJobs, pruneJobs } from '../system/import-jobs.js';
import { having } from '../system/own-table.js';
import type { ImportOptions } from './import-options.js';
import { Import } from './import.js';
import { requireJob, toReport, type ImportReport } from './jobs.js';
import { undo, type UndoReport } from './undo.js';

export interface Imports<N extends string = string> {
  /** Imports rows, and reports when it has finished. */
  run(object: N, options: ImportOptions, ctx?: Context): Promise<ImportReport>;
  /** Starts an import in the background, and gives its job. */
  start(object: N, options: ImportOptions, ctx?: Context): Promise<ImportReport>;
  get(jobId: string): Promise<ImportReport>;
  /** The latest jobs, newest first. */
  list(filter?: {
    readonly object?: N;
    readonly actorId?: string;
    readonly limit?: number;
  }): Promise<ImportReport[]>;
  /** Stops a job, in any process, at its next batch. What it has written stays, and can be undone. */
  cancel(jobId: string): Promise<ImportReport>;
  /** Deletes the rows that a job created and restores those that it overwrote, unless they have changed since. */
  undo(jobId: string, ctx?: Context): Promise<UndoReport>;
  /** Forgets old jobs, which can then no longer be undone. Gives their number. */
  prune(options: { readonly olderThan: number | Date }): Promise<number>;
}

export function createImports(core: EngineCore): Imports {
  const running = new Map<string, Import>();
  const run = (started: Import): Promise<ImportReport> => {
    running.set(started.job.id, started);
    return started.run().finally(() => running.delete(started.job.id));
  };
  return {
    async run(object, options, ctx) {
      const started = new Import(core, object, options, ctx);
      await started.open();
      return run(started);
    },
    async start(object, options, given) {
      if (options?.dryRun) throw invalidInput('A dry run stores no job, so it cannot run in the background.');
      const ctx = core.contexts.resolve(given);
      if (ctx.trx ?? (await core.database.ambientScope()))
        throw invalidInput('A background import cannot be part of a transaction.');
      const started = new Import(core, object, options, given);
      await started.open();
      const { report } = started;
      run(started).catch((error: unknown) =>
        core.logger.error(`The import ${report.jobId} failed: ${messageOf(error)}`, { error }),
      );
      return report;
    },
    get: (jobId) => core.readOwn(async (unit) => toReport(await requireJob(unit, jobId, 'none'), core.now())),
    async list(filter) {
      const { object, actorId, limit } = checkOptions(filter, ['object', 'actorId', 'limit']);
      const jobs = await core.readOwn((unit) =>
        latestJobs(unit, { object: object && core.registered(object).name, actorId }, checkLimit(limit)),
      );
      return jobs.map((job) => toReport(job, core.now()));
    },
    cancel(jobId) {
      running.get(jobId)?.cancel();
      return core.writeOwn(async (unit) => {
        const job = await requireJob(unit, jobId, 'update');
        if (job.status === 'running')
          await JOBS.update(unit, { status: (job.status = 'cancelled') }, having({ id: jobId }));
        return toReport(job, core.now());
      });
    },
    undo: (jobId, ctx) => undo(core, jobId, ctx),
    prune: (options) =>
      core.writeOwn((unit) => pruneJobs(unit, parseCutoff(options?.olderThan, core.now().getTime()))),
  };
}
