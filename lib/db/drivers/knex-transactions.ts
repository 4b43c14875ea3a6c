/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- knex's client has no types */
// The parts of knex's transactions that we rely on and that knex does not publish. A spec pins each of them.
import type { Knex } from 'knex';
import type { Row } from '../../schema/row.js';
import { detached } from '../ambient.js';
import type { Connection } from './driver.js';

export type { Knex };
export type Transaction = Knex.Transaction;

/** Each transaction and savepoint has a client of its own, which its statements pass through. */
export const clientIdentity = (trx: Transaction): object => trx.client;

/** A statement that knex is about to send. */
export interface KnexStatement {
  readonly client: object;
  readonly connection: Connection;
  readonly sql: string;
  readonly isInTransaction: boolean;
  /** Sends it, or another in its place. */
  send(instead?: string): Promise<unknown>;
}

/** PostgreSQL answers the COMMIT of a transaction in which a statement has failed with a rollback, and with no error. */
export const wasAnsweredByRollback = (sent: any): boolean => sent?.response?.command === 'ROLLBACK';

const intercepted = new WeakSet<object>();
const admitted = new WeakSet<object>();

type Wrapper = (sendAs: (sql: string) => Promise<unknown>) => Promise<unknown>;
const wrappers = new WeakMap<object, Wrapper>();

/** Has one of knex's compiled queries sent by `wrapper`, once its turn has come. Statements must be intercepted. */
export function wrapSending(query: object, wrapper: Wrapper): void {
  wrappers.set(query, wrapper);
}

/**
 * Puts `intercept` in front of `_query`, which every statement of knex passes through. It goes on the class,
 * since the client of a transaction or savepoint inherits nothing else, and those around one cannot be reached from it.
 */
export function interceptStatements(
  knex: Knex,
  intercept: (statement: KnexStatement) => Promise<unknown>,
): void {
  let owner = Object.getPrototypeOf(knex.client);
  while (!Object.hasOwn(owner, '_query')) owner = Object.getPrototypeOf(owner);
  if (intercepted.has(owner)) return;
  intercepted.add(owner);
  const original = owner._query;
  // A subclass's `_query` may call that of its parent, and the statement has had its turn by then.
  const callsParent = '_query' in Object.getPrototypeOf(owner);
  owner._query = function (connection: Connection, query: any): Promise<unknown> {
    if (admitted.has(query)) return original.call(this, connection, query);
    const sendAs = (instead?: string): Promise<unknown> => {
      const sent = instead === undefined ? query : { ...query, sql: instead };
      if (callsParent) admitted.add(sent);
      return original.call(this, connection, sent);
    };
    const wrapper = wrappers.get(query);
    return intercept({
      client: this,
      connection,
      sql: query.sql,
      isInTransaction: this.transacting === true,
      send: wrapper ? () => wrapper(sendAs) : sendAs,
    });
  };
}

/** Runs a SELECT through knex, for a unit of work that holds its turn, so that the rows have the types that knex gives. */
export async function selectThroughKnex(
  { client }: Knex,
  connection: Connection,
  sql: string,
  bindings: readonly unknown[],
): Promise<Row[]> {
  const query = { sql: client.positionBindings(sql), bindings, method: 'select' };
  admitted.add(query);
  return client.processResponse(await client._query(connection, query));
}

/** What a handle does in place of what knex would. */
export interface HandleControls {
  readonly executionPromise: Promise<unknown>;
  readonly parentTransaction: Transaction | undefined;
  readonly isCompleted: () => boolean;
  readonly commit: (value: unknown) => Promise<void>;
  readonly rollback: (error: unknown) => Promise<void>;
}

/** A transaction passes its events on to the client that opened it. Those of a savepoint are for its parent. */
function openerIn({ client }: Knex, parent: Transaction | undefined): any {
  if (!parent) return client;
  const opener = Object.create(client);
  opener.emit = (...event: unknown[]) => parent.client.emit(...event);
  return opener;
}

/** A knex transaction object for a connection whose transaction we open and end ourselves. */
export function openHandle(
  knex: Knex,
  connection: Connection,
  controls: HandleControls,
): Promise<Transaction> {
  return new Promise((resolve, reject) => {
    const onReady = (trx: Transaction): void => resolve(Object.assign(trx, controls));
    const config = { connection, userParams: knex.userParams };
    // knex starts a transaction only after this tick, so there is time to take its first statement away.
    const opening = detached(() => openerIn(knex, controls.parentTransaction).transaction(onReady, config));
    opening.begin = () => Promise.resolve();
    opening.savepoint = opening.begin;
    opening.isCompleted = controls.isCompleted;
    opening.catch(reject);
  });
}
