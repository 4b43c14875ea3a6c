import type { Project } from '../project.js';
import type { EffectContext } from './definition.js';
import type { Row } from '../../schema/row.js';
import type { Change } from '../../pipeline/change.js';
import type { NewRun, RunQueue } from '../runs/queue.js';
import { addChangeTrigger } from '../runs/change-triggers.js';

/** What an effect's run keeps of the write that queued it. */
export interface EffectPayload extends Pick<EffectContext, 'record' | 'previous' | 'input'> {
  /** The lifecycle that queued it. */
  readonly lifecycle?: string;
}

export function effectRun(
  name: string,
  { record, previous }: Change,
  input: Row = {},
  lifecycle?: string,
): NewRun {
  return {
    handler: `effect ${name}`,
    payload: { record, previous, input, lifecycle } satisfies EffectPayload,
  };
}

/** Makes each effect a run of one step, and has record changes queue those that ask for it. */
export function installEffects(queue: RunQueue, { effects }: Project): void {
  for (const [name, { definition, trigger }] of effects) {
    const { retry, timeoutMs, onSuccess, onFailure } = definition;
    queue.runners.set(`effect ${name}`, {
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
    });
    if (trigger) addChangeTrigger(queue, trigger, () => (change) => effectRun(name, change));
  }
}
