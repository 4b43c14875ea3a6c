import type { CompiledObject } from '../rules/compile.js';
import type { StoredField } from '../schema/object.js';
import type { Extension } from './extension.js';

/** A lookup from one registered object to another. */
export interface Link {
  readonly from: RegisteredObject;
  readonly field: StoredField;
  readonly to: RegisteredObject;
}

/** A registered object. */
export interface RegisteredObject {
  readonly name: string;
  readonly compiled: CompiledObject;
  readonly lookups: Link[];
  readonly referrers: Link[];
  readonly extensions: Extension[];
}

/** The objects of one engine, with their lookups linked. */
export function registerObjects(objects: ReadonlyMap<string, CompiledObject>): Map<string, RegisteredObject> {
  const targets = new Map<string, RegisteredObject>();
  for (const [name, compiled] of objects)
    targets.set(name, { name, compiled, lookups: [], referrers: [], extensions: [] });
  for (const from of targets.values()) {
    for (const field of from.compiled.fields.values()) {
      const to = targets.get(field.definition.reference ?? '');
      if (!to) continue;
      from.lookups.push({ from, field, to });
      to.referrers.push({ from, field, to });
    }
  }
  return targets;
}
