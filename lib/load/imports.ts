import type { Context } from '../db/context.js';
import { assertMayActForAll } from '../pipeline/actor-scopes.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { parseCutoff } from '../records/cutoff.js';
import { messageOf } from '../schema/errors.js';
import { invalidInput, Is, optionsChecker } from '../schema/options.js';
import { latestJobs, pruneJobs, updateJob } from '../system/import-jobs.js';
import { having } from '../system/own-table.js';
import { allOf } from '../tables/select.js';
import type { ImportOptions } from './import-options.js';
import { Import } from './import.js';
import { inScope, isInScope, ofThisTenant, requireJob, toReport, type ImportReport } from './jobs.js';
import { undo, type UndoReport } from './undo.js';

export interface ImportFilter<N extends string = string> {
  readonly object?: N;
  readonly actorId?: string;
  readonly limit?: number;
}

export interface Imports<N extends string = string> {
  /** Imports rows, and reports when it has finished. */
  run(object: N, options: ImportOptions, ctx?: Context): Promise<ImportReport>;
  /** Starts an import in the background, and gives its job. */
  start(object: N, options: ImportOptions, ctx?: Context): Promise<ImportReport>;
  get(jobId: string, ctx?: Context): Promise<ImportReport>;
  /** The latest jobs, newest first. */
  list(filter?: ImportFilter<N>, ctx?: Context): Promise<ImportReport[]>;
  /** Stops a job, in any process, at its next batch. What it has written stays, and can be undone. */
  cancel(jobId: string, ctx?: Context): Promise<ImportReport>;
  /** Deletes the rows that a job created and restores those that it overwrote, unless they have changed since. */
  undo(jobId: string, ctx?: Context): Promise<UndoReport>;
  /** Forgets old jobs, which can then no longer be undone. Gives their number. */
  prune(options: { readonly olderThan: number | Date }, ctx?: Context): Promise<number>;
}

const DEFAULT_LIMIT = 100;

const checkFilter = optionsChecker<ImportFilter>('the options', {
  object: Is.text,
  actorId: {
    expected: 'text or a number',
    accepts: (value) => Is.text.accepts(value) || typeof value === 'number',
  },
  limit: Is.positiveCount,
});

const checkPruneOptions = optionsChecker<{ olderThan: number | Date }>('the options', {
  olderThan: Is.anything,
});

/** `underWay` holds each import for as long as it runs. */
export function createImports(core: EngineCore, underWay: Set<Promise<unknown>>): Imports {
  const running = new Map<string, Import>();
  const runOpened = (opened: Import): Promise<ImportReport> => {
    running.set(opened.job.id, opened);
    const run = opened.run().finally(() => {
      running.delete(opened.job.id);
      underWay.delete(run);
    });
    underWay.add(run);
    return run;
  };
  return {
    async run(object, options, ctx) {
      const started = new Import(core, object, options, ctx);
      await started.open();
      return runOpened(started);
    },
    async start(object, options, ctx) {
      if (options?.dryRun) throw invalidInput('A dry run stores no job, so it cannot run in the background.');
      if (core.contexts.resolve(ctx).trx ?? (await core.database.ambientScope())) {
        throw invalidInput('A background import cannot be part of a transaction.');
      }
      const started = new Import(core, object, options, ctx);
      await started.open();
      const { report } = started;
      runOpened(started).catch((error: unknown) =>
        core.logger.error(`The import ${report.jobId} failed: ${messageOf(error)}`, { error }),
      );
      return report;
    },
    async get(jobId, ctx) {
      const job = await core.readOwn(
        (unit) => requireJob(core, unit, jobId, 'none'),
        core.contexts.resolve(ctx),
      );
      return toReport(job, core.now());
    },
    async list(filter, given) {
      const ctx = core.contexts.resolve(given);
      const { object, actorId, limit = DEFAULT_LIMIT } = checkFilter(filter);
      const wanted = having({ object: object && core.registered(object).name, actorId });
      const where = allOf([wanted, ofThisTenant(core), inScope(core, ctx.actor, object)]);
      const jobs = await core.readOwn((unit) => latestJobs(unit, where, limit), ctx);
      return jobs.map((job) => toReport(job, core.now()));
    },
    async cancel(jobId, given) {
      const ctx = core.contexts.resolve(given);
      // An atomic import holds its transaction to the end, so one of this process is told before we wait for a lock.
      const local = running.get(jobId);
      if (local?.job.tableSchema === null && isInScope(core, ctx.actor, local.job)) local.cancel();
      return core.writeOwn(async (unit) => {
        if (local) {
          await requireJob(core, unit, jobId, 'none');
          local.cancel();
        }
        const job = await requireJob(core, unit, jobId, 'update');
        if (job.status !== 'running') return toReport(job, core.now());
        await updateJob(unit, jobId, { status: 'cancelled' });
        return toReport({ ...job, status: 'cancelled' }, core.now());
      }, ctx);
    },
    undo: (jobId, ctx) => undo(core, jobId, ctx),
    async prune(options, given) {
      const ctx = core.contexts.resolve(given);
      assertMayActForAll(core, ctx.actor, 'prune import jobs');
      const cutoff = parseCutoff(checkPruneOptions(options).olderThan, core.now().getTime());
      return core.writeOwn((unit) => pruneJobs(unit, cutoff), ctx);
    },
  };
}
