import type { LifecycleOutline } from '../operations/wire.js';
import { route } from '../react/client.js';
import { asState } from '../rules/machines.js';
import { listOptions } from '../schema/field.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';

export function formatValue(value: unknown): string {
  if (value === null || value === undefined) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export const formatTime = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const pluralLabel = (object: CheckedObject): string =>
  object.pluralLabel ?? object.label ?? object.name;

export const fieldLabel = (object: CheckedObject, field: string): string =>
  object.fields[field]?.label ?? field;

/** The field by which people know a record. */
export function titleField(object: CheckedObject): string {
  const named = [object.nameField, 'name', 'title'].find(
    (name): name is string => typeof name === 'string' && Object.hasOwn(object.fields, name),
  );
  return named ?? keyOf(object);
}

export const recordTitle = (object: CheckedObject, record: Row): string =>
  formatValue(record[titleField(object)]) || formatValue(record[keyOf(object)]);

export const linkTo = (object: string, id: Key): string => route`#/data/${object}/${id}`;

/** What to call a state. */
export function stateTitle(
  object: CheckedObject,
  lifecycles: readonly LifecycleOutline[],
  field: string,
  held: unknown,
): string {
  const state = asState(held);
  const titled = lifecycles
    .find((each) => each.object === object.name && each.field === field)
    ?.states.find(({ name }) => name === state);
  return (
    titled?.title ??
    listOptions(object.fields[field]!).find(({ value }) => value === state)?.label ??
    state ??
    'none'
  );
}
