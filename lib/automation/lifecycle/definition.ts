import { Type } from '@sinclair/typebox';
import type { Actor } from '../../schema/actor.js';
import { SchemaError, type SchemaProblem } from '../../schema/errors.js';
import type { InputOf, RecordOf } from '../../schema/infer.js';
import type { ObjectDefinition } from '../../schema/object.js';
import type { Row } from '../../schema/row.js';
import { Callback, keysShape, NameShape } from '../../schema/shape.js';
import { didYouMean, show } from '../../schema/wording.js';
import type { EffectDefinition } from '../effects/definition.js';
import type { Services } from '../runs/definition.js';
import { assertShape, Mention, Title } from '../runs/shapes.js';

/** What a lifecycle's callbacks get. `writegate` adds `trx`, the write's transaction. */
export interface CallbackContext<R = Row, P = Row> {
  readonly record: R;
  readonly input: Row;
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

export interface Transition<
  S extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
> {
  readonly from: S | readonly S[];
  readonly to: S | readonly S[];
  readonly title?: string;
  /** Gives the reasons why this cannot be fired now. */
  guard?(context: CallbackContext<RecordOf<O>, P>): Maybe<Objections>;
  /** Gives what is wrong with the input. */
  validate?(context: CallbackContext<RecordOf<O>, P>): Maybe<Objections>;
  /** Picks one of several `to` states. */
  route?(context: CallbackContext<RecordOf<O>, P>): Maybe<S>;
  /** The fields of the input to save on the record. The rest goes only to its history. */
  readonly accept?: readonly (keyof InputOf<O> & string)[];
  /** Gives more fields to save. */
  set?(context: CallbackContext<RecordOf<O>, P>): Maybe<InputOf<O>>;
  readonly effects?: Effects;
  /** False keeps it for the system. That is the default where an effect or a timer fires it. */
  readonly manual?: boolean;
}

export interface Timer<S extends string = string, T extends string = string, P = Row> {
  readonly transition: T;
  /** The states in which a record waits. */
  readonly when: readonly S[];
  /** For how many milliseconds. */
  after(parameters: P): number;
}

export interface StateDefinition<S extends string = string> {
  readonly name: S;
  readonly title?: string;
  readonly final?: boolean;
}

export interface LifecycleDefinition<
  N extends string = string,
  S extends string = string,
  T extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
> {
  readonly name: N;
  readonly title?: string;
  readonly object: O | string;
  /** The default is `status`. */
  readonly field?: string;
  readonly initial: NoInfer<S>;
  readonly states: readonly (S | StateDefinition<S>)[];
  readonly parameters?: P;
  readonly create?: {
    validate?(context: CallbackContext<RecordOf<NoInfer<O>>, NoInfer<P>>): Maybe<Objections>;
  };
  readonly transitions: Readonly<Record<T, Transition<NoInfer<S>, NoInfer<O>, NoInfer<P>>>>;
  /** The effects to queue when a record comes into a state. */
  readonly onEnter?: Readonly<Partial<Record<NoInfer<S>, Effects>>>;
  readonly triggers?: Readonly<Record<string, Timer<NoInfer<S>, NoInfer<T>, NoInfer<P>>>>;
}

/** A lifecycle, with the names and the record type that the engine's calls are typed by. */
export type Lifecycle<
  N extends string = string,
  S extends string = string,
  T extends string = string,
  O extends ObjectDefinition = ObjectDefinition,
> = LifecycleDefinition<N> & {
  /** Only a type: it is never there. */
  readonly types?: { readonly state: S; readonly transition: T; readonly object: O };
};

const Text = Type.String();
const States = Type.Union([Title, Type.Array(Title, { minItems: 1 })], {
  expected: 'a state, or a list of states',
});
const EffectList = Type.Array(Mention);

const LifecycleShape = keysShape(
  {
    name: Title,
    object: Mention,
    initial: Title,
    states: Type.Array(
      Type.Union([Title, keysShape({ name: Title }, { title: Text, final: Type.Boolean() })], {
        expected: 'a name or { name, title, final }',
      }),
    ),
    transitions: Type.Record(
      Text,
      keysShape(
        { from: States, to: States },
        {
          title: Text,
          guard: Callback,
          validate: Callback,
          route: Callback,
          accept: Type.Array(Text),
          set: Callback,
          effects: EffectList,
          manual: Type.Boolean(),
        },
      ),
    ),
  },
  {
    title: Text,
    field: NameShape,
    parameters: Type.Object({}),
    create: keysShape({}, { validate: Callback }),
    onEnter: Type.Record(Text, EffectList),
    triggers: Type.Record(
      Text,
      keysShape({ transition: Title, when: Type.Array(Title, { minItems: 1 }), after: Callback }),
    ),
  },
);

export const statesIn = ({ states }: LifecycleDefinition): StateDefinition[] =>
  states.map((state) => (typeof state === 'string' ? { name: state } : state));

/** Each state that a lifecycle has, with the other states that it can move to. */
export function buildFlatTable(lifecycle: LifecycleDefinition): Record<string, string[]> {
  const targets = (state: string): string[] =>
    Object.values(lifecycle.transitions).flatMap(({ from, to }) => ([from].flat().includes(state) ? to : []));
  return Object.fromEntries(
    statesIn(lifecycle).map(({ name }) => [name, [...new Set(targets(name))].filter((to) => to !== name)]),
  );
}

/** The states that can be reached from some others. */
export function reachable(
  table: Readonly<Record<string, readonly string[]>>,
  starts: readonly string[],
): Set<string> {
  const seen = new Set(starts);
  for (const state of seen)
    for (const next of Object.hasOwn(table, state) ? table[state]! : []) seen.add(next);
  return seen;
}

function graphProblems(lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { initial, transitions, onEnter = {}, triggers = {}, parameters = {} } = lifecycle;
  const states = statesIn(lifecycle);
  const names = states.map(({ name }) => name);
  const problems: SchemaProblem[] = [];
  const refuse = (path: string, message: string): unknown => problems.push({ path, message });
  const checkStates = (path: string, given: string | readonly string[]): void => {
    for (const state of [given].flat())
      if (!names.includes(state)) refuse(path, `${show(state)} is not a state.${didYouMean(state, names)}`);
  };
  checkStates('initial', initial);
  checkStates('onEnter', Object.keys(onEnter));
  for (const [name, transition] of Object.entries(transitions)) {
    const path = `transitions.${name}`;
    checkStates(`${path}.from`, transition.from);
    checkStates(`${path}.to`, transition.to);
    if (name.startsWith('$')) refuse(path, 'cannot start with "$".');
    if ([transition.to].flat().length > 1 && !('route' in transition))
      refuse(`${path}.route`, 'is required, to pick among several states.');
    for (const state of states)
      if (state.final && [transition.from].flat().includes(state.name))
        refuse(`${path}.from`, `${show(state.name)} is final.`);
  }
  for (const [name, timer] of Object.entries(triggers)) {
    const path = `triggers.${name}`;
    const from = Object.hasOwn(transitions, timer.transition)
      ? [transitions[timer.transition]!.from].flat()
      : undefined;
    if (!from)
      refuse(
        `${path}.transition`,
        `${show(timer.transition)} is not a transition.${didYouMean(timer.transition, Object.keys(transitions))}`,
      );
    for (const state of timer.when)
      if (from && !from.includes(state))
        refuse(`${path}.when`, `${timer.transition} does not start from ${show(state)}.`);
    const wait = timer.after(parameters);
    if (!(Number.isFinite(wait) && wait >= 0))
      refuse(`${path}.after`, `must give milliseconds, not ${show(wait)}.`);
  }
  const reached = problems.length === 0 ? reachable(buildFlatTable(lifecycle), [initial]) : new Set(names);
  names.forEach((name, i) => {
    if (names.indexOf(name) !== i) refuse(`states[${i}]`, `${show(name)} is listed twice.`);
    if (!reached.has(name)) refuse(`states[${i}]`, `${show(name)} cannot be reached from ${show(initial)}.`);
  });
  return problems;
}

/** Names the moves of one state field. Throws a `SchemaError` for a dangling name or an unreachable state. */
export function defineLifecycle<
  const N extends string,
  const S extends string,
  T extends string,
  O extends ObjectDefinition = ObjectDefinition,
  P = Row,
>(definition: LifecycleDefinition<N, S, T, O, P>): Lifecycle<N, S, T, O> {
  assertShape('lifecycle', LifecycleShape, definition);
  const lifecycle = definition as unknown as LifecycleDefinition<N>;
  const problems = graphProblems(lifecycle);
  if (problems.length > 0) throw new SchemaError(`the lifecycle ${definition.name}`, problems);
  return lifecycle;
}
