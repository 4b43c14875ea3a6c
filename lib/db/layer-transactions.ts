// Lets an engine call join another data layer's transaction. No layer tells which connection that has, so a
// statement with a number in it is sent through the layer, and the guarded connection that gets it answers.
import { invalidInput } from '../schema/options.js';
import type { Transaction } from './drivers/knex-transactions.js';
import { transactionClosed } from './open-transaction.js';
import type { Scope } from './scope.js';

/** An open transaction of Prisma, Kysely, Drizzle or postgres.js, on a guarded driver. */
export type LayerTransaction =
  | { $queryRawUnsafe(sql: string): PromiseLike<unknown> }
  | { unsafe(sql: string): PromiseLike<unknown> }
  | { readonly isTransaction: boolean; executeQuery(query: never): PromiseLike<unknown> }
  | { execute(sql: string): PromiseLike<unknown>; rollback(): never };

export interface ProbedConnection {
  /** Undefined if it is in no transaction. */
  join(): Promise<Scope | undefined>;
}

const PROBE = 'select 1 as writegate_probe_';
const answers = new Map<string, ProbedConnection | undefined>();
const handles = new WeakMap<object, Promise<Transaction>>();
let probeCount = 0;
/** By connection, the object that its pool last gave out for it. */
const leases = new WeakMap<object, object>();
const endedLeases = new WeakSet<object>();

/**
 * Drizzle's transaction goes on sending after its end, through the object that it had from the pool. So a guarded pool
 * gives it a new object each time, and tells of that here.
 */
export function noteLease(connection: object, lease: object): void {
  const last = leases.get(connection);
  if (last) endedLeases.add(last);
  endedLeases.delete(lease);
  leases.set(connection, lease);
}

function hasEndedLease(trx: { session?: { client?: object } }): boolean {
  const lease = trx.session?.client;
  return lease !== undefined && endedLeases.has(lease);
}

/** A guarded connection calls this with each read that it is given. */
export function noteProbe(sql: string, connection: ProbedConnection): void {
  if (answers.size > 0 && answers.has(sql)) answers.set(sql, connection);
}

export const isKnexTransaction = (trx: Transaction | LayerTransaction): trx is Transaction =>
  typeof trx === 'function' && !('unsafe' in trx);

/** For a layer's transaction, a knex one on its connection, which is completed once the layer's own has ended. */
export function toKnexTransaction(trx: Transaction | LayerTransaction): Transaction | Promise<Transaction> {
  return isKnexTransaction(trx) ? trx : handles.getOrInsertComputed(trx, probe);
}

async function probe(trx: object): Promise<Transaction> {
  if (hasEndedLease(trx)) throw transactionClosed();
  const sql = PROBE + probeCount++;
  answers.set(sql, undefined);
  try {
    await send(trx as LayerTransaction, sql).then(undefined, (error: unknown) => {
      // The other layers refuse to send anything for a transaction that has ended.
      throw answers.get(sql) ? error : Object.assign(transactionClosed(), { cause: error });
    });
    const connection = answers.get(sql);
    if (!connection)
      throw invalidInput('trx in ctx must be on a guarded driver, such as a pool from guardPg.');
    const scope = await connection.join();
    if (!scope) throw transactionClosed();
    return scope.trx;
  } catch (error) {
    handles.delete(trx);
    throw error;
  } finally {
    answers.delete(sql);
  }
}

function send(trx: LayerTransaction, sql: string): PromiseLike<unknown> {
  if ('$queryRawUnsafe' in trx) return trx.$queryRawUnsafe(sql);
  if ('unsafe' in trx) return trx.unsafe(sql);
  if ('execute' in trx) return trx.execute(sql);
  if (!('executeQuery' in trx))
    throw invalidInput(
      "trx in ctx cannot be Drizzle's on SQLite, which is synchronous and would end before the call does.",
    );
  const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
  return trx.executeQuery({ sql, parameters: [], query, queryId: { queryId: sql } } as never);
}
