import { SYSTEM_ACTOR } from '../schema/actor.js';
import { messageOf, type Problem, type SchemaProblem } from '../schema/errors.js';
import { isCel } from '../schema/expression.js';
import { holdsJson, keyOf, uniqueKeys, type CheckedObject } from '../schema/object.js';
import { isBlank, isRow, Refusal, type Key, type Row } from '../schema/row.js';
import { SeedShape, type SeedDataset, type SeedMode } from '../schema/seed.js';
import { shapeProblems } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import { fromCel } from './cel-values.js';
import { compileCel, type CelProgram } from './cel.js';
import type { CompiledObject } from './compile.js';

/** Past this many records, looking for a near name would take longer than the rest of the check. */
const MOST_SUGGESTED = 2000;

/** One seed record, worked out as far as it can be with no database. */
export interface PlannedRecord {
  readonly dataset: PlannedDataset;
  readonly index: number;
  /** As its author wrote it. */
  readonly source: Row;
  /** With CEL evaluated and the scope added. Lookups still hold natural keys. */
  readonly values: Row;
  /** Its natural key as text. One that is only ever inserted may have none. */
  readonly key: string | undefined;
  readonly problems: Problem[];
}

export interface PlannedDataset {
  /** Its place in the list that was given. */
  readonly position: number;
  readonly compiled: CompiledObject;
  readonly mode: SeedMode;
  readonly keyFields: readonly string[];
  readonly records: PlannedRecord[];
}

export interface SeedPlanOptions {
  readonly env?: string;
  readonly scope?: Readonly<Row>;
  readonly now: Date;
}

/** Seeds are written as the system, in any state, with the audit values that they give. */
export const SEED_CONTEXT = { actor: SYSTEM_ACTOR, skipStateMachine: true, preserveAudit: true } as const;

/** The natural key of an object that no dataset names one for. */
function defaultNaturalKey(object: CheckedObject): readonly string[] {
  const named = ['name', object.nameField].find(
    (name) => typeof name === 'string' && Object.hasOwn(object.fields, name),
  );
  return typeof named === 'string' ? [named] : (uniqueKeys(object)[0] ?? [keyOf(object)]);
}

/** The environments that a dataset names. None means all. */
export const environmentsOf = (dataset: unknown): unknown[] =>
  isRow(dataset) ? [dataset.env ?? []].flat() : [];

/** What loading and linting share: which datasets apply, in what order, and what each record's values and key are. */
export class SeedPlan {
  /** Those that apply, each after the datasets that it points to, where no cycle prevents it. */
  readonly datasets: PlannedDataset[] = [];
  /** The faults of datasets as a whole. Those datasets are left out. */
  readonly faults: (SchemaProblem & { position: number })[] = [];
  private readonly byKey = new Map<CompiledObject, Map<string, PlannedRecord>>();
  private readonly lookups = new Map<CompiledObject, (readonly [string, CompiledObject])[]>();
  private readonly programs = new Map<string, CelProgram>();

  constructor(
    given: readonly unknown[],
    private readonly objects: ReadonlyMap<string, CompiledObject>,
    private readonly options: SeedPlanOptions,
  ) {
    const waiting = given.flatMap((dataset, position) => this.plan(dataset, position) ?? []);
    while (waiting.length > 0) {
      const awaits = (dataset: PlannedDataset, only?: readonly string[]): boolean =>
        this.lookupsOf(dataset.compiled).some(
          ([field, target]) =>
            (!only || only.includes(field)) &&
            waiting.some((other) => other !== dataset && other.compiled === target),
        );
      const free = waiting.findIndex((dataset) => !awaits(dataset));
      const next =
        free >= 0
          ? free
          : Math.max(
              0,
              waiting.findIndex((dataset) => !awaits(dataset, dataset.keyFields)),
            );
      this.datasets.push(...waiting.splice(next, 1));
    }
  }

