import { listOptionValues, listRetired } from '../schema/field.js';
import type { FieldName, StateOf } from '../schema/infer.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { compile } from './compile.js';
import {
  enforcedInitialStates,
  activeMachines,
  listStates,
  allowedTargets,
  toFieldValue,
} from './machines.js';

/** The machine that governs a field, if there is one. */
export function findMachine(object: ObjectDefinition, field: string): StateMachineRule | undefined {
  return activeMachines(compile(object).object).find((rule) => rule.field === field);
}

/**
 * The states that the table lets a field move to: `[]` for a dead end or a state with no key, and null
 * if no machine governs the field. Other rules are not consulted; `engine.nextStates` does that.
 */
export function legalNextStates<O extends ObjectDefinition, K extends FieldName<O>>(
  object: O,
  field: K,
  from: StateOf<O, K> | (string & {}) | (number & {}),
): StateOf<O, K>[] | null {
  const machine = findMachine(object, field);
  if (!machine) return null;
  const targets = allowedTargets(machine, String(from)) ?? [];
  return targets.map((to) => toFieldValue(object.fields[field], to) as StateOf<O, K>);
}

/** The states that a field with no value may take, given the one that it last held. */
export function entryStates(object: CheckedObject, machine: StateMachineRule, last: string | null): string[] {
  const field = object.fields[machine.field]!;
  const options = listOptionValues(field);
  const states =
    last === null
      ? (enforcedInitialStates(machine) ?? (options.length > 0 ? options : listStates(machine)))
      : [last, ...(allowedTargets(machine, last) ?? [])];
  return [...new Set(states).difference(new Set(listRetired(field)))];
}
