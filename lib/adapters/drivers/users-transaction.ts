import { currentFrame, isInside, resumeFrame, type Frame } from '../../db/ambient.js';
import type { CallContext } from '../../db/context.js';
import type { Connection } from '../../db/drivers/driver.js';
import { OpenTransaction } from '../../db/open-transaction.js';
import { UserScope, type Scope } from '../../db/scope.js';
import {
  adoptTransaction,
  endTransaction,
  readSavepointName,
  trackTransaction,
} from '../../db/shared-connection.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { WritegateError } from '../../schema/errors.js';

/** Whether the user has a transaction open on one guarded connection, and what has joined it. */
export class UsersTransaction {
  /**
   * `frame` is what the code that began it was inside of. `scope` is made when the first write or engine call joins,
   * and a synchronous write makes just its `shared` part.
   */
  private open: { readonly frame: Frame | undefined; scope?: Scope; shared?: OpenTransaction } | undefined;

  constructor(
    private readonly core: EngineCore,
    private readonly connection: Connection,
  ) {}

  get isOpen(): boolean {
    return this.open !== undefined;
  }

  /** Undefined until something has joined. */
  get scope(): Scope | undefined {
    return this.open?.scope;
  }

  private get shared(): OpenTransaction | undefined {
    return this.scope?.transaction ?? this.open?.shared;
  }

  /** The connection is in a transaction, which may be the one that it was in before. */
  noteOpen(): void {
    this.open ??= { frame: currentFrame() };
  }

  /** The transaction has ended, or the connection has. */
  noteEnd(hasCommitted: boolean): void {
    if (this.shared) endTransaction(this.shared, hasCommitted);
    this.open = undefined;
  }

  noteSavepoint(sql: string): void {
    this.shared?.noteSavepoint(readSavepointName(sql));
  }

  noteRollbackTo(sql: string): void {
    this.shared?.noteRollbackTo(readSavepointName(sql));
  }

  /** The open transaction, for a write or an engine call that joins it. */
  async join(): Promise<Scope | undefined> {
    const { open } = this;
    if (open) open.scope ??= await adoptTransaction(this.core.database, this.connection);
    return open?.scope;
  }

  /**
   * The same for a synchronous write, which never uses a `trx`. In a transaction whose start was not seen, the end
   * would not be either, so what should follow its commit is dropped.
   */
  joinAtOnce(): Scope {
    const { open, connection } = this;
    if (open) open.shared ??= trackTransaction(connection);
    const transaction = open?.shared ?? new OpenTransaction(connection, true, false);
    return { transaction, turns: transaction.turns } as Scope;
  }

  resolveContext(): CallContext {
    return this.inOwnFrame(() => this.core.contexts.resolve());
  }

  /** Throws if the running code is inside a transaction of the engine's, on another connection. */
  assertMayWrite(): void {
    if (!this.inOwnFrame(() => UserScope.isOpenBeside(this.core.database.knex, this.connection))) return;
    const message =
      "A data layer's write cannot join engine.transaction or a transition, since it has a connection of its own. Write through the engine, or begin the transaction in your layer and pass it as trx.";
    throw new WritegateError('UNSUPPORTED_WRITE', message);
  }

  /** A layer may send a transaction's statements from another request's code, so the context of its BEGIN counts. */
  private inOwnFrame<T>(work: () => T): T {
    const frame = this.open?.frame;
    return frame && !isInside(frame) ? resumeFrame(frame, work) : work();
  }
}
