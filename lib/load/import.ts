import { setImmediate as nextTurn } from 'node:timers/promises';
import type { CallContext, Context } from '../db/context.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { newId } from '../pipeline/ids.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { rehearse } from '../records/check.js';
import { actorIdOf } from '../schema/actor.js';
import { messageOf, WritegateError } from '../schema/errors.js';
import { callObserver } from '../schema/logger.js';
import { JOBS, SNAPSHOTS, updateJob, type JobRow, type RowResult } from '../system/import-jobs.js';
import { readTableSchema } from '../system/table-schema.js';
import { ImportBatch } from './import-batch.js';
import { ImportLinks } from './import-links.js';
import { planImport, type BatchPlan, type ImportOptions } from './import-options.js';
import { ImportOrder } from './import-order.js';
import { withBatch } from './import-results.js';
import { readBatches, type SourceRow } from './import-source.js';
import { findMarks, requireJob, thisRunner, toReport, type ImportReport } from './jobs.js';

/** Takes an atomic import out of its transaction. */
class Abandoned extends Error {}

function toImportContext(ctx: CallContext, options: ImportOptions): WriteContext {
  const { treatAsHistorical = false } = options;
  const runAutomations = options.runAutomations ?? (!treatAsHistorical && !ctx.skipAutomations);
  const ordinary: WriteContext = { ...ctx, skipAutomations: !runAutomations, source: 'import' };
  return treatAsHistorical ? { ...ordinary, skipStateMachine: true, preserveAudit: true } : ordinary;
}

/** One import, from its first row to its report. */
export class Import {
  job: JobRow;
  private readonly plan: BatchPlan;
  private readonly links: ImportLinks;
  private readonly ctx: WriteContext;
  private readonly batches: AsyncGenerator<SourceRow[]>;
  private readonly warnings = new Warnings();
  private isCancelled = false;
  private firstBatch: IteratorResult<SourceRow[], unknown> | undefined;
  private stepCount = 0;

  constructor(
    private readonly core: EngineCore,
    object: string,
    private readonly options: ImportOptions,
    given: Context | undefined,
  ) {
    const { compiled } = core.registered(object);
    const ctx = core.contexts.resolve(given);
    this.plan = planImport(compiled, options);
    this.links = new ImportLinks(core.registered(object), this.plan);
    this.ctx = toImportContext(ctx, options);
    this.batches = readBatches(compiled, options);
    const now = core.now().getTime();
    this.job = {
      id: newId(),
      object,
      tableSchema: null,
      scopeMarks: findMarks(core, ctx.actor, object),
      status: 'running',
      historical: options.treatAsHistorical ? 1 : 0,
      actorId: actorIdOf(ctx.actor),
      runner: thisRunner(),
      counts: { total: 0, created: 0, updated: 0, skipped: 0, errors: 0 },
      results: [],
      error: null,
      startedMs: now,
      updatedMs: now,
    };
  }

  get report(): ImportReport {
    const report = toReport(this.job, this.core.now());
    return this.options.dryRun ? { ...report, jobId: null } : report;
  }

  cancel(): void {
    this.isCancelled = true;
  }

  /** Reads the first rows and stores the job. A file that is wrong from the start leaves no job behind. */
  async open(): Promise<void> {
    const { core, ctx, job } = this;
    job.tableSchema = await core.read(job.object, ctx, async ({ unit, table }) =>
      unit.run(readTableSchema(table)),
    );
    this.firstBatch = await this.batches.next();
    if (!this.options.dryRun) await core.database.write(ctx, (unit) => JOBS.add(unit, [job]));
  }

  async run(): Promise<ImportReport> {
    const { dryRun, atomic } = this.options;
    const inTransaction = <T>(work: (ctx: WriteContext) => Promise<T>): Promise<T> =>
      this.core.database.transaction(this.ctx, ({ trx }) => work({ ...this.ctx, trx }));
    try {
      if (dryRun)
        await rehearse(inTransaction, (ctx: WriteContext) => this.writeAll({ ...ctx, isDryRun: true }));
      else if (atomic) await inTransaction((ctx) => this.writeAll(ctx));
      else await this.writeAll(this.ctx);
    } catch (error) {
      if (atomic) this.forgetWrites();
      if (!(error instanceof Abandoned)) throw await this.recordFailure(error);
    } finally {
      await this.batches.return(undefined);
      this.warnings.deliver(this.core.logger);
    }
    if (this.job.status === 'running') this.job.status = 'succeeded';
    await this.finish();
    return this.report;
  }

  private async writeAll(ctx: WriteContext): Promise<void> {
    const { core, plan } = this;
    const { object } = this.job;
    const order = new ImportOrder(core.registered(object).compiled, plan, this.links.memory, (work) =>
      core.read(object, ctx, work),
    );
    for await (const rows of order.arrange(this.readWhileRunning())) {
      if (!this.goesOn()) break;
      await this.tellCaller(rows, await this.writeBatch(ctx, rows));
      await nextTurn();
    }
    if (this.options.atomic) await this.concludeAtomic(ctx);
  }

