import { Field } from 'writegate';
import { invoice, line } from '../invoicing.js';
import * as onBetterSqlite3 from './on-better-sqlite3.js';
import * as onMysql2 from './on-mysql2.js';
import * as onPg from './on-pg.js';
import * as onPostgresJs from './on-postgres-js.js';

/**
 * For each driver, its `dialect` and the `layers` that run on it. `layers[name](url, engine)` gives the same calls, made as
 * a user of that layer would make them. Without an engine they are unguarded.
 */
export const DRIVERS = {
  pg: onPg,
  'postgres.js': onPostgresJs,
  'better-sqlite3': onBetterSqlite3,
  mysql2: onMysql2,
};

/** The engine's own `sqlite3` has no guard. */
export const suiting = (driver) => (database) =>
  database.dialect === DRIVERS[driver].dialect && database.name !== 'sqlite3';

export const isPostgres = ({ dialect }) => dialect === 'postgres';

export const note = (fields, more) => ({ name: 'note', fields: { title: Field.text(), ...fields }, ...more });

/** The tables as an application's own migration would have made them. */
export async function createTables(db) {
  await db.knex.raw(`create table invoice (
    id varchar(36) primary key, status varchar(20) not null default 'draft', credit_limit numeric(12, 2) default 100)`);
  await db.knex.raw(`create table line (
    id varchar(36) primary key, invoice varchar(36) not null, quantity float8 default 1, price numeric(12, 2))`);
}

/** An engine with capture on, over invoices and lines unless `objects` says otherwise. */
export async function capturingEngine(db, { objects = [invoice(), line()], ...options } = {}) {
  const engine = await db.engine(objects, options);
  await engine.sync({ capture: true });
  return engine;
}

/** Declares that each test gets `site.open(options)`, which gives an engine with capture on and one guarded client. */
export function withGuardedClient(db) {
  const site = {
    async open(options) {
      site.engine = await capturingEngine(db, options);
      site.client = await Object.values(DRIVERS)
        .find(({ dialect }) => dialect === db.dialect)
        .connect(db.url, site.engine);
    },
    query: (...args) => site.client.query(...args),
  };
  afterEach(() => site.client?.end());
  return site;
}
