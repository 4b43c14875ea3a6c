import { Type } from '@sinclair/typebox';
import type { Actor } from '../../schema/actor.js';
import type { SchemaProblem } from '../../schema/errors.js';
import { findReachable } from '../../schema/graphs.js';
import type { CheckedInputOf, InputOf, RecordOf } from '../../schema/infer.js';
import type { ObjectDefinition } from '../../schema/object.js';
import type { Row } from '../../schema/row.js';
import { Callback, ColumnShape, keysShape, NameShape } from '../../schema/shape.js';
import { didYouMean, show } from '../../schema/wording.js';
import type { EffectDefinition } from '../effects/definition.js';
import type { Services } from '../runs/definition.js';
import { assertNoProblems, assertShape, Mention, Title } from '../runs/shapes.js';
import { findInputProblems, type InputFields } from './input.js';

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

const Text = Type.String();
const States = Type.Union([Title, Type.Array(Title, { minItems: 1 })], {
  expected: 'a state, or a list of states',
});
const EffectList = Type.Array(Mention);

const StateShape = Type.Union(
  [Title, keysShape({ name: Title }, { title: Text, final: Type.Boolean(), retired: Type.Boolean() })],
  {
    expected: 'a name or { name, title, final, retired }',
  },
);

const TransitionShape = keysShape(
  { from: States, to: States },
  {
    title: Text,
    description: Text,
    input: Type.Record(Text, Type.Object({}, { expected: 'a field, such as Field.text()' })),
    guard: Callback,
    validate: Callback,
    route: Callback,
    accept: Type.Array(Text),
    set: Callback,
    effects: EffectList,
    manual: Type.Boolean(),
  },
);

const TimerShape = keysShape(
  { transition: Title, when: Type.Array(Title, { minItems: 1 }) },
  { after: Callback, at: Text },
);

const LifecycleShape = keysShape(
  {
    name: Title,
    object: Mention,
    initial: Title,
    states: Type.Array(StateShape),
    transitions: Type.Record(Text, TransitionShape),
  },
  {
    title: Text,
    field: NameShape,
    columns: keysShape({}, { changedAt: ColumnShape, version: ColumnShape }),
    parameters: Type.Object({}),
    create: keysShape({}, { validate: Callback }),
    onEnter: Type.Record(Text, EffectList),
    triggers: Type.Record(Text, TimerShape),
  },
);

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

function findUnknownStates(
  lifecycle: LifecycleDefinition,
  path: string,
  given: string | readonly string[],
): SchemaProblem[] {
  const names = statesIn(lifecycle).map(({ name }) => name);
  const unknown = [given].flat().filter((state) => !names.includes(state));
  return unknown.map((state) => ({
    path,
    message: `${show(state)} is not a state.${didYouMean(state, names)}`,
  }));
}

function findTransitionProblems(
  lifecycle: LifecycleDefinition,
  name: string,
  transition: Transition,
): SchemaProblem[] {
  const path = `transitions.${name}`;
  const problems = [
    ...findUnknownStates(lifecycle, `${path}.from`, transition.from),
    ...findUnknownStates(lifecycle, `${path}.to`, transition.to),
  ];
  for (const problem of transition.input ? findInputProblems(transition.input) : []) {
    problems.push({ ...problem, path: `${path}.${problem.path}` });
  }
  if (name.startsWith('$')) problems.push({ path, message: 'cannot start with "$".' });
  if ([transition.to].flat().length > 1 && !('route' in transition)) {
    problems.push({ path: `${path}.route`, message: 'is required, to pick among several states.' });
  }
  for (const state of statesIn(lifecycle)) {
    if (!state.final || ![transition.from].flat().includes(state.name)) continue;
    problems.push({ path: `${path}.from`, message: `${show(state.name)} is final.` });
  }
  return problems;
}

function findTimerProblems(lifecycle: LifecycleDefinition, name: string, timer: Timer): SchemaProblem[] {
  const { transitions, parameters = {} } = lifecycle;
  const path = `triggers.${name}`;
  const problems: SchemaProblem[] = [];
  if (Object.hasOwn(transitions, timer.transition)) {
    const { input = {} } = transitions[timer.transition]!;
    for (const [field, { required, defaultValue }] of Object.entries(input)) {
      if (!required || defaultValue !== undefined) continue;
      const message = `${timer.transition} requires the input ${field}, and a timer gives none. Give it a defaultValue.`;
      problems.push({ path: `${path}.transition`, message });
    }
    const from = [transitions[timer.transition]!.from].flat();
    for (const state of timer.when) {
      if (from.includes(state)) continue;
      problems.push({
        path: `${path}.when`,
        message: `${timer.transition} does not start from ${show(state)}.`,
      });
    }
  } else {
    const hint = didYouMean(timer.transition, Object.keys(transitions));
    problems.push({
      path: `${path}.transition`,
      message: `${show(timer.transition)} is not a transition.${hint}`,
    });
  }
  if ((timer.after === undefined) === (timer.at === undefined)) {
    problems.push({ path, message: 'must have either after, for a wait, or at, for a deadline.' });
  }
  const wait = timer.after ? timer.after(parameters) : 0;
  if (!isWait(wait)) {
    problems.push({ path: `${path}.after`, message: `must give milliseconds, not ${show(wait)}.` });
  }
  return problems;
}

function findProblems(lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { initial, transitions, onEnter = {}, triggers = {} } = lifecycle;
  const problems = [
    ...findUnknownStates(lifecycle, 'initial', initial),
    ...findUnknownStates(lifecycle, 'onEnter', Object.keys(onEnter)),
  ];
  for (const [name, transition] of Object.entries(transitions)) {
    problems.push(...findTransitionProblems(lifecycle, name, transition));
  }
  for (const [name, timer] of Object.entries(triggers)) {
    problems.push(...findTimerProblems(lifecycle, name, timer));
  }

  const retired = listRetiredStates(lifecycle);
  if (retired.includes(initial)) problems.push({ path: 'initial', message: `${show(initial)} is retired.` });

  // A misspelt name would make other states seem out of reach, so that is asked only of a sound graph.
  const reached =
    problems.length === 0 ? reachable(buildFlatTable(lifecycle), [initial, ...retired]) : undefined;
  const names = statesIn(lifecycle).map(({ name }) => name);
  for (const [i, name] of names.entries()) {
    const path = `states[${i}]`;
    if (names.indexOf(name) !== i) problems.push({ path, message: `${show(name)} is listed twice.` });
    if (reached && !reached.has(name)) {
      problems.push({ path, message: `${show(name)} cannot be reached from ${show(initial)}.` });
    }
  }
  return problems;
}

/** Names the moves of one state field. Throws a `SchemaError` for a dangling name or an unreachable state. */
export function defineLifecycle<
  const N extends string,
  const S extends string,
  T extends string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
  const I = Record<T, unknown>,
>(definition: LifecycleDefinition<N, S, T, O, P, I>): Lifecycle<N, S, T, O, I> {
  assertShape('lifecycle', LifecycleShape, definition);
  const lifecycle = definition as unknown as LifecycleDefinition<N>;
  assertNoProblems(`the lifecycle ${definition.name}`, findProblems(lifecycle));
  return lifecycle;
}
