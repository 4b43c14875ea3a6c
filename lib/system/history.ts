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

const ENTRY_COLUMNS = 'field, from_state, to_state, actor_id, at_ms, source, detail';

type StoredEntry = [
  field: string,
  from: string | null,
  to: string | null,
  actorId: string | null,
  atMs: number | string,
  source: Source,
  detail: string | null,
];

/** Takes a row that starts with `ENTRY_COLUMNS`. */
function toEntry(row: unknown[]): HistoryEntry {
  const [field, from, to, actorId, atMs, source, detail] = row as StoredEntry;
  const more = detail === null ? undefined : (JSON.parse(detail) as HistoryDetail);
  return { field, from, to, actorId, at: new Date(Number(atMs)).toISOString(), source, ...more };
}

const isDeleteMark = ([field]: unknown[]): boolean => field === DELETED;

/** A record's history, oldest first. For one that no longer exists, the history that it ended with. */
export function* readHistory(table: Table, key: Key, exists: boolean): Steps<HistoryEntry[]> {
  const { rows } = yield* execute({
    sql: `select ${ENTRY_COLUMNS} from writegate_history
      where record_id = ? and object = ? and ${inTableSchema(table)} order by id`,
    params: [String(key), table.object.name],
  });
  if (!exists && rows.at(-1)?.[0] === DELETED) rows.pop();
  return rows.slice(rows.findLastIndex(isDeleteMark) + 1).map(toEntry);
}

/**
 * Selects from the latest entries of one field of a record, and the marks of its deletes, newest first. Its
 * parameters are any in `recordId`, the object, the field and `DELETED`.
 */
function selectLatest(table: Table, selected: string, recordId: string, limit: number): string {
  const { fastStart, avoidPrimaryKey = '' } = table.dialect;
  const own = `writegate_history${avoidPrimaryKey} where record_id = ${recordId} and object = ?`;
  const source = fastStart ? `(select * from ${own} order by id desc${fastStart}) entry where` : `${own} and`;
  return `select ${selected} from ${source} field in (?, ?) and ${inTableSchema(table)} order by id desc limit ${limit}`;
}

/** The latest entries of one field of a record that exists, newest first. */
export function* readLatestEntries(
  table: Table,
  key: Key,
  field: string,
  limit: number,
  lock: Lock = 'none',
): Steps<HistoryEntry[]> {
  const { rows } = yield* execute({
    sql: selectLatest(table, ENTRY_COLUMNS, '?', limit),
    params: [String(key), table.object.name, field, DELETED],
    lock,
  });
  const mark = rows.findIndex(isDeleteMark);
  return (mark === -1 ? rows : rows.slice(0, mark)).map(toEntry);
}

/** The latest entry of one field that passes a test. It reads back little further than it must. */
export function* findLatestEntry(
  table: Table,
  key: Key,
  field: string,
  test: (entry: HistoryEntry) => boolean,
  lock: Lock,
): Steps<HistoryEntry | undefined> {
  for (let limit = 1; ; limit *= 8) {
    const entries = yield* readLatestEntries(table, key, field, limit, lock);
    const found = entries.find(test);
    if (found || entries.length < limit) return found;
  }
}

/** The entry that a request made in one field of a record that exists. */
export function* findRequest(
  table: Table,
  key: Key,
  field: string,
  requestId: string,
  lock: Lock,
): Steps<HistoryEntry | undefined> {
  const { object, dialect } = table;
  const indexed = dialect.requestIndex.find(object.name, String(key), requestId);
  const { rows } = yield* execute({
    sql: `select id, record_id, object, ${ENTRY_COLUMNS} from writegate_history ${indexed.sql} and ${inTableSchema(table)}`,
    params: indexed.params,
    lock,
  });
  const own = rows
    .filter(([, recordId, name]) => recordId === String(key) && name === object.name)
    .sort(([a], [b]) => Number(a) - Number(b))
    .map(([, , , ...entry]) => entry);
  return own
    .slice(own.findLastIndex(isDeleteMark) + 1)
    .map(toEntry)
    .find((entry) => entry.field === field && entry.requestId === requestId);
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

/** How many rows are read for each key at a time, where one statement cannot pick each key's last. */
const ROWS_PER_KEY = 8;

/** The state that each of these records last held in a field, by key. */
export function* readLastStates(
  table: Table,
  field: string,
  keys: readonly Key[],
): Steps<Map<string, string | null>> {
  const { object, dialect } = table;
  const held = 'coalesce(to_state, from_state)';
  const params = [object.name, field, DELETED];
  let unread = keys.map(String);
  if (dialect.listed) {
    const { rows } = yield* execute({
      sql: `select value, (${selectLatest(table, held, dialect.exactText('value'), 1)}) from ${dialect.listed}`,
      params: [...params, dialect.list(unread)],
      keep: false,
    });
    return new Map(rows as [string, string | null][]);
  }

  // A long history fills the page, and the next page leaves that record out.
  const isOfField = `object = ? and field in (?, ?) and ${inTableSchema(table)}`;
  const states = new Map<string, string | null>();
  while (unread.length > 0) {
    const limit = unread.length * ROWS_PER_KEY;
    // MariaDB sorts every row if the order names a column that has only one value: 90 ms for 50,000, against 1.
    const order = unread.length === 1 ? 'id desc' : 'record_id desc, id desc';
    const { rows } = yield* execute({
      sql: `select record_id, ${held} from writegate_history${dialect.avoidPrimaryKey ?? ''}
        where ${dialect.among('record_id')} and ${isOfField} order by ${order} limit ${limit}`,
      params: [dialect.list(unread), ...params],
      lock: latest(dialect),
      keep: false,
    });
    for (const [key, state] of rows as [string, string | null][]) {
      if (!states.has(key)) states.set(key, state);
    }
    unread = rows.length < limit ? [] : unread.filter((key) => !states.has(key));
  }
  return states;
}
