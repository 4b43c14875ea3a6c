import { WritegateError, type Problem } from '../schema/errors.js';
import { FIELD_KINDS } from '../schema/field.js';
import { storedFields, type CheckedObject, type StoredField } from '../schema/object.js';
import { closest, didYouMean, formatList, show } from '../schema/wording.js';
import { fold } from './cells.js';
import type { ReadOptions } from './options.js';

/** The columns that a report of refused rows adds. They are left out when that report is imported. */
export const REPORT_COLUMNS = ['writegate_row', 'writegate_error'];

/** Where a column's cells go: to a name in the record, nowhere (null), or it cannot be told (a problem). */
export type Destination = string | null | Problem;

/** Finds the field that a column's header names. */
export class Headers {
  readonly fields: ReadonlyMap<string, StoredField>;
  private readonly mapped = new Map<string, string | null>();
  private readonly byName = new Map<string, string[]>();
  private readonly byLabel = new Map<string, string[]>();

  constructor(
    private readonly object: CheckedObject,
    mapping: ReadOptions['mapping'] = {},
  ) {
    this.fields = storedFields(object);
    const names = new Set([...this.fields.keys(), ...Object.keys(object.fields)]);
    const add = (index: Map<string, string[]>, text: string, name: string): unknown =>
      index.set(fold(text), [...(index.get(fold(text)) ?? []), name]);
    for (const name of names) {
      add(this.byName, name, name);
      const label = object.fields[name]?.label;
      if (label) add(this.byLabel, label, name);
    }
    for (const column of REPORT_COLUMNS) this.mapped.set(fold(column), null);
    for (const [column, field] of Object.entries(mapping)) {
      if (field && !names.has(field) && !object.additionalFields) {
        const message = `The column ${show(column)} is mapped to ${show(field)}, which is not a field of ${object.name}.${didYouMean(field, names)}`;
        throw new WritegateError('INVALID_INPUT', message);
      }
      this.mapped.set(fold(column), field || null);
    }
  }

  /** Whether a cell names a field or a mapped column, which is how the header row is told from a title. */
  knows(cell: unknown): boolean {
    const key = typeof cell === 'string' ? fold(cell) : '';
    return this.mapped.has(key) || this.byName.has(key) || this.byLabel.has(key);
  }

  /** Whether a field holds a list, which several columns may feed. */
  isList(field: string): boolean {
    const kind = this.fields.get(field)?.kind;
    return kind === 'options' || kind === 'references';
  }

  /** An export has columns for formulas and summaries. Nothing stores those, so they are left out. */
  destination(header: string): Destination {
    const found = this.findField(header);
    const definition = typeof found === 'string' ? this.object.fields[found] : undefined;
    return definition && FIELD_KINDS[definition.type] === 'virtual' ? null : found;
  }

  private findField(given: string): Destination {
    const header = given.trim();
    const key = fold(given);
    if (this.mapped.has(key)) return this.mapped.get(key)!;
    if (this.fields.has(header)) return header;
    const found = [...new Set([...(this.byName.get(key) ?? []), ...(this.byLabel.get(key) ?? [])])];
    if (found.length === 1) return found[0]!;
    if (found.length === 0 && this.object.additionalFields && !(header in Object.prototype)) return header;
    return { field: header, code: 'unknown_field', message: this.explainUnmatched(header, found) };
  }

  private explainUnmatched(header: string, candidates: readonly string[]): string {
    const flag = (field: string): string => `--map ${show(`${header}=${field}`)}`;
    if (candidates.length > 0) {
      return `The column ${show(header)} may be any of ${formatList(candidates)}. Pass ${flag(candidates[0]!)}.`;
    }
    const hint = didYouMean(header, this.fields.keys());
    const advice = `Pass ${flag(closest(header, this.fields.keys()) ?? 'FIELD')}, or ${flag('')} to leave it out.`;
    return `The column ${show(header)} is not a field of ${this.object.name}.${hint} ${advice}`;
  }
}
