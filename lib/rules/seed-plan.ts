import { SYSTEM_ACTOR } from '../schema/actor.js';
import type { Problem, SchemaProblem } from '../schema/errors.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import type { SeedDataset } from '../schema/seed.js';
import { didYouMean, show } from '../schema/wording.js';
import type { CompiledObject } from './compile.js';
import { defaultNaturalKey, keyText, referencesIn, showReference, type Lookup } from './natural-keys.js';
import { DatasetPlanner, type PlannedDataset, type PlannedRecord } from './seed-dataset.js';

/** Past this many records, looking for a near name would take longer than the rest of the check. */
const MOST_SUGGESTED = 2000;
/** Past this many, the load is refused whatever the other records hold, and their problems would only fill memory. */
const MOST_PATCH_PROBLEMS = 20_000;

export interface SeedPlanOptions {
  readonly env?: string;
  readonly scope?: Readonly<Row>;
  readonly now: Date;
}

/** Seeds are written as the system, in any state, with the audit values that they give. */
export const SEED_CONTEXT = { actor: SYSTEM_ACTOR, skipStateMachine: true, preserveAudit: true } as const;

/** The environments that a dataset names. None means all. */
export const environmentsOf = (dataset: unknown): unknown[] =>
  isRow(dataset) ? [dataset.env ?? []].flat() : [];

/** What loading and linting share: which datasets apply, in what order, and which record a reference names. */
export class SeedPlan {
  /** Those that apply, each after the datasets that it points to, where no cycle prevents it. */
  readonly datasets: readonly PlannedDataset[];
  /** The faults of datasets as a whole. Those datasets are left out. */
  readonly faults: (SchemaProblem & { position: number })[] = [];
  /** Each object's records, by the text of their natural keys and of the ids that they give. */
  private readonly recordsByKey = new Map<CompiledObject, Map<string, PlannedRecord>>();

  constructor(
    given: readonly unknown[],
    objects: ReadonlyMap<string, CompiledObject>,
    { env, scope = {}, now }: SeedPlanOptions,
  ) {
    const planner = new DatasetPlanner(objects, scope, now);
    const datasets: PlannedDataset[] = [];
    for (const [position, dataset] of given.entries()) {
      const faults = planner.findFaults(dataset);
      for (const fault of faults) this.faults.push({ ...fault, position });
      if (faults.length > 0 || !appliesTo(dataset, env)) continue;
      datasets.push(planner.plan(dataset as SeedDataset<unknown>, position));
    }
    let patchProblems = 0;
    for (const { mode, records } of datasets) {
      for (const record of records) {
        if (mode === 'update' && patchProblems <= MOST_PATCH_PROBLEMS) patchProblems += checkPatch(record);
        this.register(record);
      }
    }
    this.datasets = inLoadOrder(datasets);
  }

  /** The fields by which lookups name the records of an object. */
  findNaturalKey(target: CompiledObject): readonly string[] {
    const dataset = this.datasets.find(({ compiled }) => compiled === target);
    return dataset?.keyFields ?? defaultNaturalKey(target.object);
  }

  /** The seed record that a natural key, or an id, names. */
  find(target: CompiledObject, reference: unknown): PlannedRecord | undefined {
    const records = this.recordsByKey.get(target);
    if (!records) return undefined;
    const parts = [reference].flat();
    for (const { compiled, keyFields } of this.datasets) {
      if (compiled !== target || keyFields.length !== parts.length) continue;
      const found = records.get(keyText(target, keyFields, parts));
      if (found) return found;
    }
    return records.get(keyText(target, [target.key], parts));
  }

  /** The same, unless that record only updates a row which must be there already. */
  findCreated(target: CompiledObject, reference: unknown): PlannedRecord | undefined {
    const record = this.find(target, reference);
    return record?.dataset.mode === 'update' ? undefined : record;
  }

