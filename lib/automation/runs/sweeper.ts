import type { TimeLimits } from './time-limits.js';

/** How many things a task takes on at once. */
export const MOST_PER_SWEEP = 200;

/** What a task is given by the worker that runs it. */
export interface Sweep {
  readonly limits: TimeLimits;
  /** Aborts when the worker is stopped. */
  readonly signal: AbortSignal;
}

/** One kind of work that no commit announces. It does what is due, or a page of that, and gives how much it did. */
export type SweepTask = (sweep: Sweep) => Promise<number>;

/** Runs one worker's sweep tasks. None of them waits for another. */
export class Sweeper {
  private readonly underWay = new Map<SweepTask, Promise<void>>();

  constructor(
    private readonly tasks: readonly SweepTask[],
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts each task that is not still busy from an earlier sweep. */
  start(sweep: Sweep): void {
    for (const task of this.tasks) {
      if (this.underWay.has(task)) continue;
      const running = runAllPages(task, sweep)
        .catch(this.onError)
        .finally(() => this.underWay.delete(task));
      this.underWay.set(task, running);
    }
  }

  /** Waits for the tasks that `start` began. */
  async finish(): Promise<void> {
    await Promise.all(this.underWay.values());
  }

  /** Runs each task once, and gives how much they did and what they threw. */
  async sweepOnce(sweep: Sweep): Promise<{ done: number; errors: unknown[] }> {
    let done = 0;
    const errors: unknown[] = [];
    for (const task of this.tasks) {
      try {
        if (!sweep.signal.aborted) done += await task(sweep);
      } catch (error) {
        errors.push(error);
      }
    }
    return { done, errors };
  }
}

async function runAllPages(task: SweepTask, sweep: Sweep): Promise<void> {
  let done: number;
  do done = await task(sweep);
  while (done >= MOST_PER_SWEEP && !sweep.signal.aborted);
}
