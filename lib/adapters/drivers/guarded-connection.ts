// One connection of a guarded driver. Each write runs in a transaction or a savepoint, which is committed or released
// only once the rows that it reported have been judged.
import { currentFrame, isInside, resumeFrame, type Frame } from '../../db/ambient.js';
import type { CallContext } from '../../db/context.js';
import type { ServerMessage } from '../../db/dialects/capture/capture.js';
import type { Connection } from '../../db/drivers/driver.js';
import { noteProbe, type ProbedConnection } from '../../db/layer-transactions.js';
import { isStale, shouldRetry } from '../../db/retry.js';
import { UserScope, type Scope } from '../../db/scope.js';
import { adoptTransaction, endTransaction, readSavepointName } from '../../db/shared-connection.js';
import { Turns } from '../../db/turns.js';
import { UnitOfWork } from '../../db/unit-of-work.js';
import { Warnings } from '../../pipeline/warnings.js';
import { WritegateError } from '../../schema/errors.js';
import type { CaptureGuard } from './capture-guard.js';
import { Reports } from './reports.js';
import type { StatementKind } from './statement-kinds.js';

const SAVEPOINT = 'writegate_statement';

/** A statement of the user's, which the driver has yet to send. */
export interface Statement<T> {
  readonly sql: string;
  /** Sends it, with this text at its end. */
  send(suffix: string): Promise<T>;
}

/** The unguarded connection. */
export interface Wire {
  /** In the form that the engine's own driver takes. */
  readonly connection: Connection;
  /** Sends statements that have no parameters in one round trip, and gives the result of each. */
  sendAll(statements: readonly string[]): Promise<{ command: string }[]>;
  /** After an error that is the driver's own, the statement may have succeeded all the same. */
  isFromServer(error: unknown): boolean;
  /** Ends the connection if the error leaves a statement running, so that nothing which that writes can commit. */
  endIfTimedOut(error: unknown): void;
  /** Ends the connection, and with it any transaction. */
  end(): void;
}

/** A transaction that the user has begun. */
interface UsersTransaction {
  /** What the code that began it was inside of. */
  readonly frame: Frame | undefined;
  isCapturing: boolean;
  /** Is made when the first write or engine call joins. */
  scope?: Scope;
}

export class GuardedConnection implements ProbedConnection {
  private readonly turns = new Turns();
  private transaction: UsersTransaction | undefined;
  private reports = new Reports();
  /** While this is set, a statement can only come from a callback of the write that is being judged. */
  private isJudging = false;

  constructor(
    private readonly guard: CaptureGuard,
    private readonly wire: Wire,
  ) {}

  /** Takes a message from the server, and answers whether it was meant for us. */
  hear(message: ServerMessage): boolean {
    const report = this.guard.capture.readReport(message);
    if (report) this.reports.add(report);
    return report !== undefined;
  }

  run<T>(statement: Statement<T>): Promise<T> {
    const kind = this.guard.kinds.of(statement.sql);
    if (kind === 'read') noteProbe(statement.sql, this);
    return this.inTurn(() => this.dispatch(statement, kind)).catch((error: unknown) => {
      throw this.guard.explain(error);
    });
  }

  /** For a statement that streams, and whose end is not ours to see. It fails if it writes a registered table. */
  runUnwatched(submit: (suffix: string) => void): Promise<void> {
    return this.inTurn(async () => {
      await this.stopCapturing();
      submit(this.guard.capture.marker);
    });
  }

  /** The open transaction, for a write or an engine call that joins it. */
  async join(): Promise<Scope | undefined> {
    const { transaction, guard, wire } = this;
    if (transaction) transaction.scope ??= await adoptTransaction(guard.core.database, wire.connection);
    return transaction?.scope;
  }

  /** The transaction has ended, or the connection has. */
  end(hasCommitted: boolean): void {
    if (this.transaction?.scope) endTransaction(this.transaction.scope.transaction, hasCommitted);
    this.transaction = undefined;
  }

