import { Type } from '@sinclair/typebox';
import { messageOf, SchemaError, type SchemaProblem } from '../schema/errors.js';
import { fieldProblems, fieldShapeProblems, isReservedName } from '../schema/field-problems.js';
import { FIELD_KINDS, type FieldDefinition } from '../schema/field.js';
import { objectShape } from '../schema/object-shape.js';
import {
  findStateFields,
  holdsJson,
  keyOf,
  storedFields,
  type CheckedObject,
  type StoredField,
} from '../schema/object.js';
import { isDate, isRow } from '../schema/row.js';
import { shapeProblems } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import { RuleCompiler, type CompiledRule } from './compile-rules.js';
import type { ComputedField, FindObject } from './computed-field.js';
import { ComputedFields } from './computed-fields.js';
import { compileDefault } from './defaults.js';
import { valueCheck } from './field-checks.js';
import type { CompiledField } from './prepare.js';
import { isProtected } from './readonly.js';

/** A checked definition, and the parts that were compiled while checking it. */
export interface LoadedObject {
  readonly object: CheckedObject;
  readonly fields: ReadonlyMap<string, CompiledField>;
  readonly computed: ReadonlyMap<string, ComputedField>;
  readonly rules: readonly CompiledRule[];
  readonly readsTargets: boolean;
}

const Outline = objectShape(Type.Unknown(), Type.Unknown());
const DEEPEST_DEFINITION = 64;

/** Checks a whole definition, and throws one `SchemaError` with everything that is wrong in it. */
export function loadObject(definition: unknown): LoadedObject {
  const subject = isRow(definition) && typeof definition.name === 'string' ? definition.name : 'an object';
  const given = frozenCopy(definition, subject, 0);
  const problems = shapeProblems(Outline, given);
  if (!isRow(given) || !isRow(given.fields)) throw new SchemaError(subject, problems);
  const object = given as unknown as CheckedObject;
  const outlineHolds = problems.length === 0;

  const readable = checkFields(object, problems);
  const stored = storedFields({ ...object, fields: readable });
  if (outlineHolds) problems.push(...columnProblems(object, stored));
  const parts = compileConditions(object, new ComputedFields(subject, readable, stored), undefined, problems);
  const stateFields = problems.length === 0 ? findStateFields(object) : [];
  const fields = compileFields(stored, stateFields, problems);
  if (problems.length > 0) throw new SchemaError(subject, problems);
  return { object, fields, ...parts };
}

/** Compiles the parts of an object that may read other objects, adding each fault that it finds to `problems`. */
export function compileConditions(
  object: CheckedObject,
  computedFields: ComputedFields,
  findObject: FindObject | undefined,
  problems: SchemaProblem[],
): Pick<LoadedObject, 'computed' | 'rules' | 'readsTargets'> {
  const computed = computedFields.compileAll();
  problems.push(...computedFields.problems);
  const compiler = new RuleCompiler({ ...computedFields.readable, related: { findObject } }, problems);
  const rules = compiler.compile([object.validations ?? []].flat());
  return { computed, rules, readsTargets: compiler.readsTargets };
}

/** Adds each field's faults to `problems`, and gives fields against which the rules can still be checked. */
function checkFields(object: CheckedObject, problems: SchemaProblem[]): Record<string, FieldDefinition> {
  const readable: Record<string, FieldDefinition> = {};
  for (const [name, field] of Object.entries(object.fields)) {
    const faults = fieldShapeProblems(name, field);
    const found = faults.length > 0 ? faults : fieldProblems(object, name, field);
    problems.push(...found);
    // A stand-in for a malformed field keeps the rules that name it from being blamed too.
    if (!isReservedName(name)) readable[name] = faults.length > 0 ? { type: 'text' } : field;
    if (found.length > 0 && FIELD_KINDS[readable[name]?.type ?? 'text'] === 'virtual')
      readable[name] = { type: 'json' };
  }
  return readable;
}

function compileFields(
  stored: ReadonlyMap<string, StoredField>,
  stateFields: readonly string[],
  problems: SchemaProblem[],
): Map<string, CompiledField> {
  const fields = new Map<string, CompiledField>();
  for (const field of stored.values()) {
    const check = valueCheck(field, stateFields.includes(field.name));
    const required = field.definition.required === true;
    try {
      const fallback = compileDefault(field, check, stored);
      fields.set(field.name, { ...field, check, fallback, required, protected: isProtected(field) });
    } catch (error) {
      problems.push({ path: `fields.${field.name}.defaultValue`, message: messageOf(error) });
    }
  }
  return fields;
}

function columnProblems(object: CheckedObject, stored: ReadonlyMap<string, StoredField>): SchemaProblem[] {
  const problems: SchemaProblem[] = [];
  if (isReservedName(keyOf(object))) problems.push({ path: 'primaryKey', message: 'is a reserved name.' });
  if (/^writegate_/i.test(object.table ?? object.name)) {
    problems.push({ path: 'name', message: 'cannot start with "writegate_", as our own tables do.' });
  }
  const seen = new Map<string, string>();
  for (const name of stored.keys()) {
    const twin = seen.get(name.toLowerCase());
    if (twin) problems.push({ path: `fields.${twin}`, message: `differs from ${name} only by case.` });
    seen.set(name.toLowerCase(), name);
  }
  object.indexes?.forEach((index, i) => {
    index.fields.forEach((name, j) => {
      const path = `indexes[${i}].fields[${j}]`;
      const kind = stored.get(name)?.kind;
      if (!kind) {
        problems.push({
          path,
          message: `${show(name)} is not a stored field.${didYouMean(name, stored.keys())}`,
        });
      } else if (holdsJson(kind)) {
        problems.push({ path, message: `${name} holds JSON, which cannot be indexed.` });
      }
    });
  });
  return problems;
}

/** Hooks are compiled once, so they keep a copy of the definition that nothing can change. */
function frozenCopy(value: unknown, subject: string, depth: number): unknown {
  if (depth > DEEPEST_DEFINITION) {
    throw new SchemaError(subject, [
      { path: '', message: `It is nested more than ${DEEPEST_DEFINITION} deep.` },
    ]);
  }
  if (isDate(value)) return value.toJSON();
  if (Array.isArray(value)) return Object.freeze(value.map((item) => frozenCopy(item, subject, depth + 1)));
  if (!isRow(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  // In an object literal, a `__proto__` key sets the prototype and vanishes. Bring it back, to be judged.
  const prototype: unknown = Object.getPrototypeOf(value);
  if (Array.isArray(prototype) || (isRow(prototype) && Object.hasOwn(prototype, 'type'))) {
    entries.push(['__proto__', prototype]);
  }
  return Object.freeze(
    Object.fromEntries(entries.map(([key, item]) => [key, frozenCopy(item, subject, depth + 1)])),
  );
}
