import type { Context } from '../db/context.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { rehearse } from '../records/check.js';
import type { CompiledObject } from '../rules/compile.js';
import { SEED_CONTEXT, SeedPlan } from '../rules/seed-plan.js';
import { SchemaError } from '../schema/errors.js';
import { invalidInput, Is, optionsChecker } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { lockName } from '../system/named-lock.js';
import { SeedMemory } from '../system/seed-memory.js';
import { readTableSchema } from '../system/table-schema.js';
import { assertSound, DatasetLoad, type SeedCounts, type SeedLoad } from './dataset-load.js';
import { SeedLinks } from './seed-links.js';

export interface SeedOptions extends Pick<Context, 'trx' | 'reason' | 'onWarning'> {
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

type Open = (compiled: CompiledObject) => Promise<ObjectWrite>;

const checkSeedOptions = optionsChecker<SeedOptions>('the options', {
  trx: Is.anything,
  reason: Is.anything,
  onWarning: Is.callback,
  dryRun: Is.flag,
  env: Is.text,
  overwrite: Is.flag,
  scope: Is.object,
});

/** Loads datasets in one transaction, as the system, past the state machine and with no automations. */
export async function seed(
  core: EngineCore,
  datasets: readonly unknown[],
  given?: SeedOptions,
): Promise<SeedReport> {
  const options = checkSeedOptions(given);
  const { trx, reason, onWarning, cause } = core.contexts.resolve({
    trx: options.trx,
    reason: options.reason,
    onWarning: options.onWarning,
  });
  const ctx: WriteContext = { ...SEED_CONTEXT, trx, reason, cause, skipAutomations: true, source: 'seed' };
  const plan = planSeeds(core, datasets, options);

  const load = async (unit: UnitOfWork): Promise<{ report: SeedReport; warnings: Warnings }> => {
    const warnings = new Warnings(onWarning);
    const open: Open = async ({ object }) =>
      unit.run(core.open(unit, core.registered(object.name), ctx, warnings));
    const loads = await startLoads(unit, plan, open, options);
    const written = await writeAll(loads);
    if (plan.datasets[0]) await core.run(unit, (await open(plan.datasets[0].compiled)).judgeResult());
    return { report: toReport(written), warnings };
  };
  const { report, warnings } = await (options.dryRun
    ? rehearse((work) => core.database.write({ ...ctx, isDryRun: true }, work), load)
    : core.database.write(ctx, load));
  warnings.deliver(core.logger);
  return report;
}

function planSeeds(
  core: EngineCore,
  datasets: readonly unknown[],
  { env, scope = {} }: SeedOptions,
): SeedPlan {
  if (!Array.isArray(datasets)) {
    throw invalidInput(`The seeds must be a list of datasets, not ${show(datasets)}.`);
  }
  const objects = new Map([...core.objects].map(([name, { compiled }]) => [name, compiled]));
  checkScope(scope, [...objects.values()]);
  const plan = new SeedPlan(datasets, objects, { env, scope, now: core.now() });
  const faults = plan.faults.map(({ position, path, message }) => ({
    path: `[${position}].${path}`,
    message,
  }));
  if (faults.length > 0) throw new SchemaError('the seeds', faults);
  for (const dataset of plan.datasets) assertSound(dataset);
  return plan;
}

function checkScope(scope: Readonly<Row>, objects: readonly CompiledObject[]): void {
  const fields = new Set(objects.flatMap((compiled) => [...compiled.fields.keys()]));
  for (const [name, value] of Object.entries(scope)) {
    if (!fields.has(name)) {
      throw invalidInput(`The scope names ${show(name)}, which no object has.${didYouMean(name, fields)}`);
    }
    if (value === undefined || value === null || value === '') {
      throw invalidInput(`The scope's ${name} has no value.`);
    }
  }
}

/** All datasets are matched before any is written, so that a lookup to a stored record has its id from the start. */
async function startLoads(
  unit: UnitOfWork,
  plan: SeedPlan,
  open: Open,
  { scope = {}, overwrite = false }: SeedOptions,
): Promise<DatasetLoad[]> {
  const names = plan.datasets.map(({ compiled }) => compiled.object.name).sort();
  for (const name of new Set(names)) await lockName(unit, `load ${name}`);
  await unit.ensureOpen();

  const shared: SeedLoad = { links: new SeedLinks(plan), scope, overwrite, matchedRows: new Set() };
  await shared.links.findOutsiders(open, scope);
  const loads: DatasetLoad[] = [];
  for (const dataset of plan.datasets) {
    const write = await open(dataset.compiled);
    const memory = new SeedMemory(unit, await unit.run(readTableSchema(write.table)));
    const load = new DatasetLoad(dataset, write, memory, shared);
    await load.match();
    loads.push(load);
  }
  return loads;
}

/** Gives the loads in the order in which they were written. */
async function writeAll(loads: readonly DatasetLoad[]): Promise<DatasetLoad[]> {
  const creating = loads.filter(({ dataset }) => dataset.mode !== 'update');
  for (const load of creating) await load.writeMatched();
  for (const load of creating) await load.finish();
  for (const load of creating) await load.writeRepeats();

  // Those that only update go last, and match again, since the others may have made or changed their rows.
  const updating = loads.filter(({ dataset }) => dataset.mode === 'update');
  for (const load of updating) {
    if (loads.some(({ counts }) => counts.created + counts.updated > 0)) await load.match();
    await load.writeMatched();
  }
  return [...creating, ...updating];
}

function toReport(loads: readonly DatasetLoad[]): SeedReport {
  const report: SeedReport = { created: 0, updated: 0, skipped: 0, datasets: [] };
  for (const { dataset, counts } of loads) {
    report.created += counts.created;
    report.updated += counts.updated;
    report.skipped += counts.skipped;
    report.datasets.push({ object: dataset.compiled.object.name, ...counts });
  }
  return report;
}
