import { statesIn, type StateDefinition } from './definition.js';
import type { CompiledLifecycle } from './lifecycle.js';

/** A lifecycle as data, for a UI. */
export interface LifecycleOutline {
  name: string;
  title: string;
  object: string;
  field: string;
  initial: string;
  states: (StateDefinition & { title: string; final: boolean })[];
  transitions: { name: string; title: string; from: string[]; to: string[]; manual: boolean }[];
}

export function toOutline({ definition, object, columns, transitions }: CompiledLifecycle): LifecycleOutline {
  return {
    name: definition.name,
    title: definition.title ?? definition.name,
    object,
    field: columns.field,
    initial: definition.initial,
    states: statesIn(definition).map(({ name, title = name, final = false, retired }) => ({
      name,
      title,
      final,
      ...(retired && { retired }),
    })),
    transitions: [...transitions].map(([name, { title = name, from, to, manual }]) => ({
      name,
      title,
      from: [from].flat(),
      to: [to].flat(),
      manual,
    })),
  };
}
