/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- the driver's own objects have no types here */
import { randomBytes } from 'node:crypto';
import { postgres } from '../dialects/postgres.js';
import { bindJson } from './binding.js';
import { MOST_PREPARED, statementCache, type Connection, type Driver, type Result } from './driver.js';
import { isDirect } from './pg-session.js';

interface Statement {
  readonly name?: string;
  readonly text: string;
}

const NO_ACTIVE_TRANSACTION = '25P01';
const ROLLED_BACK = 'the transaction was rolled back, since one of its statements had failed';

function send(connection: any, { name, text }: Statement, values?: readonly unknown[]): Promise<Result> {
  return new Promise((resolve, reject) => {
    connection.query({ name, text, values, rowMode: 'array' }, (error: Error | null, result: any) => {
      if (error) reject(error);
      // PostgreSQL answers a COMMIT so, with no error, after a statement of the transaction has failed.
      else if (text === 'commit' && result.command === 'ROLLBACK') reject(new Error(ROLLED_BACK));
      else resolve({ rows: result.rows, count: result.rowCount ?? 0 });
    });
  });
}

/** Unless `prepare` settles it, statements are kept by name on each connection that is found to be direct. */
export function pg(client: any, prepare: boolean | undefined): Driver {
  const cacheOf = statementCache<{ name: string; text: string; epoch: number }>();
  const prefix = `writegate_${randomBytes(6).toString('hex')}_`;
  const directness = new WeakMap<Connection, boolean>();
  let epoch = 0;
  let named = 0;

  const statement = (connection: any, sql: string): Statement => {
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

  /** The question comes second, so that each statement is with the driver by the time that `run` returns. */
  const sendAndAsk = async (connection: any, text: string, values: readonly unknown[]): Promise<Result> => {
    const result = await send(connection, { text }, values);
    try {
      directness.set(connection, await isDirect(connection));
    } catch {
      // The statement may have committed, so its result stands. The next one meets the fault, or asks again.
    }
    return result;
  };

  return {
    dialect: postgres,
    bind: bindJson,
    trySavepoint: (connection: any, sql) =>
      new Promise((resolve, reject) => {
        connection.query(sql, (error: (Error & { code?: string }) | null) => {
          if (error && error.code !== NO_ACTIVE_TRANSACTION) reject(error);
          else resolve(!error);
        });
      }),
    cancel: (connection, target: any) =>
      send(connection, { text: 'select pg_catalog.pg_cancel_backend($1)' }, [target.processID]),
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
    run(connection, sql, values, keep) {
      if (!values) return send(connection, { text: sql });
      const mayName = prepare ?? directness.get(connection);
      if (keep && mayName) return send(connection, statement(connection, sql), values);
      const text: string = client.positionBindings(sql);
      if (mayName === undefined) return sendAndAsk(connection, text, values);
      return send(connection, { text }, values);
    },
  };
}
