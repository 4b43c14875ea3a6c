import { AsyncLocalStorage } from 'node:async_hooks';
import type { Knex } from 'knex';
import { WritegateError } from '../schema/errors.js';
import type { Connection } from './drivers/driver.js';
import { outermostEnd } from './drivers/knex-pool.js';

/** Runs tasks one at a time, in the order that they arrive. */
class Queue {
  private tail: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.tail.then(task);
    this.tail = result.catch(() => undefined);
    return result;
  }

  async drain(): Promise<void> {
    for (let seen; seen !== this.tail;) await (seen = this.tail);
  }
}

interface Shared {
  /** Settles when the outermost transaction has ended. */
  readonly end: Promise<unknown>;
  holdsWriteLock: boolean;
  aborted?: Error;
}

const ambient = new AsyncLocalStorage<Scope | undefined>();
let entered = 0;
const scopes = new WeakMap<object, Scope>();
const foreignQueues = new WeakMap<Connection, Queue>();
const sharedByTransaction = new WeakMap<Promise<unknown>, Shared>();

/**
 * An open transaction or savepoint. Row locks do not separate two writes on one connection, and interleaved
 * savepoints undo each other, so the work in a scope takes turns.
 */
export class Scope {
  readonly queue: Queue;
  private readonly shared: Shared;
  private readonly around = ambient.getStore();
  private closed = false;
  /** A savepoint that holds this scope's turn until it is committed by hand. Calls meanwhile go to it. */
  private lentTo: Scope | undefined;

  /** `pool` is given for a transaction that Writegate opened, and tells whose calls may join it. */
  constructor(
    readonly trx: Knex.Transaction,
    readonly connection: Connection,
    private readonly pool?: unknown,
    private readonly parent?: Scope,
  ) {
    const end = outermostEnd(trx);
    this.shared = parent?.shared ?? sharedByTransaction.get(end) ?? { end, holdsWriteLock: false };
    sharedByTransaction.set(end, this.shared);
    this.queue = (this.isForeign && foreignQueues.get(connection)) || new Queue();
    if (this.isForeign) foreignQueues.set(connection, this.queue);
    scopes.set(trx.client as object, this);
  }

  /** The innermost open scope that the running code is inside, on this pool. */
  static current(pool: unknown): Scope | undefined {
    let scope = ambient.getStore();
    while (scope && (scope.closed || scope.pool !== pool)) scope = scope.around;
    return scope?.innermost;
  }

  /** The scope in which work on `trx` takes its turn. */
  static of(trx: Knex.Transaction, connection: Connection): Scope {
    // Code inside a scope holds the turn of each one around it, so it must not queue there again.
    let scope = ambient.getStore();
    while (scope && (scope.closed || scope.connection !== connection)) scope = scope.around;
    const own = scopes.get(trx.client as object) ?? new Scope(trx, connection);
    own.assertUsable();
    return (scope ?? own).innermost;
  }

  /** Runs `work` inside no scope. */
  static outside<T>(work: () => T): T {
    return entered === 0 ? work() : ambient.run(undefined, work);
  }

  get isForeign(): boolean {
    return this.pool === undefined;
  }

  get holdsWriteLock(): boolean {
    return this.shared.holdsWriteLock;
  }

  set holdsWriteLock(holds: boolean) {
    this.shared.holdsWriteLock = holds;
  }

  /** Runs `work` with this as the scope that calls join, and waits for those that it left running. */
  async enter<T>(work: () => PromiseLike<T> | T): Promise<T> {
    entered++;
    try {
      return await ambient.run(this, async () => work());
    } finally {
      await this.queue.drain();
      this.closed = true;
      // Tracking the scope slows every promise in the process, so it is on only while one is open.
      if (--entered === 0) ambient.disable();
    }
  }

  /** Takes the calls that are meant for the scope around this savepoint, until this has ended. */
  async standIn(): Promise<void> {
    this.parent!.lentTo = this;
    await this.trx.executionPromise.catch(() => undefined);
  }

  private get innermost(): Scope {
    return this.lentTo && !this.lentTo.trx.isCompleted() ? this.lentTo.innermost : this;
  }

  /** Records that the database has rolled the whole transaction back. */
  abort(error: Error): void {
    this.shared.aborted ??= error;
  }

  assertIntact(): void {
    if (this.shared.aborted) throw this.shared.aborted;
  }

  assertUsable(): void {
    this.assertIntact();
    if (!this.trx.isCompleted()) return;
    throw new WritegateError(
      'TRANSACTION_CLOSED',
      'The transaction has already been committed or rolled back.',
    );
  }

  afterEnd(callback: () => void): void {
    this.shared.end.then(callback, () => undefined);
  }
}
