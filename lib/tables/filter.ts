import type { Knex } from 'knex';
import { confineCondition } from '../db/fragments.js';
import { messageOf, WritegateError } from '../schema/errors.js';
import { isDate } from '../schema/row.js';
import { allOf, type Condition } from './select.js';
import type { Table } from './table.js';

export type FilterCallback = (this: Knex.QueryBuilder, query: Knex.QueryBuilder) => unknown;

export function invalidFilter(table: Table, reason: string, cause?: unknown): WritegateError {
  return new WritegateError(
    'INVALID_FILTER',
    `${table.object.name}: ${reason}`,
    { object: table.object.name },
    { cause },
  );
}

const TEXT_KINDS = ['text', 'option', 'key', 'reference'];

export const EVERY_ROW_HINT = "To mean every row, say so: (query) => query.whereRaw('1 = 1').";

/** The condition that a knex `where` callback builds. One that builds none is refused. */
export function compileFilter(knex: Knex, table: Table, callback: FilterCallback): Condition {
  let result: unknown;
  let compiled: Knex.Sql;
  try {
    const query = knex.queryBuilder().where(function (builder) {
      result = callback.call(this, builder);
    });
    compiled = query.toSQL();
  } catch (error) {
    const reason = messageOf(error).replace(/ query: [^]*/i, '');
    throw invalidFilter(table, `the filter could not be built: ${reason}`, error);
  }
  if (result instanceof Promise) {
    result.catch(() => undefined);
    throw invalidFilter(table, 'a filter callback cannot be async.');
  }
  const given = /^select \* where \((.+)\)$/s.exec(compiled.sql)?.[1];
  if (given === undefined) throw invalidFilter(table, `the filter has no condition. ${EVERY_ROW_HINT}`);
  const { bindings } = compiled;
  const refuse = (fault: string): Error => invalidFilter(table, `the filter ${fault}`);
  const sql = confineCondition(table.dialect, { sql: given, bindings }, refuse);
  return { sql: `(${sql})`, params: bindings.map((value) => bindInFilter(table, value)) };
}

/** A Date is compared in the form in which the table stores its times, where it has just one. */
function bindInFilter(table: Table, value: unknown): unknown {
  if (isDate(value) && !Number.isNaN(value.getTime())) {
    const times = table.declared.filter(({ field }) => field?.kind === 'datetime');
    const [first] = times;
    if (first && times.every(({ codec }) => codec.form === first.codec.form)) {
      return table.encode(first, value.toISOString());
    }
  }
  return table.bind(value);
}

/** The condition that a column's text contains any of these pieces. */
export function containsAny(table: Table, name: string, pieces: readonly string[]): Condition {
  const text = table.dialect.asText(table.columns.get(name)!.sql);
  const test = table.dialect.contains(text);
  return { sql: pieces.map(() => test).join(' or '), params: pieces };
}

/** As `equals`, but text must be spelt just so, where a collation would take 'ACME' or 'acme ' for 'acme'. */
export function equalsExactly(table: Table, name: string, value: unknown): Condition {
  const { dialect } = table;
  const { sql, field } = table.columns.get(name)!;
  // This one stays, since it can use an index.
  const loose = equals(table, name, value);
  const isText = typeof loose.params[0] === 'string' && TEXT_KINDS.includes(field?.kind ?? 'text');
  if (!isText) return loose;
  return allOf([loose, { sql: `${dialect.exactText(dialect.asText(sql))} = ?`, params: loose.params }]);
}

/** The condition that a column holds this value, which must fit it. */
export function equals(table: Table, name: string, value: unknown): Condition {
  const column = table.columns.get(name)!;
  if (value === null) return { sql: `${column.sql} is null`, params: [] };
  return { sql: `${column.sql} = ?`, params: [table.encode(column, value)] };
}
