// The engine and knex speak to a pg client. This one sends their statements on a connection of postgres.js.
import type { EventEmitter } from 'node:events';
import type { Knex } from '../../../db/drivers/knex-transactions.js';
import { WritegateError } from '../../../schema/errors.js';
import { invalidInput } from '../../../schema/options.js';
import { sendBy, type Handler, type Sql } from './internals.js';

type Parser = (text: string) => unknown;

/** What is needed of the engine's own `pg` module. */
export interface PgModule {
  readonly Query: new () => PgQuery;
  readonly DatabaseError: new (message: string, length: number, name: string) => Error;
  readonly types: { getTypeParser(typeId: number, format: 'text'): Parser };
  readonly utils: { prepareValue(value: unknown): string | Buffer | null };
}

interface Config {
  readonly text: string;
  readonly name?: string;
  readonly values?: readonly unknown[];
  readonly rowMode?: string;
}

type PgQuery = EventEmitter & Config & { readonly _rowMode?: string };
type Callback = (error: unknown, result?: unknown) => void;

interface Result extends Array<unknown> {
  readonly command: string | null;
  readonly count: number | null;
  readonly columns: readonly { name: string; type: number; table: number; number: number }[] | null;
}

/** PostgreSQL infers the type of a parameter that is given as `unknown`, and postgres.js has no serializer for it. */
const UNKNOWN_TYPE = 705;

/** pg's names for the fields of an error, where those of postgres.js differ. */
const ERROR_FIELDS: Readonly<Record<string, string>> = {
  schema_name: 'schema',
  table_name: 'table',
  column_name: 'column',
  data_type_name: 'dataType',
  constraint_name: 'constraint',
  internal_position: 'internalPosition',
  internal_query: 'internalQuery',
};
const LOST = ['CONNECTION_CLOSED', 'CONNECTION_DESTROYED'];

/** A simple query of several statements gives a plain array of their results. */
export const listResults = (given: unknown): unknown[] =>
  'command' in (given as object) ? [given] : (given as unknown[]);

export function requirePgModule({ client }: Knex): PgModule {
  const { driver } = client as { driver: Partial<PgModule> };
  if (driver.utils) return driver as PgModule;
  throw new WritegateError(
    'INVALID_CONFIG',
    'guardPostgres needs a newer pg for the engine. Install pg 8.23 or later.',
  );
}

export class PgClient {
  /** postgres.js closes the prepared statements that it has no more room for, so the engine's closing does nothing. */
  readonly connection = { close: (): void => undefined, parsedStatements: {} };
  readonly readyForQuery = true;

  constructor(
    private readonly pg: PgModule,
    private readonly sql: Sql,
    private readonly handler: Handler,
    readonly processID: number,
  ) {}

  getTypeParser(typeId: number): Parser {
    return this.pg.types.getTypeParser(typeId, 'text');
  }

  query(given: string | Config, callback?: Callback): unknown {
    if (given instanceof this.pg.Query) return this.submit(given);
    if (typeof given !== 'string' && 'submit' in given)
      throw invalidInput('A trx on postgres.js cannot stream. Use a cursor of postgres.js.');
    const result = this.send(typeof given === 'string' ? { text: given } : given);
    if (!callback) return result;
    result.then((value) => callback(null, value), callback);
    return undefined;
  }

  private submit(query: PgQuery): PgQuery {
    const config = { text: query.text, values: query.values, rowMode: query._rowMode };
    this.send(config, (row) => query.emit('row', row)).then(
      (result) => query.emit('end', result),
      (error: unknown) => query.emit('error', error),
    );
    return query;
  }

  private async send(
    { text, name, values = [], rowMode }: Config,
    onRow?: (row: unknown) => void,
  ): Promise<unknown> {
    const prepare = name !== undefined;
    const params: unknown[] = [];
    const options = { prepare, simple: !prepare && values.length === 0 };
    // postgres.js keeps a statement by its text, and the engine changes the name to have it prepared afresh.
    const query = this.sql.unsafe(prepare ? `/*${name}*/ ${text}` : text, params, options);
    try {
      for (const value of values) params.push(this.sql.typed(this.toText(value), UNKNOWN_TYPE));
    } catch (error) {
      // A COMMIT may be sent right behind it. postgres.js fails the transaction of a query that cannot be built.
      query.build = () => {
        throw error;
      };
    }
    query.untransformed = true;
    query.ownParsers = ({ type }: { type: number }) => this.getTypeParser(type);
    query.isRaw = rowMode === 'array' ? 'values' : undefined;
    query.forEachFn = onRow;
    try {
      const results = (listResults(await sendBy(this.handler, query)) as Result[]).map(toPgResult);
      return results.length === 1 ? results[0] : results;
    } catch (error) {
      throw this.toPgError(error as Error);
    }
  }

  private toText(value: unknown): string | null {
    const prepared = this.pg.utils.prepareValue(value);
    return Buffer.isBuffer(prepared) ? `\\x${prepared.toString('hex')}` : prepared;
  }

  private toPgError(error: Error & { code?: string }): Error {
    if (LOST.includes(error.code!)) return new Error('Connection terminated unexpectedly', { cause: error });
    if (!('severity' in error)) return error;
    const fields = Object.entries(error).map(([name, value]): [string, unknown] => [
      ERROR_FIELDS[name] ?? name,
      value,
    ]);
    return Object.assign(new this.pg.DatabaseError(error.message, 0, 'error'), Object.fromEntries(fields));
  }
}

function toPgResult(result: Result): object {
  const fields = (result.columns ?? []).map(({ name, type, table, number }) => ({
    name,
    dataTypeID: type,
    tableID: table,
    columnID: number,
  }));
  const command = result.command?.split(' ')[0] ?? null;
  return { command, rowCount: result.count, rows: [...result], fields };
}
