import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { CallContext } from './context.js';
import type { Dialect } from './dialects/dialect.js';
import type { Query } from './dialects/facts.js';
import type { Connection, Driver, Result } from './drivers/driver.js';
import { connectionIds, restoreTransactionId, type ConnectionIds } from './drivers/knex-events.js';
import { selectThroughKnex, type Knex } from './drivers/knex-transactions.js';
import { DatabaseError, translate } from './failures.js';
import { OpenTransaction, transactionClosed } from './open-transaction.js';
import { retryWhileBusy } from './retry.js';
import { UserScope, type Scope } from './scope.js';
import { shareConnections, wasCommittedByDdl } from './shared-connection.js';
import { execute, runSteps, waitFor, type Lock, type Statement, type Steps, type Wait } from './steps.js';

/**
 * - `read` opens no transaction and takes no lock.
 * - `optimistic` is all or nothing, and may do without a transaction if it writes in one statement.
 * - `locking` is all or nothing, and always opens one.
 * - `autocommit` lets each statement commit by itself.
 */
export type Mode = 'read' | 'optimistic' | 'locking' | 'autocommit';

/** How long a statement waits for SQLite's lock. One in the caller's transaction may hold a lock itself. */
const PATIENCE_MS = { own: 60_000, callers: 5_000 };
/** How long a transaction that has failed waits for a statement that is still running. It is knex's own figure. */
const ROLLBACK_PATIENCE_MS = 5_000;
export const TAKE_WRITE_LOCK = 'update writegate_meta set value = value where 0';

/** A statement that makes or ends a savepoint. */
const control = (sql: string): Steps<Result> => execute({ sql, withoutBegin: true });

function refuseToWait(): never {
  const message = 'This write cannot be judged on a synchronous connection. Make it through the engine.';
  throw new WritegateError('UNSUPPORTED_WRITE', message);
}

/**
 * One attempt at one call: its connection, its context, and its transaction or its savepoint in the caller's.
 * That is opened by the first statement, and ended by `commit` or `rollback`, which `Database` calls.
 */
export class UnitOfWork {
  readonly dialect: Dialect;
  /** Set when the connection is in a state that the pool must not hand out. */
  isBroken = false;
  /** Set when its caller cannot wait, so that whatever would need a promise is refused. */
  isSynchronous = false;
  private hasBegun = false;
  private isRollingBack = false;
  private isAbandoned = false;
  /** How many of our savepoints are open. MySQL forgets one when another takes its name, so each depth has its own. */
  private depth: number;
  private readonly outerDepth: number;
  /** The transaction, if other calls share it. */
  private shared: OpenTransaction | undefined;
  private userScopes: UserScope[] | undefined;
  private firstFailure: DatabaseError | undefined;
  private fatalFailure: DatabaseError | undefined;
  private readonly commitCallbacks: (() => void)[] = [];
  /** How many callbacks the outer transaction had. Calls take turns, so any more are from inside this unit. */
  private readonly outerCallbackCount: number;

  constructor(
    private readonly database: { readonly knex: Knex; readonly driver: Driver },
    private readonly connection: Connection,
    readonly ctx: CallContext,
    private readonly mode: Mode,
    readonly outer?: Scope,
  ) {
    this.dialect = database.driver.dialect;
    this.outerDepth = outer?.transaction.depth ?? 0;
    this.depth = this.outerDepth;
    this.shared = outer?.transaction;
    this.outerCallbackCount = this.shared?.callbackCount ?? 0;
  }

  /** Whether it is a part of a longer transaction. */
  get isJoined(): boolean {
    return this.outer !== undefined;
  }

  /** What knex's events call its connection and its transaction. */
  get connectionIds(): ConnectionIds {
    return connectionIds(this.connection);
  }

  /** Whether a write of one statement may go without a transaction. */
  get canSkipBegin(): boolean {
    return this.mode === 'optimistic' && !this.hasBegun && !this.outer && this.dialect.supportsWritableCte;
  }

  /** Whether the call could start again if it failed now. The user's code is never run twice. */
  get canRunAgain(): boolean {
    // A read has no savepoint, so a statement that failed may have taken the caller's transaction with it.
    const mayHaveAborted = this.mode === 'read' && this.isJoined && this.firstFailure !== undefined;
    return !this.userScopes && !this.isBroken && !this.ctx.deadline?.error && !mayHaveAborted;
  }

