import type { LifecycleOutline } from '../operations/wire.js';
import { route } from '../react/client.js';
import { asState } from '../rules/machines.js';
import { listOptions } from '../schema/field.js';
import type { CheckedObject } from '../schema/object.js';
import type { Key } from '../schema/row.js';

export const formatTime = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const pluralLabel = (object: CheckedObject): string =>
  object.pluralLabel ?? object.label ?? object.name;

export const fieldLabel = (object: CheckedObject, field: string): string =>
  object.fields[field]?.label ?? field;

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
