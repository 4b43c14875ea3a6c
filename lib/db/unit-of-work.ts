import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Dialect, Query } from './dialects/dialect.js';
import type { Connection, Driver, Result } from './drivers/driver.js';
import { DatabaseError, translate } from './failures.js';
import type { Scope } from './scope.js';

/** `share` keeps a row from being deleted, and `update` from being changed, until the transaction ends. */
export type Lock = 'none' | 'share' | 'update' | 'skip';

/** Thrown to run a write again from the start, this time with locks. */
export class NeedsLocks extends Error {}

/** How long a statement waits for SQLite's lock. One in the caller's transaction may hold a lock itself. */
const PATIENCE_MS = { own: 60_000, joined: 5_000 };
const depths = new WeakMap<Connection, number>();
const TAKE_WRITE_LOCK = 'update writegate_meta set value = value where 0';

/**
 * One connection, for one unit of work. A writing session opens its transaction, or its savepoint in the
 * caller's, with its first statement.
 */
export class UnitOfWork {
  readonly dialect: Dialect;
  /** The version of a row that was read with no lock. The write must find it unchanged. */
  version: string | undefined;
  /** Set when the connection is in a state that the pool must not hand out. */
  broken = false;
  /** Whether it has had a table described, so that what is known of the tables is fresh. */
  hasReadTable = false;
  private open: boolean;
  private firstFailure: DatabaseError | undefined;
  private lost: DatabaseError | undefined;
  private committed: (() => void)[] = [];

  constructor(
    private readonly driver: Driver,
    private readonly connection: Connection,
    readonly scope: Scope | undefined,
    private readonly mode: 'read' | 'optimistic' | 'locking' | 'joined',
  ) {
    this.dialect = driver.dialect;
    this.open = mode === 'read' || mode === 'joined';
  }

  /** Whether a write of one statement may go without a transaction. */
  get canSkipBegin(): boolean {
    return this.mode === 'optimistic' && !this.open && !this.scope && this.dialect.writableCte;
  }

  /** The clause that takes a lock. A session that only reads takes none. */
  lock(lock: Lock): string {
    return lock === 'none' || this.mode === 'read' ? '' : this.dialect.locks[lock];
  }

  /** Opens the transaction now, so that nothing which follows can commit by itself. */
  async ensureOpen(): Promise<void> {
    if (!this.open) await this.begin();
  }

  async query(sql: string, params?: readonly unknown[], keep = true): Promise<Result> {
    if (!this.open) await this.begin();
    return this.runWithoutBegin(sql, params, keep);
  }

  /** Runs a session's last statement. If it is also its first, it may need no transaction. */
  runFinal(sql: string, params: readonly unknown[]): Result | Promise<Result> {
    return this.canSkipBegin ? this.runWithoutBegin(sql, params) : this.query(sql, params);
  }

