// Reads the rows that point to some records, for those records' summaries.
import { execute, type Lock, type Steps } from '../db/steps.js';
import { Refusal, type Key, type Row } from '../schema/row.js';
import { among, type Condition } from './select.js';
import type { Reader, Table } from './table.js';

/** The condition that a single lookup holds one of these keys. Undefined if its column could hold none of them. */
export function pointsToAny(table: Table, lookup: string, keys: readonly Key[]): Condition | undefined {
  const column = table.columns.get(lookup)!;
  const values = keys.map((key) => table.fit(column, key)).filter((value) => !(value instanceof Refusal));
  return values.length === 0 ? undefined : among(table, column, values);
}

export interface ChildrenQuery {
  readonly table: Table;
  readonly lookup: string;
  readonly where: Condition;
  /** What to read besides the lookup. Unless the key is among them, rows that are alike may come as one. */
  readonly fields: readonly string[];
  /** Whether the same text is likely to be run again. */
  readonly keep: boolean;
}

/** A row, and how many rows it stands for. */
interface CountedRow {
  readonly row: Row;
  readonly count: number;
}

/** MySQL compares only the start of a long value when it groups. */
const GROUPABLE = ['number', 'decimal', 'boolean', 'date', 'datetime', 'time', 'option', 'reference'];

/** The statement's columns are the lookup, the other fields and a count. */
class ChildrenSelect {
  readonly sql: string;
  private readonly reader: Reader;

  constructor(
    private readonly query: ChildrenQuery,
    indexHint = '',
  ) {
    const { table, lookup, where, fields } = query;
    const { dialect } = table;
    const names = [...new Set([lookup, ...fields])];
    const columns = names.map((name) => table.columns.get(name)!);
    this.reader = table.reader(names);
    const from = `from ${table.sql}${indexHint} where ${where.sql}`;
    if (!columns.every(({ field }) => GROUPABLE.includes(field!.kind))) {
      this.sql = `select ${this.reader.sql}, 1 as writegate_count ${from}`;
      return;
    }
    // A collation could put 'Open' and 'open' in one group.
    const spellings = columns
      .filter(({ field }) => field!.kind === 'option' || field!.kind === 'reference')
      .map(({ sql }) => dialect.exactText(dialect.asText(sql)));
    const groups = [...names.map((_, i) => i + 1), ...spellings].join(', ');
    this.sql = `select ${this.reader.sql}, count(*) as writegate_count ${from} group by ${groups}`;
  }

  get width(): number {
    return this.reader.width + 1;
  }

  *run(sql: string, lock?: Lock): Steps<CountedRow[]> {
    const { reader, query } = this;
    const { rows } = yield* execute({ sql, params: query.where.params, keep: query.keep, lock });
    return rows.map((row) => ({ row: reader.read(row), count: Number(row[reader.width]) }));
  }
}

/** The rows as any SELECT would show them. */
export function readChildren(query: ChildrenQuery): Steps<CountedRow[]> {
  const select = new ChildrenSelect(query);
  return select.run(select.sql);
}

/** The rows as they are now, for a write that has locked their parents. Undefined if a snapshot keeps it from seeing that. */
export function* readCurrentChildren(query: ChildrenQuery): Steps<CountedRow[] | undefined> {
  const { snapshots, onlyLockingReadsAreCurrent } = query.table.dialect;
  if (onlyLockingReadsAreCurrent) return yield* lockChildren(query);
  if (!snapshots) return yield* readChildren(query);
  // A row of nulls tells of a snapshot, which spares every other transaction the round trip to ask.
  const select = new ChildrenSelect(query);
  const nulls = Array<string>(select.width).fill('null').join(', ');
  const rows = yield* select.run(`${select.sql} union all select ${nulls} where ${snapshots.isInUse}`);
  return rows.some(({ row }) => row[query.lookup] === null) ? undefined : rows;
}

/** Reads the rows, and keeps them from being changed. */
export function lockChildren(query: ChildrenQuery): Steps<CountedRow[]> {
  const { table, lookup } = query;
  // MySQL would scan a small table whole, and lock every other parent's children on its way.
  const column = table.columns.get(lookup)!.facts.name;
  const index = table.facts.indexes.find(({ columns }) => columns[0] === column);
  const hint = index && !table.facts.isView ? table.dialect.forceIndex?.(index.name) : undefined;
  const select = new ChildrenSelect(query, hint);
  return select.run(select.sql, 'read');
}
