import type { Key, Row } from '../schema/row.js';
import { Insert, type Append } from './append.js';
import type { Session } from './session.js';
import type { TableSpec } from './table-spec.js';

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

export const HISTORY: TableSpec = {
  name: 'writegate_history',
  columns: [
    { name: 'id', type: 'bigincrements' },
    { name: 'object', type: 'name' },
    { name: 'record_id', type: 'name' },
    { name: 'field', type: 'name' },
    { name: 'from_state', type: 'text' },
    { name: 'to_state', type: 'text' },
    { name: 'actor_id', type: 'text' },
    { name: 'at_ms', type: 'bigint' },
    { name: 'source', type: 'text' },
    { name: 'detail', type: 'text' },
  ],
  indexes: [{ columns: ['record_id', 'object'] }],
};

const insert = new Insert(
  HISTORY.name,
  HISTORY.columns.slice(1).map(({ name }) => name),
);

/** The `field` of the row that marks a delete. A key may be used again, and the new record starts afresh. */
export const DELETED = '';

/** Collects the history rows of one write. */
export class HistoryRows implements Append {
  readonly insert = insert;
  readonly params: unknown[] = [];
  rows = 0;

  constructor(
    private readonly object: string,
    private readonly actorId: string | null,
    private readonly at: Date,
    private readonly source: Source,
  ) {}

  add(key: Key, field: string, from: string | null, to: string | null, detail?: HistoryDetail): void {
    const json = detail ? JSON.stringify(detail) : null;
    this.params.push(
      this.object,
      String(key),
      field,
      from,
      to,
      this.actorId,
      this.at.getTime(),
      this.source,
      json,
    );
    this.rows++;
  }
}

/** A plain SELECT on MySQL shows the transaction's snapshot, which may be older than the row's lock. */
const latest = (session: Session): string => (session.dialect.name === 'mysql' ? session.lock('share') : '');

/** A record's history, oldest first. For one that no longer exists, the history that it ended with. */
export async function readHistory(
  session: Session,
  object: string,
  key: Key,
  exists: boolean,
): Promise<HistoryEntry[]> {
  const { rows } = await session.query(
    `select field, from_state, to_state, actor_id, at_ms, source, detail from writegate_history
     where record_id = ? and object = ? order by id${latest(session)}`,
    [String(key), object],
  );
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

/** The state that each of these records last held in a field, by key. */
export async function readLastStates(
  session: Session,
  object: string,
  field: string,
  keys: readonly Key[],
): Promise<Map<string, string | null>> {
  const { dialect } = session;
  const { rows } = await session.query(
    `select record_id, coalesce(to_state, from_state) from writegate_history
     where ${dialect.among('record_id')} and object = ? and field in (?, ?) order by id${latest(session)}`,
    [dialect.list(keys.map(String)), object, field, DELETED],
    false,
  );
  return new Map(rows as [string, string | null][]);
}
