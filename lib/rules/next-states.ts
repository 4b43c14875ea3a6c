import { optionsOf } from '../schema/field.js';
import type { FieldName, StateOf } from '../schema/infer.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { compile } from './compile.js';
import { enforcedInitialStates, machinesOf, statesOf, targetsOf } from './machines.js';

/** The machine that governs a field, if there is one. */
export function machineOf(object: ObjectDefinition, field: string): StateMachineRule | undefined {
  return machinesOf(compile(object).object).find((rule) => rule.field === field);
}

/**
 * The states that the table lets a field move to: `[]` for a dead end or a state with no key, and null
 * if no machine governs the field. Other rules are not consulted; `engine.nextStates` does that.
 */
export function legalNextStates<O extends ObjectDefinition, K extends FieldName<O>>(
  object: O,
  field: K,
  from: StateOf<O, K> | (string & {}),
): StateOf<O, K>[] | null {
  const machine = machineOf(object, field);
  return machine ? ([...(targetsOf(machine, from) ?? [])] as StateOf<O, K>[]) : null;
}

/** The states that a field with no value may take, given the one that it last held. */
export function entryStates(object: CheckedObject, machine: StateMachineRule, last: string | null): string[] {
  if (last !== null) return [...new Set([last, ...(targetsOf(machine, last) ?? [])])];
  const options = optionsOf(object.fields[machine.field]!).map((option) => option.value);
  return [...(enforcedInitialStates(machine) ?? (options.length > 0 ? options : statesOf(machine)))];
}
