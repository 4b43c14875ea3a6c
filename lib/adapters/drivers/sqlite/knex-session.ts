// Capture for one raw statement of knex's, on better-sqlite3. The triggers last no longer than that statement, since they
// would be in the way of a migration on the same connection.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Connection } from '../../../db/drivers/driver.js';
import { translate } from '../../../db/failures.js';
import { retryWhileBusy } from '../../../db/retry.js';
import { TAKE_WRITE_LOCK } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { Stage } from '../../../pipeline/stage.js';
import type { CaptureGuard } from '../capture-guard.js';
import type { BorrowedSession, Boundary, Sent, Session, Statement } from '../session.js';
import { unjudgeable } from '../unjudgeable.js';
import { ChangedRows } from './changed-rows.js';
import { saveCounters } from './counters.js';
import { PATIENCE_MS } from './giving-way.js';
import type { NativeDatabase } from './native.js';
import { SAVEPOINT, TRANSACTION, type Bounds } from './session.js';
import { classify } from './statements.js';
import { Triggers, triggersByConnection } from './triggers.js';

export function borrowSqliteSession({ core }: CaptureGuard, connection: Connection): BorrowedSession {
  return { session: new KnexSession(core, connection as NativeDatabase), giveBack: () => undefined };
}

class KnexSession implements Session {
  /** The write that has yet to be kept or undone. */
  private pending: { readonly bounds: Bounds; restoreCounters?: () => void } | undefined;

  constructor(
    private readonly core: EngineCore,
    readonly connection: NativeDatabase,
  ) {}

  control<T>(statement: Statement<T>): Promise<T> {
    return statement.send('');
  }

  async read<T>(statement: Statement<T>): Promise<Sent<T>> {
    return { result: await statement.send(''), reports: undefined };
  }

  async sendUnwatched<T>(statement: Statement<T>): Promise<T> {
    // This may be inside a write of this session's, whose boundary must stay open.
    const inner = new KnexSession(this.core, this.connection);
    const { result, reports } = await inner.write(
      statement,
      this.connection.inTransaction ? 'savepoint' : 'transaction',
    );
    if (reports!.count > 0) {
      await inner.undo();
      throw unjudgeable(
        'it comes from a callback, or from a connection whose transaction cannot be followed.',
      );
    }
    await inner.keep();
    return result;
  }

  async write<T>(statement: Statement<T>, boundary: Boundary): Promise<Sent<T>> {
    if (classify(statement.sql) !== 'write')
      return { result: await statement.send(''), reports: new ChangedRows() };
    try {
      await this.open(boundary);
      return await this.sendAndWatch(statement);
    } catch (error) {
      await this.undo();
      throw error;
    }
  }

  *watch<T>(steps: Stage<T>): Stage<Sent<T>> {
    try {
      this.triggers.installed.refresh();
      return yield* this.triggers.watchSteps(steps);
    } finally {
      this.removeTriggers();
    }
  }

  async keep(): Promise<void> {
    if (!this.pending) return;
    this.pending.restoreCounters!();
    this.connection.exec(this.pending.bounds.keep);
    this.pending = undefined;
  }

  async undo(): Promise<void> {
    const { pending, connection } = this;
    this.pending = undefined;
    if (!pending) return;
    if (connection.inTransaction) for (const sql of pending.bounds.undo) connection.exec(sql);
  }

  /** The write lock comes first, so that no other connection can change a table under the triggers. */
  private async open(boundary: Boundary): Promise<void> {
    const { connection } = this;
    const { driver, dialect, neighbours } = this.core.database;
    const isOwn = boundary === 'transaction';
    if (isOwn && !neighbours.isEmpty) await nextTurn();
    await retryWhileBusy(() => {
      try {
        driver.withoutWaiting!(connection, isOwn ? dialect.begin : TAKE_WRITE_LOCK);
      } catch (error) {
        throw translate(dialect, error);
      }
    }, PATIENCE_MS);
    if (!isOwn) connection.exec(SAVEPOINT.open);
    this.pending = { bounds: isOwn ? TRANSACTION : SAVEPOINT };
  }

  private async sendAndWatch<T>(statement: Statement<T>): Promise<Sent<T>> {
    const { triggers } = this;
    try {
      triggers.installed.refresh();
      // knex runs the statement before it gives its promise. If it did not, the triggers would refuse the write.
      const { result: settling, reports } = triggers.watch(statement.sql, () =>
        Promise.allSettled([statement.send('')]),
      )!;
      const [outcome] = await settling;
      if (outcome.status === 'rejected') throw outcome.reason;
      this.pending!.restoreCounters = saveCounters(triggers.statement);
      return { result: outcome.value, reports };
    } finally {
      this.removeTriggers();
    }
  }

  private get triggers(): Triggers {
    const { core, connection } = this;
    return triggersByConnection.getOrInsertComputed(connection, () => new Triggers(core, connection));
  }

  /** knex may have joined the transaction of a guarded database, which keeps its triggers. */
  private removeTriggers(): void {
    if (this.triggers.connection !== this.connection) this.triggers.installed.remove();
  }
}
