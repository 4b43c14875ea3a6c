import { compile } from '../../rules/compile.js';
import {
  activeMachines,
  allowedTargets,
  asState,
  canHoldStates,
  enforcedInitialStates,
  toFieldValue,
} from '../../rules/machines.js';
import { SchemaError, type SchemaProblem } from '../../schema/errors.js';
import { listOptionValues, listRetired } from '../../schema/field.js';
import {
  lifecycleColumnsFor,
  storedFields,
  type CheckedObject,
  type ObjectDefinition,
} from '../../schema/object.js';
import type { Rule, StateMachineRule } from '../../schema/rule.js';
import { didYouMean, show } from '../../schema/wording.js';
import { nameOf } from '../runs/definition.js';
import { defineLifecycle } from './define.js';
import {
  buildFlatTable,
  leadsOnlyInto,
  listRetiredStates,
  statesIn,
  type LifecycleDefinition,
} from './definition.js';

/** The columns in which a lifecycle keeps its place. */
export interface LifecycleColumns {
  readonly field: string;
  /** Since when the record has been in its state. */
  readonly changedAt: string;
  readonly version: string;
}

export function lifecycleColumns({ field = 'status' }: LifecycleDefinition): LifecycleColumns {
  return { field, ...lifecycleColumnsFor(field) };
}

/** The type of an object that a lifecycle governs. Its rules may now include the lifecycle's machine. */
export type Governed<O extends ObjectDefinition> = Omit<O, 'validations'> & {
  readonly validations: readonly Rule[];
};

/**
 * An object as an engine with this lifecycle sees it. It gains two columns, a default, indexes for timers
 * and, if the field has no machine, the lifecycle's as its first rule. Plain writes cannot move the field.
 */
export function withLifecycle<const O extends ObjectDefinition>(
  definition: O,
  lifecycle: LifecycleDefinition,
): Governed<O> {
  const { object } = compile(definition);
  const problems = findProblems(object, defineLifecycle(lifecycle));
  if (problems.length > 0) throw new SchemaError(`the lifecycle ${lifecycle.name}`, problems);

  const { field, changedAt, version } = lifecycleColumns(lifecycle);
  const declared = object.fields[field]!;
  if (declared.lifecycle === lifecycle.name) return object as Governed<O>;

  const validations = [...(object.validations ?? [])];
  const hasOwnMachine = findMachine(object, field) !== undefined;
  if (!hasOwnMachine) validations.unshift(buildMachine(lifecycle, field));
  const indexes = [...(object.indexes ?? [])];
  const timed = Object.values(lifecycle.triggers ?? {}).map(({ at = changedAt }) => at);
  for (const name of new Set(timed)) indexes.push({ fields: [field, name] });
  const retiredStates = listRetiredStates(lifecycle);
  const fields: ObjectDefinition['fields'] = {
    ...object.fields,
    [field]: {
      ...declared,
      defaultValue: toFieldValue(declared, lifecycle.initial),
      lifecycle: lifecycle.name,
      ...(retiredStates.length > 0 && { retiredStates }),
      ...(hasOwnMachine && { lifecycleMoves: buildFlatTable(lifecycle) }),
    },
    [changedAt]: { type: 'datetime', system: true, hidden: true, column: lifecycle.columns?.changedAt },
    [version]: { type: 'number', system: true, hidden: true, column: lifecycle.columns?.version },
  };
  return compile({ ...object, fields, validations, indexes }).object as Governed<O>;
}

function findMachine(object: CheckedObject, field: string): StateMachineRule | undefined {
  return activeMachines(object).find((rule) => rule.field === field);
}

/** A state may be retired by its option, or by the lifecycle. */
export function findRetired(object: CheckedObject, lifecycle: LifecycleDefinition): string[] {
  const declared = object.fields[lifecycleColumns(lifecycle).field]!;
  return listRetired({ ...declared, retiredStates: listRetiredStates(lifecycle) });
}

function buildMachine(lifecycle: LifecycleDefinition, field: string): StateMachineRule {
  return {
    type: 'state_machine',
    name: `${lifecycle.name}_lifecycle`,
    field,
    initialStates: [lifecycle.initial],
    transitions: buildFlatTable(lifecycle),
    strict: true,
  };
}

function findProblems(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { field } = lifecycleColumns(lifecycle);
  if (nameOf(lifecycle.object) !== object.name) {
    return [{ path: 'object', message: `is ${show(nameOf(lifecycle.object))}, not ${show(object.name)}.` }];
  }
  const declared = Object.hasOwn(object.fields, field) ? object.fields[field] : undefined;
  if (!declared || !canHoldStates(declared)) {
    const hint = didYouMean(field, Object.keys(object.fields));
    const message = `${show(field)} is not a select or text field of ${object.name}, or one of whole numbers.${hint}`;
    return [{ path: 'field', message }];
  }
  return [
    ...findFieldProblems(object, lifecycle),
    ...findMachineProblems(object, lifecycle),
    ...findAcceptProblems(object, lifecycle),
    ...findDeadlineProblems(object, lifecycle),
    ...findStuckTimers(object, lifecycle),
  ];
}

