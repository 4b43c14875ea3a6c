import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import knex from 'knex';

export const DATABASES = {
  sqlite: { client: 'better-sqlite3' },
  postgres: { client: 'pg', variable: 'WRITEGATE_TEST_PG' },
  mysql: { client: 'mysql2', variable: 'WRITEGATE_TEST_MYSQL' },
  sqlite3: { client: 'sqlite3' },
};

const cleanups = [];
let made = 0;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'writegate-bench-'));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

async function administer(name, ...statements) {
  const { client, variable } = DATABASES[name];
  const admin = knex({ client, connection: process.env[variable] });
  for (const sql of statements) await admin.raw(sql);
  await admin.destroy();
}

/** The knex config of a new, empty database. PostgreSQL's commits do not wait for the disk, unless it `isDurable`. */
export async function freshDatabase(name, isDurable = false) {
  const { client, variable } = DATABASES[name];
  if (!variable)
    return {
      client,
      connection: { filename: join(scratchFolder(), 'bench.sqlite') },
      useNullAsDefault: true,
    };
  const database = `writegate_bench_${process.pid}_${made++}`;
  await administer(
    name,
    `create database ${database}`,
    ...(client === 'pg' && !isDurable ? [`alter database ${database} set synchronous_commit = off`] : []),
  );
  cleanups.push(() => administer(name, `drop database ${database}${client === 'pg' ? ' with (force)' : ''}`));
  return {
    client,
    connection: Object.assign(new URL(process.env[variable]), { pathname: database }).href,
    pool: { min: 2, max: 16 },
  };
}

/** Gives every side the same SQLite settings. */
export async function tuned(db) {
  if (db.client.dialect !== 'sqlite3') return db;
  await db.raw('pragma journal_mode = wal');
  await db.raw('pragma synchronous = normal');
  return db;
}

export const connect = (config) => tuned(knex(config));

export const countOf = async (query) => Number((await query.count({ n: '*' }))[0].n);

export async function dropAll() {
  for (const cleanup of cleanups.splice(0)) await cleanup();
}
