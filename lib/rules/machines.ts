import type { Row } from '../schema/row.js';
import { kindOf, listRetired, type FieldDefinition } from '../schema/field.js';
import type { CheckedObject } from '../schema/object.js';
import type { State, StateMachineRule } from '../schema/rule.js';

/** The part of a machine that says which moves there are. */
export type MoveTable<S extends State = string> = Pick<StateMachineRule<S>, 'transitions' | 'initialStates'>;

type WithTextStates<M> = Omit<M, keyof MoveTable> & MoveTable;

/** A machine with each state as text, which is how states are compared, logged and drawn. */
export function withTextStates<M extends MoveTable<State>>(machine: M): WithTextStates<M> {
  const { transitions, initialStates } = machine;
  const lists = [initialStates ?? [], ...Object.values(transitions)];
  if (lists.every((states) => states.every((state) => typeof state === 'string'))) {
    return machine as WithTextStates<M>;
  }
  const moves = Object.entries(transitions).map(([from, targets]) => [from, targets.map(String)] as const);
  return { ...machine, transitions: Object.fromEntries(moves), initialStates: initialStates?.map(String) };
}

/** A machine with no way into its field's retired states, whether or not its definition still lists one. */
export function withoutRetiredTargets<M extends MoveTable>(
  machine: M,
  field: FieldDefinition | undefined,
): M {
  const retired = field ? listRetired(field) : [];
  if (retired.length === 0) return machine;
  const isOpen = (state: string): boolean => !retired.includes(state);
  const moves = Object.entries(machine.transitions).map(
    ([from, targets]) => [from, targets.filter(isOpen)] as const,
  );
  return {
    ...machine,
    transitions: Object.fromEntries(moves),
    initialStates: machine.initialStates?.filter(isOpen),
  };
}

/** An object's active machines: those that govern a field outright, and not under a condition. */
export function activeMachines(object: CheckedObject): StateMachineRule[] {
  return (object.validations ?? []).flatMap((rule) =>
    rule.type === 'state_machine' && rule.active !== false
      ? [withoutRetiredTargets(withTextStates(rule), object.fields[rule.field])]
      : [],
  );
}

type Table = Pick<StateMachineRule, 'transitions' | 'initialStates' | 'events'>;

/** Where a state may go, or undefined if the table has no key for it. */
export function allowedTargets({ transitions }: Table, from: string): readonly string[] | undefined {
  return Object.hasOwn(transitions, from) ? transitions[from] : undefined;
}

/** The states that a record must start in, or undefined if any will do. */
export function enforcedInitialStates({ initialStates, events }: Table): readonly string[] | undefined {
  return events && !events.includes('insert') ? undefined : initialStates;
}

/** Every state that a table names, initial states first. */
export function listStates({ transitions, initialStates = [] }: Table): string[] {
  return [...new Set([...initialStates, ...Object.keys(transitions), ...Object.values(transitions).flat()])];
}

const isUnset = (value: unknown): boolean => value === undefined || value === null || value === '';

/** A field's value as a state. Empty text is no state. */
export function asState(value: unknown): string | null {
  return isUnset(value) ? null : String(value);
}

/** Whether a write gives a state to a field that has none, so that its verdict rests on the state last held. */
export function setsClearedState(previous: Row, values: Row, field: string): boolean {
  return isUnset(previous[field]) && !isUnset(values[field]);
}

/** A state in the form that its field reads: a number in a number field, and otherwise text. */
export function toFieldValue(field: FieldDefinition | undefined, state: string): State {
  return field && kindOf(field) === 'number' ? Number(state) : state;
}

/** Whether a field's values can be states. An `exact` number with a scale reads as `1.00`, which names none. */
export function canHoldStates(field: FieldDefinition): boolean {
  const kind = kindOf(field);
  return kind === 'option' || kind === 'text' || kind === 'number' || (kind === 'decimal' && !field.scale);
}

/** The machines that refuse a write, and do not only warn of it. */
export function blockingMachines(object: CheckedObject): StateMachineRule[] {
  if (object.enforce === 'report') return [];
  return activeMachines(object).filter(({ severity = 'error' }) => severity === 'error');
}