/** Where the lifecycle disagrees with the declaration of its field. */
function findFieldProblems(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { field, changedAt, version } = lifecycleColumns(lifecycle);
  const declared = object.fields[field]!;
  const problems: SchemaProblem[] = [];
  for (const name of [changedAt, version]) {
    if (declared.lifecycle === lifecycle.name || !Object.hasOwn(object.fields, name)) continue;
    const message = `${object.name} has a field ${name} already. Does another lifecycle govern ${field}?`;
    problems.push({ path: 'field', message });
  }
  const options = listOptionValues(declared);
  for (const [i, { name }] of statesIn(lifecycle).entries()) {
    if (options.length === 0 || options.includes(name)) continue;
    const message = `${show(name)} is not an option of ${field}.${didYouMean(name, options)}`;
    problems.push({ path: `states[${i}]`, message });
  }
  if (asState(declared.defaultValue ?? lifecycle.initial) !== lifecycle.initial) {
    const message = `is not the default of ${field}, which is ${show(declared.defaultValue)}.`;
    problems.push({ path: 'initial', message });
  }
  return problems;
}

/** Where the lifecycle makes a move that the field's own machine would refuse. */
function findMachineProblems(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const machine = findMachine(object, lifecycleColumns(lifecycle).field);
  if (!machine) return [];
  const retired = findRetired(object, lifecycle);
  const problems: SchemaProblem[] = [];
  if (enforcedInitialStates(machine)?.includes(lifecycle.initial) === false) {
    problems.push({ path: 'initial', message: `is not among the initialStates of ${machine.name}.` });
  }
  for (const [name, transition] of Object.entries(lifecycle.transitions)) {
    for (const from of [transition.from].flat()) {
      for (const to of [transition.to].flat()) {
        if (from === to || retired.includes(to) || allowedTargets(machine, from)?.includes(to)) continue;
        const message = `the move from ${show(from)} to ${show(to)} is not in the rule ${machine.name}.`;
        problems.push({ path: `transitions.${name}`, message });
      }
    }
  }
  return problems;
}

/** Where a timer's transition could only be refused, again and again. */
function findStuckTimers(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const retired = findRetired(object, lifecycle);
  return Object.entries(lifecycle.triggers ?? {}).flatMap(([name, { transition, when }]) => {
    const isStuck = when.some((state) => leadsOnlyInto(retired, lifecycle.transitions[transition]!, state));
    const message = `${transition} leads only to a retired state.`;
    return isStuck ? [{ path: `triggers.${name}.transition`, message }] : [];
  });
}

function explainComputed(object: CheckedObject, name: string): string | undefined {
  if (!compile(object).computed.has(name)) return undefined;
  return ` It is a ${object.fields[name]!.type}, and this needs a field that is stored.`;
}

/** Where a transition accepts a field that its input cannot set. */
function findAcceptProblems(object: CheckedObject, lifecycle: LifecycleDefinition): SchemaProblem[] {
  const { field } = lifecycleColumns(lifecycle);
  const stored = storedFields(object);
  const problems: SchemaProblem[] = [];
  for (const [name, { accept = [] }] of Object.entries(lifecycle.transitions)) {
    for (const accepted of accept) {
      const kind = stored.get(accepted)?.kind;
      if (kind !== undefined && kind !== 'key' && accepted !== field) continue;
      const hint = explainComputed(object, accepted) ?? didYouMean(accepted, stored.keys());
      const message = `${show(accepted)} is not a field that input can set.${hint}`;
      problems.push({ path: `transitions.${name}.accept`, message });
    }
  }
  return problems;
}

/** Where a timer's deadline is no field that holds a date or an instant. */
function findDeadlineProblems(
  object: CheckedObject,
  { triggers = {} }: LifecycleDefinition,
): SchemaProblem[] {
  const fields = [...storedFields(object).values()];
  const names = fields.filter(({ kind }) => kind === 'date' || kind === 'datetime').map(({ name }) => name);
  const problems: SchemaProblem[] = [];
  for (const [name, { at }] of Object.entries(triggers)) {
    if (at === undefined || names.includes(at)) continue;
    const hint = explainComputed(object, at) ?? didYouMean(at, names);
    const message = `${show(at)} is not a date or datetime field of ${object.name}.${hint}`;
    problems.push({ path: `triggers.${name}.at`, message });
  }
  return problems;
}
