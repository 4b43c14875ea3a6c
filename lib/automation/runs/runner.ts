import type { RunRow, StepRecord } from '../../system/run-row.js';
import type { Limits, RunContext } from './definition.js';

export type StepOutcome = Omit<StepRecord, 'key' | 'type'>;

/** One call of the user's code. */
export interface Step extends Limits {
  readonly key: string;
  readonly type: string;
  /** Set where a throw fails the run at once, and only a crash earns another try. */
  readonly failsFast?: boolean;
  /** Set where nothing reads the result, so that one which cannot be stored is no failure. */
  readonly resultIsOptional?: boolean;
  run(context: RunContext): Promise<StepOutcome>;
}

/** How a run ends. */
export interface Ending {
  readonly status: 'succeeded' | 'failed';
  readonly result?: unknown;
  readonly error?: string;
  /** Set where the steps are worth keeping beside the result. */
  readonly keepsSteps?: boolean;
  /** Set where it fails only because its definition has changed since it was queued. */
  readonly isOutdated?: boolean;
}

/** How the worker runs and settles the runs of one effect or one workflow. */
export interface Runner {
  readonly isOrdered: boolean;
  /** Whether this process has all that it needs to run them. */
  readonly isReady?: () => boolean;
  /** The first step that is not among `run.steps`, or how the run ends if there is none. */
  next(run: RunRow): Step | Ending;
  /** The transitions that follow an ending. */
  readonly continuations?: { readonly succeeded?: string; readonly failed?: string };
}

/** An engine's runners, each under the `handler` that its runs are stored with. */
export type Runners = ReadonlyMap<string, Runner>;

export const isStep = (next: Step | Ending): next is Step => 'run' in next;

/** The handlers whose runs this process can take. */
export function listReadyHandlers(runners: Runners): string[] {
  return [...runners].filter(([, runner]) => runner.isReady?.() ?? true).map(([handler]) => handler);
}
