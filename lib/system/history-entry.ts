// An entry of a record's history, and the row of `writegate_history` that holds it.
import type { Row } from '../schema/row.js';

export type Source = 'write' | 'seed' | 'import' | 'undo' | 'transition' | 'rename';

/**
 * One move of a state, or one change of a field that has `trackHistory`. A state is text, and a tracked field's
 * values are as a record holds them. `Value` is the type of both.
 */
export interface HistoryEntry<Value = string | null> {
  field: string;
  from: Value;
  to: Value;
  actorId: string | null;
  /** An ISO time. */
  at: string;
  source: Source;
  /** The `ctx.reason` of the write. */
  reason?: string;
  /** The `ctx.via` of the write. It is `mcp` where an agent wrote. */
  via?: string;
  /** Set where `engine.erase` has removed a tracked field's values. Both are then null. */
  erased?: true;
  /** For a lifecycle: the transition's name or `$create`, what it was given, and the version that it made. */
  transition?: string;
  input?: Row;
  requestId?: string;
  version?: number;
}

/** What a write's context adds to each of its entries. */
export type WriteNote = Pick<HistoryEntry, 'reason' | 'via'>;

export type HistoryDetail = Pick<HistoryEntry, 'transition' | 'input' | 'requestId' | 'version'>;

/** The `field` of the row that marks a delete. A key may be used again, and the new record starts afresh. */
export const DELETED = '';

/**
 * A tracked field's rows have this before its name in `field`, and no field's own name starts with it. So nothing
 * that looks for the states of a field finds them, be it a database trigger or an older release.
 */
export const TRACKED_PREFIX = '.';

/** The name of the tracked field that a row's `field` stands for, if it stands for one. */
export function trackedFieldIn(stored: string): string | undefined {
  return stored.startsWith(TRACKED_PREFIX) ? stored.slice(TRACKED_PREFIX.length) : undefined;
}

/**
 * The `detail` of a move. The reason goes first, since the index of requests relies on the keys that end the text,
 * and an erasure finds a reason by the key that starts it.
 */
export function toMoveDetail({ reason, via }: WriteNote, detail: HistoryDetail | undefined): string | null {
  if (reason !== undefined || via !== undefined) return JSON.stringify({ reason, via, ...detail });
  return detail ? JSON.stringify(detail) : null;
}

/**
 * The `detail` of a tracked field's change. Every release lays a detail over its row, and so reads this rightly.
 * `via` goes first, since an erasure keeps it, and reads only the start of the text.
 */
export function toValueDetail({ reason, via }: WriteNote, field: string, from: unknown, to: unknown): string {
  return JSON.stringify({ via, reason, field, from, to });
}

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
  const more = detail === null ? undefined : (JSON.parse(detail) as Partial<HistoryEntry>);
  return { field, from, to, actorId, at: new Date(Number(atMs)).toISOString(), source, ...more };
}
