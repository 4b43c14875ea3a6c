import { SchemaError, type SchemaProblem } from '../../schema/errors.js';
import { kindOf, listOptions } from '../../schema/field.js';
import { buildFlatTable, statesIn, type LifecycleDefinition } from './definition.js';
import { storedFields, type CheckedObject } from '../../schema/object.js';
import { didYouMean, show } from '../../schema/wording.js';
import { compile } from '../../rules/compile.js';
import { enforcedInitialStates, activeMachines, allowedTargets } from '../../rules/machines.js';

/** The columns in which a lifecycle keeps its place. */
export function lifecycleColumns({ field = 'status' }: LifecycleDefinition): {
  field: string;
  changedAt: string;
  version: string;
} {
  return { field, changedAt: `${field}_changed_at`, version: `${field}_version` };
}

function problemsWith(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { field, changedAt, version } = lifecycleColumns(lifecycle);
  const problems: SchemaProblem[] = [];
  const refuse = (path: string, message: string): unknown => problems.push({ path, message });
  const declared = Object.hasOwn(object.fields, field) ? object.fields[field] : undefined;
  if (!declared || !['option', 'text'].includes(kindOf(declared))) {
    return [
      {
        path: 'field',
        message: `${show(field)} is not a select or text field of ${object.name}.${didYouMean(field, Object.keys(object.fields))}`,
      },
    ];
  }
  for (const name of [changedAt, version])
    if (Object.hasOwn(object.fields, name))
      refuse('field', `${object.name} has a field ${name} already. Does another lifecycle govern ${field}?`);
  const options = listOptions(declared).map(({ value }) => value);
  statesIn(lifecycle).forEach(({ name }, i) => {
    if (options.length > 0 && !options.includes(name))
      refuse(`states[${i}]`, `${show(name)} is not an option of ${field}.${didYouMean(name, options)}`);
  });
  if ((declared.defaultValue ?? lifecycle.initial) !== lifecycle.initial)
    refuse('initial', `is not the default of ${field}, which is ${show(declared.defaultValue)}.`);

  const machine = activeMachines(object).find((rule) => rule.field === field);
  if (machine && enforcedInitialStates(machine)?.includes(lifecycle.initial) === false)
    refuse('initial', `is not among the initialStates of ${machine.name}.`);
  const stored = storedFields(object);
  for (const [name, { from, to, accept = [] }] of Object.entries(lifecycle.transitions)) {
    for (const [start, end] of [from]
      .flat()
      .flatMap((state) => [to].flat().map((next) => [state, next] as const))) {
      if (machine && start !== end && !allowedTargets(machine, start)?.includes(end)) {
        refuse(
          `transitions.${name}`,
          `the move from ${show(start)} to ${show(end)} is not in the rule ${machine.name}.`,
        );
      }
    }
    for (const accepted of accept) {
      if (accepted === field || (stored.get(accepted)?.kind ?? 'key') === 'key') {
        refuse(
          `transitions.${name}.accept`,
          `${show(accepted)} is not a field that input can set.${didYouMean(accepted, stored.keys())}`,
        );
      }
    }
  }
  return problems;
}

/** An object with what a lifecycle adds: two columns, a default, an index for timers and, if it has none, a machine. */
export function withLifecycle(object: CheckedObject, lifecycle: LifecycleDefinition): CheckedObject {
  const problems = problemsWith(object, lifecycle);
  if (problems.length > 0) throw new SchemaError(`the lifecycle ${lifecycle.name}`, problems);
  const { field, changedAt, version } = lifecycleColumns(lifecycle);
  const { initial, triggers = {} } = lifecycle;
  const machine = {
    type: 'state_machine',
    name: `${lifecycle.name}_lifecycle`,
    field,
    initialStates: [initial],
    transitions: buildFlatTable(lifecycle),
    strict: true,
  };
  return compile({
    ...object,
    fields: {
      ...object.fields,
      [field]: { ...object.fields[field]!, defaultValue: initial },
      [changedAt]: { type: 'datetime', system: true, hidden: true },
      [version]: { type: 'number', system: true, hidden: true },
    },
    validations: [
      ...(activeMachines(object).some((rule) => rule.field === field) ? [] : [machine]),
      ...(object.validations ?? []),
    ],
    indexes: [
      ...(object.indexes ?? []),
      ...(Object.keys(triggers).length > 0 ? [{ fields: [field, changedAt] }] : []),
    ],
  }).object;
}
