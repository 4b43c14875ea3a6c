import { SYSTEM_ACTOR } from '../../schema/actor.js';
import { hasCode, messageOf } from '../../schema/errors.js';
import type { Key } from '../../schema/row.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { findRecord, notFound } from '../../pipeline/read.js';
import { waitAfter } from '../runs/retry-policy.js';
import type { Timer } from './definition.js';
import { fire } from './fire.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { findWaiting } from './waiting.js';

const MOST_PER_SWEEP = 200;

/** The sweep's chore for one timer in one state: it fires for the records that have waited long enough. */
export function timerSweepTask(
  core: EngineCore,
  lifecycle: CompiledLifecycle,
  name: string,
  timer: Timer,
  state: string,
): () => Promise<number> {
  const { object, columns, definition } = lifecycle;
  /** Records that were refused, by key and version. They are read past, so that they starve no other. */
  let refused = new Map<string, { tries: number; untilMs: number }>();

  return async () => {
    const now = core.now().getTime();
    const since = new Date(Math.max(0, now - timer.after(definition.parameters ?? {}))).toISOString();
    const records = await core.read(object, core.contexts.resolve(), ({ unit, table }) =>
      findWaiting(unit, table, columns, state, since, MOST_PER_SWEEP + refused.size),
    );
    const before = refused;
    refused = new Map();
    let done = 0;
    for (const record of records) {
      const [id, version] = [
        record[core.registered(object).compiled.key] as Key,
        lifecycle.versionOf(record),
      ];
      const known = before.get(`${version} ${id}`);
      if (known && known.untilMs > now) {
        refused.set(`${version} ${id}`, known);
        continue;
      }
      done++;
      await core
        .write(object, core.contexts.resolve({ actor: SYSTEM_ACTOR }), async (write) => {
          if (!(await findRecord(write, id, 'skip'))) notFound(object, id);
          await fire(write, {
            lifecycle,
            id,
            name: timer.transition,
            input: {},
            expect: { version },
            restartsWait: true,
          });
        })
        .catch((error: unknown) => {
          const tries = (known?.tries ?? 0) + 1;
          refused.set(`${version} ${id}`, { tries, untilMs: now + waitAfter(tries) });
          // Someone else has moved the record or holds it, perhaps another worker for this very timer.
          if (hasCode(error, 'CONFLICT') || hasCode(error, 'RECORD_NOT_FOUND')) return;
          core.logger.warn(
            `The timer ${name} of ${definition.name} is blocked, and will be tried again: ${messageOf(error)}`,
            { object, id, error },
          );
        });
    }
    return done;
  };
}
