import type { EngineCore } from '../../pipeline/engine-core.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import type { RunRow } from '../../system/run-row.js';
import { withTry } from '../../system/run-tries.js';
import type { RunChange, RunTable } from '../../system/runs.js';
import type { RunContext } from './definition.js';
import type { HeldRun } from './leases.js';
import { readOrigin, type Origin } from './origin.js';
import { afterEnding, afterFailedTry, logFailure } from './run-changes.js';
import { isStep, listReadyHandlers, type Runners, type Step, type StepOutcome } from './runner.js';
import { errorText, toStorableResult } from './storable.js';
import type { Tenants } from './tenants.js';
import { traceTry } from './tracing.js';
import { nodeOf } from './nodes.js';

const DEFAULT_TIMEOUT_MS = 600_000;

/** What handlers get, whatever their run. */
export type SharedContext = Omit<RunContext, 'signal' | 'idempotencyKey' | 'attempt' | keyof Origin>;

/** Calls the user's code for runs that have been claimed. */
export class Executor {
  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly tenants: Tenants,
    private readonly runners: Runners,
    private readonly getSharedContext: () => SharedContext,
  ) {}

  /** The handlers whose runs it can execute. */
  get handlers(): string[] {
    return listReadyHandlers(this.runners);
  }

  /** Runs the steps that a run has left, and gives what to store. Undefined means that its lease is lost. */
  async execute(held: HeldRun): Promise<RunChange | undefined> {
    const { run } = held;
    const { logger } = this.core;
    const runner = this.runners.get(run.handler)!;
    let next = runner.next(run);
    while (isStep(next)) {
      const step = next;
      const endTry = this.beginTry(run, step);
      let outcome: StepOutcome;
      try {
        outcome = await traceTry(run, step, () => this.tryStep(held, step));
      } catch (error) {
        endTry(errorText(error));
        return run.lease === null ? undefined : afterFailedTry(logger, runner, run, { step, error });
      }

      let result = toStorableResult(outcome.result);
      if (result instanceof Error && !step.resultIsOptional) {
        const error = `It ran, and its result cannot be stored: ${result.message}.`;
        endTry(error);
        return this.failUnstorable(run, error);
      }
      if (result instanceof Error) result = undefined;
      endTry(null);
      run.steps = [...(run.steps ?? []), { key: step.key, type: step.type, ...outcome, result }];
      next = runner.next(run);
      if (isStep(next) && !(await this.storeProgress(run))) return undefined;
    }
    if (next.status === 'failed') logFailure(logger, run, next.error!);
    return afterEnding(runner, run, next);
  }

  /** Gives the function that adds this try to the run, once it is over. */
  private beginTry(run: RunRow, step: Step): (error: string | null) => void {
    const startedMs = this.core.now().getTime();
    const began = performance.now();
    return (error) => {
      const durationMs = Math.round(performance.now() - began);
      run.tries = withTry(run, { startedMs, durationMs, error, node: nodeOf(step) });
    };
  }

  /** Settles when the step does, or as soon as it is aborted, since a handler may ignore its signal. */
  private tryStep(held: HeldRun, step: Step): Promise<StepOutcome> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = step;
    const controller = new AbortController();
    let timeout: NodeJS.Timeout;
    const trying = new Promise<StepOutcome>((resolve, reject) => {
      const abort = (reason: Error): void => {
        reject(reason);
        controller.abort(reason);
      };
      held.abort = abort;
      timeout = setTimeout(() => abort(new Error(`It took more than ${timeoutMs} ms.`)), timeoutMs);
      this.callStep(held.run, step, controller.signal).then(resolve, reject);
    });
    return trying.finally(() => clearTimeout(timeout));
  }

  private async callStep(run: RunRow, step: Step, signal: AbortSignal): Promise<StepOutcome> {
    const { id, depth, attempt } = run;
    const idempotencyKey = step.type === 'effect' ? id : `${id}:${step.key}`;
    const context = { ...this.getSharedContext(), ...readOrigin(run), signal, attempt, idempotencyKey };
    const searchPath = await this.tenants.findSearchPath(run);
    signal.throwIfAborted();
    const defaults = { actor: SYSTEM_ACTOR, cause: { runId: id, depth }, searchPath };
    return this.core.contexts.within(defaults, () => step.run(context));
  }

  /** The work was done, so it is neither tried again nor followed by `onFailure`. Someone has to look. */
  private failUnstorable(run: RunRow, error: string): RunChange {
    logFailure(this.core.logger, run, error);
    return { status: 'failed', lease: null, error, dueIn: null };
  }

  /** Stores the finished steps and starts the count of tries anew. It gives false if the lease is lost. */
  private async storeProgress(run: RunRow): Promise<boolean> {
    const { id, lease, steps, tries } = run;
    if (lease === null) return false;
    run.attempt = 1;
    const change = { steps, tries, attempt: 1, error: null, startedMs: this.core.now().getTime() };
    const stored = await this.core.writeOwn((unit) =>
      this.table.change(unit, [id], change, { lease, isFinal: true }),
    );
    return stored > 0;
  }
}
