// Reads a page of rows in any order. What follows a position is split into ranges, each of which an index can go
// straight to. One condition with ORs in it would have the database walk past all the pages before.
import { execute, type Steps } from '../db/steps.js';
import type { Row } from '../schema/row.js';
import { compareWith, inFieldOrder } from './compare.js';
import { allOf, type Condition } from './select.js';
import type { Column, Reader, Table } from './table.js';

/** A field to sort by. Null is below every value. */
export interface SortKey {
  readonly name: string;
  readonly direction: 'asc' | 'desc';
}

/** A row's place in an order: its values as the database has them, since a record's may have lost something. */
export type Position = readonly (string | number | null)[];

export interface PlacedRow {
  readonly row: Row;
  readonly position: Position;
}

export interface SortedOptions {
  readonly where?: Condition;
  /** The parameters that stand for the position to start after. */
  readonly after?: readonly unknown[];
  readonly limit: number;
  /** If all that `where` does is to hold some fields to one value each, those fields. */
  readonly fixed?: readonly string[];
}

/** Long text is sorted by this many characters. That keeps a position short, and is within what MySQL sorts by. */
const SORTED_LENGTH = 250;
const LONG_TYPES = ['textarea', 'markdown', 'html', 'richtext', 'code'];

interface Term {
  readonly column: Column;
  readonly direction: SortKey['direction'];
  readonly isLong: boolean;
  readonly isNullable: boolean;
  /** The column's value, as far as it counts. */
  readonly sql: string;
}

/** Rows that are next to each other in the order. They are alike in the terms before `from`. */
interface Range {
  readonly conditions: readonly Condition[];
  readonly from: number;
  /** Whether the term at `from` is null in all of them or in none. */
  readonly isSplit: boolean;
}

function toTerm(table: Table, { name, direction }: SortKey): Term {
  const { dialect } = table;
  const column = table.columns.get(name)!;
  const { facts, field } = column;
  const isCut = dialect.comparisons.sortsByPrefix && facts.type.endsWith('text');
  const isLong = field!.kind === 'text' && (isCut || LONG_TYPES.includes(field!.definition.type));
  // MySQL sorts an enum by its list, and compares it as text.
  const whole = facts.members || isLong ? asTextIfTyped(table, column) : column.sql;
  const sql = isLong ? `substr(${whole}, 1, ${SORTED_LENGTH})` : whole;
  return { column, direction, isLong, isNullable: facts.nullable && column !== table.key, sql };
}

function asTextIfTyped({ dialect }: Table, { sql, codec, facts }: Column): string {
  return facts.members || codec.select !== undefined ? dialect.asText(sql) : sql;
}

const isNull = ({ column }: Term): Condition => ({ sql: `${column.sql} is null`, params: [] });
const isNotNull = ({ column }: Term): Condition => ({ sql: `${column.sql} is not null`, params: [] });

/** One order of one table's rows. Its last key must be the table's. */
export class SortedRows {
  private readonly terms: readonly Term[];

  constructor(
    private readonly table: Table,
    readonly keys: readonly SortKey[],
  ) {
    this.terms = keys.map((key) => toTerm(table, key));
  }

  /** A position as `after`. */
  bindPosition(position: Position): unknown[] {
    const { comparisons } = this.table.dialect;
    return position.map((value, i) =>
      value === null ? null : comparisons.fromPosition(value, this.terms[i]!.column.facts),
    );
  }

  /** A record's values, which must fit their columns, as `after`. */
  bindValues(values: readonly unknown[]): unknown[] {
    return this.terms.map(({ column, isLong }, i) => {
      const value = this.table.encode(column, values[i]);
      return isLong && typeof value === 'string' ? [...value].slice(0, SORTED_LENGTH).join('') : value;
    });
  }

  *read({ where, after, limit, fixed }: SortedOptions): Steps<PlacedRow[]> {
    const hint = after && fixed ? this.chooseIndex(fixed) : '';
    const found = new Map<unknown, PlacedRow>();
    for (const range of after ? this.listRangesAfter(after) : this.listAllRanges()) {
      const condition = allOf([where, ...range.conditions]);
      for (const placed of yield* this.select(
        this.table.whole,
        condition,
        this.orderBy(range),
        limit,
        hint,
      )) {
        // A write between two statements may have moved a row on into the next range.
        const key = placed.position.at(-1);
        if (!found.has(key)) found.set(key, placed);
        if (found.size === limit) return [...found.values()];
      }
    }
    return [...found.values()];
  }

  /** The one row that meets a condition, with only the fields that are sorted by. */
  *find(where: Condition): Steps<PlacedRow | undefined> {
    const reader = this.table.reader(this.keys.map(({ name }) => name));
    return (yield* this.select(reader, where, this.table.key.sql, 1))[0];
  }

