import type { CompiledObject } from '../rules/compile.js';
import type { StoredField } from '../schema/object.js';
import type { Extension } from './extension.js';

/** A lookup from one registered object to another. */
export interface Link {
  readonly from: RegisteredObject;
  readonly field: StoredField;
  readonly to: RegisteredObject;
}

/** An object of one engine, with all that takes part in its writes. None of it changes once the engine is built. */
export interface RegisteredObject {
  readonly name: string;
  readonly compiled: CompiledObject;
  readonly lookups: readonly Link[];
  readonly referrers: readonly Link[];
  readonly extensions: readonly Extension[];
}

/** An extension, and the object that it is for. */
export interface ObjectExtension {
  readonly object: string;
  readonly extension: Extension;
}

/** The objects of one engine, with their extensions, and their lookups linked. */
export function registerObjects(
  objects: ReadonlyMap<string, CompiledObject>,
  declared: readonly ObjectExtension[],
): ReadonlyMap<string, RegisteredObject> {
  // Lookups may run in a circle, so every object is made before any is linked.
  const registered = new Map<string, RegisteredObject & { lookups: Link[]; referrers: Link[] }>();
  for (const [name, compiled] of objects) {
    const extensions = declared.filter(({ object }) => object === name).map(({ extension }) => extension);
    registered.set(name, { name, compiled, lookups: [], referrers: [], extensions });
  }
  for (const from of registered.values()) {
    for (const field of from.compiled.fields.values()) {
      const to = registered.get(field.definition.reference ?? '');
      if (!to) continue;
      from.lookups.push({ from, field, to });
      to.referrers.push({ from, field, to });
    }
  }
  return registered;
}
