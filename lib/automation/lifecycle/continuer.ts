import type { EngineCore } from '../../pipeline/engine-core.js';
import { findRecord } from '../../pipeline/read.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { lookUp } from '../../schema/look-up.js';
import { isRow, type Row } from '../../schema/row.js';
import type { RunRow } from '../../system/run-row.js';
import type { EffectPayload } from '../effects/effects.js';
import type { Continued, Continuer } from '../runs/continuations.js';
import { nameOf } from '../runs/definition.js';
import type { QuietLog } from '../runs/quiet-log.js';
import { errorText } from '../runs/storable.js';
import type { LifecycleDefinition } from './definition.js';
import { move } from './fire.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { hasLeftVisit } from './visits.js';

/** Fires what follows an effect, unless the record has left the visit of its state in which the effect was queued. */
export class EffectContinuer implements Continuer {
  constructor(
    private readonly core: EngineCore,
    private readonly log: QuietLog,
    private readonly lifecycles: ReadonlyMap<string, CompiledLifecycle>,
  ) {}

  async fire(run: RunRow, name: string, ctx: WriteContext): Promise<Continued> {
    const id = run.recordId;
    if (id === null) return 'superseded';
    const payload = run.payload as unknown as EffectPayload;
    const definitions = this.lifecycles.values().map(({ definition }) => definition);
    const lifecycle = lookUp(this.lifecycles, 'lifecycle', nameLifecycle(definitions, run, name) ?? name);
    const cause = { runId: run.id, depth: run.depth };
    return this.core.write(lifecycle.object, { ...ctx, cause }, async (write) => {
      const previous = await findRecord(write, id, 'update');
      if (!previous || (await hasLeftVisit(write, lifecycle, previous, payload.record))) return 'superseded';
      await move(write, { lifecycle, id, name, input: toInput(run), followsEffect: true }, { previous });
      return 'applied';
    });
  }

  logBlocked({ id, handler }: RunRow, error: unknown): void {
    const message = `What follows the ${handler} (run ${id}) is blocked, and will be tried again: ${errorText(error)}`;
    this.log.log('warn', handler, message, { runId: id, error });
  }
}

/** A run that a change trigger queued names no lifecycle. It means the one of its object that has the transition. */
export function nameLifecycle(
  lifecycles: Iterable<LifecycleDefinition>,
  { object, payload }: Pick<RunRow, 'object' | 'payload'>,
  transition: string,
): string | undefined {
  const hasTransition = (lifecycle: LifecycleDefinition): boolean =>
    nameOf(lifecycle.object) === object && Object.hasOwn(lifecycle.transitions, transition);
  return (payload as unknown as EffectPayload).lifecycle ?? [...lifecycles].find(hasTransition)?.name;
}

/** Its size is not checked. The result has been stored already, and refusing it would strand the record. */
function toInput({ status, result, error }: RunRow): Row {
  if (status === 'failed') return { error };
  if (result === null) return {};
  return isRow(result) ? result : { result };
}
