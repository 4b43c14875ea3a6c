// An effect is a run of one step.
import type { Change } from '../../pipeline/change.js';
import type { Extension } from '../../pipeline/extension.js';
import type { Row } from '../../schema/row.js';
import { forMatch, matchChanges, type CompiledChangeTrigger } from '../runs/change-triggers.js';
import { isOrdered } from '../runs/definition.js';
import type { NewRun, RunQueue } from '../runs/queue.js';
import type { Runner } from '../runs/runner.js';
import type { EffectContext, EffectDefinition } from './definition.js';

export interface CompiledEffect {
  readonly definition: EffectDefinition;
  readonly trigger: CompiledChangeTrigger | undefined;
}

/** What an effect's run keeps of the write that queued it. */
export interface EffectPayload extends Pick<EffectContext, 'record' | 'previous' | 'input'> {
  /** The lifecycle that queued it. */
  readonly lifecycle?: string;
}

export const effectHandler = (name: string): string => `effect ${name}`;

export function newEffectRun(
  effect: EffectDefinition,
  change: Change,
  input: Row = {},
  lifecycle?: string,
): NewRun {
  const { record, previous } = change;
  return {
    handler: effectHandler(effect.name),
    isOrdered: isOrdered(effect),
    payload: { record, previous, input, lifecycle } satisfies EffectPayload,
  };
}

/** Has the writes to an object queue an effect. */
export function createEffectExtension(
  effect: EffectDefinition,
  trigger: CompiledChangeTrigger,
  queue: RunQueue,
): Extension {
  return {
    onChange(changes, call) {
      const matches = matchChanges(trigger, changes, call);
      const runs = matches.map((match) => forMatch(newEffectRun(effect, match.change), match, call));
      return queue.append(call, runs);
    },
  };
}

export function createEffectRunner(definition: EffectDefinition): Runner {
  const { name, retry, timeoutMs, onSuccess, onFailure } = definition;
  return {
    isOrdered: isOrdered(definition),
    continuations: { succeeded: onSuccess, failed: onFailure },
    next({ steps, payload }) {
      if (steps) return { status: 'succeeded', result: steps[0]!.result };
      const { record, previous, input } = payload as unknown as EffectPayload;
      return {
        key: name,
        type: 'effect',
        retry,
        timeoutMs,
        resultIsOptional: onSuccess === undefined,
        run: async (context) => ({ result: await definition.run({ ...context, record, previous, input }) }),
      };
    },
  };
}