  private async *readWhileRunning(): AsyncGenerator<SourceRow[]> {
    for (let batch = this.firstBatch!; !batch.done && this.goesOn(); batch = await this.batches.next()) {
      yield batch.value;
      // A synchronous driver would otherwise keep signals and requests waiting until the end.
      await nextTurn();
      if (this.job.status !== 'running') return;
    }
  }

  private goesOn(): boolean {
    const isCancelled = this.options.signal?.aborted === true || this.isCancelled;
    if (isCancelled && this.job.status === 'running') this.job.status = 'cancelled';
    return this.job.status === 'running';
  }

  private async tellCaller(rows: readonly SourceRow[], results: readonly RowResult[]): Promise<void> {
    const { onRefused, onProgress } = this.options;
    for (const [i, result] of results.entries()) {
      if (!result.ok) await onRefused?.(result, rows[i]!.read);
    }
    callObserver(() => onProgress?.({ ...this.job.counts }));
  }

  /** Throws unless the import's one transaction may commit. */
  private async concludeAtomic(ctx: WriteContext): Promise<void> {
    const { job } = this;
    if (job.counts.errors > 0) {
      job.status = 'failed';
      job.error = 'Some rows were refused, so none were written.';
    }
    if (job.status === 'running' && !this.options.dryRun) {
      await this.core.database.write(ctx, async (unit) => {
        if (await this.isWanted(unit)) await this.saveProgress(unit, job);
      });
    }
    if (job.status !== 'running') throw new Abandoned();
  }

  /** The rows, what would undo them and the job's counts all commit together. */
  private async writeBatch(ctx: WriteContext, rows: readonly SourceRow[]): Promise<RowResult[]> {
    const { dryRun, atomic } = this.options;
    const commitsByItself = !dryRun && !atomic;
    const work = async (write: ObjectWrite): Promise<{ batch: ImportBatch; job: JobRow } | undefined> => {
      const { unit } = write;
      if (commitsByItself && !(await this.isWanted(unit))) return undefined;
      const batch = new ImportBatch(write, this.plan, this.links, rows);
      await batch.run();
      const job = withBatch(this.job, batch.results.list);
      const snapshots = batch.snapshots.map((content, i) => ({
        jobId: job.id,
        step: this.stepCount + i,
        content,
      }));
      if (!dryRun) await SNAPSHOTS.add(unit, snapshots);
      if (commitsByItself) await this.saveProgress(unit, job);
      return { batch, job };
    };
    // The work may be run again, so the job takes on its outcome only once it has committed.
    const done = await this.core.write(this.job.object, ctx, work, this.warnings);
    if (!done) return [];
    this.job = done.job;
    this.stepCount += done.batch.snapshots.length;
    return done.batch.results.list;
  }

  /** Locks the job, and notes if another process has cancelled it or begun to undo it. */
  private async isWanted(unit: UnitOfWork): Promise<boolean> {
    const { status } = await requireJob(this.core, unit, this.job.id, 'update');
    this.job.status = status;
    return status === 'running';
  }

  private saveProgress(unit: UnitOfWork, { id, counts, results }: JobRow): Promise<void> {
    const changes: Partial<JobRow> = { counts, updatedMs: this.core.now().getTime() };
    if (results !== this.job.results || this.options.atomic) changes.results = results;
    return updateJob(unit, id, changes);
  }

  private forgetWrites(): void {
    const { counts, results } = this.job;
    this.job = {
      ...this.job,
      counts: { ...counts, created: 0, updated: 0, skipped: counts.total - counts.errors },
      results: results.filter(({ ok }) => !ok),
    };
  }

  /** Gives the error to throw, which says how to take back the rows that were written before it. */
  private async recordFailure(error: unknown): Promise<unknown> {
    this.job.status = 'failed';
    this.job.error =
      error instanceof WritegateError ? error.message : 'The import stopped on an unexpected error.';
    // If the database is what failed, the job is left to show as interrupted.
    await this.finish().catch(() => undefined);
    const { created, updated } = this.job.counts;
    if (this.options.dryRun || created + updated === 0) return error;
    const message = `${messageOf(error)} Before that, ${created + updated} rows were written. To take them back, undo the job ${this.job.id}.`;
    const { code = 'IMPORT_FAILED', details = {} } = error instanceof WritegateError ? error : {};
    return new WritegateError(code, message, { ...details, jobId: this.job.id }, { cause: error });
  }

  /** Stores how the job ended, unless another process has ended it first. */
  private async finish(): Promise<void> {
    if (this.options.dryRun) return;
    const { id, status, error, counts, results } = this.job;
    await this.core.database.write(this.ctx, async (unit) => {
      const stored = await requireJob(this.core, unit, id, 'update');
      this.job.status = stored.status === 'running' ? status : stored.status;
      const ending = { status: this.job.status, error };
      await updateJob(unit, id, this.options.atomic ? { ...ending, counts, results } : ending);
    });
  }
}
