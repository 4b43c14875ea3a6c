// Reads the rows that point to some records, for those records' summaries.
import { execute, type Steps } from '../db/steps.js';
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
  /** It reads the key first. */
  readonly reader: Reader;
  /** Whether the same text is likely to be run again. */
  readonly keep: boolean;
}

/** The rows as any SELECT would show them. */
export function* readChildren({ table, where, reader, keep }: ChildrenQuery): Steps<Row[]> {
  const sql = `select ${reader.sql} from ${table.sql} where ${where.sql}`;
  const { rows } = yield* execute({ sql, params: where.params, keep });
  return rows.map((row) => reader.read(row));
}

/** The rows as they are now, for a write that has locked their parents. Undefined if a snapshot keeps it from seeing that. */
export function* readCurrentChildren(query: ChildrenQuery): Steps<Row[] | undefined> {
  const { table, where, reader, keep } = query;
  const { snapshots, onlyLockingReadsAreCurrent } = table.dialect;
  if (onlyLockingReadsAreCurrent) return yield* lockChildren(query);
  if (!snapshots) return yield* readChildren(query);
  // A row of nulls tells of a snapshot, which spares every other transaction the round trip to ask.
  const nulls = Array<string>(reader.width).fill('null').join(', ');
  const sql = `select ${reader.sql} from ${table.sql} where ${where.sql} union all select ${nulls} where ${snapshots.isInUse}`;
  const { rows } = yield* execute({ sql, params: where.params, keep });
  return rows.some(([key]) => key === null) ? undefined : rows.map((row) => reader.read(row));
}

/** Reads the rows, and keeps them from being changed. */
export function* lockChildren({ table, lookup, where, reader, keep }: ChildrenQuery): Steps<Row[]> {
  // MySQL would scan a small table whole, and lock every other parent's children on its way.
  const column = table.columns.get(lookup)!.facts.name;
  const index = table.facts.indexes.find(({ columns }) => columns[0] === column);
  const hint = index && !table.facts.isView ? (table.dialect.forceIndex?.(index.name) ?? '') : '';
  const sql = `select ${reader.sql} from ${table.sql}${hint} where ${where.sql}`;
  const { rows } = yield* execute({ sql, params: where.params, keep, lock: 'read' });
  return rows.map((row) => reader.read(row));
}
