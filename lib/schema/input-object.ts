import type { FieldDefinition } from './field.js';
import type { ObjectDefinition } from './object.js';

export type InputFields = Readonly<Record<string, FieldDefinition>>;

/** A transition's input as an object, so that what checks or draws a record's fields can do the same for these. */
export function toInputObject(fields: InputFields): ObjectDefinition {
  // Every object has a key, which must not take the place of a field.
  let primaryKey = 'id';
  while (Object.hasOwn(fields, primaryKey)) primaryKey += '_';
  return { name: 'input', primaryKey, systemFields: false, fields };
}
