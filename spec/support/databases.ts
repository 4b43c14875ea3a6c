import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import knex from 'knex';
import { createEngine } from 'writegate';

export const scratch = mkdtempSync(join(tmpdir(), 'writegate-spec-'));
const name = `writegate_spec_${process.pid}`;
let files = 0;

export const tempPath = (suffix = '') => join(scratch, `${++files}${suffix}`);

function sqlite(client) {
  return {
    name: client,
    dialect: 'sqlite',
    async fresh() {
      const config = { client, connection: { filename: tempPath('.sqlite') }, useNullAsDefault: true };
      await once(config, (db) => db.raw('pragma journal_mode = wal'));
      return config;
    },
  };
}

function server(label, dialect, client, variable, reset) {
  const admin = { client, connection: process.env[variable] };
  let created = false;
  return {
    name: label,
    dialect,
    variable,
    async fresh() {
      if (!created) await once(admin, (db) => db.raw(`create database ${name}`));
      created = true;
      const url = new URL(admin.connection);
      url.pathname = name;
      const config = { client, connection: url.href };
      await once(config, reset);
      return config;
    },
    drop: () =>
      created &&
      once(admin, (db) => db.raw(`drop database ${name}${client === 'pg' ? ' with (force)' : ''}`)),
  };
}

async function once(config, work) {
  const db = knex(config);
  try {
    await work(db);
  } finally {
    await db.destroy();
  }
}

const postgres = (label, variable) =>
  server(label, 'postgres', 'pg', variable, (db) =>
    db.raw(`drop schema if exists other cascade; drop schema public cascade; create schema public;
      alter database ${name} set synchronous_commit = off`),
  );

const mysql = (label, variable) =>
  server(label, 'mysql', 'mysql2', variable, async (db) => {
    await db.raw(`drop database ${name}`);
    await db.raw(`create database ${name} character set utf8mb4`);
  });

const USUAL = [
  sqlite('better-sqlite3'),
  sqlite('sqlite3'),
  postgres('PostgreSQL', 'WRITEGATE_TEST_PG'),
  mysql('MySQL', 'WRITEGATE_TEST_MYSQL'),
];

/** Throwaway servers, on which specs may create roles. `scripts/with-own-servers.js` starts them. */
const OWN = [
  postgres('a PostgreSQL of its own', 'WRITEGATE_TEST_OWN_PG'),
  mysql('a MySQL of its own', 'WRITEGATE_TEST_OWN_MYSQL'),
];

const isAvailable = ({ variable }) => !variable || Boolean(process.env[variable]);

export const skipped = [...USUAL, ...OWN].filter((database) => !isAvailable(database));
export const databases = USUAL.filter(isAvailable);

export async function dropDatabases() {
  for (const database of [...USUAL, ...OWN]) await database.drop?.();
  rmSync(scratch, { recursive: true, force: true });
}

const QUIET = { warn() {}, error() {}, deprecate() {}, debug() {} };

/** Declares a suite once for each database. Each test starts with an empty one. */
export function onEachDatabase(title, declare, only = () => true) {
  declareOn(databases.filter(only), title, declare);
}

/** Declares a suite once for each throwaway server, where `db.connectAsApp` and `db.connectThroughPgBouncer` work. */
export function onOwnServers(title, declare, only = () => true) {
  declareOn(OWN.filter(isAvailable).filter(only), title, declare);
}

/** The statements that let a role called `app` do no more than read and write the rows of the tables that exist. */
const GRANTS = {
  postgres: [
    'do $$ begin create role app login; exception when duplicate_object or unique_violation then end $$',
    'grant usage on schema public to app',
    'grant select, insert, update, delete on all tables in schema public to app',
    'grant usage on all sequences in schema public to app',
  ],
  mysql: [
    "create user if not exists app@'127.0.0.1'",
    `grant select, insert, update, delete on ${name}.* to app@'127.0.0.1'`,
  ],
};

function declareOn(chosen, title, declare) {
  for (const database of chosen) {
    describe(`${title} on ${database.name}`, () => {
      const opened = [];
      const db = {
        name: database.name,
        dialect: database.dialect,
        /** Another knex instance, with its own connections. */
        connect(extra = {}, factory = knex) {
          opened.push(factory({ ...db.config, log: QUIET, ...extra }));
          return opened.at(-1);
        },
        /** A knex instance for a role that has only SELECT, INSERT, UPDATE and DELETE. */
        async connectAsApp(extra = {}) {
          if (!OWN.includes(database)) throw new Error('Roles are for onOwnServers alone.');
          for (const sql of GRANTS[db.dialect]) await db.knex.raw(sql);
          return db.connect({
            connection: Object.assign(new URL(db.url), { username: 'app' }).href,
            ...extra,
          });
        },
        /** A knex instance that reaches the throwaway PostgreSQL through PgBouncer, in transaction mode. */
        connectThroughPgBouncer(extra = {}) {
          const url = Object.assign(new URL(process.env.WRITEGATE_TEST_PGBOUNCER), { pathname: name });
          return db.connect({ connection: url.href, ...extra });
        },
        /** A synced engine, whose log lines go to `db.logged`. */
        async engine(objects, { triggers, capture, ...options } = {}) {
          const logger = { warn: (message) => db.logged.push(message) };
          const engine = createEngine({ knex: db.knex, objects, logger, ...options });
          await engine.sync({ triggers, capture });
          return engine;
        },
        count: async (table) => Number((await db.knex(table).count({ n: '*' }))[0].n),
        async reset() {
          await Promise.all(opened.splice(0).map((instance) => instance.destroy()));
          db.config = await database.fresh();
          db.url = db.config.connection.filename ?? db.config.connection;
          db.knex = db.connect();
          db.logged = [];
        },
      };
      beforeEach(() => db.reset());
      declare(db);
      afterEach(() => Promise.all(opened.splice(0).map((instance) => instance.destroy())));
    });
  }
}