  unknownReference({ field, target }: Lookup, reference: unknown): Problem {
    const keyFields = this.findNaturalKey(target);
    const names = this.datasets
      .filter(({ compiled, records }) => compiled === target && records.length <= MOST_SUGGESTED)
      .flatMap(({ records }) => records.map(({ values }) => values[keyFields[0]!]))
      .filter((name) => typeof name === 'string');
    const hint = didYouMean(reference, names);
    const message = `${field} names no one ${target.object.name} by its ${keyFields.join(' + ')}: ${showReference(reference)}.${hint}`;
    return { field, code: 'reference_not_found', message };
  }

  /** Lets references find a record, and refuses it if another has its natural key. */
  private register(record: PlannedRecord): void {
    const { dataset, key, values, problems } = record;
    const { compiled, keyFields, mode } = dataset;
    const records = this.recordsByKey.get(compiled) ?? new Map<string, PlannedRecord>();
    this.recordsByKey.set(compiled, records);

    const twin = key === undefined ? undefined : records.get(key);
    if (twin && mode !== 'insert') {
      const shown = keyFields.map((name) => show(values[name])).join(' + ');
      const message = `The natural key ${shown} is also that of ${describePlace(twin, record)}.`;
      problems.push({ field: keyFields[0]!, code: 'duplicate_natural_key', message });
    }
    if (key !== undefined && !twin) records.set(key, record);
    const id = values[compiled.key];
    if (id != null) records.set(keyText(compiled, [compiled.key], [id]), record);
  }
}

/** Values for a dataset's object, with an id in place of each reference. */
export function withIds(
  { lookups }: PlannedDataset,
  values: Row,
  findId: (lookup: Lookup, reference: unknown) => Key,
): Row {
  const data = { ...values };
  for (const lookup of lookups) {
    const ids = referencesIn(lookup, values[lookup.field]).map((reference) => findId(lookup, reference));
    if (ids.length > 0) data[lookup.field] = lookup.isMultiple ? ids : ids[0];
  }
  return data;
}

/** Says where a record is, in a message about another. */
export function describePlace(record: PlannedRecord, seenFrom: PlannedRecord): string {
  return record.dataset === seenFrom.dataset ? `records[${record.index}]` : 'a record of another dataset';
}

function appliesTo(dataset: unknown, env: string | undefined): boolean {
  const environments = environmentsOf(dataset);
  return environments.length === 0 || environments.includes(env);
}

/** A record that only updates may have no row to update, and its values must be valid all the same. Gives how many problems it has. */
function checkPatch({ dataset, values, problems }: PlannedRecord): number {
  const patch = withIds(dataset, values, () => 1);
  problems.push(...dataset.compiled.prepare({}, patch, SEED_CONTEXT).problems);
  return problems.length;
}

/**
 * Puts each dataset after those that it points to. A cycle is best broken at lookups that can be left empty
 * for a while, and at worst at one that is part of a natural key.
 */
function inLoadOrder(datasets: readonly PlannedDataset[]): PlannedDataset[] {
  const waiting = [...datasets];
  const waitingCounts = new Map<CompiledObject, number>();
  const countWaiting = (object: CompiledObject): number => waitingCounts.get(object) ?? 0;
  for (const { compiled } of waiting) waitingCounts.set(compiled, countWaiting(compiled) + 1);
  const costOfGoingNext = (dataset: PlannedDataset): number => {
    const unmet = dataset.lookups
      .filter(({ target }) => countWaiting(target) > (target === dataset.compiled ? 1 : 0))
      .map(({ field }) => dataset.compiled.fields.get(field)!);
    if (unmet.some(({ name }) => dataset.keyFields.includes(name))) return 3;
    if (unmet.some(({ required }) => required)) return 2;
    return unmet.length > 0 ? 1 : 0;
  };
  const ordered: PlannedDataset[] = [];
  while (waiting.length > 0) {
    const costs = waiting.map(costOfGoingNext);
    const next = waiting.splice(costs.indexOf(Math.min(...costs)), 1)[0]!;
    waitingCounts.set(next.compiled, countWaiting(next.compiled) - 1);
    ordered.push(next);
  }
  return ordered;
}
