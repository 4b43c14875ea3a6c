/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return -- the driver's own objects have no types here */
import { WritegateError } from '../../schema/errors.js';
import { mysql } from '../dialects/mysql.js';
import { confineValue } from '../fragments.js';
import { bindJson } from './binding.js';
import { NO_ROWS, type Driver } from './driver.js';

const SERVER_STATUS_IN_TRANS = 1;

const refuseSqlString = (fault: string): Error =>
  new WritegateError('UNSUPPORTED_WRITE', `The SQL that a value's toSqlString gives ${fault}`);

/** The driver puts what an object's `toSqlString` gives straight into the statement, so that is raw SQL too. */
function confineSqlStrings(value: any): unknown {
  if (Array.isArray(value)) return value.map(confineSqlStrings);
  if (typeof value?.toSqlString !== 'function') return value;
  const sql = confineValue(mysql, { sql: String(value.toSqlString()), bindings: [] }, refuseSqlString);
  return { toSqlString: () => sql };
}

export const mysql2 = (): Driver => ({
  dialect: mysql,
  bind: (value) => confineSqlStrings(bindJson(value)),
  trySavepoint: (connection: any, sql) =>
    new Promise((resolve, reject) => {
      connection.query(sql, (error: Error | null, result: any) => {
        if (error) reject(error);
        else resolve((result.serverStatus & SERVER_STATUS_IN_TRANS) !== 0);
      });
    }),
  async cancel(connection, target: any) {
    return this.run(connection, 'kill query ?', [target.threadId], false);
  },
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
