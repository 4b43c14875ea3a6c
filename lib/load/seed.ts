import { createHash } from 'node:crypto';
import { SEED_CONTEXT, SeedPlan, type PlannedDataset, type PlannedRecord } from '../rules/seed-plan.js';
import { SchemaError, ValidationError, type Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { lockName } from '../store/named-lock.js';
import { recall, remember, type Remembered } from '../store/seed-memory.js';
import type { Session } from '../store/session.js';
import { invalidInput, type Context, type WriteContext } from '../write/context.js';
import { rehearse } from '../write/dry-run.js';
import { PAGE, type Write } from '../write/pipeline.js';
import { keyed, matchesOf } from '../write/upsert.js';
import { Warnings } from '../write/warnings.js';
import type { Writer } from '../write/writer.js';
import { SeedLinks } from './seed-links.js';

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

export interface SeedCounts {
  created: number;
  updated: number;
  skipped: number;
}

export interface SeedReport extends SeedCounts {
  datasets: (SeedCounts & { object: string })[];
}

const hash = (text: string, length: number): string =>
  createHash('sha1').update(text).digest('base64url').slice(0, length);

/** Short values stand for themselves. */
function fingerprint(value: unknown): string {
  const text =
    JSON.stringify(
      value,
      typeof value === 'object' || typeof value === 'bigint'
        ? (_, item: unknown) => (typeof item === 'bigint' ? String(item) : item)
        : undefined,
    ) ?? '';
  return text.length <= 24 ? text : hash(text, 16);
}

/** A seed record, with what the database knows of it. */
interface Met {
  readonly record: PlannedRecord;
  readonly seedKey: string | undefined;
  readonly memory: Remembered | undefined;
  readonly stored: Row | undefined;
}

function assertSound(dataset: PlannedDataset): void {
  const refused = dataset.records.filter(({ problems }) => problems.length > 0);
  if (refused.length === 0) return;
  const placed = refused
    .slice(0, 100)
    .flatMap(({ problems, index }) => problems.map((problem): Problem => ({ ...problem, index })));
  throw new ValidationError(dataset.hooks.object.name, placed, { count: refused.length });
}

/** Finds each record's row: the one that it was last loaded into, which may have been renamed, or else by its natural key. */
async function meet(
  write: Write,
  links: SeedLinks,
  records: readonly PlannedRecord[],
  scope: Row,
): Promise<Met[]> {
  const { mode, keyFields } = records[0]!.dataset;
  if (mode === 'insert')
    return records.map((record) => ({ record, seedKey: undefined, memory: undefined, stored: undefined }));
  const scoped = Object.keys(scope)
    .filter((name) => write.hooks.fields.has(name) && !keyFields.includes(name))
    .sort();
  const prefix = JSON.stringify([write.target.name, scoped.map((name) => [name, String(scope[name])])]);
  const seedKeys = records.map(({ key }) => hash(prefix + key!, 27));
  const memories = await recall(write.session, seedKeys);

  const idFields = [write.hooks.key];
  const byId = await matchesOf(
    write,
    idFields,
    seedKeys.map((key, i) => keyed(write, idFields, { [write.hooks.key]: memories.get(key)?.recordId }, i)),
  );
  const fields = [...keyFields, ...scoped];
  const byKey = await matchesOf(
    write,
    fields,
    records.map((record, i) => keyed(write, fields, byId[i]![0] ? {} : links.keyValues(record), i)),
  );
  return records.map((record, i) => {
    if (byKey[i]!.length > 1) {
      record.problems.push({
        field: keyFields[0]!,
        code: 'ambiguous_match',
        message: `Several stored records have this ${keyFields.join(' and ')}.`,
      });
    }
    const stored = byId[i]![0] ?? byKey[i]![0];
    if (stored) links.settle(record, stored[write.hooks.key] as Key);
    return { record, seedKey: seedKeys[i], memory: memories.get(seedKeys[i]!), stored };
  });
}

async function loadPage(
  write: Write,
  links: SeedLinks,
  page: readonly Met[],
  overwrite: boolean,
  counts: SeedCounts,
): Promise<void> {
  const steps = { created: [] as [Met, Row][], updated: [] as [Met, Row][] };
  const hashesOf = ({ source }: PlannedRecord): Remembered['hashes'] =>
    Object.fromEntries(Object.entries(source).map(([name, value]) => [name, fingerprint(value)]));
  for (const met of page) {
    const { record, stored, memory } = met;
    const { mode } = record.dataset;
    const known =
      !overwrite && stored && memory?.recordId === String(stored[write.hooks.key])
        ? memory.hashes
        : undefined;
    // Only the fields whose seed has changed are written, so that users keep their edits to the rest.
    const changed =
      known && Object.keys(record.source).filter((name) => known[name] !== fingerprint(record.source[name]));
    if (mode === (stored ? 'ignore' : 'update') || changed?.length === 0) counts.skipped++;
    else
      steps[stored ? 'updated' : 'created'].push([
        met,
        changed ? Object.fromEntries(changed.map((name) => [name, record.values[name]])) : record.values,
      ]);
  }
  for (const action of ['created', 'updated'] as const) {
    const step = steps[action];
    const rows = await links.write(
      write,
      step.map(([{ record, stored }, data]) => ({ record, previous: stored ?? null, data })),
    );
    counts[action] += rows.length;
    const memories = rows.flatMap((row, i) => {
      const { seedKey, record } = step[i]![0];
      return seedKey === undefined
        ? []
        : [{ seedKey, recordId: String(row[write.hooks.key]), hashes: hashesOf(record) }];
    });
    await remember(
      write.session,
      memories,
      rows.length === 0 ? [] : step.flatMap(([{ memory }]) => memory?.seedKey ?? []),
    );
  }
}

function planFor(writer: Writer, datasets: readonly unknown[], { env, scope = {} }: SeedOptions): SeedPlan {
  if (!Array.isArray(datasets))
    throw invalidInput(`The seeds must be a list of datasets, not ${show(datasets)}.`);
  const objects = new Map([...writer.targets].map(([name, { hooks }]) => [name, hooks]));
  const fields = new Set([...objects.values()].flatMap((hooks) => [...hooks.fields.keys()]));
  for (const [name, value] of Object.entries(scope)) {
    if (!fields.has(name))
      throw invalidInput(`The scope names ${show(name)}, which no object has.${didYouMean(name, fields)}`);
    if (value === undefined || value === null || value === '')
      throw invalidInput(`The scope's ${name} has no value.`);
  }
  const plan = new SeedPlan(datasets, objects, { env, scope, now: writer.now() });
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
  writer: Writer,
  datasets: readonly unknown[],
  options: SeedOptions = {},
): Promise<SeedReport> {
  const { trx, onWarning } = writer.contexts.resolve({ trx: options.trx, onWarning: options.onWarning });
  const ctx: WriteContext = { ...SEED_CONTEXT, skipAutomations: true, source: 'seed' };
  const scope = options.scope ?? {};
  const plan = planFor(writer, datasets, options);
  let warnings!: Warnings;

  const load = async (session: Session): Promise<SeedReport> => {
    warnings = new Warnings(onWarning);
    const open = (name: string): Promise<Write> => writer.open(session, writer.target(name), ctx, warnings);
    const links = new SeedLinks(plan, scope, open);
    for (const name of new Set(plan.datasets.map(({ hooks }) => hooks.object.name).sort()))
      await lockName(session, `load ${name}`);
    await session.ensureOpen();
    await links.findOutside();

    const pages: [Write, Met[][]][] = [];
    for (const dataset of plan.datasets) {
      const write = Object.assign(await open(dataset.hooks.object.name), {
        isBatch: true,
        promised: () => true,
      });
      const met: Met[][] = [];
      for (let start = 0; start < dataset.records.length; start += PAGE)
        met.push(await meet(write, links, dataset.records.slice(start, start + PAGE), scope));
      assertSound(dataset);
      pages.push([write, met]);
    }
    const report: SeedReport = { created: 0, updated: 0, skipped: 0, datasets: [] };
    for (const [write, met] of pages) {
      const counts = { object: write.target.name, created: 0, updated: 0, skipped: 0 };
      for (const page of met) await loadPage(write, links, page, options.overwrite === true, counts);
      write.assertAccepted();
      report.datasets.push(counts);
      for (const action of ['created', 'updated', 'skipped'] as const) report[action] += counts[action];
    }
    await links.closeCycles();
    return report;
  };
  const report = await (options.dryRun
    ? rehearse((work) => writer.store.atomically(trx, work), load)
    : writer.store.atomically(trx, load));
  warnings.deliver(writer.logger);
  return report;
}
