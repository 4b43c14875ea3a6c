// In a seed, a lookup holds a reference: its target's natural key, which is a list if it has several fields, or its id.
import { keyOf, uniqueKeys, type CheckedObject } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { CompiledObject } from './compile.js';

/** A field that points to a registered object. */
export interface Lookup {
  readonly field: string;
  readonly target: CompiledObject;
  readonly isMultiple: boolean;
}

export function findLookups(
  compiled: CompiledObject,
  objects: ReadonlyMap<string, CompiledObject>,
): Lookup[] {
  const lookups: Lookup[] = [];
  for (const { name, kind, definition } of compiled.fields.values()) {
    const target = objects.get(definition.reference ?? '');
    if (target) lookups.push({ field: name, target, isMultiple: kind === 'references' });
  }
  return lookups;
}

/** The natural key of an object for which none is named. */
export function defaultNaturalKey(object: CheckedObject): readonly string[] {
  for (const name of ['name', object.nameField]) {
    if (typeof name === 'string' && Object.hasOwn(object.fields, name)) return [name];
  }
  return uniqueKeys(object)[0] ?? [keyOf(object)];
}

/** The references that a lookup's value holds. */
export function referencesIn({ isMultiple }: Lookup, value: unknown): unknown[] {
  if (value === undefined || value === null || value === '') return [];
  return isMultiple && Array.isArray(value) ? value : [value];
}

/** A reference as one text, which tells it from others and can be shown. */
export function showReference(reference: unknown): string {
  const parts = [reference].flat();
  return parts.map((part) => (typeof part === 'string' ? JSON.stringify(part) : show(part))).join(' + ');
}

/** One text for values that their fields would store alike, such as `1` and `'1.0'`. */
export function keyText(
  compiled: CompiledObject,
  fields: readonly string[],
  values: readonly unknown[],
): string {
  const parts = fields.map((name, i) => {
    const checked = compiled.fields.get(name)!.check(values[i]);
    return `${name}=${valueText(checked instanceof Refusal ? values[i] : checked)}`;
  });
  return parts.join('\0');
}

function valueText(value: unknown): string {
  if (Array.isArray(value)) return value.flat().map(show).join();
  return typeof value === 'object' ? show(value) : String(value);
}
