// The parts of knex that the guard relies on and that knex does not publish. A spec pins each of them.
import { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { Fragment } from '../../db/fragments.js';
import type { Row } from '../../schema/row.js';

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
  _connection?: unknown;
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
  clone(): Builder;
  queryContext(): unknown;
  toSQL(method?: string, zone?: string): { sql: string; bindings: readonly unknown[] };
  transacting(trx: unknown): Builder;
}

export interface Runner {
  run(): Promise<unknown>;
  stream(...args: unknown[]): unknown;
}

export interface Compiler {
  readonly tableName: string;
  readonly bindings: unknown[];
  /** The columns that are compared with undefined. Only `toSQL` starts this list. */
  undefinedBindingsInfo: unknown[];
  join(): string;
  where(): string | undefined;
}

export interface Client {
  config: Record<PropertyKey, unknown>;
  transacting?: boolean;
  emit(event: string, ...details: unknown[]): boolean;
  valueForUndefined: unknown;
  runner(builder: Builder): Runner;
  queryBuilder(): Builder;
  queryCompiler(builder: Builder, bindings?: unknown[]): Compiler;
  transaction(container: (trx: Knex.Transaction) => unknown, config?: unknown, outer?: unknown): unknown;
  /** A value's SQL. Its bindings are added to the holder's. */
  parameter(value: unknown, builder: Builder, holder: { bindings: unknown[] }): string;
  postProcessResponse(response: unknown, context: unknown): unknown;
}

export const clientOf = (knex: { client: unknown }): Client => knex.client as Client;
export const asQuery = (builder: Builder): Knex.QueryBuilder => builder as unknown as Knex.QueryBuilder;

export const hasClause = (builder: Builder, grouping: string): boolean =>
  builder._statements.some((clause) => clause.grouping === grouping);

/** A builder's WHERE clause without its keyword, if it has one. */
export function compileWhere(knex: Knex, builder: Builder): Fragment | undefined {
  const compiler = clientOf(knex).queryCompiler(builder);
  compiler.undefinedBindingsInfo = [];
  const sql = compiler.where()?.replace(/^where /, '');
  // This throws knex's own error for a missing value.
  if (compiler.undefinedBindingsInfo.length > 0 || compiler.bindings.includes(undefined)) builder.toSQL();
  return sql ? { sql, bindings: compiler.bindings } : undefined;
}

/** The SQL of a raw, a subquery or a callback that is one of a builder's values. */
export function compileValue(builder: Builder, value: unknown): Fragment {
  const bindings: unknown[] = [];
  const sql = builder.client.parameter(value, builder, { bindings });
  if (bindings.includes(undefined)) throw new Error('Undefined binding(s) detected in a value.');
  return { sql, bindings };
}

/** A builder's table, with its schema and its alias, in SQL. */
export const compileTable = (knex: Knex, builder: Builder): string =>
  clientOf(knex).queryCompiler(builder).tableName;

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

/** Replaces a method that knex defines on an instance's context. */
export function override<K extends 'batchInsert' | 'withUserParams'>(
  knex: Knex,
  name: K,
  method: Knex[K],
): void {
  Object.defineProperty(knex, name, { value: method, configurable: true });
}
