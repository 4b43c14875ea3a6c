import { actorIdOf } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import type { CheckedObject, StoredField } from '../schema/object.js';
import { SqlValue, integerAsText, isBlank, isRow, Refusal, sameValue, type Row } from '../schema/row.js';
import { withoutMicros } from '../schema/time.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Default } from './defaults.js';
import { emptyDraft, toProblem, type Draft } from './draft.js';
import type { ValueCheck } from './field-checks.js';
import type { DraftContext } from './hook-context.js';
import { decideTreatment } from './readonly.js';

/** A stored field, with what was compiled for it. */
export interface CompiledField extends StoredField {
  readonly check: ValueCheck;
  readonly fallback: Default | undefined;
  readonly protected: boolean;
  readonly required: boolean;
}

export const REQUIRED = new Refusal('required', 'is required.');

/** Turns a caller's data into the values to write: checks each, strips, fills defaults and stamps. */
export class Preparer {
  private readonly filledOnInsert: CompiledField[];
  /** The rows of a batch share one instant, so it is formatted once. */
  private stamp = { ms: NaN, iso: '' };

  constructor(
    private readonly object: CheckedObject,
    private readonly fields: ReadonlyMap<string, CompiledField>,
  ) {
    this.filledOnInsert = [...fields.values()].filter((field) => field.fallback ?? field.required);
  }

  /** `supplied` holds what the table itself gives to columns that an insert leaves out. */
  prepare(previous: Row | null, data: unknown, ctx: DraftContext, supplied?: Row): Draft {
    const draft = emptyDraft(previous, ctx);
    if (!isRow(data)) {
      const message = `A record must be an object of field values, not ${show(data)}.`;
      draft.problems.push({ field: '_record', code: 'invalid_type', message });
      draft.unwritable = true;
      return draft;
    }
    let unpreserved: string[] | undefined;
    for (const name of Object.keys(data)) {
      const value = data[name];
      if (value === undefined) continue;
      const field = this.fields.get(name);
      if (!field) {
        this.takeUndeclared(draft, name, value);
        continue;
      }
      const treatment = field.protected ? decideTreatment(field, previous === null, ctx) : 'kept';
      if (treatment === 'kept') this.take(draft, field, value);
      else if (treatment === 'unpreserved') (unpreserved ??= []).push(name);
      else if (!isStoredValue(field, value, previous)) draft.warnings.push(dropped(name));
    }
    if (unpreserved) draft.warnings.push(notPreserved(this.object.name, unpreserved));
    if (this.object.systemFields !== false) this.stampAudit(draft);
    if (previous !== null) return draft;
    if (ctx.isStored !== true) this.fill(draft, supplied);
    this.checkRequired(draft);
    return draft;
  }

  /** Checks a value and puts it in the draft. A refused one stays as given, for `enforce: 'report'`. */
  take(draft: Draft, field: CompiledField, value: unknown): void {
    const { name } = field;
    const checked = value instanceof SqlValue ? value : field.check(value);
    if (checked instanceof Refusal) {
      const given = field.kind === 'option' ? integerAsText(value) : value;
      draft.values[name] = given;
      // A stored option that the schema has since dropped may be saved again as it is.
      const unchanged = checked.code === 'invalid_option' && sameValue(given, draft.previous?.[name]);
      if (!unchanged) draft.problems.push(toProblem(name, checked));
      return;
    }
    // A Date that was read from the row, and is saved again, must not cost it its microseconds.
    const stored = field.kind === 'datetime' ? draft.previous?.[name] : undefined;
    draft.values[name] = stored !== undefined && checked === withoutMicros(stored) ? stored : checked;
    if (field.required && draft.previous && isBlank(checked)) draft.problems.push(toProblem(name, REQUIRED));
  }

  private takeUndeclared(draft: Draft, name: string, value: unknown): void {
    if (Object.hasOwn(this.object.fields, name)) {
      draft.warnings.push(dropped(name));
      return;
    }
    // Some databases ignore the case of a column's name, which would be a way round that field's checks.
    const lower = name.toLowerCase();
    const shadowsField = this.fields
      .values()
      .some((field) => [field.name, field.definition.column].some((each) => each?.toLowerCase() === lower));
    if (shadowsField || name in Object.prototype) {
      draft.unwritable = true;
    } else if (this.object.additionalFields) {
      draft.values[name] = value;
      return;
    } else if (this.object.enforce === 'report') {
      draft.values[name] = value;
    }
    const message = `${show(name)} is not a field of ${this.object.name}.${didYouMean(name, this.fields.keys())}`;
    draft.problems.push({ field: name, code: 'unknown_field', message });
  }

  private fill(draft: Draft, supplied: Row | undefined): void {
    const { values, problems } = draft;
    for (const { name, fallback } of this.filledOnInsert) {
      if (!fallback || (values[name] ?? null) !== null) continue;
      const value = fallback(draft);
      if (value instanceof Refusal) problems.push(toProblem(name, value));
      else values[name] = value;
    }
    for (const name in supplied) {
      if (values[name] === undefined || (values[name] === null && this.fields.get(name)?.kind === 'key')) {
        values[name] = supplied[name];
      }
    }
  }

  private checkRequired({ values, problems }: Draft): void {
    for (const { name, required } of this.filledOnInsert) {
      if (required && isBlank(values[name]) && !problems.some((problem) => problem.field === name)) {
        problems.push(toProblem(name, REQUIRED));
      }
    }
  }

  private stampAudit({ values, previous, actor, now }: Draft): void {
    if (now.getTime() !== this.stamp.ms) this.stamp = { ms: now.getTime(), iso: now.toISOString() };
    const by = actorIdOf(actor);
    if (previous === null) {
      values.created_at ??= this.stamp.iso;
      if (values.created_by === undefined) values.created_by = by;
      values.updated_at ??= this.stamp.iso;
    } else if (values.updated_at === undefined) values.updated_at = this.stamp.iso;
    if (values.updated_by === undefined) values.updated_by = by;
  }
}

function isStoredValue(field: CompiledField, value: unknown, previous: Row | null): boolean {
  const stored = previous?.[field.name];
  const checked = field.check(value);
  if (typeof checked === 'object' || stored === undefined) return sameValue(checked, stored);
  // A Date that was read from the row lacks its microseconds.
  if (field.kind === 'datetime' && checked === withoutMicros(stored)) return true;
  return checked === stored || (field.kind === 'key' && String(checked) === String(stored));
}

function dropped(field: string): Problem {
  return { field, code: 'readonly_dropped', message: `${field} is readonly, so its value was dropped.` };
}

function notPreserved(object: string, fields: string[]): Problem {
  return {
    field: fields[0]!,
    code: 'readonly_dropped',
    message:
      `preserveAudit applies to updates only, so this insert into ${object} dropped ${fields.join(', ')}. ` +
      'Insert as the system actor to keep them.',
    constraint: { fields },
  };
}