  /** The clause that takes a lock. A unit that only reads takes none. */
  lock(lock: Lock): string {
    return lock === 'none' || this.mode === 'read' ? '' : this.dialect.locks[lock];
  }

  /** Opens the transaction now, so that nothing which follows can commit by itself. */
  async ensureOpen(): Promise<void> {
    if (this.mustBegin) await this.begin();
  }

  /** Runs steps to their end. For as long as the driver answers at once, there is no promise to wait for. */
  run<T>(steps: Steps<T>): T | Promise<T> {
    return runSteps(steps, (need) => this.answer(need));
  }

  /** Meets one need of some steps. */
  answer(need: Statement | Wait): unknown {
    if (!('sql' in need)) return this.isSynchronous ? refuseToWait() : need.start();
    const { sql, params, lock = 'none', keep, withoutBegin } = need;
    const text = sql + this.lock(lock);
    const mustBegin = !withoutBegin && this.mustBegin;
    if (this.isSynchronous && (mustBegin || !this.database.driver.isSynchronous)) refuseToWait();
    return mustBegin ? this.query(text, params, keep) : this.runWithoutBegin(text, params, keep);
  }

  /** `keep` says that this text will be run again, so that it is worth keeping prepared. */
  async query(sql: string, params?: readonly unknown[], keep = true): Promise<Result> {
    if (this.mustBegin) await this.begin();
    return this.runWithoutBegin(sql, params, keep);
  }

  /** Runs the unit's last statement. If it is also its first, it may need no transaction. */
  runFinal(sql: string, params: readonly unknown[]): Result | Promise<Result> {
    return this.canSkipBegin ? this.runWithoutBegin(sql, params) : this.query(sql, params);
  }

  /** Runs a statement without opening the transaction. */
  runWithoutBegin(sql: string, params?: readonly unknown[], keep = true): Result | Promise<Result> {
    this.assertUsable();
    try {
      const result = this.database.driver.run(this.connection, sql, params, keep && this.mayKeepStatements);
      return result instanceof Promise ? result.catch((error: unknown) => this.fail(error)) : result;
    } catch (error) {
      return this.fail(error);
    }
  }

  /** For statements that are run once. */
  readonly rows: Query = async (sql, params = []) => (await this.query(sql, params, false)).rows;

  /** Runs a SELECT, and gives its rows just as knex would. */
  async objects(sql: string, bindings: readonly unknown[]): Promise<Row[]> {
    await this.ensureOpen();
    return this.onDriver(() => selectThroughKnex(this.database.knex, this.connection, sql, bindings));
  }

  /** Runs a SELECT, and hands its rows over as they come. `onRow` must not use the unit. */
  async each(sql: string, params: readonly unknown[], onRow: (row: unknown[]) => void): Promise<void> {
    await this.ensureOpen();
    await this.onDriver(() => this.database.driver.each(this.connection, sql, params, onRow));
  }

  /** PostgreSQL's text for a value of a type, as the application's driver would give it. */
  parse(typeId: number, text: string): unknown {
    return this.database.driver.parse!(this.connection, typeId, text);
  }

  /** Runs `work`, and takes back what it wrote if it throws. */
  async savepoint<T>(work: () => Promise<T>): Promise<T> {
    return this.run(this.inSavepoint(waitFor(work)));
  }

  /** The same for steps. */
  *inSavepoint<T>(work: Steps<T>): Steps<T> {
    if (this.mustBegin) yield* waitFor(() => this.begin());
    const callbacksBefore = this.commitCallbacks.length;
    const sharedBefore = this.shared?.callbackCount ?? 0;
    yield* control(`savepoint writegate_${this.depth}`);
    const depth = this.depth++;
    try {
      const result = yield* work;
      yield* control(`release savepoint writegate_${depth}`);
      return result;
    } catch (error) {
      this.commitCallbacks.length = callbacksBefore;
      this.shared?.keepCallbacks(sharedBefore);
      yield* this.rollBackTo(depth);
      throw error;
    } finally {
      this.depth = depth;
    }
  }

