import { Is, optionsChecker, type OptionType } from '../../schema/options.js';

export interface WorkerOptions {
  /** How many runs at once. The default is 10. */
  readonly concurrency?: number;
  /** How long after a worker dies its runs are taken over. The default is 30 seconds. */
  readonly leaseMs?: number;
  /** How often to look for timers, lapsed leases and runs that nothing announced. The default is a second. */
  readonly sweepEveryMs?: number;
  /** How long a timer's or an effect's transition may take, with its callbacks. The default is 10 seconds, or 2 on SQLite. */
  readonly transitionTimeoutMs?: number;
}

/** Node runs a timeout at once if its delay is longer than this. */
const LARGEST_OPTION = 2 ** 31 - 1;

const BOUNDED_COUNT: OptionType = {
  expected: `a whole number of at least 1 and at most ${LARGEST_OPTION}`,
  accepts: (value) => Is.positiveCount.accepts(value) && (value as number) <= LARGEST_OPTION,
};

export const checkWorkerOptions = optionsChecker<WorkerOptions>(
  "the worker's options",
  {
    concurrency: BOUNDED_COUNT,
    leaseMs: BOUNDED_COUNT,
    sweepEveryMs: BOUNDED_COUNT,
    transitionTimeoutMs: BOUNDED_COUNT,
  },
  'INVALID_CONFIG',
);
