// The effects that a lifecycle queues, and whether they fit it.
import type { SchemaProblem } from '../../schema/errors.js';
import { didYouMean, show } from '../../schema/wording.js';
import type { EffectDefinition } from '../effects/definition.js';
import type { CompiledEffect } from '../effects/effects.js';
import { nameOf } from '../runs/definition.js';
import { leadsOnlyInto, type LifecycleDefinition } from './definition.js';

export interface QueuedEffect {
  readonly effect: string | EffectDefinition;
  /** The states in which a record may be once it is queued. */
  readonly states: readonly string[];
  /** Where the lifecycle's definition names it. */
  readonly path: string;
}

export function listQueuedEffects({ onEnter = {}, transitions }: LifecycleDefinition): QueuedEffect[] {
  const queued: QueuedEffect[] = [];
  for (const [state, effects = []] of Object.entries(onEnter)) {
    for (const effect of effects) queued.push({ effect, states: [state], path: `onEnter.${state}` });
  }
  for (const [name, { effects = [], to }] of Object.entries(transitions)) {
    const path = `transitions.${name}.effects`;
    for (const effect of effects) queued.push({ effect, states: [to].flat(), path });
  }
  return queued;
}

export function findEffectProblems(
  lifecycle: LifecycleDefinition,
  effects: ReadonlyMap<string, CompiledEffect>,
  retired: readonly string[],
): SchemaProblem[] {
  const problems: SchemaProblem[] = [];
  for (const { effect, states, path } of listQueuedEffects(lifecycle)) {
    const name = nameOf(effect);
    const definition = effects.get(name)?.definition;
    if (!definition) {
      const hint = didYouMean(name, effects.keys());
      problems.push({ path, message: `${show(name)} is not a registered effect.${hint}` });
      continue;
    }
    for (const next of [definition.onSuccess, definition.onFailure]) {
      const fault = next === undefined ? undefined : findContinuationFault(lifecycle, next, states, retired);
      if (fault) problems.push({ path, message: `${name} continues with ${fault}` });
    }
  }
  return problems;
}

function findContinuationFault(
  { transitions }: LifecycleDefinition,
  next: string,
  states: readonly string[],
  retired: readonly string[],
): string | undefined {
  if (!Object.hasOwn(transitions, next)) {
    return `${show(next)}, which is not a transition.${didYouMean(next, Object.keys(transitions))}`;
  }
  const transition = transitions[next]!;
  const from = [transition.from].flat();
  const stuckIn = states.find((state) => !from.includes(state));
  if (stuckIn !== undefined) return `${next}, which does not start from ${show(stuckIn)}.`;
  const isDeadEnd = states.some((state) => leadsOnlyInto(retired, transition, state));
  return isDeadEnd ? `${next}, which leads only to a retired state.` : undefined;
}
