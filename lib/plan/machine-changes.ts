import { chooseIds, labelState, toDiagram } from '../rules/diagram.js';
import { plural } from '../schema/wording.js';
import type { FieldMachine, Move } from './field-machine.js';

export interface StateChange {
  state: string;
  change: 'added' | 'removed' | 'retired' | 'restored';
  /** How many rows are in the state. Null if the object no longer has the field. */
  rows: number | null;
}

export interface MoveChange extends Move {
  change: 'added' | 'removed';
  /** How many rows are in the state that it leaves. Null for a start, and if the object no longer has the field. */
  rows: number | null;
}

/** How one field's machine differs from that of the last sync. */
export interface MachineChanges {
  field: string;
  states: StateChange[];
  moves: MoveChange[];
  /** Both versions in one Mermaid diagram, with the changes marked. */
  diagram: string;
}

/** One field, as the last sync recorded it and as it is defined now. */
export interface FieldVersions {
  readonly field: string;
  readonly before: FieldMachine;
  readonly after: FieldMachine;
  /** How many rows are in each state. Undefined if the object no longer has the field. */
  readonly counts: ReadonlyMap<string | null, number> | undefined;
}

/** Undefined if nothing has changed. */
export function findMachineChanges(versions: FieldVersions): MachineChanges | undefined {
  const { field, before, after, counts } = versions;
  const rowsIn = (state: string | null): number | null =>
    state === null || !counts ? null : (counts.get(state) ?? 0);
  const states = [...after.states.union(before.states)].flatMap((state): StateChange[] => {
    const change = findStateChange(versions, state);
    return change ? [{ state, change, rows: rowsIn(state) }] : [];
  });
  const listOnlyIn = (one: FieldMachine, other: FieldMachine, change: MoveChange['change']): MoveChange[] =>
    one
      .listMoves()
      .filter((move) => !other.allows(move))
      .map((move) => ({ ...move, change, rows: rowsIn(move.from) }));
  const moves = [...listOnlyIn(after, before, 'added'), ...listOnlyIn(before, after, 'removed')];
  if (states.length + moves.length === 0) return undefined;
  return { field, states, moves, diagram: drawChanges(versions, states, moves) };
}

function findStateChange({ before, after }: FieldVersions, state: string): StateChange['change'] | undefined {
  if (!after.states.has(state)) return 'removed';
  if (after.retired.has(state)) return before.retired.has(state) ? undefined : 'retired';
  if (!before.states.has(state)) return 'added';
  return before.retired.has(state) ? 'restored' : undefined;
}

const COLOURS: Record<StateChange['change'], string> = {
  added: '#1a7f37',
  restored: '#1a7f37',
  retired: '#9a6700',
  removed: '#cf222e',
};

/** No state gets an id of this form. */
const ANY_STATE = 's0_any';

function drawChanges(
  { before, after }: FieldVersions,
  states: readonly StateChange[],
  moves: readonly MoveChange[],
): string {
  const ids = chooseIds([...after.states.union(before.states)]);
  const drawMove = ({ from, to }: Move): string =>
    `${from === null ? '[*]' : ids.get(from)} --> ${to === null ? ANY_STATE : ids.get(to)}`;
  const lines: string[] = [];
  for (const [state, id] of ids) {
    const changed = states.find((each) => each.state === state);
    if (changed) lines.push(labelState(id, state, ` (${describeChange(changed)})`));
    else if (id !== state) lines.push(labelState(id, state));
  }
  if (moves.some(({ to }) => to === null)) lines.push(labelState(ANY_STATE, 'any state'));

  const kept = after.listMoves().filter((move) => move.to !== null && before.allows(move));
  lines.push(...kept.map(drawMove), ...moves.map((move) => `${drawMove(move)} : ${move.change}`));
  for (const [change, changed] of Map.groupBy(states, ({ change }) => change)) {
    lines.push(`classDef is_${change} stroke:${COLOURS[change]},stroke-width:3px`);
    lines.push(`class ${changed.map(({ state }) => ids.get(state)).join(',')} is_${change}`);
  }
  return toDiagram(lines);
}

const describeChange = ({ change, rows }: StateChange): string =>
  rows ? `${change}, ${plural(rows, 'row')}` : change;
