// One dataset of seeds, checked and worked out as far as it can be with no database and no other dataset.
import type { Problem, SchemaProblem } from '../schema/errors.js';
import { isCel } from '../schema/expression.js';
import { holdsJson } from '../schema/object.js';
import { isBlank, isRow, type Row } from '../schema/row.js';
import { SeedShape, type SeedDataset, type SeedMode } from '../schema/seed.js';
import { shapeProblems } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import { holdsDecimals } from './cel-decimals.js';
import { fromCel } from './cel-values.js';
import { compileCel, describeCelError, type CelProgram } from './cel.js';
import type { CompiledObject } from './compile.js';
import { defaultNaturalKey, findLookups, keyText, type Lookup } from './natural-keys.js';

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
  readonly lookups: readonly Lookup[];
  readonly records: PlannedRecord[];
}

export class DatasetPlanner {
  private readonly programs = new Map<string, CelProgram>();

  constructor(
    private readonly objects: ReadonlyMap<string, CompiledObject>,
    private readonly scope: Readonly<Row>,
    private readonly now: Date,
  ) {}

  /** What is wrong with a dataset as a whole. */
  findFaults(given: unknown): SchemaProblem[] {
    const outline = isRow(given) && Array.isArray(given.records) ? { ...given, records: [] } : given;
    const faults = shapeProblems(SeedShape, outline);
    if (faults.length > 0) return faults;

    const dataset = given as SeedDataset<unknown>;
    const { object } = dataset;
    const compiled = this.objects.get(object);
    if (!compiled) {
      const hint = didYouMean(object, this.objects.keys());
      return [{ path: 'object', message: `There is no object ${show(object)}.${hint}` }];
    }
    for (const name of readKeyFields(dataset, compiled)) {
      const message = findKeyFault(compiled, name);
      if (message) return [{ path: 'externalId', message }];
    }
    return [];
  }

  /** Plans a dataset that has no faults. */
  plan(given: SeedDataset<unknown>, position: number): PlannedDataset {
    const compiled = this.objects.get(given.object)!;
    const dataset: PlannedDataset = {
      position,
      compiled,
      mode: given.mode ?? 'upsert',
      keyFields: readKeyFields(given, compiled),
      lookups: findLookups(compiled, this.objects),
      records: [],
    };
    const scope = Object.fromEntries(
      Object.entries(this.scope).filter(([name]) => compiled.fields.has(name)),
    );
    for (const [index, source] of given.records.entries()) {
      dataset.records.push(this.planRecord(dataset, index, source, scope));
    }
    return dataset;
  }

  private planRecord(dataset: PlannedDataset, index: number, source: unknown, scope: Row): PlannedRecord {
    const { compiled, keyFields, mode } = dataset;
    if (!isRow(source)) {
      const { problems } = compiled.prepare(null, source, {});
      return { dataset, index, source: {}, values: {}, key: undefined, problems };
    }
    const problems: Problem[] = [];
    const values: Row = { ...source, ...scope };
    for (const field in values) {
      if (typeof values[field] === 'object')
        values[field] = this.evaluate(compiled, field, values[field], problems);
    }

    const unfixed = keyFields.find((name) => isBlank(values[name]) || isCel(source[name]));
    if (unfixed !== undefined && mode !== 'insert') {
      const message = `${unfixed} is the natural key, so it needs a fixed value. Give it one, or name other fields in externalId.`;
      problems.push({ field: unfixed, code: 'missing_natural_key', message });
    }
    const keyValues = keyFields.map((name) => values[name]);
    const key = unfixed === undefined ? keyText(compiled, keyFields, keyValues) : undefined;
    return { dataset, index, source, values, key, problems };
  }

  private evaluate({ fields }: CompiledObject, field: string, value: unknown, problems: Problem[]): unknown {
    if (!isCel(value)) return value;
    const target = fields.get(field);
    const decimal = target !== undefined && holdsDecimals(target);
    const key = `${decimal} ${value.source}`;
    try {
      if (!this.programs.has(key)) this.programs.set(key, compileCel(value, { decimal }));
      return fromCel(this.programs.get(key)!.evaluate({ now: this.now }), target);
    } catch (error) {
      const reason = describeCelError(error).replace(/\.?$/, '.');
      problems.push({ field, code: 'invalid_expression', message: `The CEL for ${field} fails: ${reason}` });
      return undefined;
    }
  }
}

function readKeyFields({ externalId }: SeedDataset<unknown>, compiled: CompiledObject): readonly string[] {
  return externalId === undefined ? defaultNaturalKey(compiled.object) : [externalId].flat();
}

function findKeyFault({ object, fields }: CompiledObject, name: string): string | undefined {
  const field = fields.get(name);
  if (!field)
    return `${show(name)} is not a stored field of ${object.name}.${didYouMean(name, fields.keys())}`;
  return holdsJson(field.kind) ? `${name} holds JSON, so it cannot be a key.` : undefined;
}
