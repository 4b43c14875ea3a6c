import type { ServerMessage } from '../../../db/dialects/capture/capture.js';
import { UserScope } from '../../../db/scope.js';
import { WritegateError } from '../../../schema/errors.js';
import type { CaptureGuard } from '../capture-guard.js';
import { GuardedConnection } from '../guarded-connection.js';
import { PostgresSession } from '../postgres/session.js';
import type { Wire } from '../postgres/wire.js';
import { sendBy, type Handler, type Lease, type RawConnection, type Sql } from './internals.js';
import type { Listener, Listeners } from './notices.js';
import { listResults, PgClient, requirePgModule } from './pg-client.js';
import { UsersQuery } from './users-query.js';

/** postgres.js holds these back until the transaction's cursors have ended. */
const ENDS_TRANSACTION = /^\s*(commit|end|abort|rollback(?!\s+to\b)|prepare\s+transaction)\b/i;
const ignore = (): void => undefined;

/** Whether a prepared statement has been dropped, or gives other columns since its table was altered. */
function isStaleStatement(error: unknown): boolean {
  const { routine } = (error ?? {}) as { routine?: string };
  return routine === 'RevalidateCachedQuery' || routine === 'FetchPreparedStatement';
}

/** One connection of postgres.js, which is guarded for as long as `begin` or `reserve` holds it. */
export class LeasedConnection implements Listener {
  /** Ends the present lease. */
  release: () => void = ignore;
  private readonly session: PostgresSession;
  private readonly guarded: GuardedConnection;
  /** The present lease, as it was before we took it over. */
  private lease!: Lease;
  private readonly sendUnguarded: Handler = (query) => this.lease.send(query);
  /** The queries that were sent through the lease, and have not settled. */
  private readonly pending = new Map<UsersQuery, Promise<void>>();
  private readonly cursors = new Set<Promise<unknown>>();

  constructor(
    private readonly guard: CaptureGuard,
    sql: Sql,
    private readonly raw: RawConnection,
    private readonly listeners: Listeners,
  ) {
    const pg = requirePgModule(guard.core.database.knex);
    const client = new PgClient(pg, sql, this.sendUnguarded, raw.backend.pid);
    this.session = new PostgresSession(guard.core.database.dialect, this.toWire(sql, client));
    this.guarded = new GuardedConnection(guard, this.session);
  }

  get isInTransaction(): boolean {
    return this.guarded.isInTransaction && !this.raw.closed;
  }

  /** Whether the running code is a callback of a write or an engine call on this connection. */
  get isCallingBack(): boolean {
    return UserScope.openOn(this.session.connection) !== undefined;
  }

  /** Guards all that is sent through the lease which has just been granted. */
  takeOverLease(): void {
    const { lease, id } = this.raw;
    const original = { ...lease };
    const { pending } = this;
    let released: Promise<void> | undefined;
    this.lease = original;
    this.listeners.set(id, this);
    if (lease.kind === 'transaction') this.guarded.noteBegun();
    lease.closed.catch(() => this.guarded.noteClosed());

    lease.send = (query) => {
      // The original refuses it, as it does any query that comes after a release.
      if (released) {
        void released.then(() => original.send(query));
        return;
      }
      const users = new UsersQuery(this.guard, query);
      pending.set(users, users.settleWith(this.run(users).finally(() => pending.delete(users))));
    };
    lease.cancel = () => Promise.all(pending.keys().map((users) => users.cancel())).then(ignore);
    const giveBack = (): void => {
      this.listeners.delete(id);
      // postgres.js closes a connection that comes back in a transaction.
      this.guarded.noteClosed();
      original.release();
    };
    lease.release = () => {
      if (released) return;
      // A write that is under way still has statements to send.
      released =
        pending.size > 0 ? Promise.all(pending.values()).then(giveBack) : Promise.resolve(giveBack());
    };
    this.release = lease.release;
  }

  hear(message: ServerMessage): void {
    this.session.listener.hear(message);
  }

  end(): void {
    this.raw.destroy();
  }

  run(query: UsersQuery): Promise<unknown> {
    const { sql } = query;
    if (query.isCursor && this.lease.kind === 'transaction') return this.runCursor(query);
    if (query.isStream)
      return this.guarded.runUnwatched({ sql, send: (suffix) => query.send(this.sendUnguarded, suffix) });
    const run = (): Promise<unknown> =>
      this.guarded.run({ sql, send: (suffix) => this.sendWhole(query, suffix) });
    // If it waited for them in its turn, they could never take theirs.
    if (this.cursors.size > 0 && ENDS_TRANSACTION.test(sql))
      return Promise.allSettled(this.cursors).then(run);
    if (this.guarded.isInTransaction) return run();
    // postgres.js would send it again by itself, were it not in our transaction. It must not pass a later query.
    return run().catch((error: unknown) => {
      if (!isStaleStatement(error) || this.guarded.isInTransaction || this.pending.size > 1) throw error;
      return run();
    });
  }

  /** A COPY gives its stream before it has written anything, and so would pass for a statement that writes nothing. */
  private async sendWhole(query: UsersQuery, suffix: string): Promise<unknown> {
    const result = await query.send(this.sendUnguarded, suffix);
    if (Array.isArray(result)) return result;
    (result as NodeJS.EventEmitter).on('error', ignore);
    this.end();
    throw new WritegateError(
      'UNSUPPORTED_WRITE',
      'A COPY needs .writable() or .readable(), on a guarded connection.',
    );
  }

  /** Other statements may run between a cursor's fetches, and start capture. So each fetch has a turn, which stops it. */
  private runCursor(query: UsersQuery): Promise<unknown> {
    let endFetch = ignore;
    let hasEnded = false;
    const awaitTurn = (): Promise<string> =>
      new Promise((start, fail) => {
        const send = (suffix: string): Promise<void> =>
          new Promise((end) => {
            endFetch = end;
            start(suffix);
            if (hasEnded) end();
          });
        this.guarded.runUnwatched({ sql: query.sql, send }).catch(fail);
      });
    const betweenFetches = async (callBack: () => unknown): Promise<unknown> => {
      endFetch();
      const answer = await callBack();
      await awaitTurn();
      return answer;
    };
    const cursor = awaitTurn()
      .then((suffix) => query.send(this.sendUnguarded, suffix, betweenFetches))
      .finally(() => {
        hasEnded = true;
        this.cursors.delete(cursor);
        endFetch();
      });
    this.cursors.add(cursor);
    return cursor;
  }

  private toWire(sql: Sql, client: PgClient): Wire {
    return {
      connection: client,
      // Each ends a line, in case it ends in a comment.
      sendAll: (statements) =>
        sendBy(this.sendUnguarded, sql.unsafe(statements.join('\n;'))).then(listResults),
      // postgres.js always pipelines. Both must have ended before the connection is used to take either back.
      async sendBehind(running, send) {
        const sending = Promise.try(send);
        await Promise.allSettled([running, sending]);
        return running.then(() => sending);
      },
      select: async (text) =>
        ((await client.query({ text, rowMode: 'array' })) as { rows: unknown[][] }).rows[0]![0],
      isFromServer: (error) => typeof (error as { severity?: unknown } | undefined)?.severity === 'string',
      // postgres.js reports a timeout only once the server has stopped the statement, or the connection has ended.
      endIfTimedOut: ignore,
      end: () => this.end(),
    };
  }
}
