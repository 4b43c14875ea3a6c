/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access -- the driver's own objects have no types here */
import type { Knex } from 'knex';
import { WritegateError } from '../../schema/errors.js';
import { show } from '../../schema/wording.js';
import { betterSqlite3 } from './better-sqlite3.js';
import type { Driver } from './driver.js';
import { mysql2 } from './mysql2.js';
import { pg } from './pg.js';
import { sqlite3 } from './sqlite3.js';

/** The driver behind a knex instance. */
export function createDriver(knex: Knex, preparedStatements: boolean | undefined): Driver {
  const client: any = knex?.client;
  if (client?.driverName === 'better-sqlite3') return betterSqlite3();
  if (client?.driverName === 'sqlite3') return sqlite3();
  if (client?.driverName === 'pg') return pg(client, preparedStatements);
  if (client?.driverName === 'mysql2') return mysql2();
  const given = show(client?.driverName);
  throw new WritegateError(
    'INVALID_CONFIG',
    `knex must be a knex instance on better-sqlite3, sqlite3, pg or mysql2, not ${given}.`,
  );
}
