import Database from 'better-sqlite3';
import { eq, sql as drizzleSql } from 'drizzle-orm';
import { drizzle as drizzleOnSqlite } from 'drizzle-orm/better-sqlite3';
import { mysqlTable, text as mysqlText } from 'drizzle-orm/mysql-core';
import { drizzle as drizzleOnMysql } from 'drizzle-orm/mysql2';
import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import { drizzle as drizzleOnPostgresJs } from 'drizzle-orm/postgres-js';
import { sqliteTable, text as sqliteText } from 'drizzle-orm/sqlite-core';
import { Kysely, MysqlDialect, PostgresDialect, sql as kyselySql, SqliteDialect } from 'kysely';
import mysql from 'mysql2/promise';
import pg from 'pg';
import postgres from 'postgres';
import { guardMysql, guardPg, guardPostgres, guardSqlite } from '../../dist/lib/drivers.js';
import { createEngine } from '../../dist/lib/index.js';
import { connect } from './databases.js';
import { ticket } from './subject.js';

/**
 * The least that history needs, as an application would write it with no guard: a transaction with the update and a row
 * for each move. It checks nothing and stamps nothing. `transaction(steps)` runs each step in turn, and gives it the layer's
 * calls and its tag for raw SQL.
 */
export function byHand({ transaction }) {
  const before = (status) => (status === 'open' ? 'working' : 'open');
  return {
    move: (id, status) =>
      transaction([
        (calls) => calls.move(id, status),
        (
          _,
          sql,
        ) => sql`insert into writegate_history (record_id, object, field, from_state, to_state, at_ms, source)
          values (${id}, 'ticket', 'status', ${before(status)}, ${status}, ${Date.now()}, 'write')`,
      ]),
    moveAll: (status) =>
      transaction([
        (
          _,
          sql,
        ) => sql`insert into writegate_history (record_id, object, field, from_state, to_state, at_ms, source)
          select id, 'ticket', 'status', status, ${status}, ${Date.now()}, 'write' from ticket`,
        (calls) => calls.moveAll(status),
      ]),
  };
}

async function runEach(steps, calls, sql) {
  for (const step of steps) await step(calls, sql);
}

/** For a pool of pg or mysql2. `placeholder` gives the text for a parameter, by its number. */
async function inPoolTransaction(client, steps, calls, placeholder) {
  const sql = (parts, ...values) =>
    client.query(
      parts.reduce((text, part, i) => text + placeholder(i) + part),
      values,
    );
  await client.query('begin');
  await runEach(steps, calls, sql);
  await client.query('commit');
  client.release();
}

function throughDrizzle(db, table = pgTable('ticket', { id: text(), title: text(), status: text() })) {
  return {
    move: (id, status) => db.update(table).set({ status }).where(eq(table.id, id)),
    moveAll: (status) => db.update(table).set({ status }),
    get: (id) => db.select().from(table).where(eq(table.id, id)),
    transaction: (steps) =>
      db.transaction((tx) => {
        const calls = throughDrizzle(tx, table);
        if (tx.execute) return runEach(steps, calls, (...parts) => tx.execute(drizzleSql(...parts)));
        // On SQLite it is synchronous.
        for (const step of steps)
          step(calls, (...parts) => ({ run: () => tx.run(drizzleSql(...parts)) })).run();
      }),
  };
}

function throughKysely(dialect, db = new Kysely({ dialect })) {
  return {
    move: (id, status) => db.updateTable('ticket').set({ status }).where('id', '=', id).execute(),
    moveAll: (status) => db.updateTable('ticket').set({ status }).execute(),
    get: (id) => db.selectFrom('ticket').selectAll().where('id', '=', id).execute(),
    transaction: (steps) =>
      db
        .transaction()
        .execute((tx) =>
          runEach(steps, throughKysely(dialect, tx), (...parts) => kyselySql(...parts).execute(tx)),
        ),
  };
}

/** The pools of these are instances of postgres.js. */
const ON_POSTGRES_JS = {
  'postgres.js': (sql) => ({
    move: (id, status) => sql`update ticket set status = ${status} where id = ${id}`,
    moveAll: (status) => sql`update ticket set status = ${status}`,
    get: (id) => sql`select * from ticket where id = ${id}`,
    transaction: (steps) => sql.begin((tx) => runEach(steps, ON_POSTGRES_JS['postgres.js'](tx), tx)),
  }),
  'Drizzle on postgres.js': (sql) => throughDrizzle(drizzleOnPostgresJs(sql)),
};

