/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- the driver's own objects have no types here */
import { mysql } from '../dialects/mysql.js';
import { bindJson } from './binding.js';
import { NO_ROWS, type Driver } from './driver.js';

const SERVER_STATUS_IN_TRANS = 1;

export const mysql2 = (): Driver => ({
  dialect: mysql,
  bind: bindJson,
  trySavepoint: (connection: any, sql) =>
    new Promise((resolve, reject) => {
      connection.query(sql, (error: Error | null, result: any) => {
        if (error) reject(error);
        else resolve((result.serverStatus & SERVER_STATUS_IN_TRANS) !== 0);
      });
    }),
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