  /** Statements go one at a time, and take turns with the engine calls that have joined their transaction. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const callback = UserScope.openOn(this.wire.connection);
    if (callback) return callback.turns.take(work);
    return this.turns.take(() => this.transaction?.scope?.turns.take(work) ?? work());
  }

  private dispatch<T>(statement: Statement<T>, kind: StatementKind): Promise<T> {
    if (this.isJudging) return this.runInsideWrite(statement, kind);
    if (kind === 'script') return this.runScript(statement);
    if (!this.transaction) {
      if (kind === 'begin') return this.begin(statement);
      return kind === 'write' ? this.write(statement) : this.read(statement);
    }
    if (kind === 'write' || kind === 'call') return this.write(statement, kind === 'write');
    if (kind === 'commit') return this.commit(statement);
    if (kind === 'rollback') return statement.send('').finally(() => this.end(false));
    if (kind === 'savepoint' || kind === 'rollbackTo') return this.runSavepoint(statement, kind);
    return this.readInTransaction(statement);
  }

  /** Anything but a read could commit the write that is under way. If a read does write, that write's `finish` fails. */
  private async runInsideWrite<T>(statement: Statement<T>, kind: StatementKind): Promise<T> {
    if (kind === 'read' || kind === 'call') return statement.send(this.guard.capture.marker);
    const message =
      "A callback can only read through the connection whose write it judges. Use the engine, or the callback's trx.";
    throw new WritegateError('UNSUPPORTED_WRITE', message);
  }

  private async begin<T>({ sql }: Statement<T>): Promise<T> {
    const frame = currentFrame();
    const [result] = await this.wire.sendAll([sql, this.guard.capture.start]);
    this.transaction = { frame, isCapturing: true };
    return result as T;
  }

  /** A deferred trigger runs during the COMMIT, when it is too late to judge what it writes. */
  private async commit<T>(statement: Statement<T>): Promise<T> {
    const { stop, marker } = this.guard.capture;
    let hasCommitted = false;
    try {
      const [, result] = await this.wire.sendAll([stop, statement.sql + marker]);
      hasCommitted = true;
      return result as T;
    } catch (error) {
      // A transaction that has failed takes nothing but its end, which is then a rollback.
      if (this.guard.capture.hasFailedBefore(error as ServerMessage)) return await statement.send('');
      throw error;
    } finally {
      this.end(hasCommitted);
    }
  }

  private async runSavepoint<T>(statement: Statement<T>, kind: 'savepoint' | 'rollbackTo'): Promise<T> {
    const result = await statement.send('');
    const name = readSavepointName(statement.sql);
    const shared = this.transaction!.scope?.transaction;
    if (kind === 'savepoint') {
      shared?.noteSavepoint(name);
      return result;
    }
    shared?.noteRollbackTo(name);
    // The rollback has also undone any change to whether capture is on.
    await this.wire.sendAll([this.guard.capture.start]);
    this.transaction!.isCapturing = true;
    return result;
  }

  /** It may commit whatever it writes, so it can write no registered table. */
  private async runScript<T>(statement: Statement<T>): Promise<T> {
    const { core, capture } = this.guard;
    const frame = this.transaction ? this.transaction.frame : currentFrame();
    await this.stopCapturing();
    let mayHaveCommitted = false;
    try {
      const result = await statement.send(capture.marker);
      mayHaveCommitted = !/\b(rollback|abort)\b/i.test(statement.sql);
      return result;
    } finally {
      const trying = Promise.resolve(
        core.database.driver.trySavepoint(
          this.wire.connection,
          `savepoint ${SAVEPOINT}; release ${SAVEPOINT}`,
        ),
      );
      const isOpen = await trying.catch(() => true);
      // What follows a commit only wakes workers and tells listeners, so where it is in doubt it is left out.
      if (!isOpen) this.end(mayHaveCommitted);
      else this.transaction = { frame, scope: this.transaction?.scope, isCapturing: false };
    }
  }

  private async stopCapturing(): Promise<void> {
    if (!this.transaction) return;
    this.transaction.isCapturing = false;
    // This fails only if the transaction or the connection has, and then nothing can be written.
    await this.wire.sendAll([this.guard.capture.stop]).catch(() => undefined);
  }

  /** If it turns out to write, the triggers fail it, and it is run again as a write. */
  private async read<T>(statement: Statement<T>): Promise<T> {
    const { capture, kinds } = this.guard;
    try {
      return await statement.send(capture.marker);
    } catch (error) {
      if (capture.findFault(error as ServerMessage) !== 'unwatched') throw error;
      kinds.remember(statement.sql, 'write');
      return this.write(statement);
    }
  }

