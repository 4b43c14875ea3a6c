import type { Context } from '../db/context.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { Batch } from '../pipeline/batch.js';
import { PendingKeys } from '../pipeline/pending-keys.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { rehearse } from '../records/check.js';
import { SEED_CONTEXT, SeedPlan, type PlannedDataset } from '../rules/seed-plan.js';
import { SchemaError, ValidationError, type Problem } from '../schema/errors.js';
import { checkOptions, invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { lockName } from '../system/named-lock.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { SeedLinks } from './seed-links.js';
import { loadPage, meet, type Met, type SeedCounts } from './seed-records.js';

export interface SeedOptions extends Pick<Context, 'trx' | 'onWarning'> {
  /** Loads in a transaction that is rolled back. */
  readonly dryRun?: boolean;
  /** Datasets that name environments load only if this is one of them. */
  readonly env?: string;
  /** Rewrites every record, whether or not its seed has changed. */
  readonly overwrite?: boolean;
  /** Values to set on every record that has those fields, and to add to its natural key. */
  readonly scope?: Readonly<Row>;
}

export interface SeedReport extends SeedCounts {
  datasets: (SeedCounts & { object: string })[];
}

function assertSound(dataset: PlannedDataset): void {
  const refused = dataset.records.filter(({ problems }) => problems.length > 0);
  if (refused.length === 0) return;
  const placed = refused
    .slice(0, 100)
    .flatMap(({ problems, index }) => problems.map((problem): Problem => ({ ...problem, index })));
  throw new ValidationError(dataset.compiled.object.name, placed, { count: refused.length });
}

function planFor(core: EngineCore, datasets: readonly unknown[], { env, scope = {} }: SeedOptions): SeedPlan {
  if (!Array.isArray(datasets))
    throw invalidInput(`The seeds must be a list of datasets, not ${show(datasets)}.`);
  const objects = new Map([...core.objects].map(([name, { compiled }]) => [name, compiled]));
  const fields = new Set([...objects.values()].flatMap((compiled) => [...compiled.fields.keys()]));
  for (const [name, value] of Object.entries(scope)) {
    if (!fields.has(name))
      throw invalidInput(`The scope names ${show(name)}, which no object has.${didYouMean(name, fields)}`);
    if (value === undefined || value === null || value === '')
      throw invalidInput(`The scope's ${name} has no value.`);
  }
  const plan = new SeedPlan(datasets, objects, { env, scope, now: core.now() });
  if (plan.faults.length > 0)
    throw new SchemaError(
      'the seeds',
      plan.faults.map(({ position, path, message }) => ({ path: `[${position}].${path}`, message })),
    );
  plan.datasets.forEach(assertSound);
  return plan;
}

/** Loads datasets in one transaction, as the system, past the state machine and with no automations. */
export async function seed(
  core: EngineCore,
  datasets: readonly unknown[],
  given?: SeedOptions,
): Promise<SeedReport> {
  const options = checkOptions(given, ['trx', 'onWarning', 'dryRun', 'env', 'overwrite', 'scope']);
  const { trx, onWarning, cause } = core.contexts.resolve({ trx: options.trx, onWarning: options.onWarning });
  const ctx: WriteContext = { ...SEED_CONTEXT, trx, cause, skipAutomations: true, source: 'seed' };
  const { scope = {}, overwrite = false } = options;
  const plan = planFor(core, datasets, options);
  let warnings!: Warnings;

  const load = async (unit: UnitOfWork): Promise<SeedReport> => {
    warnings = new Warnings(onWarning);
    const open = (name: string): Promise<ObjectWrite> =>
      core.open(unit, core.registered(name), ctx, warnings);
    const links = new SeedLinks(plan, scope, open);
    for (const name of new Set(plan.datasets.map(({ compiled }) => compiled.object.name).sort()))
      await lockName(unit, `load ${name}`);
    await unit.ensureOpen();
    await links.findOutside();

    const match = async (dataset: PlannedDataset): Promise<[ObjectWrite, Met[][]]> => {
      const write = await open(dataset.compiled.object.name);
      const pages: Met[][] = [];
      for (let start = 0; start < dataset.records.length; start += PAGE_SIZE)
        pages.push(await meet(write, links, dataset.records.slice(start, start + PAGE_SIZE), scope));
      assertSound(dataset);
      return [write, pages];
    };
    // All are matched before any is written, so that a lookup to a stored record has its id from the start.
    const matched = new Map<PlannedDataset, [ObjectWrite, Met[][]]>();
    for (const dataset of plan.datasets) matched.set(dataset, await match(dataset));
    const report: SeedReport = { created: 0, updated: 0, skipped: 0, datasets: [] };
    // Those that only update go last, and look again, since the others may have made their records.
    for (const dataset of plan.datasets.toSorted(
      (a, b) => Number(a.mode === 'update') - Number(b.mode === 'update'),
    )) {
      const [write, pages] =
        dataset.mode === 'update' && report.created + report.updated > 0
          ? await match(dataset)
          : matched.get(dataset)!;
      const counts = { object: write.registered.name, created: 0, updated: 0, skipped: 0 };
      const batch = new Batch(write, new PendingKeys(() => true));
      for (const page of pages) await loadPage(batch, links, page, overwrite, counts);
      batch.assertAccepted();
      report.datasets.push(counts);
      for (const action of ['created', 'updated', 'skipped'] as const) report[action] += counts[action];
    }
    await links.closeCycles();
    return report;
  };
  const report = await (options.dryRun
    ? rehearse((work) => core.database.write(ctx, work), load)
    : core.database.write(ctx, load));
  warnings.deliver(core.logger);
  return report;
}
