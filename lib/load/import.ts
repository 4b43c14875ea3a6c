import type { Context } from '../db/context.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { ReadRow } from '../files/records.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { newId } from '../pipeline/ids.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { rehearse } from '../records/check.js';
import { actorIdOf } from '../schema/actor.js';
import { messageOf, WritegateError } from '../schema/errors.js';
import { tell } from '../schema/logger.js';
import { JOBS, SNAPSHOTS, type JobRow, type RowResult } from '../system/import-jobs.js';
import { having } from '../system/own-table.js';
import { ImportBatch, type BatchPlan } from './import-batch.js';
import { planImport, readBatches, type ImportOptions } from './import-options.js';
import { requireJob, thisRunner, toReport, type ImportReport } from './jobs.js';

const MOST_RESULTS = 1000;

/** Takes an atomic import out of its transaction. */
class Abandoned extends Error {}

/** A job with one more batch counted. */
function withBatch(job: JobRow, results: readonly RowResult[]): JobRow {
  const counts = { ...job.counts, total: job.counts.total + results.length };
  for (const { action } of results) counts[action === 'failed' ? 'errors' : action]++;
  const isFull =
    job.results.length === MOST_RESULTS &&
    (counts.errors === job.counts.errors || job.counts.errors >= MOST_RESULTS);
  if (isFull) return { ...job, counts };
  const all = [...job.results, ...results];
  return {
    ...job,
    counts,
    results: [...all.filter(({ ok }) => !ok), ...all.filter(({ ok }) => ok)].slice(0, MOST_RESULTS),
  };
}

/** One import, from its first row to its report. */
export class Import {
  job: JobRow;
  private readonly plan: BatchPlan;
  private readonly ctx: WriteContext;
  private readonly batches: AsyncGenerator<ReadRow[]>;
  private readonly warnings: Warnings;
  private readonly stopper = new AbortController();
  private next: IteratorResult<ReadRow[], unknown> | undefined;
  private steps = 0;