  /**
   * Runs `work` under the context's search path. That takes a transaction, even to read, so that the pool never
   * gets the connection back with it. A longer transaction keeps a path that it has chosen, and ends with its own.
   */
  async underSearchPath<T>(work: (unit: UnitOfWork) => Promise<T>): Promise<T> {
    const { from, to } = this.ctx.searchPath!;
    const { set, replace } = this.dialect.searchPaths!;
    await this.begin();
    const { rows } = await (this.outer ? this.query(replace, [to, from]) : this.query(set, [to]));
    const result = await work(this);
    if (this.outer && rows.length > 0) await this.query(set, [from]);
    return result;
  }

  /** Runs the user's code, whose own calls join this unit. Unless `mayCommit`, it is in the middle of a write. */
  async runUserCode<T>(work: (scope: UserScope) => T | PromiseLike<T>, mayCommit = false): Promise<T> {
    const { knex } = this.database;
    await this.ensureOpen();
    this.assertUsable();
    shareConnections(knex, this.dialect);
    this.shared ??= new OpenTransaction(this.connection, false, true);
    const scope = new UserScope(knex, this.shared, this.outer, mayCommit);
    this.userScopes ??= [];
    this.userScopes.push(scope);
    this.shared.depth = this.depth;
    const idsBefore = this.connectionIds;
    let result: T;
    try {
      const { deadline } = this.ctx;
      result = await this.runScope(scope, deadline ? () => deadline.bound(work(scope)) : work);
    } finally {
      restoreTransactionId(this.connection, idsBefore);
      this.shared.depth = this.outerDepth;
    }
    this.assertUsable();
    return result;
  }

  /** Notes that the user's code is about to run with no scope, as it does in a synchronous unit. */
  noteUserCode(): void {
    this.userScopes ??= [];
  }

  /** Calls back once the outermost transaction has committed. */
  afterCommit(callback: () => void): void {
    this.commitCallbacks.push(callback);
  }

  /** `result` is what the call gives, for any `trx.executionPromise`. */
  async commit(result: unknown): Promise<void> {
    if (this.hasBegun && this.outer)
      await this.runWithoutBegin(`release savepoint writegate_${this.outerDepth}`);
    else if (this.hasBegun) await this.waitingForWriteLock(() => this.runWithoutBegin('commit'));
    this.noteCommit(result);
  }

  /** What follows a commit. A unit whose caller ends the transaction needs no more than this, or `noteRollback`. */
  noteCommit(result?: unknown): void {
    if (this.shared) this.shared.onCommit(this.commitCallbacks);
    else for (const callback of this.commitCallbacks) callback();
    if (!this.outer) this.shared?.end(true);
    for (const scope of this.userScopes ?? []) scope.committed(result);
  }

  async rollback(cause: unknown): Promise<void> {
    this.isRollingBack = true;
    if (this.hasBegun) this.outer?.transaction.keepCallbacks(this.outerCallbackCount);
    if (this.hasBegun && this.outer) await this.run(this.rollBackTo(this.outerDepth));
    else if (this.hasBegun && !this.isAbandoned) await this.rollBackWhole();
    this.noteRollback(cause);
  }

  noteRollback(cause: unknown): void {
    if (!this.outer) this.shared?.end(false);
    for (const scope of this.userScopes ?? []) scope.rolledBack(cause);
  }

  /**
   * Gives up a transaction of the unit's own while a statement is running, so that the connection can go back to the
   * pool at once. The driver sends the ROLLBACK after that statement, and ahead of any that a later borrower makes.
   */
  abandon(): void {
    if (this.isAbandoned) return;
    this.isAbandoned = true;
    this.isBroken = true;
    if (this.shared) this.shared.failure ??= transactionClosed();
    void this.rollBackWhole();
  }

  private get mustBegin(): boolean {
    return !this.hasBegun && (this.mode === 'optimistic' || this.mode === 'locking');
  }

  /** On PostgreSQL a kept statement fails after an ALTER, so one is used only where that failure can be retried. */
  private get mayKeepStatements(): boolean {
    const isUnprotected = this.userScopes !== undefined || (this.mode === 'read' && this.isJoined);
    return !isUnprotected || !this.dialect.failedStatementAbortsTransaction;
  }

