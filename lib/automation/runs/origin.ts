// Who and what caused a run. It is stored in the run's payload, and given to its handler.
import type { Actor } from '../../schema/actor.js';
import { isRow } from '../../schema/row.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunContext } from './definition.js';
import { toStorableResult } from './storable.js';

export type Origin = Pick<RunContext, 'actor' | 'transition'>;

/** Each run of a batch holds its own copy of the actor. */
const LONGEST_ACTOR = 4096;

/** An actor as JSON. One that is too large for that, or refers to itself, must not fail the write. */
function toStorableActor(actor: Actor): Actor {
  const stored = toStorableResult(actor);
  const isUsable = isRow(stored) && JSON.stringify(stored).length <= LONGEST_ACTOR;
  // These two may be a class's getters, which JSON leaves out.
  return { ...(isUsable && stored), id: actor.id, isSystem: actor.isSystem };
}

export function toOrigin(actor: Actor | undefined, transition?: string): Origin {
  return { actor: actor ? toStorableActor(actor) : undefined, transition };
}

export function readOrigin({ payload }: RunRow): Origin {
  const { actor, transition } = payload as Partial<Origin>;
  return { actor: actor && structuredClone(actor), transition };
}