  /** It has no savepoint. So if it turns out to write and is refused, the whole transaction must fail. */
  private async readInTransaction<T>(statement: Statement<T>): Promise<T> {
    const { capture, kinds } = this.guard;
    if (!this.transaction!.isCapturing) await this.wire.sendAll([capture.start]);
    this.transaction!.isCapturing = true;
    const reports = new Reports();
    const result = await this.sendAndListen(statement, reports).catch(async (error: unknown) => {
      if (reports.count > 0) await this.undo(capture.abort);
      throw error;
    });
    if (reports.count === 0) return result;

    kinds.remember(statement.sql, 'write');
    const unit = await this.openUnit();
    try {
      await this.accept(unit, reports, []);
      return result;
    } catch (error) {
      await this.giveUp(unit, capture.abort, error);
      throw error;
    }
  }

  /** Unless it `isSureToWrite`, a statement that reports nothing was a read. */
  private async write<T>(statement: Statement<T>, isSureToWrite = true): Promise<T> {
    const { transaction, wire, guard } = this;
    const [open, close, undo] = transaction
      ? [`savepoint ${SAVEPOINT}`, `release ${SAVEPOINT}`, `rollback to ${SAVEPOINT}; release ${SAVEPOINT}`]
      : ['begin', 'commit', 'rollback'];
    const closing = transaction ? [close] : [guard.capture.stop, close + guard.capture.marker];
    for (let attempt = 1; ; attempt++) {
      const unit = await this.openUnit();
      await wire.sendAll([open, guard.capture.start]);
      let hasRun = false;
      try {
        const reports = new Reports();
        const result = await this.sendAndListen(statement, reports);
        hasRun = true;
        if (isSureToWrite || reports.count > 0) await this.accept(unit, reports, closing);
        else await wire.sendAll(closing);
        if (transaction) transaction.isCapturing = true;
        return result;
      } catch (error) {
        // What the database itself refuses fails the user's transaction, just as it does with no guard.
        const isDatabases =
          !hasRun && wire.isFromServer(error) && !guard.capture.findFault(error as ServerMessage);
        await this.giveUp(unit, transaction && isDatabases ? undefined : undo, error);
        if (!(await shouldRetry(unit, error, attempt))) throw error;
      }
    }
  }

  private async sendAndListen<T>(statement: Statement<T>, reports: Reports): Promise<T> {
    this.reports = reports;
    try {
      return await statement.send(this.guard.capture.marker);
    } catch (error) {
      this.wire.endIfTimedOut(error);
      throw error;
    } finally {
      this.reports = new Reports();
    }
  }

  /** A unit that sends no BEGIN or COMMIT of its own, since those are sent here. */
  private async openUnit(): Promise<UnitOfWork> {
    const { connection } = this.wire;
    const outer = UserScope.openOn(connection) ?? (await this.join());
    return new UnitOfWork(this.guard.core.database, connection, this.resolveContext(), 'autocommit', outer);
  }

  /** A layer may send a transaction's statements from another request's code, so the context of its BEGIN counts. */
  private resolveContext(): CallContext {
    const { contexts } = this.guard.core;
    const frame = this.transaction?.frame;
    return frame && !isInside(frame) ? resumeFrame(frame, () => contexts.resolve()) : contexts.resolve();
  }

  private async accept(unit: UnitOfWork, reports: Reports, closing: readonly string[]): Promise<void> {
    const { guard, wire } = this;
    const warnings = new Warnings(unit.ctx.onWarning);
    this.isJudging = true;
    await guard.judge(unit, reports, warnings).finally(() => (this.isJudging = false));
    await wire.sendAll([guard.capture.finish(reports.count), ...closing]);
    await unit.commit(undefined);
    warnings.deliver(guard.core.logger);
  }

  private async giveUp(unit: UnitOfWork, undo: string | undefined, error: unknown): Promise<void> {
    if (undo) await this.undo(undo);
    await unit.rollback(error);
    if (isStale(error)) this.guard.core.database.forget();
  }

  /** An error from the server fails the transaction. After any other, only ending the connection is sure to. */
  private async undo(sql: string): Promise<void> {
    await this.wire
      .sendAll([sql])
      .catch((error: unknown) => this.wire.isFromServer(error) || this.wire.end());
  }
}
