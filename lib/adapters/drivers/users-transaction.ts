import { currentFrame, isInside, resumeFrame, type Frame } from '../../db/ambient.js';
import type { CallContext } from '../../db/context.js';
import type { Connection } from '../../db/drivers/driver.js';
import { UserScope, type Scope } from '../../db/scope.js';
import { adoptTransaction, endTransaction, readSavepointName } from '../../db/shared-connection.js';
import type { EngineCore } from '../../pipeline/engine-core.js';

/** Whether the user has a transaction open on one guarded connection, and what has joined it. */
export class UsersTransaction {
  /** `frame` is what the code that began it was inside of. `scope` is made when the first write or engine call joins. */
  private open: { readonly frame: Frame | undefined; scope?: Scope } | undefined;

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

  /** The connection is in a transaction, which may be the one that it was in before. */
  noteOpen(): void {
    this.open ??= { frame: currentFrame() };
  }

  /** The transaction has ended, or the connection has. */
  noteEnd(hasCommitted: boolean): void {
    if (this.scope) endTransaction(this.scope.transaction, hasCommitted);
    this.open = undefined;
  }

  noteSavepoint(sql: string): void {
    this.scope?.transaction.noteSavepoint(readSavepointName(sql));
  }

  noteRollbackTo(sql: string): void {
    this.scope?.transaction.noteRollbackTo(readSavepointName(sql));
  }

  /** The open transaction, for a write or an engine call that joins it. */
  async join(): Promise<Scope | undefined> {
    const { open } = this;
    if (open) open.scope ??= await adoptTransaction(this.core.database, this.connection);
    return open?.scope;
  }

  resolveContext(): CallContext {
    return this.inOwnFrame(() => this.core.contexts.resolve());
  }

  /** Whether the running code is inside a transaction of the engine's, on another connection. */
  isInsideAnother(): boolean {
    return this.inOwnFrame(() => UserScope.isOpenBeside(this.core.database.knex, this.connection));
  }

  /** A layer may send a transaction's statements from another request's code, so the context of its BEGIN counts. */
  private inOwnFrame<T>(work: () => T): T {
    const frame = this.open?.frame;
    return frame && !isInside(frame) ? resumeFrame(frame, work) : work();
  }
}
