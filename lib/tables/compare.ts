// Compares a column with a value in the order of its field, whatever the column's type.
import { isTextType } from '../db/dialects/facts.js';
import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import { Refusal } from '../schema/row.js';
import { DAY_MS, parseIso } from '../schema/time.js';
import { dayText } from './codecs/time-forms.js';
import { allOf, type Condition } from './select.js';
import type { Column, Table } from './table.js';

export type Inequality = '>' | '>=' | '<' | '<=';

const isNumber = ({ field }: Column): boolean => field?.kind === 'number' || field?.kind === 'decimal';

/** Whether a column keeps numbers as text, as SQLite's does for an exact field. */
export const spellsNumbers = (column: Column): boolean =>
  isNumber(column) && (isTextType(column.facts.type) || column.facts.members !== undefined);

/** An expression that is in the order of a column's field, given the column's value or a placeholder for one. */
export function inFieldOrder({ dialect }: Table, column: Column, sql: string): string {
  if (!spellsNumbers(column)) return sql;
  return dialect.comparisons.textAsNumber(dialect.asText(sql), column.field!.kind === 'decimal');
}

/** Compares `sql`, which is the column or stands for it, with a parameter. */
export function compareWith(
  table: Table,
  column: Column,
  sql: string,
  operator: Inequality | '=',
  param: unknown,
): Condition {
  const operand = inFieldOrder(table, column, '?');
  return {
    sql: `${inFieldOrder(table, column, sql)} ${operator} ${operand}`,
    params: operand.match(/\?/g)!.map(() => param),
  };
}

/** The condition that a column is above or below a value of its field's type, which it need not be able to hold. */
export function beyond(table: Table, column: Column, operator: Inequality, bound: unknown): Condition {
  const { dialect } = table;
  if (column.field?.kind === 'datetime') return beyondInstant(table, column, operator, bound as string);
  if (!isNumber(column) || !(table.fit(column, bound) instanceof Refusal))
    return compareWith(table, column, column.sql, operator, table.encode(column, bound));
  const digits = formatDecimal(parseDecimal(bound as string | number)!);
  return {
    sql: `${column.sql} ${operator} ${dialect.comparisons.anyNumber}`,
    params: [dialect.types.exactParameter(digits)],
  };
}

/** Where the stored form of a bound is earlier than the bound, no row is in between. */
const ONCE_ROUNDED_DOWN = { '>': '>', '>=': '>', '<': '<=', '<=': '<=' } as const;

/** A test that an index can serve. A time's text starts with its day, which a zone moves by no more than one. */
function nearDay({ sql }: Column, operator: Inequality, bound: string): Condition | undefined {
  const isAbove = operator.startsWith('>');
  const day = dayText(Date.parse(bound) + (isAbove ? -1 : 2) * DAY_MS);
  // After the year 9999 there is a sign, and text is in no order.
  if (day.startsWith('+')) return undefined;
  return { sql: `${sql} ${isAbove ? '>=' : '<'} ?`, params: [day] };
}

function beyondInstant(table: Table, column: Column, operator: Inequality, bound: string): Condition {
  const { sql, codec } = column;
  const { textAsInstant } = table.dialect.comparisons;
  const isAdoptedText = codec.sampleSize !== undefined && (codec.form === 'iso' || codec.form === 'utc');
  if (textAsInstant && isAdoptedText) {
    const exact = { sql: `${textAsInstant(sql)} ${operator} ?`, params: [bound.slice(0, -1)] };
    return allOf([nearDay(column, operator, bound), exact]);
  }
  if (codec.form === 'iso' && codec.select === undefined) {
    // As text, 00.123Z comes after 00.123456Z. The first test is near enough for an index, and the second is exact.
    const toMillisecond = bound.slice(0, 23);
    const near = operator.startsWith('>')
      ? { sql: `${sql} >= ?`, params: [toMillisecond] }
      : { sql: `${sql} <= ?`, params: [`${toMillisecond}Z`] };
    const exact = { sql: `${table.dialect.trimEnd(sql, "'Z'")} ${operator} ?`, params: [bound.slice(0, -1)] };
    return allOf([near, exact]);
  }
  const stored = table.encode(column, bound);
  const wanted = parseIso(bound)!;
  const kept = parseIso(String(codec.decode!(stored))) ?? wanted;
  const isRounded = (kept.ms - wanted.ms || kept.micros - wanted.micros) < 0;
  return { sql: `${sql} ${isRounded ? ONCE_ROUNDED_DOWN[operator] : operator} ?`, params: [stored] };
}
