import type { CheckedObject } from '../schema/object.js';
import type { Branch, StateMachineRule } from '../schema/rule.js';

/** An object's active machines: those that govern a field outright, and not under a condition. */
export function activeMachines(object: CheckedObject): StateMachineRule[] {
  return (object.validations ?? []).filter(
    (rule): rule is StateMachineRule => rule.type === 'state_machine' && rule.active !== false,
  );
}

/** The fields that have a history: those with an active machine, under a condition or not. */
export function findStateFields(object: CheckedObject): string[] {
  const within = (rule: Branch | undefined): string[] => {
    if (!rule || rule.active === false) return [];
    if (rule.type === 'conditional') return [...within(rule.then), ...within(rule.otherwise)];
    return rule.type === 'state_machine' ? [rule.field] : [];
  };
  return [...new Set((object.validations ?? []).flatMap(within))];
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

/** A field's value as a state. Empty text is no state. */
export function asState(value: unknown): string | null {
  return value === undefined || value === null || value === '' ? null : String(value);
}

/** The machines that refuse a write, and do not only warn of it. */
export function blockingMachines(object: CheckedObject): StateMachineRule[] {
  if (object.enforce === 'report') return [];
  return activeMachines(object).filter(({ severity = 'error' }) => severity === 'error');
}
