import type { Actor } from '../schema/actor.js';
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';

export type Action = 'read' | 'write' | 'fire' | 'import' | 'undo' | 'recover' | 'manage';

/** What `authorize` is asked. */
export interface AccessRequest {
  readonly actor: Actor;
  readonly action: Action;
  /** The object's definition. Management has none. */
  readonly object?: CheckedObject;
  /** The stored record or, for a new one, the values that were sent. An import as a whole has none. */
  readonly record?: Row;
  /** For `write`. */
  readonly operation?: 'create' | 'update' | 'delete';
  /** For an update, the patch. */
  readonly changes?: Row;
  /** For `fire`. */
  readonly transition?: string;
}

/** Gives the actor of a request, or null to answer 401. */
export type Authenticate = (
  request: Request,
) => Actor | null | undefined | PromiseLike<Actor | null | undefined>;

/** Only `true` allows. */
export type Authorize = (request: AccessRequest) => boolean | PromiseLike<boolean>;

/** Lets any actor read, write, fire and import, and keeps undo, recovery and management for the system. */
export const allowUsers = ({ actor, action }: AccessRequest): boolean =>
  actor.isSystem === true || ['read', 'write', 'fire', 'import'].includes(action);
