import { setTimeout as sleep } from 'node:timers/promises';
import type { Knex } from 'knex';
import { WritegateError } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { show } from '../schema/wording.js';
import { assertFormat } from '../system/format.js';
import { Table } from '../tables/table.js';
import type { Dialect } from './dialects/dialect.js';
import type { Connection, Driver } from './drivers/driver.js';
import { createDriver } from './drivers/index.js';
import { acquire, poolIdentity, release, withOwnConnection } from './drivers/knex-pool.js';
import { DatabaseError, isTransactionFailure, translate, unreachable } from './failures.js';
import { Scope } from './scope.js';
import { NeedsLocks, UnitOfWork } from './unit-of-work.js';

export type Transaction = Knex.Transaction;
type Work<T> = (unit: UnitOfWork) => Promise<T>;

const MOST_ATTEMPTS = 12;

/** One database: its connections and transactions, and what is known of its tables. */
export class Database {
  readonly driver: Driver;
  readonly dialect: Dialect;
  private readonly tables = new Map<CheckedObject, Table>();
  private formatChecked = false;

  constructor(
    readonly knex: Knex,
    preparedStatements = true,
  ) {
    this.driver = createDriver(knex, preparedStatements);
    this.dialect = this.driver.dialect;
  }

  /** Runs `work` on one connection, opening no transaction. */
  read<T>(trx: Transaction | undefined, work: Work<T>): Promise<T> {
    return this.borrow(trx, async (connection, scope) => {
      for (let attempt = 1; ; attempt++) {
        try {
          return await work(new UnitOfWork(this.driver, connection, scope, 'read'));
        } catch (error) {
          // In the caller's transaction, PostgreSQL takes no statement after one that failed.
          const failedInDatabase = scope && error instanceof Error && error.cause !== undefined;
          if (!(await this.mayRetry(error, attempt, scope)) || failedInDatabase) throw error;
        }
      }
    });
  }

  /**
   * Runs `work` all or nothing: in a transaction, or in a savepoint of the caller's. It is run again after
   * a lost race, a deadlock or a change of a table, so it must do nothing but use its session.
   */
  atomically<T>(trx: Transaction | undefined, work: Work<T>): Promise<T> {
    return this.borrow(trx, async (connection, scope, discard) => {
      for (let attempt = 1; ; attempt++) {
        const unit = new UnitOfWork(this.driver, connection, scope, attempt === 1 ? 'optimistic' : 'locking');
        try {
          const result = await work(unit);
          await unit.commit();
          return result;
        } catch (error) {
          await unit.rollback();
          if (unit.broken) discard();
          if (unit.broken || !(await this.mayRetry(error, attempt, scope))) throw error;
        }
      }
    });
  }

  /** Runs `work` once, in a knex transaction or savepoint that the calls made inside it join. */
  transaction<T>(
    trx: Transaction | undefined,
    work: (unit: UnitOfWork, trx: Transaction) => PromiseLike<T> | T,
  ): Promise<T> {
    return this.borrow(trx, async (connection, outer, discard) => {
      let failure: { error: unknown } | undefined;
      const run = async (opened: Transaction): Promise<T> => {
        const scope = new Scope(opened, connection, this.pool, outer);
        const unit = new UnitOfWork(this.driver, connection, scope, 'joined');
        try {
          await unit.takeWriteLock(scope);
          const result = await scope.enter(() => work(unit, opened));
          scope.assertIntact();
          await unit.commit();
          return result;
        } catch (error) {
          failure = { error };
          if (error instanceof DatabaseError && error.diagnosis.stale) this.forget();
          // knex takes a rejection with undefined for a rollback that was asked for, and resolves.
          throw error instanceof Error ? error : new Error(String(error));
        }
      };
      try {
        return await (outer ? outer.trx.transaction(run) : this.knex.transaction(run, { connection }));
      } catch (error) {
        const isKnexs = error !== failure?.error && isTransactionFailure(error);
        if (!outer && isKnexs) {
          // knex leaves the transaction open when its COMMIT or ROLLBACK fails.
          const unit = new UnitOfWork(this.driver, connection, undefined, 'joined');
          await unit.rollback();
          if (unit.broken) discard();
        }
        if (failure) throw failure.error;
        throw isKnexs ? translate(this.dialect, error) : error;
      }
    });
  }

  /** Runs statements that each commit by themselves, and that must not wait for a full pool. */
  outsidePool<T>(work: Work<T>): Promise<T> {
    if (this.dialect.name === 'sqlite') return this.atomically(undefined, work);
    return withOwnConnection(this.knex, (connection) =>
      work(new UnitOfWork(this.driver, connection, undefined, 'joined')),
    );
  }

  /** Runs `work` when no other work in this transaction is under way. */
  inTurn<T>(trx: Transaction, work: () => Promise<T>): Promise<T> {
    return this.borrow(trx, work);
  }

  /** The open transaction that the running code is inside, if any. */
  get ambient(): Scope | undefined {
    return Scope.current(this.pool);
  }

  /** An object's table, if it has been read already. Writes ask this first, which spares them a promise. */
  known(object: CheckedObject): Table | undefined {
    return this.tables.get(object);
  }

  async table(unit: UnitOfWork, object: CheckedObject): Promise<Table> {
    let table = this.tables.get(object);
    if (!table) {
      table = await Table.open(this, unit, object);
      await this.checkFormat(unit);
      this.tables.set(object, table);
      unit.hasReadTable = true;
    }
    return table;
  }

  /** Throws unless Writegate's own tables are there, in the format that this release writes. */
  async checkFormat(unit: UnitOfWork): Promise<void> {
    if (!this.formatChecked) await assertFormat(unit);
    this.formatChecked = true;
  }

  /** Drops all that was learnt of the tables. */
  forget(): void {
    this.tables.clear();
    this.formatChecked = false;
    this.driver.forget?.();
  }

  private get pool(): unknown {
    return poolIdentity(this.knex);
  }

  private async borrow<T>(
    given: Transaction | undefined,
    use: (connection: Connection, scope: Scope | undefined, discard: () => void) => Promise<T>,
  ): Promise<T> {
    const trx = given ?? (this.knex.isTransaction ? (this.knex as Transaction) : undefined);
    if (trx && trx.isTransaction !== true) {
      throw new WritegateError('INVALID_INPUT', `trx must be a knex transaction, not ${show(trx)}.`);
    }
    const scope = trx ? Scope.of(trx, await acquire(trx)) : this.ambient;
    if (scope) return scope.queue.run(() => use(scope.connection, scope, () => undefined));

    let connection: Connection;
    try {
      connection = await acquire(this.knex);
    } catch (error) {
      throw unreachable(error);
    }
    let broken = false;
    try {
      return await use(connection, undefined, () => (broken = true));
    } finally {
      release(this.knex, connection, broken);
    }
  }

  private async mayRetry(error: unknown, attempt: number, scope: Scope | undefined): Promise<boolean> {
    if (error instanceof NeedsLocks) return true;
    if (!(error instanceof DatabaseError)) return false;
    if (error.diagnosis.stale) {
      this.forget();
      return attempt < 3;
    }
    // SQLite has waited for its lock already, and a deadlock in the caller's transaction is theirs to retry.
    const waited = this.dialect.name === 'sqlite' || /timeout|could not obtain lock/i.test(error.message);
    if (error.code !== 'CONFLICT' || scope || waited || attempt >= MOST_ATTEMPTS) return false;
    await sleep(Math.random() * 2 ** Math.min(attempt, 8));
    return true;
  }
}
