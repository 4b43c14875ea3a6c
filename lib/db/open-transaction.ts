import { WritegateError } from '../schema/errors.js';
import type { Connection } from './drivers/driver.js';
import { Turns } from './turns.js';

export function transactionClosed(): WritegateError {
  return new WritegateError(
    'TRANSACTION_CLOSED',
    'The transaction has already been committed or rolled back.',
  );
}

/** The outermost transaction on a connection, while several calls share it. */
export class OpenTransaction {
  /** The turns of the work that is in none of our savepoints. */
  readonly turns = new Turns();
  /** The error with which the database rolled it back. A later statement would commit by itself. */
  failure: WritegateError | undefined;
  hasEnded = false;
  /** How many of our savepoints are open around the user's code that has the turn. */
  depth = 0;
  private readonly afterCommit: (() => void)[] = [];
  /** For each of knex's savepoints, by name, how many callbacks there were when it was made. */
  private savepoints: Map<string, number> | undefined;

  constructor(
    readonly connection: Connection,
    /** Whether knex opened it for the user, as opposed to a unit of work. */
    readonly isCallers: boolean,
    /** Whether it has the database's one write lock, where there is such a thing. */
    public holdsWriteLock: boolean,
  ) {}

  assertOpen(): void {
    if (this.failure) throw this.failure;
    if (this.hasEnded) throw transactionClosed();
  }

  onCommit(callbacks: readonly (() => void)[]): void {
    for (const callback of callbacks) this.afterCommit.push(callback);
  }

  get callbackCount(): number {
    return this.afterCommit.length;
  }

  /** Drops all callbacks but the first `count`, since the work that added them has been rolled back. */
  keepCallbacks(count: number): void {
    this.afterCommit.splice(count);
  }

  noteSavepoint(name: string): void {
    this.savepoints ??= new Map();
    this.savepoints.set(name, this.callbackCount);
  }

  /** A savepoint that we have not seen was made before any call joined, and so before every callback. */
  noteRollbackTo(name: string): void {
    this.keepCallbacks(this.savepoints?.get(name) ?? 0);
  }

  end(hasCommitted: boolean): void {
    this.hasEnded = true;
    this.turns.endOpenSavepoint(transactionClosed());
    for (const callback of this.afterCommit.splice(0)) if (hasCommitted) callback();
  }
}
