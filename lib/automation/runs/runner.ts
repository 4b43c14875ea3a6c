import type { WriteContext } from '../../pipeline/write-context.js';
import type { RunRow, StepRecord } from '../../system/runs.js';
import type { Limits, RunContext } from './definition.js';

/** One call of the user's code. */
export interface Step extends Limits {
  readonly key: string;
  readonly type: string;
  /** Set where a throw fails the run at once, and only a crash earns another try. */
  readonly failsFast?: boolean;
  /** Set where nothing reads the result, so that one which cannot be stored is no failure. */
  readonly resultIsOptional?: boolean;
  run(context: RunContext): Promise<Omit<StepRecord, 'key' | 'type'>>;
}

/** How a run ends. */
export interface Ending {
  readonly status: 'succeeded' | 'failed';
  readonly result?: unknown;
  readonly error?: string;
  /** Set where the steps are worth keeping beside the result. */
  readonly keepsSteps?: boolean;
}

/** How the worker runs and settles the runs of one effect or one workflow. */
export interface Runner {
  /** Whether this process has all that it needs to run them. */
  readonly isReady?: () => boolean;
  /** The first step that is not among `run.steps`, or how the run ends if there is none. */
  next(run: RunRow): Step | Ending;
  /** The transitions that follow an ending. */
  readonly continuations?: { readonly succeeded?: string; readonly failed?: string };
}

/** Fires a finished run's transition, in the transaction of `ctx`. */
export type Continuer = (
  run: RunRow,
  transition: string,
  ctx: WriteContext,
) => Promise<'applied' | 'superseded'>;

export const isStep = (next: Step | Ending): next is Step => 'run' in next;

export const mostAttempts = ({ retry }: Limits): number => retry?.attempts ?? 3;

/** The wait after this many failed tries. */
export function backoffMs({ retry = {} }: Limits, failures: number): number {
  const { backoffMs = 1000, factor = 2, maxMs = Math.max(backoffMs, 3_600_000) } = retry;
  return backoffMs && Math.min(maxMs, backoffMs * factor ** (failures - 1));
}
