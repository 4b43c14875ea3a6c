// Prisma's adapter opens its database itself, and does not publish it. A spec pins what is used of it here.
import { WritegateError } from '../../../schema/errors.js';
import type { CaptureGuard } from '../capture-guard.js';
import { guardDatabase } from './better-sqlite3.js';
import type { SqliteConnection } from './connection.js';
import { giveWay, isEngineWriting, waitWhile } from './giving-way.js';
import type { NativeDatabase } from './native.js';
import { classify } from './statements.js';

type Send = (query: { readonly sql: string }) => Promise<unknown>;

/** The adapter, or one of its transactions. */
interface Queryable {
  queryRaw: Send;
  executeRaw: Send;
  onError: (error: unknown) => never;
}

interface Transaction extends Queryable {
  /** These send nothing, and only let the next transaction begin. */
  commit: () => Promise<void>;
  rollback: () => Promise<void>;
}

interface Adapter extends Queryable {
  readonly client: NativeDatabase;
  startTransaction: (isolationLevel?: unknown) => Promise<Transaction>;
  dispose(): Promise<unknown>;
}

export interface AdapterFactory {
  connect: () => Promise<Adapter>;
}

export const isAdapterFactory = (given: unknown): given is AdapterFactory =>
  (given as { adapterName?: unknown } | undefined)?.adapterName === '@prisma/adapter-better-sqlite3';

export function guardAdapterFactory(guard: CaptureGuard, factory: AdapterFactory): void {
  const connect = factory.connect.bind(factory);
  factory.connect = async () => {
    const adapter = await connect();
    try {
      const connection = guardDatabase(guard, adapter.client);
      if (connection) guardAdapter(adapter, connection);
      return adapter;
    } catch (error) {
      await adapter.dispose();
      throw guard.explain(error);
    }
  };
}

function guardAdapter(adapter: Adapter, connection: SqliteConnection): void {
  guardQueryable(adapter, connection);
  const start = adapter.startTransaction.bind(adapter);
  adapter.startTransaction = async (isolationLevel) => {
    const transaction = await whenFree(connection, () => start(isolationLevel));
    giveWayAtEnd(transaction, connection);
    rollBackIfLeftOpen(transaction, adapter.client);
    guardQueryable(transaction, connection);
    return transaction;
  };
}

/** Other transactions may be queued inside the adapter already, so it is the one which ends that holds them back. */
function giveWayAtEnd(transaction: Transaction, { guard }: SqliteConnection): void {
  for (const method of ['commit', 'rollback'] as const) {
    const release = transaction[method].bind(transaction);
    transaction[method] = () => {
      void giveWay(guard.core.database).then(release);
      return Promise.resolve();
    };
  }
}

/** Prisma sends no ROLLBACK after a COMMIT that has failed. Every later write would join that transaction, and be lost. */
function rollBackIfLeftOpen(transaction: Transaction, db: NativeDatabase): void {
  const release = transaction.rollback.bind(transaction);
  transaction.rollback = () => {
    if (db.inTransaction) db.exec('rollback');
    return release();
  };
}

function guardQueryable(queryable: Queryable, connection: SqliteConnection): void {
  const onError = queryable.onError.bind(queryable);
  // The adapter would keep nothing of our error but its message.
  queryable.onError = (error) => {
    if (error instanceof WritegateError) throw error;
    return onError(error);
  };
  for (const method of ['queryRaw', 'executeRaw'] as const) {
    const send = queryable[method].bind(queryable);
    queryable[method] = (query) =>
      classify(query.sql) === 'other' ? send(query) : whenFree(connection, () => send(query));
  }
}

/** Unlike the driver's other callers, Prisma can wait for the engine with the event loop free. */
async function whenFree<T>(connection: SqliteConnection, send: () => Promise<T>): Promise<T> {
  const { database } = connection.guard.core;
  await waitWhile(() => connection.isInEngineCall || isEngineWriting(database));
  return send();
}
