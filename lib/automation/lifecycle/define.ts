// `defineLifecycle`, and the checks that a definition must pass.
import { Type } from '@sinclair/typebox';
import type { SchemaProblem } from '../../schema/errors.js';
import type { ObjectDefinition } from '../../schema/object.js';
import type { Row } from '../../schema/row.js';
import { Callback, ColumnShape, keysShape, NameShape } from '../../schema/shape.js';
import { didYouMean, show } from '../../schema/wording.js';
import { assertNoProblems, assertShape, Mention, Title } from '../runs/shapes.js';
import {
  buildFlatTable,
  isWait,
  listRetiredStates,
  reachable,
  statesIn,
  type Lifecycle,
  type LifecycleDefinition,
  type Timer,
  type Transition,
} from './definition.js';
import { findInputProblems } from './input.js';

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
