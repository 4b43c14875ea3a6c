// Logs and traces follow knex by its events, and group them by two marks that it leaves on a connection.
import type { EventEmitter } from 'node:events';
import type { Connection } from './driver.js';
import type { Transaction } from './knex-transactions.js';

export interface ConnectionIds {
  readonly __knexUid?: string;
  readonly __knexTxId?: string;
}

export function connectionIds(connection: Connection): ConnectionIds {
  const { __knexUid, __knexTxId } = connection as ConnectionIds;
  return { __knexUid, __knexTxId };
}

/** A handle marks its connection with its own id, and never ends as knex's do. This takes that mark off again. */
export function restoreTransactionId(connection: Connection, { __knexTxId }: ConnectionIds): void {
  Object.assign(connection, { __knexTxId });
}

/** Tells listeners of a transaction or savepoint that we open and end ourselves, in the words that knex has for it. */
export class TransactionEvents {
  private client: Pick<EventEmitter, 'emit'> | undefined;
  private ids: ConnectionIds = {};
  private savepoint: string | undefined;
  private committing: object | undefined;

  begin(trx: Transaction, ids: ConnectionIds, isSavepoint: boolean): void {
    this.client = trx.client as EventEmitter;
    this.ids = ids;
    if (isSavepoint) this.savepoint = `SAVEPOINT ${ids.__knexTxId}`;
    this.emit(this.savepoint ? `${this.savepoint};` : 'BEGIN;');
  }

  commit(): void {
    this.committing = this.emit(this.savepoint ? `RELEASE ${this.savepoint};` : 'COMMIT;');
  }

  rollback(): void {
    this.emit(this.savepoint ? `ROLLBACK TO ${this.savepoint}` : 'ROLLBACK');
  }

  /** The transaction has failed. If that was after `commit`, the error is the COMMIT's. */
  failed(error: unknown): void {
    if (this.committing) this.client?.emit('query-error', error, this.committing);
  }

  private emit(sql: string): object {
    const query = { ...this.ids, sql, bindings: undefined };
    this.client?.emit('query', query);
    return query;
  }
}
