// Capture on one MySQL connection. A write takes five round trips: opening, the statement, its lines, history and commit.
import {
  assignStamps,
  CREATE_PAGES,
  FORGET_LINES,
  START,
  type Mode,
} from '../../../db/dialects/capture/mysql-protocol.js';
import type { Connection } from '../../../db/drivers/driver.js';
import { translate } from '../../../db/failures.js';
import { waitFor } from '../../../db/steps.js';
import { UnitOfWork } from '../../../db/unit-of-work.js';
import type { Stage } from '../../../pipeline/stage.js';
import type { CaptureGuard } from '../capture-guard.js';
import type { BorrowedSession, Boundary, Sent, Session, Stamps, Statement } from '../session.js';
import type { ControlKind } from '../statement-kinds.js';
import type { UsersTransaction } from '../users-transaction.js';
import { unjudgeable } from '../unjudgeable.js';
import { watchCascades, withCascaded } from './cascaded.js';
import type { Changes } from './changes.js';
import { collect } from './collect.js';
import { LastWrite } from './last-write.js';
import { send, sendForStatus, showsTransaction, type NativeConnection } from './native.js';
import { refuseTruncate } from './truncate.js';
import { SessionVariables } from './variables.js';

const SAVEPOINT = 'writegate_statement';
/** The session's completion_type could otherwise begin another transaction, or close the connection. */
const ROLLBACK = 'rollback and no chain no release';
const DEADLOCK = 1213;
const MAY_ROLL_BACK = /\b(rollback|reset)\b/i;

/** The connections that have their temporary table. */
const prepared = new WeakSet<NativeConnection>();

/** For a connection of knex's, which is unguarded again after each statement. */
export function borrowMysqlSession(guard: CaptureGuard, connection: Connection): BorrowedSession {
  return {
    session: new MysqlSession(guard, connection as NativeConnection, connection, 'unguarded'),
    giveBack() {},
  };
}

export class MysqlSession implements Session {
  readonly lastWrite: LastWrite;
  private readonly variables: SessionVariables;
  /** Whether the write that is under way has a transaction to itself. Otherwise it has a savepoint. */
  private ownsTransaction = false;
  /** What LAST_INSERT_ID() gave after the user's statement, and before history was added. */
  private insertId: string | undefined;
  private isSendingUsers = false;
  private transaction: UsersTransaction | undefined;

  /** `wire` sends just what it is given. The mode is left `resting` between the user's statements. */
  constructor(
    private readonly guard: CaptureGuard,
    private readonly wire: NativeConnection,
    readonly connection: Connection,
    private readonly resting: Mode,
  ) {
    this.lastWrite = new LastWrite(wire, guard.core.database.dialect);
    this.variables = new SessionVariables(wire);
  }

  /** The engine is about to queue a statement on a guarded connection, and its writes have been judged already. */
  admitEngine(): void {
    if (this.variables.areReadyForEngine || this.isSendingUsers) return;
    // If this fails, the triggers refuse the engine's write.
    this.variables.switchForEngine().catch(() => undefined);
  }

  /** The connection is about to lose its variables and its temporary tables. */
  noteReset(): void {
    this.variables.noteReset();
  }

  async control<T>(statement: Statement<T>, kind: ControlKind, transaction: UsersTransaction): Promise<T> {
    this.transaction = transaction;
    let result: T;
    try {
      result = await this.sendUnwatched(statement);
    } catch (error) {
      await this.followAfterFailure();
      throw error;
    }
    // The next transaction may have begun at once, by AND CHAIN or with autocommit off.
    const isOpen = showsTransaction(await this.readStatus());
    if (!isOpen || kind === 'commit' || kind === 'rollback' || kind === 'begin')
      transaction.noteEnd(kind !== 'rollback' && !MAY_ROLL_BACK.test(statement.sql));
    if (isOpen) transaction.noteOpen();
    return result;
  }

  async sendUnwatched<T>(statement: Statement<T>): Promise<T> {
    if (this.guard.kinds.of(statement.sql) === 'script') {
      refuseTruncate(this.guard.core, statement.sql);
      // It may choose another database.
      prepared.delete(this.wire);
    }
    return this.sendGuarded(statement);
  }

  /** A statement that fails takes only itself back, so a read that writes can be sent again. */
  async read<T>(statement: Statement<T>, isInTransaction: boolean): Promise<Sent<T>> {
    try {
      // Most reads follow another, and need nothing done first. Only in a joined transaction can one be knex's.
      const isReady =
        this.variables.mode === 'guarded' && this.lastWrite.isForgotten && !this.transaction?.scope;
      return {
        result: await (isReady ? statement.send('') : this.sendGuarded(statement)),
        reports: undefined,
      };
    } catch (error) {
      if (isInTransaction) await this.followAfterFailure();
      throw error;
    }
  }

