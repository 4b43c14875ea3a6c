// The proposed row is the one that an insert would have stored, had it met no conflict.
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { SqlValue, type Row } from '../../schema/row.js';
import type { Column, Table } from '../../tables/table.js';
import { cannotJudge } from './tables.js';

/** A placeholder, a string, or a column of the proposed row: `excluded.x`, or MySQL's `values(x)`. */
const TERM =
  /\\\?|\?|'(?:[^'?]|'')*'|["`]?\bexcluded["`]?\.["`]?(\w+)["`]?|\bvalues\(\s*["`]?(\w+)["`]?\s*\)/gi;

/** A proposed row's value in a column, which is the column's default if the row leaves it out. */
export function valueOrDefault({ name, facts }: Column, proposed: Row): unknown {
  if (proposed[name] !== undefined) return proposed[name];
  if (facts.auto || facts.defaultSql === undefined) return null;
  return new SqlValue(`(${facts.defaultSql})`);
}

/** Puts the proposed row's values in place of its columns. A merge is made as an UPDATE, which has no such row. */
export function withProposed(
  { table, registered }: ObjectWrite,
  { sql, bindings }: SqlValue,
  proposed: Row,
): SqlValue {
  if (/\bexcluded["`]?\.\*/i.test(sql)) {
    throw cannotJudge(registered.name, 'it uses excluded.*. Name the columns.');
  }
  const unused = [...bindings];
  const params: unknown[] = [];
  const text = sql.replace(TERM, (match, excluded?: string, values?: string) => {
    if (match === '?') params.push(unused.shift());
    const column = table.columnFor(excluded ?? values ?? '');
    return column ? proposedTerm(table, column, proposed, params) : match;
  });
  return new SqlValue(text, params);
}

/** The SQL for a proposed row's value in a column. Its parameters are added to `params`. */
function proposedTerm(table: Table, column: Column, proposed: Row, params: unknown[]): string {
  const value = valueOrDefault(column, proposed);
  const { sql, bindings } = value instanceof SqlValue ? value : SqlValue.asGiven(table.encode(column, value));
  params.push(...bindings);
  if (!table.dialect.types.infersParameters) return `(${sql})`;
  // A cast to a type with a size would cut the value.
  const type = column.facts.type.replace(/\(.*\)/, '');
  return `cast(${sql} as ${type})`;
}
