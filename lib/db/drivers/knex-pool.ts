/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return -- knex's client has no types */
// The connections and settings of a knex instance.
import type { Knex } from 'knex';
import type { Connection } from './driver.js';

export const acquire = (knex: Knex): Promise<Connection> => knex.client.acquireConnection();

export function release(knex: Knex, connection: Connection): void {
  void knex.client.releaseConnection(connection);
}

/** Makes knex's pool close a connection, and not hand it out again. */
export function markBroken(connection: Connection): void {
  (connection as any).__knex__disposed =
    'Writegate gave up waiting for it, or could not end its transaction.';
}

/** The connections that the pool has handed out. */
export const listBorrowed = (knex: Knex): Connection[] =>
  knex.client.pool?.used?.map((each: any) => each.resource) ?? [];

/** SQLite's file. Undefined if the settings come from a function, which has yet to be called. */
export const configuredFile = (knex: Knex): string | undefined => knex.client.connectionSettings?.filename;

/** The zone in which mysql2 reads and writes times that have none. A URL's `+` arrives as a space. */
export const configuredZone = (knex: Knex): string =>
  knex.client.connectionSettings?.timezone?.replace(' ', '+') ?? 'local';

/** How many connections the pool may open. One of another kind than knex's own is taken to have knex's default. */
export const poolSize = (knex: Knex): number => knex.client.pool?.max ?? 10;

/** What a knex instance shares with its transactions and its clones, and with no other instance. */
export const poolIdentity = (knex: Knex): unknown => knex.client.pool ?? knex.client;

/** The name that the database knows, after knex's `wrapIdentifier`. */
export function physicalName(knex: Knex, name: string): string {
  const wrapped: string = knex.client.wrapIdentifier(name);
  return /^(["`]).*\1$/.test(wrapped) ? wrapped.slice(1, -1) : wrapped;
}
