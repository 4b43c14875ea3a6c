import type { InputFields } from '../../schema/input-object.js';
import type { Row } from '../../schema/row.js';
import type { CompiledEffect } from '../effects/effects.js';
import { nameOf } from '../runs/definition.js';
import type { CallbackHost } from './callbacks.js';
import type { LifecycleDefinition, Transition } from './definition.js';
import { lifecycleColumns, type LifecycleColumns } from './governed-object.js';
import { TransitionInput } from './input.js';
import { listQueuedEffects } from './queued-effects.js';

export type CompiledTransition = Transition & { readonly manual: boolean };

export interface TransitionDescription {
  title: string;
  description?: string;
  input?: InputFields;
}

/** A lifecycle, with what follows from its definition and from the project's effects. */
export class CompiledLifecycle {
  readonly object: string;
  readonly columns: LifecycleColumns;
  readonly transitions: ReadonlyMap<string, CompiledTransition>;
  /** By the name of each transition that declares its input. */
  readonly inputs = new Map<string, TransitionInput>();

  constructor(
    readonly definition: LifecycleDefinition,
    effects: Iterable<CompiledEffect>,
    readonly host: CallbackHost,
  ) {
    this.object = nameOf(definition.object);
    this.columns = lifecycleColumns(definition);
    const automatic = findAutomaticTransitions(definition, effects);
    this.transitions = new Map(
      Object.entries(definition.transitions).map(([name, transition]) => [
        name,
        { ...transition, manual: transition.manual ?? !automatic.has(name) },
      ]),
    );
    for (const [name, { input, accept = [] }] of this.transitions) {
      if (input) this.inputs.set(name, new TransitionInput(input, accept));
    }
  }

  /** What a transition says of itself. A key that its definition leaves out is left out. */
  describe(name: string): TransitionDescription {
    const { title = name, description } = this.transitions.get(name)!;
    const input = this.inputs.get(name)?.fields;
    return { title, ...(description !== undefined && { description }), ...(input && { input }) };
  }

  /** A row that was there before its lifecycle has no version yet. */
  versionOf(record: Row): number {
    return (record[this.columns.version] as number | null) ?? 0;
  }
}

/** The transitions that a timer fires, or that follow an effect. */
function findAutomaticTransitions(
  lifecycle: LifecycleDefinition,
  effects: Iterable<CompiledEffect>,
): Set<string> {
  const names = new Set(Object.values(lifecycle.triggers ?? {}).map(({ transition }) => transition));
  const queued = listQueuedEffects(lifecycle).map(({ effect }) => nameOf(effect));
  for (const { definition, trigger } of effects) {
    if (!queued.includes(definition.name) && trigger?.object !== nameOf(lifecycle.object)) continue;
    if (definition.onSuccess !== undefined) names.add(definition.onSuccess);
    if (definition.onFailure !== undefined) names.add(definition.onFailure);
  }
  return names;
}
