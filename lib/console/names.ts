import type { LifecycleOutline } from '../http/wire.js';
import { route } from '../react/client.js';
import { asState } from '../rules/machines.js';
import { listOptions } from '../schema/field.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';

export const textOf = (value: unknown): string =>
  value === null || value === undefined ? '' : typeof value === 'string' ? value : JSON.stringify(value);

export const timeOf = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const pluralOf = ({ name, label, pluralLabel }: CheckedObject): string => pluralLabel ?? label ?? name;

export const labelOf = (object: CheckedObject, field: string): string => object.fields[field]?.label ?? field;

/** The field by which people know a record. */
export function titleField(object: CheckedObject): string {
  const named = [object.nameField, 'name', 'title'].find(
    (name): name is string => typeof name === 'string' && Object.hasOwn(object.fields, name),
  );
  return named ?? keyOf(object);
}

export const titleOf = (object: CheckedObject, record: Row): string =>
  textOf(record[titleField(object)]) || textOf(record[keyOf(object)]);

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