  /** The fields that point to a registered object, each with that object. */
  lookupsOf(compiled: CompiledObject): (readonly [field: string, target: CompiledObject])[] {
    if (!this.lookups.has(compiled)) {
      const all = [...compiled.fields.values()].map(
        ({ name, definition }) => [name, this.objects.get(definition.reference ?? '')] as const,
      );
      this.lookups.set(
        compiled,
        all.filter((entry): entry is [string, CompiledObject] => entry[1] !== undefined),
      );
    }
    return this.lookups.get(compiled)!;
  }

  /** A record's values, with an id in place of each natural key. */
  withIds(
    compiled: CompiledObject,
    values: Row,
    idOf: (field: string, target: CompiledObject, reference: unknown) => Key,
  ): Row {
    let data = values;
    for (const [field, target] of this.lookupsOf(compiled)) {
      const ids = this.referencesIn(compiled, field, values[field]).map((reference) =>
        idOf(field, target, reference),
      );
      if (ids.length > 0)
        data = { ...data, [field]: compiled.fields.get(field)!.kind === 'references' ? ids : ids[0] };
    }
    return data;
  }

  /** A natural key as one text. */
  nameOf(reference: unknown): string {
    return [reference]
      .flat()
      .map((part) => (typeof part === 'string' ? JSON.stringify(part) : show(part)))
      .join(' + ');
  }

  unknownReference(field: string, target: CompiledObject, reference: unknown): Problem {
    const keyFields = this.naturalKeyOf(target);
    const names = this.datasets.flatMap(({ compiled, records }) =>
      compiled === target && records.length <= MOST_SUGGESTED ? records : [],
    );
    const hint = didYouMean(
      reference,
      names.map(({ values }) => values[keyFields[0]!]).filter((name) => typeof name === 'string'),
    );
    const message = `${field} names no one ${target.object.name} by its ${keyFields.join(' + ')}: ${this.nameOf(reference)}.${hint}`;
    return { field, code: 'reference_not_found', message };
  }

  /** The fields by which lookups name the records of an object. */
  naturalKeyOf(compiled: CompiledObject): readonly string[] {
    return (
      this.datasets.find((dataset) => dataset.compiled === compiled)?.keyFields ??
      defaultNaturalKey(compiled.object)
    );
  }

  /** The natural keys that a lookup's value holds. A key of several fields is a list. */
  referencesIn(compiled: CompiledObject, field: string, value: unknown): unknown[] {
    if (value === undefined || value === null || value === '') return [];
    return compiled.fields.get(field)!.kind === 'references' && Array.isArray(value) ? value : [value];
  }

  /** The seed record that a natural key, or an id, names. */
  find(target: CompiledObject, reference: unknown): PlannedRecord | undefined {
    const known = this.byKey.get(target);
    const parts = [reference].flat();
    for (const { compiled, keyFields } of known ? this.datasets : []) {
      const found =
        compiled === target &&
        keyFields.length === parts.length &&
        known!.get(keyText(target, keyFields, parts));
      if (found) return found;
    }
    return known?.get(keyText(target, [target.key], parts));
  }

  private plan(given: unknown, position: number): PlannedDataset | undefined {
    const refuse = (path: string, message: string): undefined =>
      void this.faults.push({ position, path, message });
    const faults = shapeProblems(
      SeedShape,
      isRow(given) && Array.isArray(given.records) ? { ...given, records: [] } : given,
    );
    for (const { path, message } of faults) refuse(path, message);
    if (faults.length > 0) return undefined;
    const { object, records, externalId, mode = 'upsert' } = given as SeedDataset<unknown>;
    const compiled = this.objects.get(object);
    if (!compiled)
      return refuse(
        'object',
        `There is no object ${show(object)}.${didYouMean(object, this.objects.keys())}`,
      );
    const keyFields = externalId === undefined ? defaultNaturalKey(compiled.object) : [externalId].flat();
    for (const name of keyFields) {
      const kind = compiled.fields.get(name)?.kind;
      if (!kind)
        return refuse(
          'externalId',
          `${show(name)} is not a stored field of ${object}.${didYouMean(name, compiled.fields.keys())}`,
        );
      if (holdsJson(kind)) return refuse('externalId', `${name} holds JSON, so it cannot be a key.`);
    }
    const environments = environmentsOf(given);
    if (environments.length > 0 && !environments.includes(this.options.env)) return undefined;

    const dataset: PlannedDataset = { position, compiled, mode, keyFields, records: [] };
    const scope = Object.fromEntries(
      Object.entries(this.options.scope ?? {}).filter(([name]) => compiled.fields.has(name)),
    );
    for (const [index, record] of records.entries())
      dataset.records.push(this.record(dataset, index, record, scope));
    return dataset;
  }

