import { WritegateError } from '../schema/errors.js';
import { currentFrame, enterFrame, leaveFrame, type Frame } from './ambient.js';
import type { Connection } from './drivers/driver.js';
import { poolIdentity } from './drivers/knex-pool.js';
import { clientIdentity, openHandle, type Knex, type Transaction } from './drivers/knex-transactions.js';
import { transactionClosed, type OpenTransaction } from './open-transaction.js';
import { Turns } from './turns.js';

/** A transaction or savepoint that calls can join. */
export interface Scope {
  readonly trx: Transaction;
  readonly transaction: OpenTransaction;
  readonly turns: Turns;
}

/** The user called `trx.rollback()` with no error. */
export class RolledBackByHand extends WritegateError {
  constructor(readonly trx: Transaction) {
    super('TRANSACTION_CLOSED', 'The transaction was rolled back.');
  }
}

/** A promise, with the functions that settle it. */
function deferred<T>(): { promise: Promise<T>; resolve(value: T): void; reject(error: unknown): void } {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue;
    reject = onError;
  });
  // Nobody need be waiting for it.
  promise.catch(() => undefined);
  return { promise, resolve, reject };
}

const byClient = new WeakMap<object, UserScope>();

/**
 * The part of a unit of work in which the user's code runs. The calls that this code makes join the unit,
 * whether or not they pass `trx`.
 */
export class UserScope implements Scope, Frame {
  readonly around = currentFrame();
  readonly turns = new Turns();
  /** A knex transaction on the unit's connection. It sends no BEGIN or COMMIT: those are the unit's. */
  trx!: Transaction;
  private isOpen = true;
  private hasEntered = false;
  private wasRolledBack = false;
  private readonly endedByHand = deferred<unknown>();
  private readonly outcome = deferred<unknown>();

  constructor(
    private readonly knex: Knex,
    readonly transaction: OpenTransaction,
    /** The scope that the unit itself has joined. */
    private readonly outer: Scope | undefined,
    /** False for a callback in the middle of a write, which would commit half of it. */
    private readonly mayCommit: boolean,
  ) {}

  /** The scope whose `trx` has this knex client. */
  static ofClient(client: object): UserScope | undefined {
    return byClient.get(client);
  }

  /** The innermost open scope around the running code on this connection. A call must queue there: the scopes around it
   * are all waiting for that code to finish. */
  static openOn(connection: Connection): UserScope | undefined {
    return UserScope.find(
      currentFrame(),
      (scope) => scope.isOpen && scope.transaction.connection === connection,
    );
  }

  /**
   * The scope that a call joins when it names no transaction. For work that has outlived its scope, the answer
   * has to wait for that scope's outcome.
   */
  static ambient(knex: Knex): Scope | Promise<Scope | undefined> | undefined {
    const from = currentFrame();
    if (!from) return undefined;
    const pool = poolIdentity(knex);
    const scope = UserScope.find(from, (each) => poolIdentity(each.knex) === pool);
    return scope && !scope.isOpen ? scope.successor() : scope;
  }

  /** Whether the running code is in an open scope of this pool, on any connection but this one. */
  static isOpenBeside(knex: Knex, connection: Connection): boolean {
    const isBeside = (scope: UserScope): boolean =>
      scope.isOpen &&
      scope.transaction.connection !== connection &&
      poolIdentity(scope.knex) === poolIdentity(knex);
    return UserScope.find(currentFrame(), isBeside) !== undefined;
  }

  private static find(from: Frame | undefined, test: (scope: UserScope) => boolean): UserScope | undefined {
    for (let frame = from; frame; frame = frame.around) {
      if (frame instanceof UserScope && test(frame)) return frame;
    }
    return undefined;
  }

  /** Runs the user's code, and then waits for the calls that it left under way. `onFailure` comes before that wait. */
  async run<T>(
    work: (scope: UserScope) => T | PromiseLike<T>,
    onFailure?: (error: unknown) => void,
  ): Promise<T> {
    this.trx = await openHandle(this.knex, this.transaction.connection, {
      executionPromise: this.outcome.promise,
      parentTransaction: this.outer?.trx,
      isCompleted: () => !this.isOpen,
      commit: (value) => this.commitByHand(value),
      rollback: (error) => this.rollBackByHand(error),
    });
    byClient.set(clientIdentity(this.trx), this);
    this.hasEntered = true;
    const around = this.listOuterTurns();
    if (!this.mayCommit) for (const turns of around) turns.sendReadsTo(this.turns);
    try {
      const result = await Promise.race([enterFrame(this, () => work(this)), this.endedByHand.promise]);
      this.turns.endOpenSavepoint();
      return result as T;
    } catch (error) {
      this.turns.endOpenSavepoint(transactionClosed());
      onFailure?.(error);
      throw error;
    } finally {
      await this.turns.drain(() => {
        this.isOpen = false;
        for (const turns of around) turns.stopSendingTo(this.turns);
      });
    }
  }

  /** Keeps a savepoint open until the user calls `commit` or `rollback` on it. Calls for the outer scope join it meanwhile. */
  untilEndedByHand(): Promise<unknown> {
    const { endedByHand } = this;
    this.outer?.turns.sendAllTo(this.turns, (error) =>
      error ? endedByHand.reject(error) : endedByHand.resolve(undefined),
    );
    return endedByHand.promise;
  }

  /** The unit has committed, or released its savepoint. */
  committed(value: unknown): void {
    this.outcome.resolve(value);
    // The caller's transaction may yet be rolled back, and work that outlives this scope must then fail.
    if (this.hasEntered) leaveFrame(this, this.transaction.isCallers);
  }

  rolledBack(error: unknown): void {
    if (error instanceof RolledBackByHand) this.outcome.resolve(undefined);
    else this.outcome.reject(error);
    this.wasRolledBack = true;
    if (this.hasEntered) leaveFrame(this, true);
  }

  private listOuterTurns(): Turns[] {
    const { outer } = this;
    if (!outer) return [];
    return outer instanceof UserScope ? [outer.turns, ...outer.listOuterTurns()] : [outer.turns];
  }

  /** Work that outlives a commit goes on in the scope around this one, or by itself. After a rollback it fails. */
  private async successor(): Promise<Scope | undefined> {
    await this.outcome.promise.catch(() => undefined);
    if (this.wasRolledBack) throw transactionClosed();
    const { outer } = this;
    if (outer instanceof UserScope) return outer.isOpen ? outer : outer.successor();
    if (outer?.trx.isCompleted()) throw transactionClosed();
    return outer;
  }

  private async commitByHand(value: unknown): Promise<void> {
    if (!this.mayCommit) {
      throw new WritegateError('INVALID_INPUT', 'A callback cannot commit the write that it is a part of.');
    }
    this.endedByHand.resolve(value);
    await this.outcome.promise.catch(() => undefined);
  }

  private async rollBackByHand(error: unknown): Promise<void> {
    this.endedByHand.reject(error === undefined ? new RolledBackByHand(this.trx) : error);
    await this.outcome.promise.catch(() => undefined);
  }
}
