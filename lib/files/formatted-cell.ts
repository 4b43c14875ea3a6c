import type { StoredField } from '../schema/object.js';

/** A workbook's cell that holds one thing and shows another, so that its field decides which is meant. */
export abstract class FormattedCell {
  /** Text or a number for the field's own reader, or a `Refusal`. With no field, it is text. */
  abstract valueFor(field?: StoredField): unknown;

  toString(): string {
    return String(this.valueFor());
  }
}
