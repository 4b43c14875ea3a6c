import type { SchemaProblem } from './errors.js';
import {
  FIELD_KINDS,
  kindOf,
  listOptionValues,
  listRetired,
  type FieldConfig,
  type FieldDefinition,
} from './field.js';
import { DESCRIPTIVE_PREFIX, FieldShape } from './object-shape.js';
import {
  AUDIT_FIELDS,
  columnOf,
  keyOf,
  lifecycleColumnsFor,
  storedFields,
  type ObjectDefinition,
} from './object.js';
import { isRow } from './row.js';
import { NameShape, pathTo, shapeProblems } from './shape.js';
import { show } from './wording.js';

type BaseKind = (typeof FIELD_KINDS)[keyof typeof FIELD_KINDS];

const STORED = [...new Set(Object.values(FIELD_KINDS))].filter((kind) => kind !== 'virtual');

/** The kinds on which a key has its effect. Elsewhere it would be ignored, so it is refused. */
const APPLIES_TO: { [K in keyof FieldConfig]?: readonly BaseKind[] } = {
  column: STORED,
  required: STORED,
  requiredWhen: STORED,
  readonlyWhen: STORED,
  defaultValue: STORED,
  trackHistory: STORED,
  unique: STORED.filter((kind) => kind !== 'json' && kind !== 'options'),
  min: ['number'],
  max: ['number'],
  scale: ['number', 'virtual'],
  exact: ['number'],
  minLength: ['text'],
  maxLength: ['text'],
  options: ['option', 'options'],
  multiple: ['option', 'options', 'reference', 'json'],
  reference: ['reference'],
  deleteBehavior: ['reference'],
};

/** What keeps a field from being read at all. */
export function fieldShapeProblems(name: string, field: unknown): SchemaProblem[] {
  const path = pathTo('fields', name);
  const known = isRow(field)
    ? Object.fromEntries(Object.entries(field).filter(([key]) => !DESCRIPTIVE_PREFIX.test(key)))
    : field;
  return [
    ...shapeProblems(NameShape, name, path),
    ...(isReservedName(name) ? [{ path, message: 'is a reserved name.' }] : []),
    ...shapeProblems(FieldShape, known, path),
  ];
}

/** Records are plain objects, so a field cannot share a name with what every object has. */
export function isReservedName(name: string): boolean {
  return name in Object.prototype || name === '_record';
}

/** Reports a fault of one key of a field. */
type Refuse = (key: string, message: string) => void;

/** What makes no sense in a well-formed field. */
export function fieldProblems(
  object: ObjectDefinition,
  name: string,
  field: FieldDefinition,
): SchemaProblem[] {
  const problems: SchemaProblem[] = [];
  const refuse: Refuse = (key, message) => {
    problems.push({ path: pathTo(pathTo('fields', name), key), message });
  };
  checkKeysApply(field, refuse);
  checkChoices(field, refuse);
  checkKeysAgree(field, refuse);
  checkComputation(field, refuse);
  checkRole(object, name, field, refuse);
  checkColumn(object, name, field, refuse);
  return problems;
}

function checkKeysApply(field: FieldDefinition, refuse: Refuse): void {
  for (const [key, kinds] of Object.entries(APPLIES_TO)) {
    const value = field[key as keyof FieldConfig];
    if (value !== undefined && value !== false && !kinds?.includes(FIELD_KINDS[field.type])) {
      refuse(key, `has no effect on a ${field.type} field.`);
    }
  }
}

/** Checks what a select or a lookup chooses from. */
function checkChoices(field: FieldDefinition, refuse: Refuse): void {
  const base = FIELD_KINDS[field.type];
  const values = listOptionValues(field);
  const repeated = values.find((value, i) => values.indexOf(value) !== i);
  if (repeated !== undefined) refuse('options', `lists ${show(repeated)} twice.`);
  if ((base === 'option' || base === 'options') && field.type !== 'tags' && values.length === 0) {
    refuse('options', 'must list at least one option.');
  }
  const retired = listRetired(field);
  const retiredDefault = [field.defaultValue].flat().find((value) => retired.includes(String(value)));
  if (retiredDefault !== undefined) refuse('defaultValue', `is ${show(retiredDefault)}, which is retired.`);
  if (base === 'reference' && field.type !== 'user' && !field.reference) refuse('reference', 'is required.');
}

