// The schemas of an object's records, and of the values that may be sent for them.
import type { CompiledObject } from '../rules/compile.js';
import { activeMachines, listStates, toFieldValue } from '../rules/machines.js';
import { isProtected } from '../rules/readonly.js';
import { kindOf, listOptionValues, listRetired, type FieldDefinition } from '../schema/field.js';
import type { InputFields } from '../schema/input-object.js';
import type { StoredField } from '../schema/object.js';
import {
  ANYTHING,
  closedObjectOf,
  FLAG,
  INSTANT,
  KEY,
  listOf,
  nullable,
  NUMBER,
  objectOf,
  oneOfWords,
  ref,
  TEXT,
  type Schema,
  type Schemas,
} from './json-schema.js';

type Field = Pick<StoredField, 'kind' | 'definition'>;

function choiceOf(definition: FieldDefinition): Schema {
  const options = listOptionValues(definition);
  return options.length > 0 ? oneOfWords(options) : TEXT;
}

const VALUES: Record<Field['kind'], (definition: FieldDefinition) => Schema> = {
  key: () => KEY,
  text: () => TEXT,
  number: () => NUMBER,
  decimal: () => ({ type: 'string', format: 'decimal' }),
  boolean: () => FLAG,
  date: () => ({ type: 'string', format: 'date' }),
  datetime: () => INSTANT,
  time: () => ({ type: 'string', examples: ['14:30:00'] }),
  option: choiceOf,
  options: (definition) => listOf(choiceOf(definition)),
  reference: () => KEY,
  references: () => listOf(KEY),
  json: () => ANYTHING,
};

/** By field, the states of each machine. A state that is only an option is one too. */
export function findStates({ object }: CompiledObject): Map<string, Schema> {
  const states = new Map<string, Schema>();
  for (const machine of activeMachines(object)) {
    const definition = object.fields[machine.field]!;
    const options = listOptionValues(definition);
    const names = new Set([...options, ...listStates(machine), ...listRetired(definition)]);
    const values = [...names].map((state) => toFieldValue(definition, state));
    if (values.length > 0) states.set(machine.field, { type: typeof values[0], enum: values });
  }
  return states;
}

export const stateName = ({ object }: CompiledObject, field: string): string =>
  `${object.name}.state.${field}`;

/** One value of a field, which is not null. */
export function valueOf(compiled: CompiledObject, field: StoredField): Schema {
  if (findStates(compiled).has(field.name)) return ref(stateName(compiled, field.name));
  return VALUES[field.kind](field.definition);
}

const onlyReports = ({ object }: CompiledObject): boolean => object.enforce === 'report';

/** A value that is read. An object that only reports its refusals stores states and options that it does not list. */
export function storedValueOf(compiled: CompiledObject, field: StoredField): Schema {
  if (!onlyReports(compiled)) return valueOf(compiled, field);
  return VALUES[field.kind]({ ...field.definition, options: [] });
}

/** A default is only named, since a generated client would take a field that has a `default` for a required one. */
function annotate(
  schema: Schema,
  { label, description, defaultValue }: FieldDefinition,
  isSent: boolean,
): Schema {
  const isPlain = ['string', 'number', 'boolean'].includes(typeof defaultValue);
  const notes = [description, isSent && isPlain && `The default is ${JSON.stringify(defaultValue)}.`].filter(
    Boolean,
  );
  return {
    ...schema,
    ...(label && { title: label }),
    ...(notes.length > 0 && { description: notes.join(' ') }),
  };
}

/** What is sent must keep to a field's limits. What is stored may be older than those. */
function withLimits(schema: Schema, { kind, definition }: Field): Schema {
  const { min, max, minLength, maxLength } = definition;
  if (kind === 'decimal' && schema.type) return { ...schema, type: ['string', 'number'] };
  if (kind === 'number') return { ...schema, minimum: min, maximum: max };
  return kind === 'text' ? { ...schema, minLength, maxLength } : schema;
}

function sentValue(value: Schema, field: Field): Schema {
  const limited = withLimits(value, field);
  return annotate(field.definition.required ? limited : nullable(limited), field.definition, true);
}

const mustBeSent = ({ required, defaultValue }: FieldDefinition): boolean =>
  required === true && defaultValue == null;

export function describeRecord(compiled: CompiledObject): Schema {
  const properties: Record<string, Schema> = {};
  for (const field of [...compiled.fields.values(), ...compiled.computed.values()]) {
    const { name, kind, definition } = field;
    const value = storedValueOf(compiled, field);
    const isSure = kind === 'key' || (definition.required === true && !onlyReports(compiled));
    properties[name] = annotate(
      isSure ? value : nullable(value),
      compiled.object.fields[name] ?? definition,
      false,
    );
  }
  return objectOf(properties);
}

/** The fields that an ordinary actor may write. A lifecycle's state is left to its transitions, and a scope sets those in `stamped`. */
export function describeWrite(
  compiled: CompiledObject,
  event: 'insert' | 'update',
  stamped: readonly string[] = [],
): Schema {
  const required: Record<string, Schema> = {};
  const optional: Record<string, Schema> = {};
  for (const field of compiled.fields.values()) {
    const { name, kind, definition } = field;
    const isWritable =
      kind === 'key' ? event === 'insert' : !isProtected(field) && definition.lifecycle === undefined;
    if (!isWritable) continue;
    const group =
      event === 'insert' && mustBeSent(definition) && !stamped.includes(name) ? required : optional;
    group[name] = sentValue(valueOf(compiled, field), field);
  }
  return objectOf(required, optional);
}

/** A transition's input: the fields that it declares, and those of the record that it accepts. */
export function describeInput(
  compiled: CompiledObject,
  declared: InputFields | undefined,
  accept: readonly string[],
): Schema {
  const required: Record<string, Schema> = {};
  const optional: Record<string, Schema> = {};
  for (const name of accept) {
    const field = compiled.fields.get(name)!;
    if (!declared?.[name]) optional[name] = sentValue(valueOf(compiled, field), field);
  }
  if (!declared) return { ...objectOf({}, optional), additionalProperties: true };
  for (const [name, definition] of Object.entries(declared)) {
    const field = { kind: kindOf(definition) as Field['kind'], definition };
    (mustBeSent(definition) ? required : optional)[name] = sentValue(VALUES[field.kind](definition), field);
  }
  return closedObjectOf(required, optional);
}

/** The named schemas of one object. */
export function describeObject(compiled: CompiledObject, stamped: readonly string[]): Schemas {
  const { name } = compiled.object;
  const states = [...findStates(compiled)].map(
    ([field, schema]) => [stateName(compiled, field), schema] as const,
  );
  return {
    [name]: describeRecord(compiled),
    [`${name}.create`]: describeWrite(compiled, 'insert', stamped),
    [`${name}.update`]: describeWrite(compiled, 'update'),
    ...Object.fromEntries(states),
  };
}
