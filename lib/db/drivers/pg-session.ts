/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call -- the driver's own objects have no types here */
// What outlasts a transaction in a PostgreSQL session. Behind a pooler, the next transaction may get another session.
import type { Knex } from 'knex';
import { openOwnConnection } from './own-connection.js';

/**
 * Whether a connection leads straight to one server process. A server names its process when a client connects, for
 * cancelling queries. A pooler has no one process to name, and makes a number up.
 */
export async function isDirect(connection: any): Promise<boolean> {
  const { rows } = await connection.query({ text: 'select pg_catalog.pg_backend_pid()', rowMode: 'array' });
  return Number(rows[0][0]) === connection.processID;
}

/**
 * Hears a channel, on a connection outside the pool, and gives the function that closes it. Behind a pooler it hears
 * nothing, since LISTEN would stay in a session that goes on to serve other clients.
 */
export async function listen(
  knex: Knex,
  channel: string,
  onNotice: () => void,
  onLost: () => void,
): Promise<() => Promise<void>> {
  const { connection, close }: { connection: any; close: () => Promise<void> } =
    await openOwnConnection(knex);
  try {
    if (await isDirect(connection)) {
      connection.on('notification', onNotice).on('error', close);
      await connection.query(`listen ${channel}`);
      connection.once('end', onLost);
    } else {
      await close();
    }
    return close;
  } catch (error) {
    await close();
    throw error;
  }
}
