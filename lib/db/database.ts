import type { CallContext } from './context.js';
import type { Deadline } from './deadline.js';
import type { Dialect } from './dialects/dialect.js';
import type { Connection, Driver } from './drivers/driver.js';
import { createDriver } from './drivers/index.js';
import { restoreTransactionId, TransactionEvents } from './drivers/knex-events.js';
import { acquire, markBroken, release } from './drivers/knex-pool.js';
import type { Knex, Transaction } from './drivers/knex-transactions.js';
import { withOwnConnection } from './drivers/own-connection.js';
import { DatabaseError, unreachable } from './failures.js';
import { isKnexTransaction, toKnexTransaction } from './layer-transactions.js';
import { Neighbours } from './neighbours.js';
import { isStale, shouldRetry } from './retry.js';
import { RolledBackByHand, UserScope, type Scope } from './scope.js';
import { joinTransaction, shareConnections, unfinishedWorkOn } from './shared-connection.js';
import { UnitOfWork, type Mode } from './unit-of-work.js';

type Work<T> = (unit: UnitOfWork) => Promise<T>;
type ScopeWork<T> = (scope: UserScope) => T | PromiseLike<T>;

/** One database. Every call runs here as a unit of work, whoever opened the transaction that it is in. */
export class Database {
  readonly driver: Driver;
  readonly dialect: Dialect;
  readonly neighbours = new Neighbours();
  /** How many times the tables have been found or made to differ from what was known of them. */
  private staleCount = 0;

  constructor(
    readonly knex: Knex,
    preparedStatements?: boolean,
  ) {
    this.driver = createDriver(knex, preparedStatements);
    this.dialect = this.driver.dialect;
    // A migration's DDL may come before its first call to us, and has to be noticed.
    if (this.dialect.ddlCommits) shareConnections(knex, this.dialect);
  }

  /** Runs `work` on one connection, opening no transaction. */
  read<T>(ctx: CallContext, work: Work<T>): Promise<T> {
    return this.run(ctx, 'read', work);
  }

  /**
   * Runs `work` all or nothing: in a transaction, or in a savepoint of the caller's. It is run again after a
   * lost race, a deadlock or a change of a table, so it must do nothing but use its unit.
   */
  write<T>(ctx: CallContext, work: Work<T>): Promise<T> {
    // A statement that commits by itself could do so after its deadline.
    return this.run(ctx, ctx.deadline ? 'locking' : 'optimistic', work);
  }

  /** Runs `work` once, in a transaction or savepoint that the calls made inside it join. */
  transaction<T>(ctx: CallContext, work: ScopeWork<T>): Promise<T> {
    return this.runTransaction(ctx, work);
  }

  /** A `transaction` that the user has asked for, and that knex's listeners therefore hear of. */
  usersTransaction<T>(ctx: CallContext, work: ScopeWork<T>): Promise<T> {
    return this.runTransaction(ctx, work, new TransactionEvents());
  }

  /**
   * Runs statements that each commit by themselves, on a connection that does not wait for a full pool. That is
   * closed afterwards, so a transaction which `work` begins there is rolled back.
   */
  outsidePool<T>(ctx: CallContext, work: Work<T>): Promise<T> {
    // A second connection would wait for the lock of the first, and could not see a database in memory.
    if (this.dialect.hasSingleWriter) return this.write(ctx, work);
    return withOwnConnection(this.knex, (connection) =>
      work(new UnitOfWork(this, connection, ctx, 'autocommit')),
    );
  }

  /** The transaction that a call joins when it names none. It is a promise for work that has outlived one. */
  ambientScope(): Scope | Promise<Scope | undefined> | undefined {
    return UserScope.ambient(this.knex);
  }

  /** Makes a value when it is first asked for, and again whenever the tables may have changed. */
  untilStale<T>(make: () => T): () => T {
    let made: { value: T; staleCount: number } | undefined;
    return () => {
      if (made?.staleCount !== this.staleCount) made = { value: make(), staleCount: this.staleCount };
      return made.value;
    };
  }

  /** Drops all that was learnt of the tables. */
  forget(): void {
    this.staleCount++;
    this.driver.forget?.();
  }

  private async runTransaction<T>(
    ctx: CallContext,
    work: ScopeWork<T>,
    events?: TransactionEvents,
  ): Promise<T> {
    let trx: Transaction | undefined;
    const runIn = async (unit: UnitOfWork): Promise<T> => {
      const outerIds = unit.connectionIds;
      const start = (scope: UserScope): T | PromiseLike<T> => {
        trx = scope.trx;
        if (events) events.begin(trx, unit.connectionIds, unit.isJoined);
        // To listeners, what runs in a savepoint that they have not heard of is in the transaction around it.
        else if (unit.isJoined) restoreTransactionId(scope.transaction.connection, outerIds);
        return work(scope);
      };
      const result = await unit.runUserCode(start, true).catch((error: unknown) => {
        events?.rollback();
        throw error;
      });
      events?.commit();
      return result;
    };
    try {
      return await this.run(ctx, 'locking', runIn);
    } catch (error) {
      events?.failed(error);
      // As in knex, a rollback that was asked for is no failure.
      if (error instanceof RolledBackByHand && error.trx === trx) return undefined as T;
      throw error;
    }
  }

