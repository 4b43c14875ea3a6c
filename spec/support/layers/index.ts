import pg from 'pg';
import { guardPg } from 'writegate/drivers';
import { invoice, line } from '../invoicing.js';

/** Each module's `connect(pg, url, engine)` gives the same calls, made as a user of that layer would make them. */
export const LAYERS = {
  Prisma: () => import('./prisma.js'),
  Drizzle: () => import('./drizzle.js'),
  Kysely: () => import('./kysely.js'),
  TypeORM: () => import('./typeorm.js'),
  Sequelize: () => import('./sequelize.js'),
};

export const isPostgres = ({ dialect }) => dialect === 'postgres';

/** The tables as an application's own migration would have made them. */
export async function createTables(db) {
  await db.knex.raw(`
    create table invoice (id text primary key, status text not null default 'draft', credit_limit numeric(12, 2) default 100);
    create table line (id text primary key, invoice text not null, quantity float8 default 1, price numeric(12, 2))`);
}

/** An engine with capture on, over invoices and lines unless `objects` says otherwise. */
export async function capturingEngine(db, { objects = [invoice(), line()], ...options } = {}) {
  const engine = await db.engine(objects, options);
  await engine.sync({ capture: true });
  return engine;
}

export async function connectLayer(name, engine, url) {
  return (await LAYERS[name]()).connect(guardPg(engine, pg), url, engine);
}

/** Declares that each test gets `site.open(options)`, which gives an engine with capture on and one guarded client. */
export function withGuardedClient(db) {
  const site = {
    async open(options) {
      site.engine = await capturingEngine(db, options);
      site.client = new (guardPg(site.engine, pg).Client)(db.url);
      await site.client.connect();
    },
    query: (...args) => site.client.query(...args),
  };
  afterEach(() => site.client?.end());
  return site;
}
