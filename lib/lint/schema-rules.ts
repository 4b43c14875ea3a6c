import type { CelScope } from '../rules/cel-uses.js';
import { activeMachines, listStates, allowedTargets } from '../rules/machines.js';
import { listOptions, listOptionValues, listRetired } from '../schema/field.js';
import { reachable } from '../automation/lifecycle/definition.js';
import { type CheckedObject } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { show } from '../schema/wording.js';
import { findUnknownOptions, listExpressions } from './compared-options.js';

/** Something in a definition that loads, and is probably not what its author meant. */
export interface SchemaWarning {
  readonly path: string;
  readonly message: string;
  readonly hint: string;
}

/** `scope` is what the object's expressions can read. */
type SchemaRule = (object: CheckedObject, scope: CelScope) => SchemaWarning[];

/** A rule that looks at each machine, and at every state that it or its field declares. */
function forEachMachine(
  look: (machine: StateMachineRule, states: string[], retired: string[]) => SchemaWarning[],
): SchemaRule {
  return (object) =>
    activeMachines(object).flatMap((machine) => {
      const field = object.fields[machine.field]!;
      const states = new Set([...listOptionValues(field), ...listStates(machine)]);
      const index = object.validations!.findIndex(({ name }) => name === machine.name);
      return look(machine, [...states], listRetired(field)).map((warning) => ({
        ...warning,
        path: `validations[${index}].${warning.path}`,
      }));
    });
}

export const SCHEMA_RULES: Readonly<Record<string, SchemaRule>> = {
  'state-without-key': forEachMachine((machine, states) =>
    states
      .filter((state) => !allowedTargets(machine, state))
      .map((state) => ({
        path: 'transitions',
        message: `${machine.name} has no key for ${show(state)}, so ${machine.strict ? 'no move' : 'any move'} out of it is allowed.`,
        hint: `Add ${show(state)}: [] if it is a dead end.`,
      })),
  ),

  'unreachable-state': forEachMachine(({ name, transitions, initialStates }, states, retired) => {
    const reached = reachable(transitions, [...(initialStates ?? states), ...retired]);
    return states
      .filter((state) => !reached.has(state))
      .map((state) => ({
        path: 'transitions',
        message: `${name} has no path to ${show(state)} from an initial state.`,
        hint: 'Add a move to it, or remove the option.',
      }));
  }),

  'initial-states-not-enforced': forEachMachine(({ name, initialStates, events }) => {
    if (!initialStates || !events || events.includes('insert')) return [];
    const message = `${name} has initialStates, and its events leave out insert, so a record may start in any state.`;
    return [{ path: 'events', message, hint: "Add 'insert' to events." }];
  }),

  'unknown-option': (object, scope) =>
    listExpressions(object).flatMap(([path, expression]) =>
      findUnknownOptions(expression, scope).map((warning) => ({ ...warning, path })),
    ),

  'option-default-ignored': ({ fields }) =>
    Object.entries(fields).flatMap(([name, field]) => {
      const marked = listOptions(field).find((option) => option.default);
      if (!marked || !field.required || field.defaultValue !== undefined) return [];
      const message = `${name} is required, and writes ignore an option's default: true, so an insert without it is refused.`;
      return [{ path: `fields.${name}.options`, message, hint: `Add defaultValue: ${show(marked.value)}.` }];
    }),
};
