import { ValidationError, type Problem } from '../schema/errors.js';
import type { Spelled } from '../schema/infer.js';
import { findStateFields, keyOf, type CheckedObject, type ObjectDefinition } from '../schema/object.js';
import { isBlank, isRow, sameValue, type Key, type Row } from '../schema/row.js';
import type { WriteEvent } from '../schema/rule.js';
import type { CompiledRule } from './compile-rules.js';
import type { ComputedField, ReadableFields } from './computed-field.js';
import { computedFields, emptyDraft, eventOf, toProblem, type Draft } from './draft.js';
import { assertHas, takeGivenRecords } from './given-records.js';
import { findGovernedFields, type GovernedField } from './governed-field.js';
import { checkHookContext, type DraftContext, type HookContext } from './hook-context.js';
import { loadObject, type LoadedObject } from './load-object.js';
import { mergeNeeds, needsAny, needsAnyOf, type Needs } from './needs.js';
import { Preparer, REQUIRED, type CompiledField } from './prepare.js';
import { isSummary, type Summary } from './summary.js';

/** An accepted write. */
export interface Verdict {
  /** What to store: checked, with defaults and stamps, and without what was stripped. */
  values: Row;
  warnings: Problem[];
}

/** An object's checks, as pure and synchronous functions. Every way of writing or linting calls these. */
export class CompiledObject {
  readonly object: CheckedObject;
  /** The name of the primary key. */
  readonly key: string;
  readonly fields: ReadonlyMap<string, CompiledField>;
  /** Its formulas and its summaries. */
  readonly computed: ReadonlyMap<string, ComputedField>;
  readonly summaries: ReadonlyMap<string, Summary>;
  /** All of its fields, as an expression reads them. */
  readonly readable: ReadableFields;
  /** Whether its definition has anything to be checked against other objects. */
  readonly namesOtherObjects: boolean;
  /** For each event, what its rules read besides the record's own row. */
  readonly needs: Readonly<Record<WriteEvent, Needs>>;
  /** Whether any rule reads more than the record's own row. */
  readonly readsOtherRecords: boolean;
  readonly judgesDeletes: boolean;
  /** The fields that a machine governs. */
  readonly stateFields: readonly string[];
  /** The stored fields that a verdict on an update can rest on, besides those that it writes. */
  readonly reads: readonly string[];
  /** The stored fields that a verdict on a delete can rest on. */
  readonly deleteReads: readonly string[];
  /** Whether the verdict on a new record can rest on its key. */
  readonly judgesKey: boolean;
  /** The columns in which its lifecycles count a record's changes. */
  readonly versions: readonly string[];
  private readonly preparer: Preparer;
  private readonly governed: readonly GovernedField[];
  private readonly rules: Readonly<Record<WriteEvent, readonly CompiledRule[]>>;

  constructor({ object, fields, computed, rules, readsTargets }: LoadedObject) {
    this.object = object;
    this.key = keyOf(object);
    this.fields = fields;
    this.stateFields = findStateFields(object);
    this.preparer = new Preparer(object, fields);
    this.governed = findGovernedFields(object);
    this.computed = computed;
    this.summaries = new Map(
      [...computed].filter((entry): entry is [string, Summary] => isSummary(entry[1])),
    );
    this.readable = { fields, computed: { names: [...computed.keys()], get: (name) => computed.get(name) } };
    this.namesOtherObjects = readsTargets || this.summaries.size > 0;
    this.rules = forEachEvent((event) => rules.filter((rule) => rule.events.includes(event)));
    this.needs = forEachEvent((event) => mergeNeeds(this.rules[event].map((rule) => rule.needs)));
    this.readsOtherRecords = rules.some((rule) => needsAny(rule.needs));
    this.judgesDeletes = this.rules.delete.length > 0;
    this.judgesKey =
      Object.hasOwn(object.fields, this.key) || this.rules.insert.some((rule) => readsAny(rule, [this.key]));
    this.versions = this.governed.map((field) => field.version);
    const readByRules = this.rules.update.flatMap((rule) => rule.reads);
    this.reads = [...new Set([...this.stateFields, ...this.versions, ...readByRules])];
    this.deleteReads = [...new Set(this.rules.delete.flatMap((rule) => rule.reads))];
  }

