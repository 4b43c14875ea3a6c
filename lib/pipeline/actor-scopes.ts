// An actor's scopes over all objects, for the calls that are about no one object.
import type { Actor } from '../schema/actor.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { EngineCore } from './engine-core.js';

/** The values of each object's scope, by the object's name. One that is unscoped is left out. */
export function listScopes({ scopes, objects }: EngineCore, actor: Actor | undefined): Map<string, Row> {
  const found = new Map<string, Row>();
  if (!scopes) return found;
  for (const { name, compiled } of objects.values()) {
    const values = scopes.ask(actor, compiled);
    if (values) found.set(name, values);
  }
  return found;
}

/** Refuses a call that reaches every tenant, unless its actor is the system or has no scope. */
export function assertMayActForAll(core: EngineCore, actor: Actor | undefined, what: string): void {
  if (actor?.isSystem === true || listScopes(core, actor).size === 0) return;
  throw new WritegateError('PERMISSION_DENIED', `Only the system, or an actor with no scope, may ${what}.`);
}
