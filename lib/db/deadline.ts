/** How a call that has run out of time is reported. */
export interface DeadlineErrors {
  timedOut(): Promise<Error>;
  cancelFailed(cause: unknown): Error;
}

/** What a unit of work meets when it goes on after its deadline. Its caller has been given another error. */
export class DeadlinePassed extends Error {}

/**
 * The time that a call may take, once it has a connection. The clock stands still while a unit of work commits or rolls
 * back, so a call is never both committed and reported as late.
 */
export class Deadline {
  /** Whether a call is running under it. The calls that are a part of that one need no clock of their own. */
  isInUse = false;
  private remainingMs: number;
  private startedAt = 0;
  private timer: NodeJS.Timeout | undefined;
  private interrupt: (() => Promise<void>) | undefined;
  /** Set once the time is up. It settles when the interruption is over. */
  private interrupting: Promise<unknown> | undefined;
  private reject: (error: unknown) => void = () => undefined;

  constructor(
    limitMs: number,
    /** Whether the database is to be told to stop the statement that is running. */
    readonly cancels: boolean,
    private readonly errors: DeadlineErrors,
  ) {
    this.remainingMs = limitMs;
  }

  /** Gives the call's outcome, or rejects when the time is up, though the call may then still be unwinding. */
  race<T>(call: () => Promise<T>): Promise<T> {
    this.isInUse = true;
    this.startClock();
    return new Promise<T>((resolve, reject) => {
      this.reject = reject;
      const outcome = call().finally(() => {
        this.stopClock();
        this.isInUse = false;
      });
      outcome.then(resolve, (error: Error) => this.interrupting ?? reject(error));
    });
  }

  /** An attempt starts. `interrupt` must stop it from sending more, before it first waits. */
  enter(interrupt: () => Promise<void>): void {
    this.assertNotPassed();
    this.interrupt = interrupt;
    this.startClock();
  }

  /** An attempt is about to commit. */
  beforeCommit(): void {
    this.assertNotPassed();
    this.stopClock();
  }

  /** An attempt is about to roll back. It waits for any cancellation, which could otherwise hit the ROLLBACK. */
  async beforeRollback(): Promise<void> {
    this.stopClock();
    await this.interrupting;
  }

  private assertNotPassed(): void {
    if (this.interrupting) throw new DeadlinePassed();
  }

  private startClock(): void {
    if (this.timer) return;
    this.startedAt = performance.now();
    this.timer = setTimeout(() => this.expire(), Math.max(this.remainingMs, 0));
  }

  private stopClock(): void {
    this.interrupt = undefined;
    if (!this.timer) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.remainingMs -= performance.now() - this.startedAt;
  }

  private expire(): void {
    // A call that is still waiting for its turn has nothing to interrupt.
    const interrupted = this.interrupt?.() ?? Promise.resolve();
    const error = interrupted.then(
      () => this.errors.timedOut(),
      (cause: unknown) => this.errors.cancelFailed(cause),
    );
    this.interrupting = error.then(this.reject, this.reject);
  }
}