  constructor(
    private readonly core: EngineCore,
    object: string,
    private readonly options: ImportOptions,
    given: Context | undefined,
  ) {
    const { compiled } = core.registered(object);
    const ctx = core.contexts.resolve(given);
    this.plan = planImport(compiled, options);
    const { treatAsHistorical: historical = false, runAutomations = !historical && !ctx.skipAutomations } =
      options;
    this.ctx = {
      ...ctx,
      ...(historical && { skipStateMachine: true, preserveAudit: true }),
      skipAutomations: !runAutomations,
      source: 'import',
    };
    this.warnings = new Warnings();
    this.batches = readBatches(compiled, options);
    const now = core.now().getTime();
    this.job = {
      id: newId(),
      object,
      status: 'running',
      historical: Number(historical),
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
    return { ...toReport(this.job, this.core.now()), ...(this.options.dryRun && { jobId: null }) };
  }

  cancel(): void {
    this.stopper.abort();
  }

  /** Reads the first rows and stores the job. A file that is wrong from the start leaves no job behind. */
  async open(): Promise<void> {
    await this.core.read(this.job.object, this.ctx, async () => undefined);
    this.next = await this.batches.next();
    if (!this.options.dryRun) await this.core.database.write(this.ctx, (unit) => JOBS.add(unit, [this.job]));
  }

  async run(): Promise<ImportReport> {
    const { dryRun, atomic } = this.options;
    const together = <T>(work: (ctx: WriteContext) => Promise<T>): Promise<T> =>
      this.core.database.transaction(this.ctx, ({ trx }) => work({ ...this.ctx, trx }));
    try {
      if (dryRun) await rehearse(together, (ctx: WriteContext) => this.writeAll(ctx));
      else if (atomic) await together((ctx) => this.writeAll(ctx));
      else await this.writeAll(this.ctx);
    } catch (error) {
      if (atomic) this.forgetWrites();
      if (!(error instanceof Abandoned)) throw await this.failed(error);
    } finally {
      await this.batches.return(undefined);
      this.warnings.deliver(this.core.logger);
    }
    if (this.job.status === 'running') this.job.status = 'succeeded';
    await this.finish();
    return this.report;
  }

  private async writeAll(ctx: WriteContext): Promise<void> {
    const { signal, atomic, dryRun, onProgress, onRefused } = this.options;
    for (
      let next = this.next!;
      !next.done && this.job.status === 'running';
      next = await this.batches.next()
    ) {
      if (signal?.aborted || this.stopper.signal.aborted) {
        this.job.status = 'cancelled';
        break;
      }
      const rows = next.value;
      const results = await this.writeBatch(ctx, rows);
      for (const [i, result] of results.entries()) if (!result.ok) await onRefused?.(result, rows[i]!);
      tell(() => onProgress?.({ ...this.job.counts }));
      // A synchronous driver would otherwise keep signals and requests waiting until the end.
      await new Promise(setImmediate);
    }
    if (!atomic) return;
    if (this.job.counts.errors > 0)
      Object.assign(this.job, { status: 'failed', error: 'Some rows were refused, so none were written.' });
    if (this.job.status === 'running' && !dryRun)
      await this.core.database.write(
        ctx,
        async (unit) => (await this.isWanted(unit)) && this.save(unit, this.job),
      );
    if (this.job.status !== 'running') throw new Abandoned();
  }

  /** The rows, what would undo them and the job's counts all commit together. */
  private async writeBatch(ctx: WriteContext, rows: readonly ReadRow[]): Promise<RowResult[]> {
    const { dryRun, atomic } = this.options;
    const work = async (write: ObjectWrite): Promise<[ImportBatch, JobRow] | undefined> => {
      const { unit } = write;
      if (!dryRun && !atomic && !(await this.isWanted(unit))) return undefined;
      const batch = new ImportBatch(write, this.plan, rows, this.job.counts.total + 1);
      await batch.run();
      const job = withBatch(this.job, batch.results);
      if (!dryRun)
        await SNAPSHOTS.add(
          unit,
          batch.snapshots.map((content, i) => ({ jobId: job.id, step: this.steps + i, content })),
        );
      if (!dryRun && !atomic) await this.save(unit, job);
      return [batch, job];
    };
    const done = await this.core.write(this.job.object, ctx, work, this.warnings);
    if (!done) return [];
    this.job = done[1];
    this.steps += done[0].snapshots.length;
    return done[0].results;
  }

  /** Locks the job, and notes if another process has cancelled it or begun to undo it. */
  private async isWanted(unit: UnitOfWork): Promise<boolean> {
    this.job.status = (await requireJob(unit, this.job.id, 'update')).status;
    return this.job.status === 'running';
  }

  private save(unit: UnitOfWork, { id, counts, results }: JobRow): Promise<number> {
    const changed = results !== this.job.results || this.options.atomic;
    return JOBS.update(
      unit,
      { counts, updatedMs: this.core.now().getTime(), ...(changed && { results }) },
      having({ id }),
    );
  }

  private forgetWrites(): void {
    const { counts, results } = this.job;
    this.job = {
      ...this.job,
      counts: { ...counts, created: 0, updated: 0, skipped: counts.total - counts.errors },
      results: results.filter(({ ok }) => !ok),
    };
  }

  private async failed(error: unknown): Promise<unknown> {
    Object.assign(this.job, {
      status: 'failed',
      error: error instanceof WritegateError ? error.message : 'The import stopped on an unexpected error.',
    });
    // If the database is what failed, the job is left to show as interrupted.
    await this.finish().catch(() => undefined);
    const { created, updated } = this.job.counts;
    if (this.options.dryRun || created + updated === 0) return error;
    const message = `${messageOf(error)} Before that, ${created + updated} rows were written. To take them back, undo the job ${this.job.id}.`;
    const { code = 'IMPORT_FAILED', details = {} } = error instanceof WritegateError ? error : {};
    return new WritegateError(code, message, { ...details, jobId: this.job.id }, { cause: error });
  }

  private async finish(): Promise<void> {
    if (this.options.dryRun) return;
    const { id, status, error, counts, results } = this.job;
    await this.core.database.write(this.ctx, async (unit) => {
      const stored = await requireJob(unit, id, 'update');
      if (stored.status !== 'running') this.job.status = stored.status;
      const totals = this.options.atomic ? { counts, results } : {};
      await JOBS.update(
        unit,
        { status: stored.status === 'running' ? status : stored.status, error, ...totals },
        having({ id }),
      );
    });
  }
}
