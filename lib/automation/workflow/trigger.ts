// Starts a workflow at a caller's request.
import type { Cause, Context } from '../../db/context.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { newId } from '../../pipeline/ids.js';
import { isStorableText } from '../../rules/json-value.js';
import { WritegateError } from '../../schema/errors.js';
import { Is, optionsChecker } from '../../schema/options.js';
import { show } from '../../schema/wording.js';
import type { RunTable } from '../../system/runs.js';
import { toOrigin } from '../runs/origin.js';
import { CHAIN_TOO_DEEP, DEEPEST_CHAIN, toRunRow, type RunQueue } from '../runs/queue.js';
import { findRunScope, inCallersScope } from '../runs/run-scope.js';
import { readSettings } from './settings.js';
import { checkWorkflowInput, newWorkflowRun, type CompiledWorkflow } from './workflow.js';

export interface TriggerOptions extends Pick<Context, 'actor' | 'trx'> {
  /** One workflow makes one run for each key. The default is a random one. */
  readonly eventKey?: string;
  /** The default, inside a handler, is that handler's run. */
  readonly parentRunId?: string;
}

/** `accepted` says that the run is queued, not that it has succeeded. */
export type Triggered =
  { status: 'accepted'; eventKey: string } | { status: 'skipped'; reason: 'not-found' | 'disabled' };

export const checkTriggerOptions = optionsChecker<TriggerOptions>('the options', {
  eventKey: {
    expected: Is.identifier.expected,
    accepts: (value) => Is.identifier.accepts(value) && isStorableText(value as string),
  },
  // Anything that is not a run's id is `PARENT_RUN_NOT_FOUND`.
  parentRunId: Is.anything,
  actor: Is.anything,
  trx: Is.anything,
});

export function triggerWorkflow(
  core: EngineCore,
  queue: RunQueue,
  runs: RunTable,
  workflow: CompiledWorkflow,
  given: unknown,
  { eventKey = newId(), parentRunId, actor, trx }: TriggerOptions,
): Promise<Triggered> {
  const ctx = core.contexts.resolve({ actor, trx });
  return core.writeOwn(async (unit): Promise<Triggered> => {
    await unit.ensureOpen();
    const { enabled, parameters } = await unit.run(readSettings(workflow));
    if (!enabled) return { status: 'skipped', reason: 'disabled' };
    const input = checkWorkflowInput(workflow, given);
    const cause = parentRunId === undefined ? ctx.cause : await findParent(core, unit, runs, parentRunId);
    if (cause && cause.depth >= DEEPEST_CHAIN) {
      const message = `${workflow.definition.key}: ${CHAIN_TOO_DEEP}`;
      throw new WritegateError('STACK_LIMIT_EXCEEDED', message, { limit: DEEPEST_CHAIN });
    }
    const run = { ...newWorkflowRun(workflow, input, parameters), eventKey };
    const row = toRunRow(run, cause, core.now(), toOrigin(ctx.actor));
    await queue.addOnce(unit, inCallersScope(core, unit, row));
    return { status: 'accepted', eventKey };
  }, ctx);
}

async function findParent(
  core: EngineCore,
  unit: UnitOfWork,
  runs: RunTable,
  parentRunId: string,
): Promise<Cause> {
  const parent = await runs.find(unit, parentRunId, 'none', await findRunScope(core, unit));
  if (parent) return { runId: parent.id, depth: parent.depth };
  throw new WritegateError('PARENT_RUN_NOT_FOUND', `There is no run ${show(parentRunId)}.`, { parentRunId });
}
