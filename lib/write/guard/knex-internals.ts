// The parts of knex that the guard relies on and that knex does not publish. A spec pins each of them.
import type { Knex } from 'knex';
import type { Row } from '../../schema/row.js';

/** One clause of a builder. */
export interface Clause {
  readonly grouping: string;
  readonly type?: string;
  readonly joinType?: string;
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
  join(): string;
  where(): string | undefined;
}

export interface Client {
  config: Record<PropertyKey, unknown>;
  transacting?: boolean;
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

/** Whether a value is SQL: a raw, a builder, or a callback that builds one. */
export function isSql(value: unknown): boolean {
  return typeof value === 'function' || typeof (value as { toSQL?: unknown } | null)?.toSQL === 'function';
}

/** Replaces a method that knex defines on an instance's context. */
export function override<K extends 'batchInsert' | 'withUserParams'>(
  knex: Knex,
  name: K,
  method: Knex[K],
): void {
  Object.defineProperty(knex, name, { value: method, configurable: true });
}
