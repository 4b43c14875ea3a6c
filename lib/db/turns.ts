/**
 * Runs tasks one at a time, in the order that they arrive. Row locks do not separate two writes on one
 * connection, and interleaved savepoints undo each other, so all the work in a transaction takes turns.
 */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();
  private borrower: { readonly turns: Turns; end(error?: Error): void } | undefined;

  take<T>(task: () => Promise<T>): Promise<T> {
    if (this.borrower) return this.borrower.turns.take(task);
    const result = this.last.then(task);
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Waits until no task is running or waiting. `onIdle` is called at that very moment, before another can arrive. */
  async drain(onIdle?: () => void): Promise<void> {
    let seen;
    while (seen !== this.last) {
      seen = this.last;
      await seen;
    }
    onIdle?.();
  }

  /**
   * Sends later tasks to a savepoint that holds the present turn until the user ends it by hand, since they
   * would otherwise wait for ever. `end` releases that savepoint or, given an error, rolls it back.
   */
  lend(turns: Turns, end: (error?: Error) => void): void {
    if (this.borrower) this.borrower.turns.lend(turns, end);
    else this.borrower = { turns, end };
  }

  takeBack(turns: Turns): void {
    if (this.borrower?.turns === turns) this.borrower = undefined;
    else this.borrower?.turns.takeBack(turns);
  }

  /** Ends a savepoint that the user has left open. */
  endLoan(error?: Error): void {
    this.borrower?.end(error);
  }
}
