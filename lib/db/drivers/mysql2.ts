/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return -- the driver's own objects have no types here */
import { WritegateError } from '../../schema/errors.js';
import { mysql } from '../dialects/mysql.js';
import { confineValue } from '../fragments.js';
import { bindJson } from './binding.js';
import { NO_ROWS, type Connection, type Driver, type Result } from './driver.js';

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

/** No server's limit is so low that a statement with fewer characters in its values could pass it. */
const LEAST_MEASURED = 100_000;

/** A connection keeps the limit that it was opened with. */
const packetLimits = new WeakMap<Connection, number>();

function countCharacters(value: unknown): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return value.length;
  return Array.isArray(value) ? value.reduce((sum: number, item) => sum + countCharacters(item), 0) : 0;
}

function send(connection: any, sql: string, params: readonly unknown[] | undefined): Promise<Result> {
  return new Promise((resolve, reject) => {
    connection.query(
      { sql, rowsAsArray: true, nestTables: false },
      params,
      (error: Error | null, result: any) => {
        if (error) reject(error);
        else if (Array.isArray(result)) resolve({ rows: result, count: 0 });
        else resolve({ rows: NO_ROWS, count: result.affectedRows, insertId: result.insertId });
      },
    );
  });
}

/** The server answers a statement that is too large by closing the connection, which would lose the whole transaction. */
async function sendIfItFits(
  connection: Connection,
  sql: string,
  params: readonly unknown[] | undefined,
): Promise<Result> {
  if (!packetLimits.has(connection)) {
    const { rows } = await send(connection, 'select @@max_allowed_packet', undefined);
    packetLimits.set(connection, Number(rows[0]![0]));
  }
  const limit = packetLimits.get(connection)!;
  const text: string = (connection as any).format(sql, params);
  // One more byte says what kind of packet it is.
  const size = Buffer.byteLength(text) + 1;
  if (size < limit) return send(connection, text, undefined);
  const message = `its values take ${size} bytes, and the server's max_allowed_packet is ${limit}`;
  throw Object.assign(new Error(message), { code: 'ER_NET_PACKET_TOO_LARGE', errno: 1153, isUnsent: true });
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
  run: (connection, sql, params) =>
    (countCharacters(params) < LEAST_MEASURED ? send : sendIfItFits)(connection, sql, params),
});