  /** Runs a statement without opening the transaction. */
  runWithoutBegin(sql: string, params?: readonly unknown[], keep = true): Result | Promise<Result> {
    this.assertUsable();
    // A kept statement fails after an ALTER, and a read has no savepoint to save the caller's transaction from that.
    if (this.mode === 'read' && this.scope && this.dialect.name === 'postgres') keep = false;
    try {
      const result = this.driver.run(this.connection, sql, params, keep);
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
    return this.driver.select(this.connection, sql, bindings).catch((error: unknown) => this.fail(error));
  }

  /** Runs a SELECT, and hands its rows over as they come. `onRow` must not use the session. */
  async each(sql: string, params: readonly unknown[], onRow: (row: unknown[]) => void): Promise<void> {
    await this.ensureOpen();
    this.assertUsable();
    try {
      await this.driver.each(this.connection, sql, params, onRow);
    } catch (error) {
      this.fail(error);
    }
  }

  /** PostgreSQL's text for a value of a type, as the application's driver would give it. */
  parse(typeId: number, text: string): unknown {
    return this.driver.parse!(this.connection, typeId, text);
  }

  /** Runs `work`, and takes back what it wrote if it throws. */
  async savepoint<T>(work: () => Promise<T>): Promise<T> {
    // MySQL forgets a savepoint when another takes its name, so each depth on a connection has its own.
    const depth = (depths.get(this.connection) ?? 0) + 1;
    const name = `writegate_${depth}`;
    const waiting = this.committed.length;
    await this.query(`savepoint ${name}`);
    depths.set(this.connection, depth);
    try {
      const result = await work();
      await this.query(`release savepoint ${name}`);
      return result;
    } catch (error) {
      this.committed.length = waiting;
      await this.undo(name);
      throw error;
    } finally {
      depths.set(this.connection, depth - 1);
    }
  }

  /** Calls back once the outermost transaction has ended. In the caller's, that may be by a rollback. */
  afterCommit(callback: () => void): void {
    this.committed.push(callback);
  }

  async commit(): Promise<void> {
    if (this.open && this.mode !== 'joined') {
      if (this.scope) await this.runWithoutBegin('release savepoint writegate_0');
      else await this.retryWhileBusy('commit');
    }
    for (const callback of this.committed) {
      if (this.scope) this.scope.afterEnd(callback);
      else callback();
    }
  }

  async rollback(): Promise<void> {
    if (!this.open) return;
    if (this.scope) return this.undo('writegate_0');
    try {
      await this.driver.run(this.connection, 'rollback', undefined, true);
    } catch (error) {
      // After some errors SQLite has rolled back already.
      this.broken = !/no transaction is active/.test(String(error));
    }
  }

  /** SQLite cannot turn a transaction that has read into one that writes, so it takes its lock first. */
  async takeWriteLock(scope: Scope): Promise<void> {
    if (this.dialect.name !== 'sqlite' || scope.holdsWriteLock) return;
    await this.retryWhileBusy(TAKE_WRITE_LOCK).catch((error: unknown) => {
      if (!hasCode(error, 'TABLE_MISSING')) throw error;
    });
    scope.holdsWriteLock = true;
  }

  private assertUsable(): void {
    if (this.lost) throw this.lost;
    this.scope?.assertUsable();
  }

  private async begin(): Promise<void> {
    if (this.version !== undefined) throw new NeedsLocks();
    if (this.scope) {
      await this.takeWriteLock(this.scope);
      await this.runWithoutBegin('savepoint writegate_0');
    } else await this.retryWhileBusy(this.dialect.begin);
    this.open = true;
  }

  private async undo(savepoint: string): Promise<void> {
    try {
      await this.runWithoutBegin(`rollback to savepoint ${savepoint}`);
      await this.runWithoutBegin(`release savepoint ${savepoint}`);
    } catch (error) {
      // With its savepoint gone, so is the transaction, and a later statement would commit by itself.
      if (error instanceof DatabaseError) this.lose(this.firstFailure ?? error);
    }
  }

  /** Waits for SQLite's lock with the event loop free, since the holder may be in this very process. */
  private async retryWhileBusy(sql: string): Promise<void> {
    for (let waited = 0; ;) {
      try {
        if (sql === 'commit' || !this.driver.withoutWaiting) await this.runWithoutBegin(sql);
        else this.driver.withoutWaiting(this.connection, sql);
        return;
      } catch (thrown) {
        const error = translate(this.dialect, thrown);
        const busy = this.dialect.name === 'sqlite' && error.code === 'CONFLICT';
        waited ||= Date.now();
        const patience = this.scope?.isForeign ? PATIENCE_MS.joined : PATIENCE_MS.own;
        const hopeless = (error.cause as { code?: string } | undefined)?.code === 'SQLITE_BUSY_SNAPSHOT';
        if (!busy || hopeless || Date.now() - waited > patience) throw error;
        await sleep(1 + Math.random() * 4);
        this.scope?.assertUsable();
      }
    }
  }

  private fail(thrown: unknown): never {
    const error = translate(this.dialect, thrown);
    if (error instanceof DatabaseError) this.firstFailure ??= error;
    if (error instanceof DatabaseError && error.diagnosis.fatal) {
      this.lose(error);
      this.broken ||= error.code === 'DATABASE_UNAVAILABLE';
    }
    throw error;
  }

  private lose(error: DatabaseError): void {
    this.lost ??= error;
    this.scope?.abort(error);
  }
}
