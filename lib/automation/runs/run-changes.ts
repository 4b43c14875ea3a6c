// What is stored of a run once a try of it is over.
import type { Logger } from '../../schema/logger.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunChange } from '../../system/runs.js';
import { mostAttempts, waitAfter } from './retry-policy.js';
import type { Ending, Runner, Step } from './runner.js';
import { errorText } from './storable.js';
import { findFailedNode } from './nodes.js';

export interface FailedTry {
  readonly step: Step;
  readonly error: unknown;
  /** Set where the step did not throw, but lost its worker. */
  readonly isCrash?: boolean;
}

export function logFailure(logger: Required<Logger>, run: RunRow, reason: string, error?: unknown): void {
  const node = findFailedNode({ ...run, error: reason });
  const where = node === null ? '' : ` at its node ${node}`;
  logger.error(`The ${run.handler} failed${where} (run ${run.id}): ${reason}`, { runId: run.id, error });
}

/** A run has ended. Its outcome is stored first and its continuation tried after, so the work is not repeated. */
export function afterEnding(runner: Runner, run: RunRow, ending: Ending): RunChange {
  const { status, result = null, error = null, keepsSteps } = ending;
  const change: RunChange = { status, lease: null, result, error, continuation: null, dueIn: null };
  if (keepsSteps) change.steps = run.steps;
  const transition = runner.continuations?.[status];
  if (transition !== undefined) {
    change.continuation = { state: 'pending', transition, tries: 0 };
    change.dueIn = 0;
  }
  return change;
}

/** A try has failed or was cut short. The run gets another, or ends. */
export function afterFailedTry(
  logger: Required<Logger>,
  runner: Runner,
  run: RunRow,
  { step, error, isCrash = false }: FailedTry,
): RunChange {
  const text = errorText(error);
  const most = mostAttempts(step.retry);
  if (run.attempt >= most || (step.failsFast && !isCrash)) {
    logFailure(logger, run, text, error);
    return afterEnding(runner, run, { status: 'failed', error: text });
  }
  const message = `The ${run.handler} failed on try ${run.attempt} of ${most} (run ${run.id}): ${text}`;
  logger.warn(message, { runId: run.id, error });
  const dueIn = isCrash ? 0 : waitAfter(run.attempt, step.retry);
  return { status: 'queued', lease: null, error: text, dueIn };
}
