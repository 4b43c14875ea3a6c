import type { StateMachineRule } from '../schema/rule.js';
import { statesOf, targetsOf } from './machines.js';

/** A machine as a Mermaid state diagram. */
export function toMermaid(machine: Pick<StateMachineRule, 'transitions' | 'initialStates'>): string {
  const states = statesOf(machine);
  // States get made-up ids and escaped labels, so that no name is read as Mermaid's own syntax.
  const ids = new Map(states.map((state, i) => [state, `s${i}`]));
  const label = (state: string): string =>
    state.replace(/[^\p{L}\p{N}_ -]/gu, (c) => `#${c.codePointAt(0)};`);
  const lines = [
    ...states.map((state) => `state "${label(state)}" as ${ids.get(state)}`),
    ...(machine.initialStates ?? []).map((state) => `[*] --> ${ids.get(state)}`),
    ...states.flatMap((from) => {
      const targets = targetsOf(machine, from);
      if (targets?.length === 0) return [`${ids.get(from)} --> [*]`];
      return (targets ?? []).map((to) => `${ids.get(from)} --> ${ids.get(to)}`);
    }),
  ];
  return ['stateDiagram-v2', ...lines.map((line) => `  ${line}`)].join('\n');
}
