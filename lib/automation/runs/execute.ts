import { SYSTEM_ACTOR } from '../../schema/actor.js';
import { messageOf } from '../../schema/errors.js';
import type { RunChange, RunRow, StepRecord } from '../../system/runs.js';
import type { RunQueue } from './queue.js';
import { mostAttempts, backoffMs, isStep, type Ending, type Step } from './runner.js';

const DEFAULT_TIMEOUT_MS = 600_000;
const KNEX_SQL = /^\s*(?:select|insert|update|delete|with) .* - /s;
const LONGEST_ERROR = 2000;
const LARGEST_RESULT = 1_000_000;

/** A run that a worker holds. */
export interface Held {
  readonly run: RunRow;
  /** Aborts the step that is under way. */
  abort?: (reason: Error) => void;
}

const cleaned = (text: string): string => text.replaceAll('\0', '').toWellFormed();

/** An error's message as any database can store it and anyone may see it: without the SQL that knex puts before a driver's. */
export function errorText(error: unknown): string {
  const isDrivers = typeof (error as { code?: unknown } | null)?.code === 'string';
  return cleaned(
    (isDrivers ? messageOf(error).replace(KNEX_SQL, '') : messageOf(error)).slice(0, LONGEST_ERROR),
  );
}

/** What to store of a run that has ended. The outcome is stored first, and its continuation tried after. */
export function ended(
  queue: RunQueue,
  run: RunRow,
  { status, result = null, error, keepsSteps }: Ending,
): RunChange {
  const transition = queue.runners.get(run.handler)!.continuations?.[status];
  return {
    status,
    lease: null,
    result,
    error: error ?? null,
    ...(keepsSteps && { steps: run.steps }),
    continuation: transition === undefined ? null : { state: 'pending', transition, tries: 0 },
    dueIn: transition === undefined ? null : 0,
  };
}

/** What to store of a try that failed or was cut short: another try, or the end. */
export function afterFailure(
  queue: RunQueue,
  run: RunRow,
  step: Step,
  error: unknown,
  isCrash = false,
): RunChange {
  const [text, most] = [errorText(error), mostAttempts(step)];
  if (run.attempt >= most || (step.failsFast && !isCrash)) {
    queue.logFailure(run, text, error);
    return ended(queue, run, { status: 'failed', error: text });
  }
  queue.core.logger.warn(
    `The ${run.handler} failed on try ${run.attempt} of ${most} (run ${run.id}): ${text}`,
    { runId: run.id, error },
  );
  return { status: 'queued', lease: null, error: text, dueIn: isCrash ? 0 : backoffMs(step, run.attempt) };
}

/** A result as it will read back, or an Error if it cannot be stored. */
function storable(result: unknown): unknown {
  const plain = (_: string, value: unknown): unknown =>
    typeof value === 'bigint' ? String(value) : typeof value === 'string' ? cleaned(value) : value;
  try {
    const json = JSON.stringify(result, plain) as string | undefined;
    return json && json.length > LARGEST_RESULT ? new Error('it is over 1 MB') : json && JSON.parse(json);
  } catch (error) {
    return new Error(messageOf(error).split('\n', 1)[0]);
  }
}

function tryStep(queue: RunQueue, held: Held, step: Step): Promise<Omit<StepRecord, 'key' | 'type'>> {
  const { id, depth, attempt } = held.run;
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = step;
  const controller = new AbortController();
  let timer: NodeJS.Timeout;
  return new Promise<Omit<StepRecord, 'key' | 'type'>>((resolve, reject) => {
    held.abort = (reason) => {
      reject(reason);
      controller.abort(reason);
    };
    timer = setTimeout(() => held.abort!(new Error(`It took more than ${timeoutMs} ms.`)), timeoutMs);
    const context = {
      ...queue.shared(),
      signal: controller.signal,
      attempt,
      idempotencyKey: step.type === 'effect' ? id : `${id}:${step.key}`,
    };
    queue.core.contexts
      .within({ actor: SYSTEM_ACTOR, cause: { runId: id, depth } }, () => step.run(context))
      .then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

/** Runs the steps that a claimed run has left, and gives what to store. Undefined means that its lease is lost. */
export async function execute(queue: RunQueue, held: Held): Promise<RunChange | undefined> {
  const { run } = held;
  const runner = queue.runners.get(run.handler)!;
  let next = runner.next(run);
  while (isStep(next)) {
    const step = next;
    try {
      const outcome = await tryStep(queue, held, step);
      const result = outcome.result === undefined ? undefined : storable(outcome.result);
      if (result instanceof Error && !step.resultIsOptional) {
        // The work was done, so it is neither tried again nor followed by `onFailure`. Someone has to look.
        const error = `It ran, and its result cannot be stored: ${result.message}.`;
        queue.logFailure(run, error);
        return { status: 'failed', lease: null, error, dueIn: null };
      }
      run.steps = [
        ...(run.steps ?? []),
        { key: step.key, type: step.type, ...outcome, result: result instanceof Error ? undefined : result },
      ];
    } catch (error) {
      return run.lease === null ? undefined : afterFailure(queue, run, step, error);
    }
    next = runner.next(run);
    if (!isStep(next)) break;
    run.attempt = 1;
    const progress = { steps: run.steps, attempt: 1, error: null };
    if (
      run.lease === null ||
      (await queue.core.writeOwn((unit) =>
        queue.table.change(unit, [run.id], progress, run.lease!, true),
      )) === 0
    )
      return undefined;
  }
  if (next.status === 'failed') queue.logFailure(run, next.error!);
  return ended(queue, run, next);
}
