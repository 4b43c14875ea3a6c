// Reads a record's history. `history-entry.ts` says how an entry is stored, and `history-rows.ts` writes it.
import type { Key } from '../schema/row.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { execute, type Lock, type Steps } from '../db/steps.js';
import type { Table } from '../tables/table.js';
import { DELETED, ENTRY_COLUMNS, toEntry, type HistoryEntry } from './history-entry.js';
import { hasHistory } from './history-rows.js';
import { inTableSchema } from './table-schema.js';

export { DELETED, type HistoryDetail, type HistoryEntry, type Source } from './history-entry.js';
export { HistoryRows } from './history-rows.js';

/** A plain SELECT on MySQL shows the transaction's snapshot, which may be older than the row's lock. */
export const latest = (dialect: Dialect): Lock => (dialect.onlyLockingReadsAreCurrent ? 'share' : 'none');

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
export function readLastStates(
  table: Table,
  field: string,
  keys: readonly Key[],
): Steps<Map<string, string | null>> {
  return readOfLastEntries(table, field, keys, 'coalesce(to_state, from_state)');
}

/** By key, the text that an expression gives for each record's last entry of a field, or for a later mark of a delete. */
export function* readOfLastEntries(
  table: Table,
  field: string,
  keys: readonly Key[],
  selected: string,
): Steps<Map<string, string | null>> {
  const { object, dialect } = table;
  const params = [object.name, field, DELETED];
  let unread = keys.map(String);
  if (dialect.listed) {
    const { rows } = yield* execute({
      sql: `select value, (${selectLatest(table, selected, dialect.exactText('value'), 1)}) from ${dialect.listed}`,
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
      sql: `select record_id, ${selected} from writegate_history${dialect.avoidPrimaryKey ?? ''}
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