  async write<T>(statement: Statement<T>, boundary: Boundary, stamps: Stamps): Promise<Sent<T>> {
    const start = `${START}, ${assignStamps(this.guard.core.database.dialect, stamps.now, stamps.actorId)}`;
    this.insertId = undefined;
    await this.open(boundary);
    try {
      // START TRANSACTION would be one more round trip, and would let go of the tables that the user has locked.
      await this.variables.switchForUser(
        'capturing',
        this.ownsTransaction ? `autocommit = 0, ${start}` : start,
      );
      const first = await this.sendAndCollect(statement);
      return first.reports.hasParents ? await this.sendAgain(statement, start, first.reports) : first;
    } catch (error) {
      await this.undo();
      // Other writes hold their locks while they are judged, so one that loses a deadlock to them is sent again.
      const isDeadlock = (error as { errno?: number } | undefined)?.errno === DEADLOCK;
      throw isDeadlock && this.ownsTransaction ? translate(this.guard.core.database.dialect, error) : error;
    }
  }

  *watch<T>(steps: Stage<T>): Stage<Sent<T>> {
    yield* waitFor(() => this.variables.captureEngine());
    const result = yield* steps;
    const { changes } = yield* waitFor(() => collect(this.wire, this.variables));
    if (changes.hasParents)
      throw unjudgeable("a trigger set off a foreign key's action as its rows were being stamped.");
    return { result, reports: changes };
  }

  /** To switch autocommit on commits. A savepoint needs no release, since the next one of its name replaces it. */
  async keep(): Promise<void> {
    await this.rest();
  }

  async undo(): Promise<void> {
    this.insertId = undefined;
    this.lastWrite.forget();
    prepared.delete(this.wire);
    try {
      await this.rollBack().catch(async (error: unknown) => {
        // A deadlock has rolled the whole transaction back, and the savepoint with it.
        if (this.ownsTransaction) throw error;
        await send(this.wire, ROLLBACK);
        this.transaction?.noteEnd(false);
        await this.followAfterFailure();
      });
      await this.rest();
    } catch {
      this.wire.destroy();
    }
  }

  /** The server has the last word on whether there is a transaction, since DDL or a default may have decided that. */
  private async open(boundary: Boundary): Promise<void> {
    const { wire } = this;
    if (!prepared.has(wire)) await send(wire, CREATE_PAGES);
    prepared.add(wire);
    const mayBeOpen = boundary === 'savepoint' || showsTransaction(await this.readStatus());
    this.ownsTransaction =
      !mayBeOpen || !showsTransaction(await sendForStatus(wire, `savepoint ${SAVEPOINT}`));
  }

  private rollBack(): Promise<unknown> {
    return send(this.wire, this.ownsTransaction ? ROLLBACK : `rollback to ${SAVEPOINT}`);
  }

  private async rest(): Promise<void> {
    const assignments = [FORGET_LINES];
    if (this.insertId !== undefined) assignments.push(`last_insert_id = ${this.insertId}`);
    if (this.ownsTransaction) assignments.push('autocommit = 1');
    await this.variables.switchForUser(this.resting, ...assignments);
  }

  private async sendGuarded<T>(statement: Statement<T>): Promise<T> {
    if (this.lastWrite.isCountedBy(statement.sql)) await this.lastWrite.restoreCount();
    this.lastWrite.forget(statement.sql);
    // The engine may queue a statement of its own in the meantime.
    while (this.variables.mode !== 'guarded') await this.variables.switchForUser('guarded');
    try {
      return await this.sendUsers(statement);
    } finally {
      if (this.resting === 'unguarded')
        await this.variables.switchForUser('unguarded').catch(() => this.wire.destroy());
    }
  }

  private async sendUsers<T>(statement: Statement<T>): Promise<T> {
    this.isSendingUsers = true;
    try {
      return await statement.send('');
    } finally {
      this.isSendingUsers = false;
    }
  }

  private async sendAndCollect<T>(statement: Statement<T>): Promise<{ result: T; reports: Changes }> {
    const result = await this.sendUsers(statement);
    await this.lastWrite.note(result, this.ownsTransaction);
    const { changes, insertId } = await collect(this.wire, this.variables);
    this.insertId = insertId;
    return { result, reports: changes };
  }

  /** Takes back a statement that has set off a foreign key's action, reads what that reaches, and sends it again. */
  private async sendAgain<T>(statement: Statement<T>, start: string, first: Changes): Promise<Sent<T>> {
    const { core } = this.guard;
    // The rows below one that has moved would be looked for under its former parent.
    if (first.hasMoves)
      throw unjudgeable(
        "it both moves a row to another parent and sets off a foreign key's action. Send the two separately.",
      );
    await this.rollBack();
    const unit = new UnitOfWork(core.database, this.connection, core.contexts.resolve(), 'autocommit');
    const watched = await unit.run(watchCascades(this.guard, unit, first));
    await this.variables.switchForUser('capturing', start);
    const { result, reports } = await this.sendAndCollect(statement);
    if (reports.hasMoves || !reports.hasOnlyParentsOf(first))
      throw unjudgeable(
        "it sets off a foreign key's action, and chose other rows when it was sent again. Try again.",
      );
    return { result, reports: withCascaded(reports, watched) };
  }

  private async readStatus(): Promise<number> {
    return this.wire.serverStatus ?? sendForStatus(this.wire);
  }

  /** An error does not say whether the transaction has outlived it. */
  private async followAfterFailure(): Promise<void> {
    if (showsTransaction(await sendForStatus(this.wire).catch(() => 0))) this.transaction?.noteOpen();
    else this.transaction?.noteEnd(false);
  }
}
