import type { State } from '../schema/rule.js';
import { allowedTargets, listStates, withTextStates, type MoveTable } from './machines.js';

type Machine = MoveTable<State> & { readonly field?: string };

const KEYWORDS =
  /^(state|note|end|direction|class|classDef|style|scale|hide|click|href|default|as|title|acc\w+|stateDiagram|s\d.*)$/i;
const label = (text: string): string =>
  text.replace(/[^\p{L}\p{N}_ -]/gu, (character) => `#${character.codePointAt(0)};`);

/** A name that Mermaid would read as its own syntax gets a made-up id, as do all where machines share a diagram. */
function drawMachine(given: Machine, prefix: string): string[] {
  const machine = withTextStates(given);
  const states = listStates(machine);
  const ids = new Map(
    states.map((state, i) => [
      state,
      prefix === '' && /^[a-z]\w*$/i.test(state) && !KEYWORDS.test(state) ? state : `s${prefix}${i}`,
    ]),
  );
  return [
    ...states
      .filter((state) => ids.get(state) !== state)
      .map((state) => `state "${label(state)}" as ${ids.get(state)}`),
    ...(machine.initialStates ?? []).map((state) => `[*] --> ${ids.get(state)}`),
    ...states.flatMap((from) => {
      const targets = allowedTargets(machine, from);
      return targets?.length === 0
        ? [`${ids.get(from)} --> [*]`]
        : (targets ?? []).map((to) => `${ids.get(from)} --> ${ids.get(to)}`);
    }),
  ];
}

/** One machine, or several side by side, as a Mermaid state diagram. */
export function toMermaid(...machines: readonly Machine[]): string {
  const indent = (line: string): string => `  ${line}`;
  const boxed = (machine: Machine, i: number): string[] => [
    `state "${label(machine.field ?? '')}" as s${i}_ {`,
    ...drawMachine(machine, `${i}_`).map(indent),
    '}',
  ];
  return [
    'stateDiagram-v2',
    ...(machines.length === 1 ? drawMachine(machines[0]!, '') : machines.flatMap(boxed)).map(indent),
  ].join('\n');
}