  private async run<T>(ctx: CallContext, mode: Mode, work: Work<T>): Promise<T> {
    const given = ctx.trx ?? (this.knex.isTransaction ? (this.knex as Transaction) : undefined);
    const trx = !given || isKnexTransaction(given) ? given : await toKnexTransaction(given);
    const deadline = ctx.deadline?.isInUse ? undefined : ctx.deadline;
    let scope: ReturnType<Database['ambientScope']>;
    if (trx) {
      shareConnections(trx, this.dialect);
      scope = joinTransaction(trx, await acquire(trx));
    } else {
      scope = this.ambientScope();
      // The scope that an earlier one hands over to may itself close while this waits.
      while (scope instanceof Promise) {
        scope = await scope;
        if (scope?.trx.isCompleted()) scope = this.ambientScope();
      }
    }
    if (scope) {
      // No await may come between finding the scope open and taking a place in its queue, or its COMMIT could pass.
      const outer = scope;
      const inTurn = (): Promise<T> =>
        outer.turns.take(
          () => this.attempt(outer.transaction.connection, ctx, mode, work, deadline, outer),
          mode === 'read',
        );
      return deadline ? deadline.race(inTurn) : inTurn();
    }

    let connection: Connection;
    try {
      const isAlone = mode === 'read' || this.neighbours.isEmpty;
      connection = await (isAlone ? acquire(this.knex) : this.neighbours.acquireBetweenWrites(this.knex));
    } catch (error) {
      throw error instanceof DatabaseError ? error : unreachable(error);
    }
    if (deadline) return this.attemptUntil(deadline, connection, ctx, mode, work);
    try {
      const unfinished = unfinishedWorkOn(connection);
      if (unfinished) await unfinished;
      return await this.attempt(connection, ctx, mode, work);
    } finally {
      release(this.knex, connection);
    }
  }

  /** Runs `work` against the clock, on a connection from the pool, and gives that back. */
  private async attemptUntil<T>(
    deadline: Deadline,
    connection: Connection,
    ctx: CallContext,
    mode: Mode,
    work: Work<T>,
  ): Promise<T> {
    const attempting = Promise.resolve(unfinishedWorkOn(connection)).then(() =>
      this.attempt(connection, ctx, mode, work, deadline),
    );
    const giveBack = (): void => release(this.knex, connection);
    try {
      return await deadline.race(() => attempting);
    } finally {
      // A unit on SQLite is not abandoned, so it needs its connection until it has rolled back.
      if (this.dialect.hasSingleWriter) attempting.then(giveBack, giveBack);
      else giveBack();
    }
  }

  /** Deals with the statement of a unit whose time is up. As in knex, a connection that may stay busy is not handed out again. */
  private async interrupt(unit: UnitOfWork, connection: Connection, cancels: boolean): Promise<void> {
    // Closing SQLite's connection would lose a database in memory, and a second one would wait for this one's lock.
    if (this.dialect.hasSingleWriter) return;
    if (!unit.isJoined) unit.abandon();
    if (!unit.isJoined || !cancels) markBroken(connection);
    if (!cancels) return;
    try {
      await withOwnConnection(this.knex, (other) => this.driver.cancel!(other, connection));
    } catch (error) {
      markBroken(connection);
      throw error;
    }
  }

  private async attempt<T>(
    connection: Connection,
    ctx: CallContext,
    mode: Mode,
    work: Work<T>,
    deadline?: Deadline,
    outer?: Scope,
  ): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const takesLocks = attempt > 1 && mode === 'optimistic';
      const unit = new UnitOfWork(this, connection, ctx, takesLocks ? 'locking' : mode, outer);
      try {
        deadline?.enter(() => this.interrupt(unit, connection, deadline.cancels));
        const result = await (ctx.searchPath ? unit.underSearchPath(work) : work(unit));
        deadline?.beforeCommit();
        await unit.commit(result);
        return result;
      } catch (error) {
        deadline?.beforeRollback();
        // A cancellation that is under way could otherwise hit the ROLLBACK.
        if (ctx.deadline) await ctx.deadline.error;
        await unit.rollback(error);
        if (unit.isBroken) markBroken(connection);
        if (isStale(error)) this.forget();
        if (!(await shouldRetry(unit, error, attempt))) throw error;
      }
    }
  }
}
