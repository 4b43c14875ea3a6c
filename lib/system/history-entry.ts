// An entry of a record's history, and the row of `writegate_history` that holds it.
import type { Row } from '../schema/row.js';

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

/** The `field` of the row that marks a delete. A key may be used again, and the new record starts afresh. */
export const DELETED = '';

export const ENTRY_COLUMNS = 'field, from_state, to_state, actor_id, at_ms, source, detail';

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
export function toEntry(row: unknown[]): HistoryEntry {
  const [field, from, to, actorId, atMs, source, detail] = row as StoredEntry;
  const more = detail === null ? undefined : (JSON.parse(detail) as HistoryDetail);
  return { field, from, to, actorId, at: new Date(Number(atMs)).toISOString(), source, ...more };
}
