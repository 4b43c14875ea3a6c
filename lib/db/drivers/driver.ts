/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- the drivers' own objects have no types here */
// Building a knex query costs several times what running it does, so statements run on the driver's own
// connection, borrowed from knex's pool.
import { randomBytes } from 'node:crypto';
import type { Knex } from 'knex';
import { WritegateError } from '../../schema/errors.js';
import { isDate, isRow, type Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import type { Dialect } from '../dialects/dialect.js';
import { mysql } from '../dialects/mysql.js';
import { postgres } from '../dialects/postgres.js';
import { sqlite } from '../dialects/sqlite.js';

/** A driver's own connection. */
export type Connection = object;

export interface Result {
  readonly rows: unknown[][];
  /** How many rows a write touched. */
  readonly count: number;
  /** The key that an insert generated: for its last row on SQLite, and its first on MySQL. */
  readonly insertId?: number | bigint | string;
}

interface OwnDriver {
  readonly dialect: Dialect;
  /** `keep` says that this text will be run again. With no `params`, a `?` is not a placeholder. */
  run(
    connection: Connection,
    sql: string,
    params: readonly unknown[] | undefined,
    keep: boolean,
  ): Result | Promise<Result>;
  /** Runs a SELECT, and hands its rows over as they come, so that they are never all held. */
  each(
    connection: Connection,
    sql: string,
    params: readonly unknown[],
    onRow: (row: unknown[]) => void,
  ): void | Promise<void>;
  /** A value that no field describes, in the form that knex would bind it. */
  bind(value: unknown): unknown;
  /** Runs a statement that takes SQLite's write lock, where the driver would wait for it by blocking. */
  withoutWaiting?(connection: Connection, sql: string): void;
  parse?(connection: Connection, typeId: number, text: string): unknown;
  /** Drops what was prepared, since a table has changed. */
  forget?(): void;
}

export interface Driver extends OwnDriver {
  /** Runs a SELECT through knex, so that its rows have the types that the application is used to. */
  select(connection: Connection, sql: string, bindings: readonly unknown[]): Promise<Row[]>;
}

const MOST_PREPARED = 500;
const NO_ROWS: unknown[][] = [];

function bindJson(value: unknown): unknown {
  return isRow(value) && !('toPostgres' in value) && !('toSqlString' in value)
    ? JSON.stringify(value)
    : value;
}

function bindSqlite(value: unknown): unknown {
  if (isDate(value) || typeof value === 'boolean') return Number(value);
  // sqlite3 would store a BigInt as NULL.
  if (typeof value === 'bigint') return String(value);
  return Array.isArray(value) ? JSON.stringify(value) : bindJson(value);
}

/** What each connection has prepared, by its text. */
function statementCache<T>(): (connection: Connection) => Map<string, T> {
  const caches = new WeakMap<Connection, Map<string, T>>();
  return (connection) => caches.get(connection) ?? caches.set(connection, new Map()).get(connection)!;
}

function betterSqlite3(): OwnDriver {
  const cacheOf = statementCache<any>();
  const timeouts = new WeakMap<Connection, string>();
  const run = (db: any, sql: string, params: readonly unknown[] | undefined, keep: boolean): Result => {
    const cache = cacheOf(db);
    let statement = keep && cache.get(sql);
    if (!statement) {
      statement = db.prepare(sql).safeIntegers(false);
      if (statement.reader) statement.raw(true);
      if (keep && cache.size >= MOST_PREPARED) cache.clear();
      if (keep) cache.set(sql, statement);
    }
    if (statement.reader) return { rows: statement.all(params ?? NO_ROWS), count: 0 };
    const { changes, lastInsertRowid } = statement.run(params ?? NO_ROWS);
    return { rows: NO_ROWS, count: changes, insertId: lastInsertRowid };
  };
  return {
    dialect: sqlite,
    run,
    each(db: any, sql, params, onRow) {
      for (const row of db.prepare(sql).safeIntegers(false).raw(true).iterate(params)) onRow(row);
    },
    bind: bindSqlite,
    withoutWaiting(db: any, sql) {
      if (!timeouts.has(db))
        timeouts.set(db, `pragma busy_timeout = ${db.pragma('busy_timeout', { simple: true })}`);
      db.exec('pragma busy_timeout = 0');
      try {
        run(db, sql, undefined, true);
      } finally {
        db.exec(timeouts.get(db));
      }
    },
  };
}

// sqlite3 cannot close a connection that still has prepared statements, so none are kept.
const sqlite3 = (): OwnDriver => ({
  dialect: sqlite,
  bind: bindSqlite,
  each: (db: any, sql, params, onRow) =>
    new Promise((resolve, reject) => {
      db.each(
        sql,
        params,
        (error: Error | null, row: object) => (error ? reject(error) : onRow(Object.values(row))),
        (error: Error | null) => (error ? reject(error) : resolve()),
      );
    }),
  run: (db: any, sql, params = []) =>
    new Promise((resolve, reject) => {
      if (/^\s*(select|with)\b/i.test(sql)) {
        db.all(sql, params, (error: Error | null, rows: object[]) =>
          error ? reject(error) : resolve({ rows: rows.map(Object.values), count: 0 }),
        );
      } else {
        db.run(sql, params, function (this: any, error: Error | null) {
          if (error) reject(error);
          else resolve({ rows: NO_ROWS, count: this.changes, insertId: this.lastID });
        });
      }
    }),
});

function pg(client: any, prepare: boolean): OwnDriver {
  const cacheOf = statementCache<{ name: string; text: string; epoch: number }>();
  const prefix = `writegate_${randomBytes(6).toString('hex')}_`;
  let [epoch, named] = [0, 0];

  const statement = (connection: any, sql: string): { name?: string; text: string } => {
    const cache = cacheOf(connection);
    const known = cache.get(sql);
    if (known?.epoch === epoch) return known;
    const text: string = client.positionBindings(sql);
    // The server holds a named statement until it is closed, so one that is stale, or the oldest, makes room.
    if (known || cache.size >= MOST_PREPARED) {
      if (!connection.readyForQuery) return { text };
      const [replaced, { name }] = known ? [sql, known] : cache.entries().next().value!;
      connection.connection.close({ type: 'S', name });
      delete connection.connection.parsedStatements[name];
      cache.delete(replaced);
    }
    return cache.set(sql, { name: prefix + named++, text, epoch }).get(sql)!;
  };
  return {
    dialect: postgres,
    bind: bindJson,
    parse: (connection: any, typeId, text) => connection.getTypeParser(typeId)(text),
    forget: () => void epoch++,
    each: (connection: any, sql, values, onRow) =>
      new Promise((resolve, reject) => {
        const query = new client.driver.Query({
          text: client.positionBindings(sql),
          values,
          rowMode: 'array',
        });
        connection.query(query.on('row', onRow).on('error', reject).on('end', resolve));
      }),
    run: (connection: any, sql, values, keep) =>
      new Promise((resolve, reject) => {
        const { name, text }: { name?: string; text: string } =
          values && keep && prepare
            ? statement(connection, sql)
            : { text: values ? client.positionBindings(sql) : sql };
        connection.query({ name, text, values, rowMode: 'array' }, (error: Error | null, result: any) =>
          error ? reject(error) : resolve({ rows: result.rows, count: result.rowCount ?? 0 }),
        );
      }),
  };
}

const mysql2 = (): OwnDriver => ({
  dialect: mysql,
  bind: bindJson,
  each(connection: any, sql, params, onRow) {
    let onError: unknown;
    return new Promise<void>((resolve, reject) => {
      // With no callback, a query is not told when its connection is lost.
      connection.once('error', (onError = reject));
      connection
        .query({ sql, rowsAsArray: true, nestTables: false }, params)
        .on('result', onRow)
        .on('error', reject)
        .on('end', resolve);
    }).finally(() => connection.off('error', onError));
  },
  run: (connection: any, sql, params) =>
    new Promise((resolve, reject) => {
      connection.query(
        { sql, rowsAsArray: true, nestTables: false },
        params,
        (error: Error | null, result: any) => {
          if (error) reject(error);
          else if (Array.isArray(result)) resolve({ rows: result, count: 0 });
          else resolve({ rows: NO_ROWS, count: result.affectedRows, insertId: result.insertId });
        },
      );
    }),
});

/** The driver behind a knex instance. */
export function createDriver(knex: Knex, preparedStatements: boolean): Driver {
  const client: any = knex?.client;
  return {
    ...ownDriver(client, preparedStatements),
    select: async (connection, sql, bindings) =>
      client.processResponse(
        await client._query(connection, { sql: client.positionBindings(sql), bindings, method: 'select' }),
      ),
  };
}

function ownDriver(client: any, preparedStatements: boolean): OwnDriver {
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
