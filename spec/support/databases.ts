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

const ALL = [
  sqlite('better-sqlite3'),
  sqlite('sqlite3'),
  server('PostgreSQL', 'postgres', 'pg', 'WRITEGATE_TEST_PG', (db) =>
    db.raw(`drop schema if exists other cascade; drop schema public cascade; create schema public;
      alter database ${name} set synchronous_commit = off`),
  ),
  server('MySQL', 'mysql', 'mysql2', 'WRITEGATE_TEST_MYSQL', async (db) => {
    await db.raw(`drop database ${name}`);
    await db.raw(`create database ${name} character set utf8mb4`);
  }),
];

export const skipped = ALL.filter(({ variable }) => variable && !process.env[variable]);
export const databases = ALL.filter((database) => !skipped.includes(database));

export async function dropDatabases() {
  for (const database of databases) await database.drop?.();
  rmSync(scratch, { recursive: true, force: true });
}

const QUIET = { warn() {}, error() {}, deprecate() {}, debug() {} };

/** Declares a suite once for each database. Each test starts with an empty one. */
export function onEachDatabase(title, declare, only = () => true) {
  for (const database of databases.filter(only)) {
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
        /** A synced engine, whose log lines go to `db.logged`. */
        async engine(objects, { triggers, ...options } = {}) {
          const logger = { warn: (message) => db.logged.push(message) };
          const engine = createEngine({ knex: db.knex, objects, logger, ...options });
          await engine.sync({ triggers });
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