  /** Judges a new record. Throws a `ValidationError` if it is refused. */
  readonly beforeInsert = (data: unknown, ctx?: HookContext): Verdict =>
    this.verdict(null, data, checkHookContext(ctx));

  /** Judges a patch to a stored record. Throws a `ValidationError` if it is refused. */
  readonly beforeUpdate = (previous: object, patch: unknown, ctx?: HookContext): Verdict =>
    this.verdict((previous as Row | null) ?? {}, patch, checkHookContext(ctx));

  /** Judges the delete of a stored record. Throws a `ValidationError` if it is refused. */
  readonly beforeDelete = (record: object, ctx?: HookContext): Pick<Verdict, 'warnings'> => {
    const checked = checkHookContext(ctx);
    const stored = (record as Row | null) ?? {};
    assertHas(stored, this.deleteReads, `${this.object.name}: the stored record`);
    const { warnings } = this.decide(this.prepareDelete(stored, checked), checked);
    return { warnings };
  };

  prepareDelete(record: Row, ctx: DraftContext): Draft {
    return { ...emptyDraft(record, ctx), event: 'delete' };
  }

  /** A stored row with its formulas and its summaries, as a caller reads it. */
  complete(previous: Row, summaries: Row, now: Date): Row {
    const record = { ...previous };
    for (const [name, field] of this.computed) record[name] = field.valueIn({ previous, summaries, now });
    return record;
  }

  /** The first half of a verdict: checks each value, strips, fills defaults and stamps. It never throws. */
  prepare(previous: Row | null, data: unknown, ctx: DraftContext, supplied?: Row): Draft {
    const draft = this.preparer.prepare(previous, data, ctx, supplied);
    if (this.governed.length > 0 && isRow(data)) {
      for (const field of this.governed) field.prepare(draft, ctx);
    }
    return draft;
  }

  /**
   * Raises each lifecycle's version if a prepared update changes a value. An expression is taken to, and so is a
   * value that `previous` lacks. A move has raised its own lifecycle's version already, to the same number.
   */
  countEdit(draft: Draft): void {
    const { previous, values } = draft;
    if (this.governed.length === 0 || !previous) return;
    const isEdited = (name: string): boolean =>
      (previous[name] === undefined || !sameValue(values[name], previous[name])) && !this.isBookkeeping(name);
    if (!Object.keys(values).some(isEdited)) return;
    for (const field of this.governed) field.raiseVersion(draft);
  }

  /** Whether a column only keeps track of writes, so that a change to it alone is no edit of the record. */
  isBookkeeping(name: string): boolean {
    if (this.fields.get(name)?.audit) return true;
    return this.governed.some(({ version, changedAt }) => name === version || name === changedAt);
  }

  /** Checks the values of a stored record. Nothing is being written, so no state moves and nothing is filled in. */
  prepareStored(record: Row, ctx: DraftContext): Draft {
    return this.preparer.prepare({ [this.key]: record[this.key] }, record, ctx);
  }

  /** The second half: runs the rules, but for those that read a value which the database has yet to compute. */
  judge(draft: Draft): void {
    const waiting = computedFields(draft);
    this.run(draft, waiting && ((rule) => !readsAny(rule, waiting)));
  }

  /**
   * Judges a stored record. A rule that reads only its targets, such as one that freezes the lines of a sent invoice,
   * says when it may be written and nothing of what it may hold.
   */
  judgeAsItStands(draft: Draft): void {
    this.run(draft, ({ reads, needs }) => {
      const lookups = needs.related.map(({ lookup }) => lookup);
      return (
        lookups.length === 0 || needs.summaries.length > 0 || reads.some((name) => !lookups.includes(name))
      );
    });
  }

  /** Whether the database has yet to compute a declared field other than the key, so that only a write gives the verdict. */
  awaitsValues(draft: Draft): boolean {
    return computedFields(draft)?.some((name) => name !== this.key && this.fields.has(name)) === true;
  }

