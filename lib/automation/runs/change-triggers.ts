import type { CompiledChangeTrigger } from '../project.js';
import { sameValue } from '../../schema/row.js';
import type { Steps } from '../../db/steps.js';
import type { ExtensionCall } from '../../pipeline/extension.js';
import type { Change } from '../../pipeline/change.js';
import type { NewRun, RunQueue } from './queue.js';

/** An update that only moves the audit stamps on has changed nothing. */
function isReal({ event, previous, record }: Change, { compiled }: ExtensionCall): boolean {
  if (event !== 'update') return true;
  for (const name in record)
    if (!compiled.fields.get(name)?.audit && !sameValue(record[name], previous![name])) return true;
  return false;
}

type RunFor = (change: Change) => NewRun;

/** Queues a run for each change of a record that a trigger matches. `start` may give nothing, to queue none. */
export function addChangeTrigger(
  queue: RunQueue,
  { object, events, when }: CompiledChangeTrigger,
  start: (call: ExtensionCall) => RunFor | Steps<RunFor | undefined>,
): void {
  queue.core.registered(object).extensions.push({
    *onChange(changes, call) {
      const { actor, now } = call.hookContext;
      const matched = changes.flatMap((change) => {
        if (!events.includes(change.event) || !isReal(change, call)) return [];
        const verdict =
          when?.test({ previous: change.previous, values: change.record, event: change.event, actor, now }) ??
          true;
        return verdict === false
          ? []
          : [
              {
                change,
                error:
                  verdict === true ? undefined : `Its condition could not be evaluated: ${verdict.message}.`,
              },
            ];
      });
      if (matched.length === 0) return undefined;
      const starting = start(call);
      const runFor = typeof starting === 'function' ? starting : yield* starting;
      if (!runFor) return undefined;
      const runs = matched.map(({ change, error }) => {
        const run = {
          ...runFor(change),
          object,
          recordId: String(change.record[call.compiled.key]),
          ...(error && { error }),
        };
        return queue.draft(run, call.ctx.cause, now);
      });
      return queue.append(runs);
    },
  });
}
