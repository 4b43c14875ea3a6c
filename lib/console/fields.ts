import { FIELD_KINDS } from '../schema/field.js';
import { storedFields, type CheckedObject, type StoredField } from '../schema/object.js';

export interface ShownField extends StoredField {
  /** Whether it is a formula or a summary. */
  readonly isComputed?: boolean;
}

/** An object's fields in the order of their definition, with its formulas and summaries as readonly text. */
export function listFields(object: CheckedObject): ShownField[] {
  const declared = Object.keys(object.fields);
  const fields: ShownField[] = [...storedFields(object).values()];
  for (const [name, definition] of Object.entries(object.fields)) {
    if (FIELD_KINDS[definition.type] !== 'virtual') continue;
    fields.push({
      name,
      kind: 'text',
      audit: false,
      definition: { ...definition, readonly: true },
      isComputed: true,
    });
  }
  return fields.sort((a, b) => declared.indexOf(a.name) - declared.indexOf(b.name));
}
