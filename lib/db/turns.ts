/** A task that waits for its turn. It is told whose turn it has been given, since it may have been handed on. */
interface Waiter {
  readonly onlyReads: boolean;
  start(turns: Turns): void;
}

/**
 * Runs tasks one at a time, in the order that they arrive. Row locks do not separate two writes on one
 * connection, and interleaved savepoints undo each other, so all the work in a transaction takes turns.
 */
export class Turns {
  private readonly waiting: Waiter[] = [];
  private readonly idleCallbacks: (() => void)[] = [];
  private isBusy = false;
  /** A savepoint that the user ends by hand, and that takes all tasks until then. */
  private savepoint: { readonly turns: Turns; end(error?: Error): void } | undefined;
  /** A callback that is running, and that takes the tasks which only read. */
  private callback: Turns | undefined;

  /** Whether a task is running. */
  get isTaken(): boolean {
    return this.isBusy;
  }

  async take<T>(task: () => Promise<T>, onlyReads = false): Promise<T> {
    const turns = await new Promise<Turns>((start) => this.enqueue({ onlyReads, start }));
    try {
      return await task();
    } finally {
      turns.startNext();
    }
  }

  /** Waits until no task is running or waiting. `onIdle` is called at that very moment, before another can arrive. */
  async drain(onIdle?: () => void): Promise<void> {
    while (this.isBusy) await new Promise<void>((resolve) => this.idleCallbacks.push(resolve));
    onIdle?.();
  }

  /**
   * Sends all tasks to a savepoint that holds the present turn until the user ends it by hand, since they
   * would otherwise wait for ever. `end` releases that savepoint or, given an error, rolls it back.
   */
  sendAllTo(turns: Turns, end: (error?: Error) => void): void {
    if (this.savepoint) return this.savepoint.turns.sendAllTo(turns, end);
    this.savepoint = { turns, end };
    this.enqueueAgain();
  }

  /** Lets reads run while a callback holds the present turn, since it may be waiting for one that began outside it. */
  sendReadsTo(turns: Turns): void {
    // A callback inside another is sent them by that other.
    this.callback ??= turns;
    this.enqueueAgain();
  }

  stopSendingTo(turns: Turns): void {
    if (this.callback === turns) this.callback = undefined;
    if (this.savepoint?.turns === turns) this.savepoint = undefined;
    else this.savepoint?.turns.stopSendingTo(turns);
  }

  /** Ends a savepoint that the user has left open. */
  endOpenSavepoint(error?: Error): void {
    this.savepoint?.end(error);
  }

  private enqueue(waiter: Waiter): void {
    const other = (waiter.onlyReads ? this.callback : undefined) ?? this.savepoint?.turns;
    if (other) return other.enqueue(waiter);
    this.waiting.push(waiter);
    if (!this.isBusy) this.startNext();
  }

  private enqueueAgain(): void {
    for (const waiter of this.waiting.splice(0)) this.enqueue(waiter);
  }

  private startNext(): void {
    const next = this.waiting.shift();
    this.isBusy = next !== undefined;
    if (next) next.start(this);
    else for (const resolve of this.idleCallbacks.splice(0)) resolve();
  }
}
