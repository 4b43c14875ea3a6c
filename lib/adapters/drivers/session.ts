import type { Connection } from '../../db/drivers/driver.js';
import type { Stage } from '../../pipeline/stage.js';
import type { Gathered } from './reports.js';
import type { ControlKind } from './statement-kinds.js';
import type { UsersTransaction } from './users-transaction.js';

/** A statement of the user's, which the driver has yet to send. */
export interface Sendable<T> {
  readonly sql: string;
  /** Sends it, with this text at its end. */
  send(suffix: string): T | Promise<T>;
}

/** The same on an asynchronous driver. */
export interface Statement<T> extends Sendable<T> {
  send(suffix: string): Promise<T>;
}

/** What the driver gave for a statement, and the rows that the statement changed. */
export interface Sent<T> {
  readonly result: T;
  /** Undefined if it was sent as a read, and was one. */
  readonly reports: Gathered | undefined;
}

/** What a write can be taken back by. One that was sent as a read has `none`, and takes its whole transaction with it. */
export type Boundary = 'transaction' | 'savepoint' | 'none';

/** What a write's rows get in the audit columns that it leaves alone. */
export interface Stamps {
  readonly now: Date;
  readonly actorId: string | null;
}

/** Sends one connection's writes in the way that capture needs on its database. It judges nothing. */
export interface Writer {
  /** The unguarded connection, in the form that the engine's own driver takes. */
  readonly connection: Connection;
  /** Opens the boundary and sends a write. Unless that fails, it must be followed by `keep` or `undo`. */
  write<T>(statement: Sendable<T>, boundary: Boundary, stamps: Stamps): Sent<T> | Promise<Sent<T>>;
  /** Runs steps of the pipeline's own, while a write is being judged, and has what they change reported. */
  watch<T>(steps: Stage<T>): Stage<Sent<T>>;
  keep(boundary: Boundary): void | Promise<void>;
  /** `keep`, sent while another statement is running. A session has it only if that one's failure is sure to fail it too. */
  keepBehind?(running: Promise<unknown>, boundary: Boundary): Promise<void>;
  /** It never fails. If the write cannot be taken back, it ends the connection. */
  undo(boundary: Boundary): void | Promise<void>;
}

/** On an asynchronous driver, it sends every other statement too. */
export interface Session extends Writer {
  /** Sends a statement that may begin or end the user's transaction, and tells `transaction` what it did. */
  control<T>(statement: Statement<T>, kind: ControlKind, transaction: UsersTransaction): Promise<T>;
  /** Sends a statement that fails, with the fault `unwatched`, if it writes a registered table. */
  sendUnwatched<T>(statement: Statement<T>): Promise<T>;
  /** Sends what seems to be a read. If it writes, it either gives reports, or fails as `unwatched` and can be sent again. */
  read<T>(statement: Statement<T>, isInTransaction: boolean): Promise<Sent<T>>;
}

export interface BorrowedSession {
  readonly session: Session;
  /** Leaves the connection as it was found. */
  readonly giveBack: () => unknown;
}

/** A connection has one session at a time. That of a guarded driver keeps its own, and knex may be sharing its transaction. */
export const sessionsInUse = new WeakMap<Connection, Session>();