  /** Finishes a verdict on the row that resulted: checks the computed values, and runs the rules that waited. */
  resolve(draft: Draft, result: Row): void {
    const waiting = computedFields(draft);
    if (!waiting) return;
    for (const name of waiting) {
      const field = this.fields.get(name);
      draft.values[name] = result[name];
      if (!field || draft.reported?.includes(name)) continue;
      this.preparer.take(draft, field, result[name]);
      if (field.required && !draft.previous && isBlank(result[name]))
        draft.problems.push(toProblem(name, REQUIRED));
    }
    for (const field of this.governed) {
      if (waiting.includes(field.name)) field.resolve(draft);
    }
    const reported = draft.reported ?? [];
    this.run(draft, (rule) => readsAny(rule, waiting) && !readsAny(rule, reported));
  }

  /** Runs just the rules that read any of these summaries, or these lookups' targets. */
  judgeReadersOf(draft: Draft, names: readonly string[]): void {
    draft.postponed &&= draft.postponed.filter((name) => !names.includes(name));
    this.run(draft, (rule) => needsAnyOf(rule.needs, names));
  }

  /** Closes a verdict. Under `enforce: 'report'` the problems become warnings. A draft that still has any is refused. */
  conclude(draft: Draft): void {
    if (draft.problems.length === 0 || this.object.enforce !== 'report' || draft.unwritable) return;
    draft.reported = draft.problems.map((problem) => problem.field);
    draft.warnings.push(...draft.problems.splice(0));
  }

  private verdict(previous: Row | null, data: unknown, ctx: DraftContext): Verdict {
    const draft = this.prepare(previous, data, ctx);
    this.countEdit(draft);
    return this.decide(draft, ctx);
  }

  /** Judges a prepared draft against the records that `ctx` gives. Throws a `ValidationError` if it is refused. */
  decide(draft: Draft, ctx: HookContext): Verdict {
    if (this.readsOtherRecords) takeGivenRecords(this, draft, this.needs[eventOf(draft)], ctx);
    this.judge(draft);
    this.conclude(draft);
    if (draft.problems.length === 0) return { values: draft.values, warnings: draft.warnings };
    const id = draft.previous?.[this.key] as Key | undefined;
    throw new ValidationError(this.object.name, draft.problems, { id });
  }

  private run(draft: Draft, isDue: ((rule: CompiledRule) => boolean) | undefined): void {
    const { problems, previous } = draft;
    const invalidFields = problems.length > 0 ? problems.map((problem) => problem.field) : undefined;
    // What is not a record at all has no values for a rule to read.
    if (draft.unwritable && invalidFields?.includes('_record')) return;
    const unknown = draft.transition?.unknown;
    for (const rule of this.rules[eventOf(draft)]) {
      if (unknown && readsAny(rule, unknown)) continue;
      if (isDue && !isDue(rule)) continue;
      if (draft.postponed && needsAnyOf(rule.needs, draft.postponed)) continue;
      // A verdict on a value that has been refused already would only repeat or obscure that refusal.
      if (invalidFields && readsAny(rule, invalidFields)) continue;
      if (!rule.blocks && previous && this.touchesOnlySystemColumns(draft)) continue;
      const problem = rule.judge(draft);
      if (problem) (rule.blocks ? problems : draft.warnings).push(problem);
    }
  }

  private touchesOnlySystemColumns({ values, event, previousSummaries }: Draft): boolean {
    if (event === 'delete' || previousSummaries) return false;
    for (const name in values) {
      const field = this.fields.get(name);
      if (!field?.audit && !field?.definition.system) return false;
    }
    return true;
  }
}

function forEachEvent<T>(build: (event: WriteEvent) => T): Record<WriteEvent, T> {
  return { insert: build('insert'), update: build('update'), delete: build('delete') };
}

const readsAny = (rule: CompiledRule, fields: readonly string[]): boolean =>
  rule.reads.some((field) => fields.includes(field));

const cache = new WeakMap<object, CompiledObject>();

/** The hooks of an object. A definition that was not made by `ObjectSchema.create` is checked first. */
export function compile(object: ObjectDefinition): CompiledObject {
  let compiled = cache.get(object);
  if (!compiled) {
    compiled = new CompiledObject(loadObject(object));
    cache.set(compiled.object, compiled);
  }
  return compiled;
}

export const ObjectSchema = {
  /** Checks a definition, and gives it back frozen. Throws a `SchemaError` that names every fault. */
  create<const O extends ObjectDefinition>(definition: O & NoInfer<Spelled<O>>): O {
    return compile(definition).object as O;
  },
};