function checkKeysAgree(field: FieldDefinition, refuse: Refuse): void {
  if (field.unique && field.multiple) refuse('unique', 'has no effect on a list.');
  if ((field.min ?? -Infinity) > (field.max ?? Infinity)) refuse('min', 'is above max.');
  if ((field.minLength ?? 0) > (field.maxLength ?? Infinity)) refuse('minLength', 'is above maxLength.');
  if (field.deleteBehavior === 'set_null' && field.required && !field.multiple) {
    refuse('deleteBehavior', 'cannot be set_null on a required field.');
  }
}

/** Checks the keys that say how a formula or a summary gets its value. */
function checkComputation(field: FieldDefinition, refuse: Refuse): void {
  const { type, summaryOperations: operations } = field;
  const owners = { expression: 'formula', returnType: 'formula', summaryOperations: 'summary' } as const;
  for (const [key, owner] of Object.entries(owners)) {
    const isGiven = field[key as keyof typeof owners] !== undefined;
    if (isGiven && type !== owner) refuse(key, `has no effect on a ${type} field.`);
    if (!isGiven && type === owner && key !== 'returnType') refuse(key, 'is required.');
  }
  if (operations && operations.function !== 'count' && operations.field === undefined) {
    refuse('summaryOperations.field', 'is required.');
  }
}

/** Checks a field that is its object's key, a lifecycle's state or an audit column. */
function checkRole(object: ObjectDefinition, name: string, field: FieldDefinition, refuse: Refuse): void {
  const base = FIELD_KINDS[field.type];
  if (name === keyOf(object) && (!['text', 'number', 'reference'].includes(base) || field.multiple)) {
    refuse('type', 'must be text, a number or a lookup, since this field is the primary key.');
  }
  if (field.lifecycle !== undefined && !hasLifecycleParts(object, name, field)) {
    refuse('lifecycle', 'is not for setting by hand. Use withLifecycle(object, lifecycle).');
  }
  if (field.lifecycleMoves !== undefined && field.lifecycle === undefined) {
    refuse('lifecycleMoves', 'is not for setting by hand. Use withLifecycle(object, lifecycle).');
  }
  if (field.retiredStates !== undefined && field.lifecycle === undefined) {
    refuse(
      'retiredStates',
      "is not for setting by hand. Put retired: true on an option, or on a lifecycle's state.",
    );
  }
  const audit = object.systemFields === false ? undefined : AUDIT_FIELDS[name];
  if (audit && kindOf(field) !== kindOf(audit) && !(audit.type === 'user' && base === 'text')) {
    refuse('type', `must be ${audit.type}, as this is an audit column. Or set systemFields: false.`);
  }
}

/** A write to one of two fields on a column would go round the other's checks. Some databases ignore a name's case. */
function checkColumn(
  object: ObjectDefinition,
  name: string,
  { column }: FieldDefinition,
  refuse: Refuse,
): void {
  if (column === undefined) return;
  // The other fields may be malformed, which is reported for each of them.
  const readable = Object.entries(object.fields).filter(([, other]) => isRow(other));
  const stored = storedFields({ ...object, fields: Object.fromEntries(readable) });
  const twin = stored
    .keys()
    .find(
      (other) => other !== name && String(columnOf(object, other)).toLowerCase() === column.toLowerCase(),
    );
  if (twin !== undefined) refuse('column', `is the column of ${twin} too.`);
}

/** Whether a field has what `withLifecycle` adds with its `lifecycle` key: an initial state and two columns. */
function hasLifecycleParts(object: ObjectDefinition, name: string, field: FieldDefinition): boolean {
  const columns = Object.values(lifecycleColumnsFor(name));
  return field.defaultValue !== undefined && columns.every((column) => Object.hasOwn(object.fields, column));
}
