// What to call a record, in the console and in a list.
import { keyOf, type CheckedObject } from './object.js';
import type { Row } from './row.js';

export function formatValue(value: unknown): string {
  if (value === null || value === undefined) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** The field by which people know a record. A lookup's `displayField` may name another. */
export function titleField(object: CheckedObject, displayField?: unknown): string {
  const named = [displayField, object.nameField, 'name', 'title'].find(
    (name): name is string => typeof name === 'string' && Object.hasOwn(object.fields, name),
  );
  return named ?? keyOf(object);
}

export const recordTitle = (object: CheckedObject, record: Row, displayField?: unknown): string =>
  formatValue(record[titleField(object, displayField)]) || formatValue(record[keyOf(object)]);
