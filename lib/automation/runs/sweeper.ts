import type { TimeLimits } from './time-limits.js';

/** How many things a task takes on at once. */
export const MOST_PER_SWEEP = 200;

/** What a task is given by the worker that runs it. */
export interface Sweep {
  readonly limits: TimeLimits;
  /** Aborts when the worker is stopped. */
  readonly signal: AbortSignal;
}

/** One kind of work that no commit announces. */
export interface SweepTask {
  readonly name: string;
  /** Does what is due, or a page of that, and gives how much it did. */
  run(sweep: Sweep): Promise<number>;
}

export interface SweepTasks {
  /** Those that every sweep has. */
  readonly standing: readonly SweepTask[];
  /** Asks the database which others there are at present. */
  readonly findOthers: () => Promise<SweepTask[]>;
}

/** Runs one worker's sweep tasks. None of them waits for another. */
export class Sweeper {
  private readonly underWay = new Map<string, Promise<void>>();

  constructor(
    private readonly tasks: SweepTasks,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts each task that is not still busy from an earlier sweep. */
  start(sweep: Sweep): void {
    const startTasks = (tasks: readonly SweepTask[]): void => {
      for (const task of tasks) this.startOnce(task.name, () => runAllPages(task, sweep));
    };
    startTasks(this.tasks.standing);
    this.startOnce('find the others', async () => startTasks(await this.tasks.findOthers()));
  }

  /** Waits for the tasks that `start` began. */
  async finish(): Promise<void> {
    while (this.underWay.size > 0) await Promise.all(this.underWay.values());
  }

  /** Runs each task once, and gives how much they did and what they threw. */
  async sweepOnce(sweep: Sweep): Promise<{ done: number; errors: unknown[] }> {
    let done = 0;
    const errors: unknown[] = [];
    for (const task of [...(await this.tasks.findOthers()), ...this.tasks.standing]) {
      try {
        if (!sweep.signal.aborted) done += await task.run(sweep);
      } catch (error) {
        errors.push(error);
      }
    }
    return { done, errors };
  }

  private startOnce(name: string, work: () => Promise<void>): void {
    if (this.underWay.has(name)) return;
    const running = work()
      .catch(this.onError)
      .finally(() => this.underWay.delete(name));
    this.underWay.set(name, running);
  }
}

async function runAllPages(task: SweepTask, sweep: Sweep): Promise<void> {
  let done = MOST_PER_SWEEP;
  while (done >= MOST_PER_SWEEP && !sweep.signal.aborted) done = await task.run(sweep);
}
