// The parts of knex that the guard relies on and that knex does not publish. A spec pins each of them.
import { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { Fragment } from '../../db/fragments.js';
import { isRow, type Row } from '../../schema/row.js';

/** One clause of a builder. */
export interface Clause {
  readonly grouping: string;
  readonly type?: string;
  readonly joinType?: string;
  readonly bool?: string;
  readonly column?: unknown;
  readonly operator?: string;
  readonly value?: unknown;
  readonly not?: boolean;
  readonly asColumn?: boolean;
}

export interface Builder {
  client: Client;
  _method?: string;
  _statements: Clause[];
  _connection?: object;
  _debug?: boolean;
  _timeout?: number;
  _cancelOnTimeout?: boolean;
  /** A raw is run like a builder. It has these two, and neither `_statements` nor `_single`. */
  isRawInstance?: boolean;
  bindings?: unknown;
  /** The calls that a schema builder has been given. It has no clauses either. */
  _sequence?: readonly { readonly method: string }[];
  _single: {
    table?: unknown;
    schema?: string;
    insert?: unknown;
    update?: Row;
    counter?: Record<string, number>;
    returning?: unknown;
    onConflict?: unknown;
    ignore?: boolean;
    merge?: { updates?: unknown };
    limit?: unknown;
    offset?: unknown;
    updateFrom?: unknown;
    using?: unknown;
  };
  emit(event: string, ...details: unknown[]): boolean;
  listenerCount(event: string): number;
  clone(): Builder;
  queryContext(): unknown;
  toSQL(method?: string, zone?: string): { sql: string; bindings: readonly unknown[] };
  transacting(trx: unknown): Builder;
}

export interface Raw extends Builder {
  set(...args: unknown[]): this;
}

export interface Runner {
  run(): Promise<unknown>;
  stream(...args: unknown[]): unknown;
}

/** How knex's own runner gets a connection for `run` and `stream`, and gives it back. */
interface Connecting {
  client: { releaseConnection(connection: unknown): unknown };
  ensureConnection: (...args: unknown[]) => Promise<unknown>;
}

export interface Compiler {
  readonly tableName: string;
  readonly bindings: unknown[];
  /** The columns that are compared with undefined. Only `toSQL` starts this list. */
  undefinedBindingsInfo: unknown[];
  join(): string;
  with(): string;
  where(): string | undefined;
}

export interface Client {
  config: Record<PropertyKey, unknown>;
  driverName: string;
  transacting?: boolean;
  logger: { debug(message: unknown): void };
  /** On a guard's client, that guard and those that it was cloned from. */
  guards?: readonly EventEmitter[];
  emit(event: string, ...details: unknown[]): boolean;
  valueForUndefined: unknown;
  runner(builder: Builder): Runner;
  queryBuilder(): Builder;
  raw(...args: unknown[]): Builder;
  queryCompiler(builder: Builder, bindings?: unknown[]): Compiler;
  transaction(container: (trx: Knex.Transaction) => unknown, config?: unknown, outer?: unknown): unknown;
  /** A value's SQL. Its bindings are added to the holder's. */
  parameter(value: unknown, builder: Builder, holder: { bindings: unknown[] }): string;
  /** Turns each `?` into the driver's own placeholder. */
  positionBindings(sql: string): string;
  postProcessResponse(response: unknown, context: unknown): unknown;
}

export const clientOf = (knex: { client: unknown }): Client => knex.client as Client;
export const asQuery = (builder: Builder): Knex.QueryBuilder => builder as unknown as Knex.QueryBuilder;

const WRITES = new Set<string | undefined>(['insert', 'update', 'del', 'truncate', 'upsert']);

export const isWrite = (builder: Builder): boolean => WRITES.has(builder._method);

/** A schema builder is run like any other, and has no clauses. */
export const hasClause = ({ _statements: clauses = [] }: Builder, grouping: string): boolean =>
  clauses.some((clause) => clause.grouping === grouping);

export const hasRawStatement = ({ isRawInstance, _sequence: calls }: Builder): boolean =>
  isRawInstance === true || calls?.some(({ method }) => method === 'raw') === true;

/** A statement that a runner is about to send. Its method is `raw` if its text is the user's own. */
interface SentQuery {
  readonly sql: string;
  readonly method?: string;
}

/** A schema builder compiles to a list of statements. */
export const compileRawStatements = (builder: Builder): string[] =>
  [builder.toSQL() as SentQuery | SentQuery[]]
    .flat()
    .flatMap(({ sql, method }) => (method === 'raw' ? sql : []));

/** The builders among a raw's bindings, and among those of the raws that it is bound to. */
export function findBoundBuilders({ bindings }: Builder): Builder[] {
  const values = isRow(bindings) && !isSql(bindings) ? Object.values(bindings) : [bindings].flat();
  const bound = values.filter((value) => typeof value === 'object' && isSql(value)) as Builder[];
  return bound.flatMap((value) => (value.isRawInstance ? findBoundBuilders(value) : [value]));
}

/** A copy of a builder whose conditions are in one pair of parentheses, so that another can be added to them all. */
export function withWheresGrouped(builder: Builder): Builder {
  const copy = builder.clone();
  const wheres = copy._statements.filter(({ grouping }) => grouping === 'where');
  copy._statements = copy._statements.filter(({ grouping }) => grouping !== 'where');
  asQuery(copy).where((group) => (group as unknown as Builder)._statements.push(...wheres));
  return copy;
}

const QUERY_EVENTS = ['start', 'query', 'query-response', 'query-error'];

/**
 * Whether it is certain that nobody listens for the events of a guard's builder. It never is in a transaction.
 * `source` is the instance that was guarded, whose client has one listener of knex's own for each event.
 */
export function isUnheard(builder: Builder, source: Knex): boolean {
  const { transacting, guards } = builder.client;
  if (transacting || builder._debug || guards?.length !== 1) return false;
  const emitters = [builder, builder.client, guards[0], source] as unknown as EventEmitter[];
  const sourceClient = source.client as EventEmitter;
  return (
    emitters.every((emitter) => emitter.eventNames().length === 0) &&
    QUERY_EVENTS.every((event) => sourceClient.listenerCount(event) <= 1)
  );
}

/** A compiler for single clauses of a builder. */
function startCompiler(knex: Knex, builder: Builder): Compiler {
  const compiler = clientOf(knex).queryCompiler(builder);
  compiler.undefinedBindingsInfo = [];
  return compiler;
}

/** A builder's WHERE clause without its keyword, if it has one. */
export function compileWhere(knex: Knex, builder: Builder): Fragment | undefined {
  const compiler = startCompiler(knex, builder);
  const sql = compiler.where()?.replace(/^where /, '');
  // This throws knex's own error for a missing value.
  if (compiler.undefinedBindingsInfo.length > 0 || compiler.bindings.includes(undefined)) builder.toSQL();
  return sql ? { sql, bindings: compiler.bindings } : undefined;
}

/** A builder's statement as knex compiles it. */
export interface Compiled {
  readonly sql: string;
  readonly bindings: readonly unknown[];
  readonly [detail: string]: unknown;
}

/** The statement that knex would have sent, for a log or an error. Asking for it changes nothing, and never throws. */
export function compileForReport(builder: Builder): Compiled {
  try {
    if (builder.isRawInstance) return builder.toSQL();
    // Compiling an update adds its increments to its values, which a clone shares with the builder.
    const copy = builder.clone();
    copy._single.update &&= { ...copy._single.update };
    return copy.toSQL();
  } catch {
    return { sql: `${builder._method} /* knex cannot compile this statement */`, bindings: [] };
  }
}

/** An error of the `KnexTimeoutError` class of the client's own knex. Only a runner can reach that class. */
export function createTimeoutError(client: Client): Promise<Error> {
  const silentBuilder = { emit: () => false, queryContext: () => undefined } as unknown as Builder;
  const runner = client.runner(silentBuilder) as Runner & { query(statement: object): Promise<never> };
  const neverAnswers = { query: () => new Promise(() => undefined) };
  Object.assign(runner, { client: neverAnswers, connection: {} });
  return runner.query({ timeout: 1 }).catch((error: Error) => error);
}

/** The SQL of a raw, a subquery or a callback that is one of a builder's values. */
export function compileValue(builder: Builder, value: unknown): Fragment {
  const bindings: unknown[] = [];
  const sql = builder.client.parameter(value, builder, { bindings });
  if (bindings.includes(undefined)) throw new Error('Undefined binding(s) detected in a value.');
  return { sql, bindings };
}

/** A builder's table, with its schema and its alias, in SQL. */
export const compileTable = (knex: Knex, builder: Builder): string => startCompiler(knex, builder).tableName;

export const compileJoins = (knex: Knex, builder: Builder): string => startCompiler(knex, builder).join();

export const compileWith = (knex: Knex, builder: Builder): string => startCompiler(knex, builder).with();

/** Whether a value is SQL: a raw, a builder, or a callback that builds one. */
export function isSql(value: unknown): boolean {
  return typeof value === 'function' || typeof (value as { toSQL?: unknown } | null)?.toSQL === 'function';
}

/**
 * A knex instance with this client, and with parameters and listeners of its own. It inherits the rest from
 * `model`, at a small part of the cost of `withUserParams`. So `model` must be in nobody else's hands: what an
 * ORM cached on it, such as models bound to its client, would be inherited too.
 */
export function instanceOn(model: Knex, client: Client, userParams: unknown): Knex {
  const { context } = model as unknown as { context: object };
  const call = (table?: string, options?: { only: boolean }): Knex.QueryBuilder =>
    table ? knex.queryBuilder().table(table, options) : knex.queryBuilder();
  const knex = Object.setPrototypeOf(call, model) as Knex;
  return Object.assign(knex, new EventEmitter(), { context: { ...context, client, userParams } });
}

/** Makes a runner wait for `check` before it takes a connection. A stream is told if that fails. */
export function checkBeforeConnecting(runner: Runner, check: () => Promise<void>): Runner {
  const connecting = runner as Runner & Connecting;
  const { ensureConnection } = connecting;
  connecting.ensureConnection = async (...args) => {
    try {
      await check();
    } catch (error) {
      // When a stream closes, knex 2 releases its connection, and throws where nobody can catch it if there is none.
      connecting.client = { releaseConnection: () => undefined };
      throw error;
    }
    return ensureConnection.apply(runner, args);
  };
  return runner;
}

/** Puts `around` in the place of the runner's step that sends a compiled query, by which time it has its connection. */
export function aroundQuery(
  runner: Runner,
  around: (query: SentQuery, connection: object, run: () => Promise<unknown>) => Promise<unknown>,
): void {
  const sending = runner as Runner & {
    connection: object;
    query: (query: SentQuery) => Promise<unknown>;
  };
  const send = sending.query.bind(runner);
  sending.query = (query) => around(query, sending.connection, () => send(query));
}

/** Replaces a method that knex defines on an instance's context. */
export function override<K extends 'batchInsert' | 'withUserParams'>(
  knex: Knex,
  name: K,
  method: Knex[K],
): void {
  Object.defineProperty(knex, name, { value: method, configurable: true });
}
