import type { State } from '../schema/rule.js';
import { allowedTargets, listStates, withTextStates, type MoveTable } from './machines.js';

type Machine = MoveTable<State> & { readonly field?: string };

const KEYWORDS =
  /^(state|note|end|direction|class|classDef|style|scale|hide|click|href|default|as|title|acc\w+|stateDiagram|s\d.*)$/i;
const escapeLabel = (text: string): string =>
  text.replace(/[^\p{L}\p{N}_ -]/gu, (character) => `#${character.codePointAt(0)};`);
const indent = (line: string): string => `  ${line}`;

/** A name that Mermaid would read as its own syntax gets a made-up id, as do all where machines share a diagram. */
function chooseId(state: string, position: number, prefix: string): string {
  const isSafe = prefix === '' && /^[a-z]\w*$/i.test(state) && !KEYWORDS.test(state);
  return isSafe ? state : `s${prefix}${position}`;
}

export function chooseIds(states: readonly string[], prefix = ''): Map<string, string> {
  return new Map(states.map((state, i) => [state, chooseId(state, i, prefix)]));
}

/** The line that gives a state its label. `remark` is Writegate's own text, and is not escaped. */
export const labelState = (id: string, state: string, remark = ''): string =>
  `state "${escapeLabel(state)}${remark}" as ${id}`;

export const toDiagram = (lines: readonly string[]): string =>
  ['stateDiagram-v2', ...lines.map(indent)].join('\n');

function drawMachine(given: Machine, prefix: string): string[] {
  const machine = withTextStates(given);
  const ids = chooseIds(listStates(machine), prefix);
  const lines: string[] = [];
  for (const [state, id] of ids) {
    if (id !== state) lines.push(labelState(id, state));
  }
  for (const state of machine.initialStates ?? []) lines.push(`[*] --> ${ids.get(state)}`);
  for (const [state, id] of ids) {
    const targets = allowedTargets(machine, state);
    if (targets?.length === 0) lines.push(`${id} --> [*]`);
    for (const to of targets ?? []) lines.push(`${id} --> ${ids.get(to)}`);
  }
  return lines;
}

function drawInBox(machine: Machine, position: number): string[] {
  const opening = `state "${escapeLabel(machine.field ?? '')}" as s${position}_ {`;
  return [opening, ...drawMachine(machine, `${position}_`).map(indent), '}'];
}

/** One machine, or several side by side, as a Mermaid state diagram. */
export function toMermaid(...machines: readonly Machine[]): string {
  return toDiagram(machines.length === 1 ? drawMachine(machines[0]!, '') : machines.flatMap(drawInBox));
}
