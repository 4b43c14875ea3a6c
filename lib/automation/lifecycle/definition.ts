import type { Actor } from '../../schema/actor.js';
import { findReachable } from '../../schema/graphs.js';
import type { CheckedInputOf, InputOf, RecordOf } from '../../schema/infer.js';
import type { InputFields } from '../../schema/input-object.js';
import type { ObjectDefinition } from '../../schema/object.js';
import type { Row } from '../../schema/row.js';
import type { EffectDefinition } from '../effects/definition.js';
import type { Services } from '../runs/definition.js';

/** What a lifecycle's callbacks get. `writegate` adds `trx`, the write's transaction. */
export interface CallbackContext<R = Row, P = Row, I = Row> {
  readonly record: R;
  readonly input: I;
  readonly actor: Actor | undefined;
  readonly parameters: P;
  readonly services: Services;
}

/** A reason against something: its message, or that with a field and a code. */
export type Objection =
  string | { readonly message: string; readonly field?: string; readonly code?: string };
/** Nothing, true or an empty list means that there is no objection. */
export type Objections =
  Objection | readonly (Objection | false | null | undefined)[] | boolean | null | undefined | void;

type Maybe<T> = T | PromiseLike<T>;
type Effects = readonly (string | EffectDefinition)[];
/** The input as a callback gets it. A field of the record that is only in `accept` has not been checked yet. */
type Input<O extends ObjectDefinition, I> = I extends InputFields
  ? CheckedInputOf<I> & Partial<Record<Exclude<keyof InputOf<O>, keyof I>, unknown>>
  : Row;

export interface Transition<
  S extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
  I = unknown,
> {
  readonly from: S | readonly S[];
  readonly to: S | readonly S[];
  readonly title?: string;
  /** What it does and when to fire it, for a person or an agent. */
  readonly description?: string;
  /** The fields of its input. With these, any other key is refused, unless it is in `accept`. */
  readonly input?: I & InputFields;
  /** Gives the reasons why this cannot be fired now. */
  guard?(context: CallbackContext<RecordOf<O>, P, Partial<Input<O, I>>>): Maybe<Objections>;
  /** Gives what is wrong with the input. */
  validate?(context: CallbackContext<RecordOf<O>, P, Input<O, I>>): Maybe<Objections>;
  /** Picks one of several `to` states. */
  route?(context: CallbackContext<RecordOf<O>, P, Input<O, I>>): Maybe<S>;
  /** The fields of the input to save on the record. The rest goes only to its history. */
  readonly accept?: readonly (keyof InputOf<O> & string)[];
  /** Gives more fields to save. */
  set?(context: CallbackContext<RecordOf<O>, P, Input<O, I>>): Maybe<InputOf<O>>;
  readonly effects?: Effects;
  /** False keeps it for the system. That is the default where an effect or a timer fires it. */
  readonly manual?: boolean;
}

interface AfterWait<P> {
  /** For how many milliseconds a record waits. */
  after(parameters: P): number;
  readonly at?: undefined;
}

interface AtDeadline<F> {
  /** The date or datetime field that says until when a record waits. */
  readonly at: F;
  readonly after?: undefined;
}

export type Timer<
  S extends string = string,
  T extends string = string,
  P = Row,
  F extends string = string,
> = {
  readonly transition: T;
  /** The states in which a record waits. */
  readonly when: readonly S[];
} & (AfterWait<P> | AtDeadline<F>);

export const isWait = (ms: number): boolean => Number.isFinite(ms) && ms >= 0;

export interface StateDefinition<S extends string = string> {
  readonly name: S;
  readonly title?: string;
  readonly final?: boolean;
  /** Records may be in it and leave it, and none may enter it. */
  readonly retired?: boolean;
}

export interface LifecycleDefinition<
  N extends string = string,
  S extends string = string,
  T extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
  I = Record<T, unknown>,
> {
  readonly name: N;
  readonly title?: string;
  readonly object: O | string;
  /** The default is `status`. */
  readonly field?: string;
  /** The columns of the two fields that it adds, if they are not named after those. */
  readonly columns?: { readonly changedAt?: string; readonly version?: string };
  readonly initial: NoInfer<S>;
  readonly states: readonly (S | StateDefinition<S>)[];
  readonly parameters?: P;
  readonly create?: {
    validate?(context: CallbackContext<RecordOf<NoInfer<O>>, NoInfer<P>>): Maybe<Objections>;
  };
  readonly transitions: Readonly<Record<T, unknown>> & {
    readonly [K in keyof I]: Transition<NoInfer<S>, NoInfer<O>, NoInfer<P>, I[K]>;
  };
  /** The effects to queue when a record comes into a state. */
  readonly onEnter?: Readonly<Partial<Record<NoInfer<S>, Effects>>>;
  readonly triggers?: Readonly<
    Record<string, Timer<NoInfer<S>, NoInfer<T>, NoInfer<P>, keyof RecordOf<NoInfer<O>> & string>>
  >;
}

/** A lifecycle, with the names and the record type that the engine's calls are typed by. */
export type Lifecycle<
  N extends string = string,
  S extends string = string,
  T extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
  I = unknown,
> = LifecycleDefinition<N> & {
  /** Only a type: it is never there. */
  readonly types?: { readonly state: S; readonly transition: T; readonly object: O; readonly inputs: I };
};

export function statesIn({ states }: LifecycleDefinition): StateDefinition[] {
  return states.map((state) => (typeof state === 'string' ? { name: state } : state));
}

export function listRetiredStates(lifecycle: LifecycleDefinition): string[] {
  return statesIn(lifecycle).flatMap(({ name, retired }) => (retired ? [name] : []));
}

/** Whether a transition from `state` is sure to enter one of `states`. One that stays where it is enters nothing. */
export function leadsOnlyInto(states: readonly string[], { to }: Transition, state: string): boolean {
  return [to].flat().every((target) => target !== state && states.includes(target));
}

/** Each state that a lifecycle has, with the other states that it can move to. */
export function buildFlatTable(lifecycle: LifecycleDefinition): Record<string, string[]> {
  const listTargets = (state: string): string[] => {
    const leaving = Object.values(lifecycle.transitions).filter(({ from }) => [from].flat().includes(state));
    const targets = new Set(leaving.flatMap(({ to }) => to));
    targets.delete(state);
    return [...targets];
  };
  return Object.fromEntries(statesIn(lifecycle).map(({ name }) => [name, listTargets(name)]));
}

/** The states that can be reached from some others. */
export function reachable(
  table: Readonly<Record<string, readonly string[]>>,
  starts: readonly string[],
): Set<string> {
  return findReachable(starts, (state) => (Object.hasOwn(table, state) ? table[state] : undefined));
}
