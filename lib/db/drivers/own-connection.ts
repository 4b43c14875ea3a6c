/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- the pools have no types here */
// A connection that takes no place in the user's pool. Only that pool knows the present password and how to set a
// connection up, so it is made by the pool's own factory, or by a second pool with the same settings.
import { promisify } from 'node:util';
import type { Knex } from 'knex';
import { unreachable } from '../failures.js';
import type { Connection } from './driver.js';

export interface OwnConnection {
  readonly connection: Connection;
  /** Closes it, which rolls back any transaction that is open. It may be called twice, and never rejects. */
  readonly close: () => Promise<void>;
}

interface Opened {
  readonly connection: any;
  readonly destroy: () => unknown;
}

const ignore = (): undefined => undefined;

export async function openOwnConnection(knex: Knex): Promise<OwnConnection> {
  const { connection, destroy } = await open(knex.client).catch((error: unknown) => {
    throw unreachable(error);
  });
  // Its statements are told when it is lost. With no listener, the process would end.
  connection.on('error', ignore);
  let closing: Promise<void> | undefined;
  return {
    connection,
    close: () =>
      (closing ??= Promise.resolve()
        .then(() => destroy())
        .then(ignore, ignore)),
  };
}

/** Runs `work` on a connection of its own, and then closes that. */
export async function withOwnConnection<T>(
  knex: Knex,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { connection, close } = await openOwnConnection(knex);
  try {
    return await work(connection);
  } finally {
    await close();
  }
}

async function open(client: any): Promise<Opened> {
  // A transaction's client has the settings of its instance, but not its pool.
  const { pool } = client.transacting ? new client.constructor(client.config) : client;
  if (!pool) throw new Error('The knex instance has been destroyed.');
  if (pool.creator) return openByTarn(pool);

  const given = client.config.connectionPool;
  if (given?.options && given.Client) return openLikePgPool(given);
  // A pool of mysql2/promise wraps the one that has the settings.
  const unwrapped = given?.pool ?? given;
  if (unwrapped?.config?.connectionConfig) return openLikeMysqlPool(unwrapped);
  throw new Error("A connection outside the pool needs a connectionPool of tarn's, pg's or mysql2's own.");
}

/** knex's factory renews expired settings, sets the search path and runs `afterCreate`. */
async function openByTarn(pool: any): Promise<Opened> {
  const connection = await new Promise((resolve, reject) => {
    // A factory may call back or give a promise.
    const created = pool.creator((error: Error | null, made: unknown) =>
      error ? reject(error) : resolve(made),
    );
    if (created) resolve(created);
  });
  return { connection, destroy: () => pool.destroyer(connection) };
}

async function openLikePgPool(pool: any): Promise<Opened> {
  const twin = new pool.constructor(pool.options, pool.Client);
  forward(twin, pool, ['connect', 'acquire', 'release', 'remove']);
  twin.on('error', ignore);
  const connection = await twin.connect();
  const destroy = async (): Promise<void> => {
    await connection.end();
    connection.release(true);
    await twin.end();
  };
  return { connection, destroy };
}

async function openLikeMysqlPool(pool: any): Promise<Opened> {
  // A pool writes itself into the settings that it is given.
  const config = copy(pool.config);
  config.connectionConfig = copy(config.connectionConfig);
  const twin = new pool.constructor({ config });
  forward(twin, pool, ['connection', 'acquire']);
  const destroy = promisify((done: (error: unknown) => void) => twin.end(done));
  try {
    return { connection: await promisify(twin.getConnection.bind(twin))(), destroy };
  } catch (error) {
    await destroy().catch(ignore);
    throw error;
  }
}

/** Applications set their connections up in a pool's listeners. */
function forward(from: any, to: any, events: readonly string[]): void {
  for (const event of events) from.on(event, (...details: unknown[]) => to.emit(event, ...details));
}

/** A password may be a property that is not enumerable. */
function copy(settings: object): any {
  return Object.create(Object.getPrototypeOf(settings), Object.getOwnPropertyDescriptors(settings));
}
