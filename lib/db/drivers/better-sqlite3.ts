/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-argument -- the driver's own objects have no types here */
import { sqlite } from '../dialects/sqlite.js';
import { bindSqlite } from './binding.js';
import {
  MOST_PREPARED,
  NO_ROWS,
  statementCache,
  type Connection,
  type Driver,
  type Result,
} from './driver.js';

export function betterSqlite3(): Driver {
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
    isSynchronous: true,
    run,
    each(db: any, sql, params, onRow) {
      for (const row of db.prepare(sql).safeIntegers(false).raw(true).iterate(params)) onRow(row);
    },
    trySavepoint(db: any, sql) {
      if (!db.inTransaction) return false;
      run(db, sql, undefined, true);
      return true;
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
