// Capture on one PostgreSQL connection, whichever driver has it. Statements are marked, and reports arrive as notices.
import type { ServerMessage } from '../../../db/dialects/capture/capture.js';
import {
  ABORT,
  hasFailedBefore,
  lacksTransaction,
  MARKER,
  START,
  startStamping,
  STOP,
  STOP_STAMPING,
} from '../../../db/dialects/capture/postgres-protocol.js';
import type { Dialect } from '../../../db/dialects/dialect.js';
import type { Connection } from '../../../db/drivers/driver.js';
import { execute, relay, waitFor } from '../../../db/steps.js';
import type { Stage } from '../../../pipeline/stage.js';
import { hasTriggersSignature } from '../../../system/triggers.js';
import { Reports } from '../reports.js';
import type { Boundary, Sent, Session, Stamps, Statement } from '../session.js';
import type { ControlKind } from '../statement-kinds.js';
import type { UsersTransaction } from '../users-transaction.js';
import { ReportListener } from './report-listener.js';
import type { Wire } from './wire.js';

const SAVEPOINT = 'writegate_statement';
/** Past this many characters, to search a statement for its marker once for each row costs more than a round trip. */
const LONGEST_SEARCHED = 2000;
/** The server can read such a text whatever its encoding. */
const PRINTABLE_ASCII = /^[ -~]*$/;

/** A deferred trigger runs during the COMMIT, when it is too late to judge what it writes. So capture stops first. */
const BOUNDARIES: Record<Boundary, Record<'open' | 'keep' | 'undo', readonly string[]>> = {
  transaction: { open: ['begin'], keep: [STOP, `commit${MARKER}`], undo: ['rollback'] },
  savepoint: {
    open: [`savepoint ${SAVEPOINT}`],
    keep: [`release ${SAVEPOINT}`, START, STOP_STAMPING],
    undo: [`rollback to ${SAVEPOINT}`, `release ${SAVEPOINT}`],
  },
  none: { open: [], keep: [START], undo: [ABORT] },
};

