/** Who is writing. Add any properties that your rules or `authorize` read. */
export interface Actor {
  readonly id: string | number;
  /** The system may write readonly, system and audit fields. It does not skip the state machine. */
  readonly isSystem?: boolean;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- with unknown, no interface of the user's would fit
  readonly [key: string]: any;
}

/** The actor of seeds, timers and continuations. */
export const SYSTEM_ACTOR: Actor = Object.freeze({ id: 'system', isSystem: true });

/** An actor's id as it is stored. */
export const actorIdOf = (actor: Actor | undefined): string | null => (actor ? String(actor.id) : null);
