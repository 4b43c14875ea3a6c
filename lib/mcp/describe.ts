// The `describe` tool. It reads definitions, and no record.
import type { Call } from '../operations/call.js';
import { activeMachines, enforcedInitialStates } from '../rules/machines.js';
import { isProtected } from '../rules/readonly.js';
import { listOptions, listRetired, type FieldDefinition } from '../schema/field.js';
import { lookUp } from '../schema/look-up.js';
import { keyOf, listSearchable, storedFields, type CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import type { AgentApi } from './agent-api.js';
import { cutValue, takePage } from './bounds.js';
import { defineTool, OBJECT, Param, READS } from './tool.js';

const PAGE_SIZE = 100;
const OPTIONS_AT_A_GLANCE = 30;

/** The keys of a field that bear on what may be written to it, or say what it means. */
const TELLING_KEYS = [
  'type',
  'label',
  'description',
  'required',
  'requiredWhen',
  'readonlyWhen',
  'defaultValue',
  'unique',
  'min',
  'max',
  'scale',
  'exact',
  'minLength',
  'maxLength',
  'multiple',
  'reference',
  'expression',
  'summaryOperations',
  'lifecycle',
] as const satisfies (keyof FieldDefinition)[];

/** Every field that a record has, by name, with whether a caller may set it. */
export function listFields(object: CheckedObject): Map<string, FieldDefinition> {
  const fields = new Map<string, FieldDefinition>();
  for (const field of storedFields(object).values()) {
    const definition: FieldDefinition =
      field.kind === 'key' && object.idType === 'increments' ? { type: 'number' } : field.definition;
    // A create may give the key, and where the table makes none, it must.
    fields.set(field.name, { ...definition, readonly: field.kind !== 'key' && isProtected(field) });
  }
  for (const [name, definition] of Object.entries(object.fields))
    if (!fields.has(name)) fields.set(name, { ...definition, readonly: true });
  return fields;
}

export function describeField(
  name: string,
  field: FieldDefinition,
  offset = 0,
  most = OPTIONS_AT_A_GLANCE,
): Row {
  const described: Row = { name };
  for (const key of TELLING_KEYS) described[key] = field[key];
  if (field.readonly) described.readonly = true;
  if (!field.options) return described;
  const retired = listRetired(field);
  const options = listOptions(field)
    .filter(({ value }) => !retired.includes(value))
    .map(({ value, label, description, visibleWhen }) => ({
      value,
      label: label === value ? undefined : label,
      description,
      visibleWhen,
    }));
  const { items, nextOffset } = takePage(options, offset, most);
  return { ...described, options: items, nextOffset };
}

/** By state field, the states in which a new record may start. */
export function listInitialStates(call: Call, object: CheckedObject): Row {
  return Object.fromEntries([
    ...activeMachines(object).map((machine) => [machine.field, enforcedInitialStates(machine)] as const),
    ...call.lifecyclesOf(object).map(({ field, initial }) => [field, [initial]] as const),
  ]);
}

function describeObject(call: Call, api: AgentApi, object: CheckedObject, offset: number): Row {
  const fields = [...listFields(object)].map(([name, field]) => describeField(name, field));
  const { items, nextOffset } = takePage(fields, offset, PAGE_SIZE);
  const { name, label, description, validations = [] } = object;
  if (offset > 0) return { name, fields: items, nextOffset };
  const lifecycles = call.lifecyclesOf(object);
  return {
    name,
    label,
    description,
    writable: api.writable.has(name),
    key: keyOf(object),
    searchable: listSearchable(object),
    fields: items,
    nextOffset,
    initialStates: listInitialStates(call, object),
    machines: activeMachines(object)
      .filter(({ field }) => !lifecycles.some((lifecycle) => lifecycle.field === field))
      .map(({ field, transitions }) => ({ field, transitions })),
    lifecycles,
    rules: validations.filter(({ type, active }) => type !== 'state_machine' && active !== false),
  };
}

function listObjects(api: AgentApi, offset: number): Row {
  const objects = [...api.objects.values()].map(({ object: { name, label, description } }) => ({
    name,
    label,
    description: cutValue(description, 200),
    writable: api.writable.has(name),
  }));
  const { items, nextOffset } = takePage(objects, offset, PAGE_SIZE);
  return { readOnly: api.isReadOnly, total: objects.length, objects: items, nextOffset };
}

export const describe = defineTool<{ object?: string; field?: string; offset?: number }>({
  name: 'describe',
  title: 'Describe the objects',
  description:
    'Start here. With no arguments, it lists the objects, which are the kinds of record. With object, it gives the ' +
    "fields, rules, machines and lifecycles of one. With field too, it gives that field's options. " +
    "A rule's condition says what is refused, and not what must hold. " +
    'A nextOffset says that a list was cut: pass it as offset for more.',
  annotations: READS,
  parameters: {
    object: OBJECT,
    field: Param.text('A field of that object.'),
    offset: Param.count('How many objects, fields or options to skip.'),
  },
  required: [],
  run(call, { object, field, offset = 0 }, api) {
    if (object === undefined) {
      if (field !== undefined) throw invalidInput('field needs object.');
      return listObjects(api, offset);
    }
    if (field === undefined) return describeObject(call, api, call.object(object), offset);
    return describeField(field, lookUp(listFields(call.object(object)), 'field', field), offset, PAGE_SIZE);
  },
});
