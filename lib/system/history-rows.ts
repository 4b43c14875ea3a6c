// Turns the entries that one write makes into rows of `writegate_history`.
import type { Key } from '../schema/row.js';
import { Insert, type Append } from '../tables/append.js';
import type { Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import {
  DELETED,
  toMoveDetail,
  toValueDetail,
  type WriteNote,
  TRACKED_PREFIX,
  type HistoryDetail,
  type Source,
} from './history-entry.js';
import { inTableSchema } from './table-schema.js';

const COLUMNS = [
  'record_id',
  'object',
  'field',
  'from_state',
  'to_state',
  'actor_id',
  'at_ms',
  'source',
  'detail',
];

function historyInsert(table: Table): Insert {
  const { schemaSql } = table;
  const fixed: Record<string, string> = schemaSql === undefined ? {} : { table_schema: schemaSql };
  return table.cached('history', () => new Insert('writegate_history', COLUMNS, { fixed }));
}

/**
 * The condition that the key in `value` has a history. With EXISTS, PostgreSQL would read the whole table for
 * each page of an import, as long as it has no statistics.
 */
export function hasHistory(table: Table): Condition {
  const isOwn = `record_id = ${table.dialect.exactText('value')} and object = ? and ${inTableSchema(table)}`;
  return { sql: `(select 1 from writegate_history where ${isOwn} limit 1) = 1`, params: [table.object.name] };
}

/** From this many records on, those that make one move are sent as a list of keys, with the rest said once. */
const LEAST_LISTED = 16;

/** Rows that differ only in their keys. `rest` has their other columns. */
interface Group {
  readonly keys: string[];
  readonly rest: unknown[];
}

/** Collects the history rows of one write. */
export class HistoryRows {
  private readonly groups: Group[] = [];
  private readonly moves = new Map<string, Group>();
  private last: { field: string; from: string | null; to: string | null; keys: string[] } | undefined;

  constructor(
    private readonly table: Table,
    private readonly actorId: string | null,
    private readonly at: Date,
    private readonly source: Source,
    private readonly note: WriteNote,
  ) {}

  /** Adds a move of a state. */
  add(key: Key, field: string, from: string | null, to: string | null, detail?: HistoryDetail): void {
    const { last } = this;
    if (!detail && last?.to === to && last.from === from && last.field === field) {
      last.keys.push(String(key));
      return;
    }
    const json = toMoveDetail(this.note, detail);
    const name = `${field}\0${from ?? ''}\0${to ?? ''}\0${json}`;
    const move = this.moves.get(name) ?? this.addGroup([], field, from, to, json);
    this.moves.set(name, move);
    move.keys.push(String(key));
    this.last = detail ? undefined : { field, from, to, keys: move.keys };
  }

  /** Adds a change of a tracked field. */
  addValue(key: Key, field: string, from: unknown, to: unknown): void {
    const json = toValueDetail(this.note, field, from, to);
    this.addGroup([String(key)], TRACKED_PREFIX + field, null, null, json);
  }

  /** Adds the marks of some deletes. A mark is no entry, so it has no reason. */
  addDeleted(keys: readonly Key[]): void {
    this.addGroup(keys.map(String), DELETED, null, null, null);
  }

  /** The mark of a delete, for a statement that inserts a row, to be written only if that row's key has a history. */
  deletedIfAny(key: Key): Append {
    const { table } = this;
    const object = table.object.name;
    const params = [
      String(key),
      object,
      DELETED,
      null,
      null,
      this.actorId,
      this.at.getTime(),
      this.source,
      null,
    ];
    return { insert: historyInsert(table), rows: 1, params, onlyIf: hasHistory(table) };
  }

  /** In the order in which the rows were first added. */
  appends(): Append[] {
    const { listed } = this.table.dialect;
    const insert = historyInsert(this.table);
    const appends: Append[] = [];
    let plain: { insert: Insert; rows: number; params: unknown[] } | undefined;
    for (const { keys, rest } of this.groups) {
      if (listed && keys.length >= LEAST_LISTED) {
        appends.push({ insert, rows: keys.length, params: rest, firsts: keys });
        plain = undefined;
        continue;
      }
      if (!plain) appends.push((plain = { insert, rows: 0, params: [] }));
      for (const key of keys) plain.params.push(key, ...rest);
      plain.rows += keys.length;
    }
    return appends;
  }

  private addGroup(
    keys: string[],
    field: string,
    from: string | null,
    to: string | null,
    detail: string | null,
  ): Group {
    const { table, actorId, at, source } = this;
    const group = { keys, rest: [table.object.name, field, from, to, actorId, at.getTime(), source, detail] };
    this.groups.push(group);
    return group;
  }
}
