import { MARKER } from '../../../db/dialects/capture/postgres-protocol.js';
import { currentFrame } from '../../../db/ambient.js';
import { Turns } from '../../../db/turns.js';
import type { CaptureGuard } from '../capture-guard.js';
import { LeasedConnection } from './connection.js';
import { findConnection, type Handler, type Query, type RawConnection, type Sql } from './internals.js';
import type { Listeners } from './notices.js';
import { isPlainRead, sendPlainRead } from './plain-read.js';
import { UsersQuery } from './users-query.js';

/** Finds a connection for each query that names none. A read stays pipelined, and anything else reserves one. */
export class GuardedPool {
  private readonly sendUnguarded: Handler;
  private readonly sendAgain: Handler = (query) => {
    const users = new UsersQuery(this.guard, query);
    void users.settleWith(this.runReserved(users));
  };
  private readonly connections = new WeakMap<RawConnection, LeasedConnection>();
  /** Those that are reserved for a statement of the pool's. */
  private readonly reserved = new Set<LeasedConnection>();
  private readonly unfinished = new Set<Promise<unknown>>();
  /** With `max: 1`, statements keep their order, and may begin a transaction, which then keeps the connection. */
  private readonly isSingle: boolean;
  private readonly turns = new Turns();

  constructor(
    private readonly guard: CaptureGuard,
    private readonly sql: Sql,
    private readonly listeners: Listeners,
  ) {
    this.sendUnguarded = sql.unsafe('').handler;
    this.isSingle = sql.options.max === 1;
  }

  handle(query: Query): void {
    const calling = this.findCalling();
    if (!calling && !this.isOccupied && isPlainRead(this.guard, query))
      return sendPlainRead(this.guard, query, this.sendUnguarded, this.sendAgain);
    const users = new UsersQuery(this.guard, query);
    void users.settleWith(this.route(users, calling));
  }

  /** Guards the connection that `begin` or `reserve` has just been given. */
  async takeOver(leased: Sql): Promise<LeasedConnection> {
    const raw = await findConnection(leased);
    const connection = this.connections.getOrInsertComputed(
      raw,
      () => new LeasedConnection(this.guard, this.sql, raw, this.listeners),
    );
    connection.takeOverLease();
    return connection;
  }

  /** postgres.js finishes the queries that it has been given, but it has not yet heard of those that wait here. */
  async end(options?: { timeout?: number | null }): Promise<void> {
    const seconds = options?.timeout ?? undefined;
    const startedAt = performance.now();
    // A query reaches its handler a moment after it is awaited.
    await Promise.resolve();
    let timer: NodeJS.Timeout | undefined;
    await new Promise((resolve) => {
      if (seconds !== undefined) timer = setTimeout(resolve, seconds * 1000);
      void Promise.allSettled(this.unfinished).then(resolve);
    });
    clearTimeout(timer);
    if (this.unfinished.size === 0) for (const connection of this.reserved) this.release(connection);
    if (seconds === undefined) return this.sql.end();
    return this.sql.end({ timeout: Math.max(0, seconds - (performance.now() - startedAt) / 1000) });
  }

  /** Whether the only connection has statements ahead of this one, or a transaction. */
  private get isOccupied(): boolean {
    return this.isSingle && (this.unfinished.size > 0 || this.reserved.size > 0);
  }

  /** The connection whose write has called the running code back. */
  private findCalling(): LeasedConnection | undefined {
    if (this.reserved.size === 0 || !currentFrame()) return undefined;
    return this.reserved.values().find((connection) => connection.isCallingBack);
  }

  private route(query: UsersQuery, calling: LeasedConnection | undefined): Promise<unknown> {
    // Every connection may be held by a write that is waiting for its callback.
    if (calling && (query.seemsToRead || this.isSingle)) return calling.run(query);
    // Capture is never started outside a lease, so a stream that writes fails.
    if (query.isStream && !this.isOccupied) return query.send(this.sendUnguarded, MARKER);
    return this.runReserved(query);
  }

  private runReserved(query: UsersQuery): Promise<unknown> {
    const run = this.isSingle ? this.turns.take(() => this.runOnOnly(query)) : this.runOnAny(query);
    const outcome = run.finally(() => this.unfinished.delete(outcome));
    this.unfinished.add(outcome);
    return outcome;
  }

  private async runOnAny(query: UsersQuery): Promise<unknown> {
    const connection = await this.reserve(query);
    try {
      const result = await connection.run(query);
      if (connection.isInTransaction) throw unsafeTransaction();
      return result;
    } finally {
      this.release(connection);
    }
  }

  private async runOnOnly(query: UsersQuery): Promise<unknown> {
    const [held] = this.reserved;
    // Its transaction has gone with its connection.
    if (held && !held.isInTransaction) this.release(held);
    const connection = held?.isInTransaction ? held : await this.reserve(query);
    try {
      return await connection.run(query);
    } finally {
      if (!connection.isInTransaction) this.release(connection);
    }
  }

  private async reserve(query: UsersQuery): Promise<LeasedConnection> {
    const reserving = this.sql.reserve();
    query.underWay = reserving;
    const connection = await this.takeOver(await reserving);
    this.reserved.add(connection);
    return connection;
  }

  private release(connection: LeasedConnection): void {
    if (this.reserved.delete(connection)) connection.release();
  }
}

/** The error that postgres.js gives for a transaction that is left open on a pool of several connections. */
function unsafeTransaction(): Error {
  const code = 'UNSAFE_TRANSACTION';
  return Object.assign(new Error(`${code}: Only use sql.begin, sql.reserved or max: 1`), { code });
}
