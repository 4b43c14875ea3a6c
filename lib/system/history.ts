import type { Key, Row } from '../schema/row.js';
import { Insert, type Append } from '../tables/append.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { execute, type Lock, type Steps } from '../db/steps.js';
import type { Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { inTableSchema } from './table-schema.js';

export type Source = 'write' | 'seed' | 'import' | 'undo' | 'transition';

/** One change of state. */
export interface HistoryEntry {
  field: string;
  from: string | null;
  to: string | null;
  actorId: string | null;
  /** An ISO time. */
  at: string;
  source: Source;
  /** For a lifecycle: the transition's name or `$create`, what it was given, and the version that it made. */
  transition?: string;
  input?: Row;
  requestId?: string;
  version?: number;
}

export type HistoryDetail = Pick<HistoryEntry, 'transition' | 'input' | 'requestId' | 'version'>;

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

/** The `field` of the row that marks a delete. A key may be used again, and the new record starts afresh. */
export const DELETED = '';

/**
 * The condition that the key in `value` has a history. With EXISTS, PostgreSQL would read the whole table for
 * each page of an import, as long as it has no statistics.
 */
function hasHistory(table: Table): Condition {
  const isOwn = `record_id = ${table.dialect.exactText('value')} and object = ? and ${inTableSchema(table)}`;
  return { sql: `(select 1 from writegate_history where ${isOwn} limit 1) = 1`, params: [table.object.name] };
}

/** From this many records on, those that make one move are sent as a list of keys, with the rest said once. */
const LEAST_LISTED = 16;

/** Collects the history rows of one write. */
export class HistoryRows {
  private readonly moves = new Map<unknown, { keys: string[]; rest: unknown[] }>();
  private last: { field: string; from: string | null; to: string | null; keys: string[] } | undefined;

  constructor(
    private readonly table: Table,
    private readonly actorId: string | null,
    private readonly at: Date,
    private readonly source: Source,
  ) {}

  add(key: Key, field: string, from: string | null, to: string | null, detail?: HistoryDetail): void {
    const { last } = this;
    if (!detail && last?.to === to && last.from === from && last.field === field) {
      last.keys.push(String(key));
      return;
    }
    const json = detail ? JSON.stringify(detail) : null;
    const name = `${field}\0${from ?? ''}\0${to ?? ''}\0${json}`;
    const move = this.moves.get(name) ?? {
      keys: [],
      rest: [this.table.object.name, field, from, to, this.actorId, this.at.getTime(), this.source, json],
    };
    this.moves.set(name, move);
    move.keys.push(String(key));
    this.last = detail ? undefined : { field, from, to, keys: move.keys };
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

  /** In the order in which the moves were first added. */
  appends(): Append[] {
    const { listed } = this.table.dialect;
    const insert = historyInsert(this.table);
    const appends: Append[] = [];
    let plain: { insert: Insert; rows: number; params: unknown[] } | undefined;
    for (const { keys, rest } of this.moves.values()) {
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
}

/** A plain SELECT on MySQL shows the transaction's snapshot, which may be older than the row's lock. */
export const latest = (dialect: Dialect): Lock => (dialect.onlyLockingReadsAreCurrent ? 'share' : 'none');

/** A record's history, oldest first. For one that no longer exists, the history that it ended with. */
export function* readHistory(
  table: Table,
  key: Key,
  exists: boolean,
  lock: Lock = 'none',
): Steps<HistoryEntry[]> {
  const { object } = table;
  const { rows } = yield* execute({
    sql: `select field, from_state, to_state, actor_id, at_ms, source, detail from writegate_history
      where record_id = ? and object = ? and ${inTableSchema(table)} order by id`,
    params: [String(key), object.name],
    lock,
  });
  if (!exists && rows.at(-1)?.[0] === DELETED) rows.pop();
  return rows.slice(rows.findLastIndex(([field]) => field === DELETED) + 1).map((row) => {
    const [field, from, to, actorId, at, source, detail] = row as [
      string,
      string,
      string,
      string,
      number,
      Source,
      string | null,
    ];
    const more = detail === null ? undefined : (JSON.parse(detail) as HistoryDetail);
    return { field, from, to, actorId, at: new Date(Number(at)).toISOString(), source, ...more };
  });
}

/**
 * The history of one of a locked record's lifecycles, up to the version that it is at. On MySQL a locking read also
 * locks the gap where a neighbour's next entry goes, so one is made only if the snapshot turns out to be behind.
 */
export function* readTransitions(
  table: Table,
  key: Key,
  field: string,
  version: number,
): Steps<HistoryEntry[]> {
  const isOwn = (entry: HistoryEntry): boolean => entry.field === field;
  const seen = (yield* readHistory(table, key, true)).filter(isOwn);
  const isCurrent = !table.dialect.onlyLockingReadsAreCurrent || (seen.at(-1)?.version ?? 0) === version;
  return isCurrent ? seen : (yield* readHistory(table, key, true, 'share')).filter(isOwn);
}

/** Those of some keys that have a history. It takes no lock, since on MySQL inserts would then deadlock over the gaps. */
export function* findKeysWithHistory(table: Table, keys: readonly Key[]): Steps<string[]> {
  const { object, dialect } = table;
  const list = dialect.list(keys.map(String));
  const test = hasHistory(table);
  const statement = dialect.listed
    ? { sql: `select value from ${dialect.listed} where ${test.sql}`, params: [list, ...test.params] }
    : {
        sql: `select distinct record_id from writegate_history where ${dialect.among('record_id')} and object = ?`,
        params: [list, object.name],
      };
  const { rows } = yield* execute({ ...statement, keep: keys.length === 1 });
  return rows.flat() as string[];
}

/** The state that each of these records last held in a field, by key. */
export function* readLastStates(
  table: Table,
  field: string,
  keys: readonly Key[],
): Steps<Map<string, string | null>> {
  const { object, dialect } = table;
  const { rows } = yield* execute({
    sql: `select record_id, coalesce(to_state, from_state) from writegate_history
      where ${dialect.among('record_id')} and object = ? and field in (?, ?) and ${inTableSchema(table)} order by id`,
    params: [dialect.list(keys.map(String)), object.name, field, DELETED],
    lock: latest(dialect),
    keep: false,
  });
  return new Map(rows as [string, string | null][]);
}
