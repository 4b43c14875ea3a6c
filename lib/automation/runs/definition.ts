// What the definitions of effects, lifecycles and workflows have in common.
import type { Actor } from '../../schema/actor.js';
import type { Expression } from '../../schema/expression.js';
import type { ObjectDefinition } from '../../schema/object.js';

/** What `createEngine({ services })` was given. Type yours with `declare module 'writegate'`. */
export interface Services {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- with unknown, no interface of the user's would fit
  readonly [name: string]: any;
}

export interface RetryPolicy {
  /** The number of tries in all. The default is 3. */
  readonly attempts?: number;
  /** The wait before the second try. The default is a second. */
  readonly backoffMs?: number;
  /** By how much each wait grows. The default is 2. */
  readonly factor?: number;
  /** The longest wait. The default is an hour. */
  readonly maxMs?: number;
}

/** How one step of a run is tried. */
export interface Limits {
  readonly retry?: RetryPolicy;
  /** How long one try may take. The default is ten minutes. */
  readonly timeoutMs?: number;
}

/** How the runs of an effect or a workflow for one record stand to each other. */
export interface Ordering {
  /** By default they go one at a time, in the order of their writes. False lets them overlap. */
  readonly ordered?: boolean;
}

export const isOrdered = ({ ordered = true }: Ordering): boolean => ordered;

/** What every handler gets. `writegate` adds `engine`, whose writes carry this run as their cause. */
export interface RunContext {
  readonly services: Services;
  /** Aborts on a timeout, on a cancel and when the lease is lost. */
  readonly signal: AbortSignal;
  /** The same on every try of one run. */
  readonly idempotencyKey: string;
  /** From 1. */
  readonly attempt: number;
  /** Who made the write, or the call, that queued the run, as JSON keeps them. */
  readonly actor: Actor | undefined;
  /** The name of the transition that queued it, if one did. */
  readonly transition: string | undefined;
}

/** The changes of a record that start a run. */
export interface ChangeTrigger {
  readonly object: string | ObjectDefinition;
  /** The default is all three. */
  readonly events?: readonly ('insert' | 'update' | 'delete')[];
  /** CEL over `record` and `previous`. True means run. */
  readonly when?: Expression;
}

/** One definition may mention another by its name, or hold it. */
export const nameOf = (mention: string | { readonly name: string }): string =>
  typeof mention === 'string' ? mention : mention.name;
