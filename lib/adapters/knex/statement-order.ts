/**
 * Statements that are started together in a transaction reach it in that order, and a foreign key may depend on
 * it. So while one waits for a look at the catalog, those that come after it wait too.
 */
export class StatementOrder {
  private readonly lastCheck = new Map<object, Promise<unknown>>();

  /** Whether any transaction has a statement that waits. */
  get isHoldingAny(): boolean {
    return this.lastCheck.size > 0;
  }

  /** Runs a statement that needs no check, after those that are waiting in its transaction. */
  follow<T>(transaction: object | undefined, run: () => Promise<T>): Promise<T> {
    const earlier = transaction && this.lastCheck.get(transaction);
    return earlier ? earlier.then(run) : run();
  }

  /** Runs a statement with the result of its check, and holds back the later ones of its transaction until then. */
  afterCheck<R, T>(
    transaction: object | undefined,
    check: () => Promise<R>,
    run: (found: R) => Promise<T>,
  ): Promise<T> {
    const checked = this.follow(transaction, check);
    const result = checked.then(run);
    if (transaction) {
      const settled = checked.catch(() => undefined);
      this.lastCheck.set(transaction, settled);
      void settled.then(() => {
        if (this.lastCheck.get(transaction) === settled) this.lastCheck.delete(transaction);
      });
    }
    return result;
  }
}