  private *select(
    reader: Reader,
    where: Condition,
    order: string,
    limit: number,
    hint = '',
  ): Steps<PlacedRow[]> {
    const { table, terms } = this;
    const { comparisons } = table.dialect;
    const places = terms.map(
      ({ sql, column }, i) => `${comparisons.selectPosition(sql, column.facts)} as writegate_place_${i}`,
    );
    const { rows } = yield* execute({
      sql: `select ${reader.sql}, ${places.join(', ')} from ${table.sql}${hint} where ${where.sql} order by ${order} limit ${limit}`,
      params: where.params,
      keep: false,
    });
    return rows.map((row) => ({ row: reader.read(row), position: row.slice(reader.width) as Position }));
  }

  /** Left to itself, MariaDB finds the fixed values in an index, and walks from there past all the pages before. */
  private chooseIndex(fixed: readonly string[]): string {
    const { table, terms } = this;
    const { forceIndex } = table.dialect;
    if (!forceIndex || fixed.length === 0 || table.facts.isView) return '';
    const leading = new Set(fixed.map((name) => table.columns.get(name)!.facts.name));
    const sorted = terms.map(({ column }) => column.facts.name).join();
    const index = table.facts.indexes.find(({ columns }) => {
      const rest = columns.slice(leading.size);
      // Each index ends with the key, whether or not it says so.
      const isInOrder = [rest, [...rest, table.key.facts.name]].some((names) => names.join() === sorted);
      return isInOrder && new Set(columns.slice(0, leading.size)).isSupersetOf(leading);
    });
    return index ? forceIndex(index.name) : '';
  }

  /** Where an ordinary index has its nulls at the wrong end, they are a range of their own. */
  private listAllRanges(): Range[] {
    const first = this.terms[0]!;
    if (!first.isNullable || !this.table.dialect.comparisons.nullsLowest)
      return [{ conditions: [], from: 0, isSplit: false }];
    const parts = first.direction === 'asc' ? [isNull, isNotNull] : [isNotNull, isNull];
    return parts.map((part) => ({ conditions: [part(first)], from: 0, isSplit: true }));
  }

  /** Nearest first: the rows that differ from the position only in the last term, then in the one before, and so on. */
  private listRangesAfter(after: readonly unknown[]): Range[] {
    const ranges: Range[] = [];
    for (const [i, term] of this.terms.entries()) {
      const { column, sql, direction, isNullable } = term;
      const value = after[i];
      const tied = after.slice(0, i);
      if (value === null) {
        if (direction === 'asc') ranges.unshift(this.toRange(tied, isNotNull(term)));
        continue;
      }
      if (direction === 'desc' && isNullable) ranges.unshift(this.toRange([...tied, null]));
      ranges.unshift(
        this.toRange(tied, compareWith(this.table, column, sql, direction === 'asc' ? '>' : '<', value)),
      );
    }
    return ranges;
  }

  /** The rows that have these values in the first terms, and whose next term passes a test if one is given. */
  private toRange(tied: readonly unknown[], next?: Condition): Range {
    const ties = tied.map((value, i) => this.isTied(this.terms[i]!, value, i === tied.length - 1));
    return { conditions: next ? [...ties, next] : ties, from: tied.length, isSplit: next !== undefined };
  }

  /** Only the last of some tied terms may be a range, since an index scan does not stop at the end of a second one. */
  private isTied(term: Term, value: unknown, isLast: boolean): Condition {
    const { table } = this;
    const { needsTiesAsRange, nullAsRange } = table.dialect.comparisons;
    if (value === null)
      return isLast && nullAsRange ? { sql: nullAsRange(term.column.sql), params: [] } : isNull(term);
    const operators = isLast && needsTiesAsRange ? (['>=', '<='] as const) : (['='] as const);
    return allOf(operators.map((operator) => compareWith(table, term.column, term.sql, operator, value)));
  }

  private orderBy({ from, isSplit }: Range): string {
    const { table, terms } = this;
    const { nullsLowest, needsTiesAsRange } = table.dialect.comparisons;
    const parts = terms.map(({ column, sql, direction, isNullable }, i) => {
      const mayMix = isNullable && (i > from || (i === from && !isSplit));
      const nulls = mayMix ? (nullsLowest?.[direction] ?? '') : '';
      return `${inFieldOrder(table, column, sql)} ${direction}${nulls}`;
    });
    // To follow an index, PostgreSQL must be told of every tied term, and MariaDB of only the one that is a range.
    const first = nullsLowest ? 0 : Math.max(0, needsTiesAsRange ? from - 1 : from);
    return parts.slice(first).join(', ');
  }
}