export class PostgresSession implements Session {
  readonly connection: Connection;
  readonly listener: ReportListener;
  /** Those of the write that is under way. One that was sent as a read has none. */
  private stamps: Stamps | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly wire: Wire,
    private capture: 'on' | 'off' | 'unknown' = 'off',
  ) {
    this.connection = wire.connection;
    this.listener = new ReportListener(wire);
  }

  async control<T>(statement: Statement<T>, kind: ControlKind, transaction: UsersTransaction): Promise<T> {
    if (kind === 'script') return this.runScript(statement, transaction);
    if (!transaction.isOpen)
      return kind === 'begin' ? this.begin(statement, transaction) : statement.send('');
    if (kind === 'commit') return this.commit(statement, transaction);
    if (kind === 'rollback') return statement.send('').finally(() => this.noteEnd(transaction, false));
    // A rollback to a savepoint also undoes any change to whether capture is on.
    if (kind === 'rollbackTo') this.capture = 'unknown';
    return statement.send('');
  }

  async sendUnwatched<T>(statement: Statement<T>): Promise<T> {
    // This fails only if the transaction or the connection has, and then nothing can be written.
    if (this.capture !== 'off') await this.wire.sendAll([STOP]).catch(() => undefined);
    this.capture = 'off';
    return statement.send(MARKER);
  }

  /** A statement that fails takes its transaction with it. So inside one, a read that writes is reported, and does not fail. */
  async read<T>(statement: Statement<T>, isInTransaction: boolean): Promise<Sent<T>> {
    if (!isInTransaction) return { result: await statement.send(MARKER), reports: undefined };
    const opening = this.capture === 'on' ? undefined : this.wire.sendAll([START]);
    this.capture = 'on';
    this.stamps = undefined;
    try {
      return await this.sendAndListen(statement, opening);
    } catch (error) {
      if (this.listener.hasReports) await this.undo('none');
      throw error;
    }
  }

  async write<T>(statement: Statement<T>, boundary: Boundary, stamps: Stamps): Promise<Sent<T>> {
    const { now, actorId } = stamps;
    this.stamps = stamps;
    const rows = statement.sql.length > LONGEST_SEARCHED ? 'all' : 'marked';
    const opening = this.wire.sendAll([
      ...BOUNDARIES[boundary].open,
      START,
      startStamping(this.dialect, rows, now, actorId),
    ]);
    this.capture = 'on';
    try {
      // If the server cannot read the opening, no transaction begins, and a statement right behind it would commit.
      if (!PRINTABLE_ASCII.test(actorId ?? '')) await opening;
      const { result, reports } = await this.sendAndListen(statement, opening);
      // The pipeline's own statements bring their own stamps.
      if (rows === 'all') await this.wire.sendAll([STOP_STAMPING]);
      return { result, reports: reports ?? new Reports() };
    } catch (error) {
      // What the database itself refuses fails the user's transaction, just as it does with no guard.
      const isRefusedByDatabase =
        this.wire.isFromServer(error) &&
        !this.dialect.capture!.findFault(error as ServerMessage) &&
        !hasTriggersSignature(error);
      if (boundary === 'transaction' || !isRefusedByDatabase) await this.undo(boundary);
      throw error;
    }
  }

  *watch<T>(steps: Stage<T>): Stage<Sent<T>> {
    const { stamps } = this;
    // The rows that these steps write have their stamps already, and some of those may be the layer's own.
    const stamping = stamps
      ? startStamping(this.dialect, 'nested', stamps.now, stamps.actorId)
      : STOP_STAMPING;
    yield* execute({ sql: `${START}; ${stamping}` });
    this.capture = 'on';
    const result = yield* relay(steps, function* (need) {
      return yield 'sql' in need ? { ...need, sql: need.sql + MARKER } : need;
    });
    return { result, reports: yield* waitFor(() => this.listener.take()) };
  }

  async keep(boundary: Boundary): Promise<void> {
    await this.wire.sendAll(BOUNDARIES[boundary].keep);
    this.capture = boundary === 'transaction' ? 'off' : 'on';
  }

  keepBehind(running: Promise<unknown>, boundary: Boundary): Promise<void> {
    return this.sendBehind(running, () => this.keep(boundary));
  }

  /** An error from the server fails the transaction. After any other, only ending the connection is sure to. */
  async undo(boundary: Boundary): Promise<void> {
    const { wire } = this;
    this.capture = boundary === 'transaction' ? 'off' : 'unknown';
    await wire
      .sendAll(BOUNDARIES[boundary].undo)
      .catch((error: unknown) => wire.isFromServer(error) || wire.end());
  }

  private sendBehind<T>(running: Promise<unknown>, send: () => Promise<T>): Promise<T> {
    return this.wire.sendBehind?.(running, send) ?? running.then(send);
  }

  private async sendAndListen<T>(statement: Statement<T>, opening?: Promise<unknown>): Promise<Sent<T>> {
    const { wire, listener } = this;
    listener.forget();
    try {
      const send = (): Promise<T> => statement.send(MARKER);
      const result = await (opening ? this.sendBehind(opening, send) : send());
      if (!listener.hasReports) return { result, reports: undefined };
      await listener.assertOnSearchPath(statement.sql);
      return { result, reports: await listener.take() };
    } catch (error) {
      wire.endIfTimedOut(error);
      throw error;
    }
  }

  private async begin<T>({ sql }: Statement<T>, transaction: UsersTransaction): Promise<T> {
    const [result] = await this.wire.sendAll([sql, START]);
    this.capture = 'on';
    transaction.noteOpen();
    return result as T;
  }

  private async commit<T>(statement: Statement<T>, transaction: UsersTransaction): Promise<T> {
    let hasCommitted = false;
    try {
      const [, result] = await this.wire.sendAll([STOP, statement.sql + MARKER]);
      hasCommitted = true;
      return result as T;
    } catch (error) {
      // A transaction that has failed takes nothing but its end, which is then a rollback.
      if (hasFailedBefore(error as ServerMessage)) return await statement.send('');
      throw error;
    } finally {
      this.noteEnd(transaction, hasCommitted);
    }
  }

  /** It may commit whatever it writes, so it can write no registered table. */
  private async runScript<T>(statement: Statement<T>, transaction: UsersTransaction): Promise<T> {
    let mayHaveCommitted = false;
    try {
      const result = await this.sendUnwatched(statement);
      // What follows a commit only wakes workers and tells listeners, so where it is in doubt it is left out.
      mayHaveCommitted = !/\b(rollback|abort|prepare)\b/i.test(statement.sql);
      return result;
    } finally {
      if (await this.isInTransaction()) {
        this.capture = 'unknown';
        transaction.noteOpen();
      } else {
        this.noteEnd(transaction, mayHaveCommitted);
      }
    }
  }

  private isInTransaction(): Promise<boolean> {
    return this.wire.sendAll([`savepoint ${SAVEPOINT}`, `release ${SAVEPOINT}`]).then(
      () => true,
      (error: ServerMessage) => !lacksTransaction(error),
    );
  }

  private noteEnd(transaction: UsersTransaction, hasCommitted: boolean): void {
    this.capture = 'off';
    transaction.noteEnd(hasCommitted);
  }
}