  /** A statement that has timed out may wait for a lock for ever, and must not keep its transaction from failing. */
  private runScope<T>(scope: UserScope, work: (scope: UserScope) => T | PromiseLike<T>): Promise<T> {
    if (this.outer || this.dialect.hasSingleWriter) return scope.run(work);
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const giveUpLater = (error: unknown): void => {
        timer = setTimeout(() => {
          this.abandon();
          // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it is what the user's code threw
          reject(error);
        }, ROLLBACK_PATIENCE_MS);
      };
      const running = scope.run(work, giveUpLater).finally(() => clearTimeout(timer));
      running.then(resolve, reject);
    });
  }

  private async begin(): Promise<void> {
    if (this.outer) await this.beginSavepoint(this.outer.transaction);
    else await this.waitingForWriteLock(() => this.runLockingStatement(this.dialect.begin));
    this.hasBegun = true;
  }

  private async beginSavepoint(transaction: OpenTransaction): Promise<void> {
    // SQLite cannot turn a transaction that has read into one that writes, so it takes its lock first.
    if (this.dialect.hasSingleWriter && !transaction.holdsWriteLock) {
      await this.waitingForWriteLock(() => this.runLockingStatement(TAKE_WRITE_LOCK)).catch(
        (error: unknown) => {
          if (!(error instanceof DatabaseError) || error.code !== 'TABLE_MISSING') throw error;
        },
      );
      transaction.holdsWriteLock = true;
    }
    // The database may have ended the transaction over a statement that we never saw. Ours would then each commit.
    const sql = `savepoint writegate_${this.depth}`;
    const isInTransaction = await this.onDriver(() =>
      this.database.driver.trySavepoint(this.connection, sql),
    );
    if (!isInTransaction) {
      if (!wasCommittedByDdl(this.connection)) throw transactionClosed();
      // The caller's COMMIT or ROLLBACK is still to come, and ends this transaction in place of the first.
      await this.runWithoutBegin(this.dialect.begin);
      await this.runWithoutBegin(sql);
    }
    this.depth++;
  }

  private runLockingStatement(sql: string): unknown {
    const { driver } = this.database;
    if (!driver.withoutWaiting) return this.runWithoutBegin(sql);
    this.assertUsable();
    try {
      return driver.withoutWaiting(this.connection, sql);
    } catch (error) {
      throw translate(this.dialect, error);
    }
  }

  private waitingForWriteLock(attempt: () => unknown): Promise<void> {
    return retryWhileBusy(attempt, this.shared?.isCallers ? PATIENCE_MS.callers : PATIENCE_MS.own);
  }

  private *rollBackTo(depth: number): Steps<void> {
    try {
      yield* control(`rollback to savepoint writegate_${depth}`);
      yield* control(`release savepoint writegate_${depth}`);
    } catch (error) {
      // With its savepoint gone, so is the transaction, and a later statement would commit by itself.
      if (error instanceof DatabaseError) this.lose(this.firstFailure ?? error);
    }
  }

  private async rollBackWhole(): Promise<void> {
    try {
      await this.database.driver.run(this.connection, 'rollback', undefined, true);
    } catch (error) {
      // After some errors SQLite has rolled back already.
      this.isBroken ||= !/no transaction is active/.test(String(error));
    }
  }

  private async onDriver<T>(call: () => T | Promise<T>): Promise<T> {
    this.assertUsable();
    try {
      return await call();
    } catch (error) {
      return this.fail(error);
    }
  }

  private assertUsable(): void {
    if (!this.isRollingBack) this.ctx.deadline?.assertNotPassed();
    if (this.fatalFailure) throw this.fatalFailure;
    this.shared?.assertOpen();
  }

  private fail(thrown: unknown): never {
    const error = translate(this.dialect, thrown);
    if (!(error instanceof DatabaseError)) throw error;
    this.firstFailure ??= error;
    if (error.diagnosis.fatal) {
      this.lose(error);
      this.isBroken ||= error.code === 'DATABASE_UNAVAILABLE';
    }
    throw error;
  }

  /** Records that the database has rolled the whole transaction back. */
  private lose(error: DatabaseError): void {
    this.fatalFailure ??= error;
    if (this.shared) this.shared.failure ??= error;
  }
}