/** Each makes the same three calls on a pool, and has a `transaction` for `byHand`. */
export const LAYERS = {
  pg: (pool) => ({
    move: (id, status) => pool.query('update ticket set status = $1 where id = $2', [status, id]),
    moveAll: (status) => pool.query('update ticket set status = $1', [status]),
    get: (id) => pool.query('select * from ticket where id = $1', [id]),
    async transaction(steps) {
      const client = await pool.connect();
      await inPoolTransaction(client, steps, LAYERS.pg(client), (number) => `$${number}`);
    },
  }),
  Drizzle: (pool) => throughDrizzle(drizzle(pool)),
  Kysely: (pool) => throughKysely(new PostgresDialect({ pool })),
  ...ON_POSTGRES_JS,
};

/** The same on a database of better-sqlite3. */
export const SQLITE_LAYERS = {
  'better-sqlite3'(database) {
    const move = database.prepare('update ticket set status = ? where id = ?');
    const get = database.prepare('select * from ticket where id = ?');
    const prepared = new Map();
    const sql = (parts, ...values) =>
      prepared.getOrInsertComputed(parts, () => database.prepare(parts.join('?'))).run(values);
    const calls = {
      move: (id, status) => move.run(status, id),
      moveAll: (status) => database.prepare('update ticket set status = ?').run(status),
      get: (id) => get.get(id),
      transaction: database.transaction((steps) => steps.forEach((step) => step(calls, sql))),
    };
    return calls;
  },
  'Drizzle on SQLite': (database) =>
    throughDrizzle(
      drizzleOnSqlite(database),
      sqliteTable('ticket', { id: sqliteText(), title: sqliteText(), status: sqliteText() }),
    ),
  'Kysely on SQLite': (database) => throughKysely(new SqliteDialect({ database })),
};

/** The same on a pool of mysql2/promise. */
export const MYSQL_LAYERS = {
  mysql2: (pool) => ({
    move: (id, status) => pool.query('update ticket set status = ? where id = ?', [status, id]),
    moveAll: (status) => pool.query('update ticket set status = ?', [status]),
    get: (id) => pool.query('select * from ticket where id = ?', [id]),
    async transaction(steps) {
      const client = await pool.getConnection();
      await inPoolTransaction(client, steps, MYSQL_LAYERS.mysql2(client), () => '?');
    },
  }),
  'Drizzle on MySQL': (pool) =>
    throughDrizzle(
      drizzleOnMysql(pool),
      mysqlTable('ticket', { id: mysqlText(), title: mysqlText(), status: mysqlText() }),
    ),
  'Kysely on MySQL': (pool) => throughKysely(new MysqlDialect({ pool: pool.pool })),
};

/** A layer over a table of this many open tickets. */
export async function openSide(config, name, isGuarded, rows) {
  const db = await connect(config);
  const engine = createEngine({ knex: db, objects: [ticket()] });
  await engine.sync({ capture: isGuarded });
  // MySQL limits how deep a query can recur, so the numbers are made of two halves.
  await db.raw(`insert into ticket (id, title, notes, email, amount, priority, status)
    with recursive half(n) as (select 0 union all select n + 1 from half where n < 999),
      numbers(i) as (select high.n * 1000 + low.n from half high, half low where high.n < ${rows / 1000})
    select concat('t', i), concat('Ticket ', i), 'The printer on the second floor is jammed again.', 'user@example.com', i % 5000, 'normal', 'open'
    from numbers`);
  if (name in MYSQL_LAYERS) {
    const pool = (isGuarded ? guardMysql(engine, mysql) : mysql).createPool(config.connection);
    return { db, layer: MYSQL_LAYERS[name](pool), close: () => Promise.all([pool.end(), db.destroy()]) };
  }
  if (name in SQLITE_LAYERS) {
    const database = new Database(config.connection.filename);
    database.pragma('synchronous = normal');
    const layer = SQLITE_LAYERS[name](isGuarded ? guardSqlite(engine, database) : database);
    return { db, layer, close: () => (database.close(), db.destroy()) };
  }
  const pool =
    name in ON_POSTGRES_JS
      ? (isGuarded ? guardPostgres(engine, postgres) : postgres)(config.connection)
      : new (isGuarded ? guardPg(engine, pg) : pg).Pool({ connectionString: config.connection });
  return { db, layer: LAYERS[name](pool), close: () => Promise.all([pool.end(), db.destroy()]) };
}