  private record(dataset: PlannedDataset, index: number, source: unknown, scope: Row): PlannedRecord {
    const { compiled, keyFields, mode } = dataset;
    if (!isRow(source))
      return {
        dataset,
        index,
        source: {},
        values: {},
        key: undefined,
        problems: compiled.prepare(null, source, {}).problems,
      };
    const problems: Problem[] = [];
    const values: Row = { ...source, ...scope };
    for (const field in values)
      if (typeof values[field] === 'object') values[field] = this.evaluate(field, values[field], problems);

    const unusable = keyFields.find((name) => isBlank(values[name]) || isCel(source[name]));
    const key =
      unusable === undefined
        ? keyText(
            compiled,
            keyFields,
            keyFields.map((name) => values[name]),
          )
        : undefined;
    const record = { dataset, index, source, values, key, problems };
    if (unusable !== undefined && mode !== 'insert') {
      const message = `${unusable} is the natural key, so it needs a fixed value. Give it one, or name other fields in externalId.`;
      problems.push({ field: unusable, code: 'missing_natural_key', message });
    }
    // It may have no row to update, and its values must be valid all the same.
    if (mode === 'update')
      problems.push(
        ...compiled.prepare(
          {},
          this.withIds(compiled, values, () => 1),
          SEED_CONTEXT,
        ).problems,
      );
    const known = this.byKey.get(compiled) ?? this.byKey.set(compiled, new Map()).get(compiled)!;
    const twin = key === undefined ? undefined : known.get(key);
    if (twin && mode !== 'insert') {
      const where = twin.dataset === dataset ? `records[${twin.index}]` : 'a record of another dataset';
      const message = `The natural key ${keyFields.map((name) => show(values[name])).join(' + ')} is also that of ${where}.`;
      problems.push({ field: keyFields[0]!, code: 'duplicate_natural_key', message });
    } else if (key !== undefined && !twin) known.set(key, record);
    if (values[compiled.key] != null)
      known.set(keyText(compiled, [compiled.key], [values[compiled.key]]), record);
    return record;
  }

  private evaluate(field: string, value: unknown, problems: Problem[]): unknown {
    if (!isCel(value)) return value;
    try {
      if (!this.programs.has(value.source)) this.programs.set(value.source, compileCel(value, {}));
      return fromCel(this.programs.get(value.source)!.evaluate({ now: this.options.now }));
    } catch (error) {
      const reason = messageOf(error).split('\n', 1)[0]!.replace(/\.?$/, '.');
      problems.push({ field, code: 'invalid_expression', message: `The CEL for ${field} fails: ${reason}` });
      return undefined;
    }
  }
}

/** One text for values that their fields would store alike, such as `1` and `'1.0'`. */
function keyText(compiled: CompiledObject, fields: readonly string[], values: readonly unknown[]): string {
  const part = (name: string, i: number): string => {
    const checked = compiled.fields.get(name)!.check(values[i]);
    const value = checked instanceof Refusal ? values[i] : checked;
    if (typeof value !== 'object') return `${name}=${String(value)}`;
    return `${name}=${Array.isArray(value) ? value.flat().map(show).join() : show(value)}`;
  };
  return fields.length === 1 ? part(fields[0]!, 0) : fields.map(part).join('\0');
}
