import { listRetired } from '../../schema/field.js';
import type { CheckedObject } from '../../schema/object.js';
import { statesIn, type StateDefinition } from './definition.js';
import type { CompiledLifecycle, TransitionDescription } from './lifecycle.js';

interface TransitionOutline extends TransitionDescription {
  name: string;
  from: string[];
  to: string[];
  manual: boolean;
  /** The fields of its input that are saved, if there are any. */
  accept?: readonly string[];
}

/** A lifecycle as data, for a UI. */
export interface LifecycleOutline {
  name: string;
  title: string;
  object: string;
  field: string;
  initial: string;
  states: (StateDefinition & { title: string; final: boolean })[];
  transitions: TransitionOutline[];
}

export function toOutline(lifecycle: CompiledLifecycle, governed: CheckedObject): LifecycleOutline {
  const { definition, object, columns, transitions } = lifecycle;
  const retired = listRetired(governed.fields[columns.field]!);
  return {
    name: definition.name,
    title: definition.title ?? definition.name,
    object,
    field: columns.field,
    initial: definition.initial,
    states: statesIn(definition).map(({ name, title = name, final = false }) => ({
      name,
      title,
      final,
      ...(retired.includes(name) && { retired: true }),
    })),
    transitions: [...transitions].map(([name, { from, to, manual, accept }]) => ({
      name,
      ...lifecycle.describe(name),
      from: [from].flat(),
      to: [to].flat(),
      manual,
      ...(accept && { accept }),
    })),
  };
}
