/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call -- the driver's own objects have no types here */
import { sqlite } from '../dialects/sqlite.js';
import { bindSqlite } from './binding.js';
import { NO_ROWS, type Driver, type Result } from './driver.js';

// sqlite3 cannot close a connection that still has prepared statements, so none are kept.
export const sqlite3 = (): Driver => ({
  dialect: sqlite,
  whyNoCapture:
    'cannot run on sqlite3, whose triggers can call no JavaScript. Open the engine with better-sqlite3',
  bind: bindSqlite,
  async trySavepoint(db, sql) {
    // This driver does not say whether a transaction is open, but SQLite refuses to begin a second one.
    const isInTransaction = await (this.run(db, 'begin', undefined, false) as Promise<Result>).then(
      () => false,
      () => true,
    );
    await this.run(db, isInTransaction ? sql : 'rollback', undefined, false);
    return isInTransaction;
  },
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
