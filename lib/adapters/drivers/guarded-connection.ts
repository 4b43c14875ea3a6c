import { currentFrame } from '../../db/ambient.js';
import { noteProbe, type ProbedConnection } from '../../db/layer-transactions.js';
import { UserScope, type Scope } from '../../db/scope.js';
import { Turns } from '../../db/turns.js';
import { UnitOfWork } from '../../db/unit-of-work.js';
import { WritegateError } from '../../schema/errors.js';
import type { CaptureGuard } from './capture-guard.js';
import { sessionsInUse, type Session, type Statement } from './session.js';
import { StatementJudge } from './statement-judge.js';
import { isDataKind, type ControlKind, type StatementKind } from './statement-kinds.js';
import { UsersTransaction } from './users-transaction.js';
import { isBeingJudged, type Sender } from './write-judge.js';

/** One connection of a guarded driver. It sends the user's statements one at a time, and follows their transaction. */
export class GuardedConnection implements ProbedConnection, Sender {
  private readonly turns = new Turns();
  private readonly transaction: UsersTransaction;
  private readonly judge: StatementJudge;

  constructor(
    private readonly guard: CaptureGuard,
    private readonly session: Session,
  ) {
    this.transaction = new UsersTransaction(guard.core, session.connection);
    this.judge = new StatementJudge(guard, session, this);
    sessionsInUse.set(session.connection, session);
  }

  get isInTransaction(): boolean {
    return this.transaction.isOpen;
  }

  run<T>(statement: Statement<T>): Promise<T> {
    const kind = this.guard.kinds.of(statement.sql);
    if (kind === 'read') noteProbe(statement.sql, this);
    return this.inTurn(() => this.dispatch(statement, kind)).catch((error: unknown) => {
      throw this.guard.explain(error);
    });
  }

  /** For a statement that streams, and whose end is not ours to see. It fails if it writes a registered table. */
  runUnwatched<T>(statement: Statement<T>): Promise<T> {
    return this.inTurn(() => this.session.sendUnwatched(statement));
  }

  join(): Promise<Scope | undefined> {
    return this.transaction.join();
  }

  /** The driver has sent a BEGIN of its own. */
  noteBegun(): void {
    this.transaction.noteOpen();
  }

  noteClosed(): void {
    this.transaction.noteEnd(false);
  }

  async openUnit(): Promise<UnitOfWork> {
    const { connection } = this.session;
    const outer = UserScope.openOn(connection) ?? (await this.join());
    const ctx = this.transaction.resolveContext();
    return new UnitOfWork(this.guard.core.database, connection, ctx, 'autocommit', outer);
  }

  assertMayWrite(): void {
    this.transaction.assertMayWrite();
  }

  /** Statements go one at a time, and take turns with the engine calls that have joined their transaction. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const callback = UserScope.openOn(this.session.connection);
    if (callback) return callback.turns.take(work);
    return this.turns.take(() => this.transaction.scope?.turns.take(work) ?? work());
  }

  private dispatch<T>(statement: Statement<T>, kind: StatementKind): Promise<T> {
    if (isBeingJudged(this.session.connection)) return this.runInsideWrite(statement, kind);
    // It is refused before it is sent, since it might wait for ever for a row that the other transaction has locked.
    if (kind === 'write' && currentFrame() && this.guard.seemsToWriteOurs(statement.sql))
      this.assertMayWrite();
    return isDataKind(kind) ? this.judge.run(statement, kind) : this.control(statement, kind);
  }

  /** Anything but a read could commit the write that is under way. */
  private async runInsideWrite<T>(statement: Statement<T>, kind: StatementKind): Promise<T> {
    if (kind === 'read' || kind === 'call') return this.session.sendUnwatched(statement);
    const message =
      "A callback can only read through the connection whose write it judges. Use the engine, or the callback's trx.";
    throw new WritegateError('UNSUPPORTED_WRITE', message);
  }

  private async control<T>(statement: Statement<T>, kind: ControlKind): Promise<T> {
    const result = await this.session.control(statement, kind, this.transaction);
    if (kind === 'savepoint') this.transaction.noteSavepoint(statement.sql);
    if (kind === 'rollbackTo') this.transaction.noteRollbackTo(statement.sql);
    return result;
  }
}
