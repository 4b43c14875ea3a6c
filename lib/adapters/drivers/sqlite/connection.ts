import { currentFrame } from '../../../db/ambient.js';
import { isKnexTransaction, type ProbedConnection } from '../../../db/layer-transactions.js';
import { UserScope, type Scope } from '../../../db/scope.js';
import { UnitOfWork } from '../../../db/unit-of-work.js';
import { isStandIn } from '../../../pipeline/validators.js';
import { hasCode, WritegateError } from '../../../schema/errors.js';
import type { CaptureGuard } from '../capture-guard.js';
import { UsersTransaction } from '../users-transaction.js';
import { isBeingJudged, WriteJudge, type Sender } from '../write-judge.js';
import type { NativeDatabase } from './native.js';
import { SqliteSession } from './session.js';
import type { Kind } from './statements.js';
import { Triggers, triggersByConnection } from './triggers.js';
import { WriteLock } from './write-lock.js';

const IN_CALLBACK = 'A callback can only read through the connection whose write it judges.';
const IN_ENGINE_CALL = 'An engine call is under way in this transaction. Await it before the next statement.';

/** One guarded connection of better-sqlite3. It runs the user's statements, and follows their transaction. */
export class SqliteConnection implements ProbedConnection, Sender {
  readonly triggers: Triggers;
  private readonly lock: WriteLock;
  private readonly judge: WriteJudge;
  private readonly transaction: UsersTransaction;
  /** How many of the driver's own transaction functions are running. */
  private depth = 0;
  /** Set while a write runs, which may call the user's own SQL functions. */
  private isSending = false;

  constructor(
    readonly guard: CaptureGuard,
    private readonly db: NativeDatabase,
  ) {
    const { core } = guard;
    this.triggers = new Triggers(core, db);
    triggersByConnection.set(this.triggers.connection, this.triggers);
    this.triggers.installed.refresh();
    this.lock = new WriteLock(core.database, db);
    this.judge = new WriteJudge(guard, new SqliteSession(this.triggers), this);
    this.transaction = new UsersTransaction(core, this.triggers.connection);
  }

  get isInTransaction(): boolean {
    return this.db.inTransaction;
  }

  /** Whether an engine call has joined the transaction and has yet to end, and the running code is not its callback. */
  get isInEngineCall(): boolean {
    const scope = this.transaction.scope && (this.callbackScope ?? this.transaction.scope);
    return scope?.turns.isTaken === true;
  }

  /** Runs a statement that is not known to be a read. */
  run<T>(sql: string, kind: Kind, run: () => T): T {
    if (kind === 'other') return this.lock.take(run);
    return this.follow(kind, () => {
      if (kind === 'write') return this.write(sql, run);
      if (kind === 'define' || kind === 'reshape') return this.changeSchema(kind, run);
      const wasOpen = this.db.inTransaction;
      const result = run();
      if (!wasOpen && this.db.inTransaction) this.transaction.noteOpen();
      if (kind === 'savepoint') this.transaction.noteSavepoint(sql);
      if (kind === 'rollbackTo') this.transaction.noteRollbackTo(sql);
      return result;
    });
  }

  /** Runs one of the driver's transaction functions, which sends its BEGIN or SAVEPOINT by a way of its own. */
  runTransaction<T>(run: () => T): T {
    return this.follow('begin', () => {
      const savepoint = `writegate_depth_${this.depth++}`;
      if (this.db.inTransaction) this.transaction.noteSavepoint(savepoint);
      else this.transaction.noteOpen();
      try {
        return run();
      } catch (error) {
        this.transaction.noteRollbackTo(savepoint);
        throw error;
      } finally {
        this.depth--;
      }
    });
  }

  join(): Promise<Scope | undefined> {
    return this.transaction.join();
  }

  openUnit(): UnitOfWork {
    const { core } = this.guard;
    // Several requests share this one connection, so a statement's own context comes before that of the BEGIN.
    const ctx = currentFrame() ? core.contexts.resolve() : this.transaction.resolveContext();
    if (ctx.trx && isKnexTransaction(ctx.trx) && isStandIn(ctx.trx))
      throw new WritegateError('UNSUPPORTED_WRITE', IN_CALLBACK);
    const outer = this.db.inTransaction ? (this.callbackScope ?? this.transaction.joinAtOnce()) : undefined;
    const unit = new UnitOfWork(core.database, this.triggers.connection, ctx, 'autocommit', outer);
    unit.isSynchronous = true;
    return unit;
  }

  noteClosed(): void {
    this.transaction.noteEnd(false);
    this.lock.leave();
  }

  private get callbackScope(): Scope | undefined {
    return UserScope.openOn(this.triggers.connection);
  }

  private write<T>(sql: string, run: () => T): T {
    const send = (): T => {
      this.isSending = true;
      try {
        return run();
      } finally {
        this.isSending = false;
      }
    };
    return this.judge.write({ sql, send }) as T;
  }

  /** Any statement may end the transaction, as OR ROLLBACK does, and as the RELEASE of its first savepoint does. */
  private follow<T>(kind: Kind, run: () => T): T {
    const { db, transaction } = this;
    this.assertFree(kind);
    // A transaction function from before the guard, or a read that failed, may have ended it unseen.
    if (transaction.isOpen && !db.inTransaction) transaction.noteEnd(false);
    let hasSucceeded = false;
    try {
      const result = this.lock.take(run);
      hasSucceeded = true;
      return result;
    } catch (error) {
      throw this.explain(error);
    } finally {
      if (transaction.isOpen && !db.inTransaction) transaction.noteEnd(hasSucceeded && kind !== 'rollback');
      if (kind === 'rollback' || kind === 'rollbackTo' || !hasSucceeded) this.restoreTriggers();
    }
  }

  private explain(error: unknown): unknown {
    try {
      // To try again would not help code that is itself inside the transaction which has the lock.
      if (hasCode(error, 'CONFLICT')) this.transaction.assertMayWrite();
      return this.guard.explain(error);
    } catch (refusal) {
      return this.guard.explain(refusal);
    }
  }

  /** A synchronous statement cannot wait for its turn. Only a ROLLBACK may go out of turn, and fails the call that has it. */
  private assertFree(kind: Kind): void {
    const isInsideWrite = this.isSending || isBeingJudged(this.triggers.connection);
    if (isInsideWrite || (kind === 'commit' && this.callbackScope))
      throw new WritegateError('UNSUPPORTED_WRITE', IN_CALLBACK);
    if (kind !== 'rollback' && this.isInEngineCall)
      throw new WritegateError('UNSUPPORTED_WRITE', IN_ENGINE_CALL);
  }

  private changeSchema<T>(kind: Kind, run: () => T): T {
    if (kind === 'reshape') this.triggers.installed.remove();
    const result = run();
    this.triggers.installed.refresh();
    return result;
  }

  /** The next write would make them too, but until then a statement from before the guard would meet none. */
  private restoreTriggers(): void {
    try {
      if (this.triggers.installed.mayBeGone) this.triggers.installed.refresh();
    } catch {
      // The caller is owed the outcome of its own statement, and the next write meets this error again.
    }
  }
}
