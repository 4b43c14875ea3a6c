/** How a call that has run out of time is reported. */
export interface DeadlineErrors {
  timedOut(): Promise<Error>;
  cancelFailed(cause: unknown): Error;
}

/** What a unit of work meets when it goes on after its deadline. Its caller has been given another error. */
class DeadlinePassed extends Error {}

/**
 * The time that a call may take, once it has a connection. The clock stands still while a unit of work commits or rolls
 * back, so a call is never both committed and reported as late.
 */
export class Deadline {
  /** Whether a call is running under it. The calls that are a part of that one need no clock of their own. */
  isInUse = false;
  /** What its caller is told. It is set once the time is up, and settles when the interruption is over. */
  error: Promise<Error> | undefined;
  private remainingMs: number;
  private startedAt = 0;
  private timer: NodeJS.Timeout | undefined;
  private interrupt: (() => Promise<void>) | undefined;
  private readonly onExpiry = new Set<(error: Error) => void>();
  private reject: (error: unknown) => void = () => undefined;

  constructor(
    limitMs: number,
    /** Whether the database is to be told to stop the statement that is running. */
    readonly cancels: boolean,
    private readonly errors: DeadlineErrors,
    /**
     * If the time is up in the user's code, that alone fails at first, and the call has this long to roll back by
     * itself. An interruption would cost its connection.
     */
    private graceMs = 0,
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
      outcome.then(resolve, (error: Error) => {
        if (!this.error) reject(error);
      });
    });
  }

  /** Gives the outcome of the user's code, or rejects when the time is up, since that code may never answer. */
  bound<T>(answer: T | PromiseLike<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.onExpiry.add(reject);
      void Promise.resolve(answer)
        .then(resolve, reject)
        .finally(() => this.onExpiry.delete(reject));
    });
  }

  /** Leaves the call no more time. */
  useUp(): void {
    this.remainingMs = 0;
    if (!this.timer || this.error) return;
    clearTimeout(this.timer);
    this.expire();
  }

  /** An attempt starts. `interrupt` deals with the statement that it is running when the time is up. */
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

  /** An attempt is about to roll back. */
  beforeRollback(): void {
    this.stopClock();
  }

  assertNotPassed(): void {
    if (this.error) throw new DeadlinePassed();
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

  private beginGrace(): void {
    this.remainingMs = this.graceMs;
    this.graceMs = 0;
    this.timer = undefined;
    this.startClock();
    void this.errors.timedOut().then((error) => this.failUserCode(error));
  }

  private failUserCode(error: Error): void {
    for (const reject of this.onExpiry) reject(error);
  }

  private expire(): void {
    if (this.graceMs > 0 && this.onExpiry.size > 0) return this.beginGrace();
    // A call that is still waiting for its turn has nothing to interrupt.
    const interrupted = this.interrupt?.() ?? Promise.resolve();
    this.error = interrupted.then(
      () => this.errors.timedOut(),
      (cause: unknown) => this.errors.cancelFailed(cause),
    );
    this.error.then(this.reject, this.reject);
    this.failUserCode(new DeadlinePassed());
  }
}
