// What the operations answer. Only types, so that the React hooks and the console can share them.
import type { Available, View } from '../automation/lifecycle/view.js';
import type { NextState } from '../records/check.js';
import type { StateStats } from '../records/stays.js';
import type { ErrorCode } from '../schema/error-codes.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import type { HistoryEntry } from '../system/history.js';

export type { LifecycleOutline } from '../automation/lifecycle/outline.js';
export type { Available, View } from '../automation/lifecycle/view.js';
export type { Run } from '../automation/runs/run.js';
export type { HistoryEntry } from '../system/history.js';
export type { WorkflowState } from '../automation/workflow/workflows.js';
export type { NextState } from '../records/check.js';
export type { StateStats } from '../records/stays.js';

export interface ErrorBody {
  error: string;
  /** `INTERNAL_ERROR` stands for an error that is not Writegate's. */
  code: ErrorCode | 'INTERNAL_ERROR';
  object?: string;
  fields?: Problem[];
  blockers?: Problem[];
}

export interface RecordBody<R = Row> {
  object: string;
  id: Key;
  /** Null after a write, if the actor may not read the result. */
  record: R | null;
  /** For `If-Match`, with its quotes. It is left out where `record` is null. */
  etag?: string;
  /** In the answer to a GET, the names of its formulas and summaries, if it has any. */
  computed?: string[];
}

export interface WrittenBody<R = Row> extends RecordBody<R> {
  warnings: Problem[];
}

export interface CreatedBody<R = Row> extends WrittenBody<R> {
  /** Where there was an idempotency key, whether an earlier request made the record. */
  replayed?: boolean;
}

export interface ViewBody<R = Row, S = string, T = string> extends View<R, S, T> {
  /** The tag of `record`, for `If-Match`. */
  etag: string;
}

export interface DeletedBody {
  object: string;
  id: Key;
  success: true;
  warnings: Problem[];
}

export interface HistoryBody {
  object: string;
  id: Key;
  history: HistoryEntry[];
}

export interface MovesBody<S = State> {
  object: string;
  id: Key;
  field: string;
  from: unknown;
  /** Null if no machine governs the field. */
  next: NextState<S>[] | null;
}

/** What `include=next` tells of one listed record. */
export interface RecordDetails {
  id: Key;
  /** For the `If-Match` of a write. */
  etag: string;
  /** By the field of each plain machine, its moves. */
  next: Record<string, NextState<State>[]>;
  /** By the name of each lifecycle, its manual transitions. */
  available: Record<string, Available[]>;
  /** By lookup, the title of its target, or of each. Null where there is none that the actor may read. */
  titles: Record<string, string | null | (string | null)[]>;
}

export interface PageBody<R = Row> {
  object: string;
  records: R[];
  /** With `include=next`, one for each record, in the same order. */
  details?: RecordDetails[];
  nextCursor: string | null;
}

export interface CountsBody {
  object: string;
  total: number;
  /** False if there were too many records to count them all. */
  complete: boolean;
  states: Record<string, { state: string | null; count: number }[]>;
}

export interface StatsBody {
  object: string;
  field: string;
  /** False if there were too many records to put them all to `authorize`. */
  complete: boolean;
  states: StateStats[];
}

/** A page of the application's own that the console shows beside an object's records. */
export interface Panel {
  readonly title: string;
  readonly object: string;
  /** It gets the record's id as `?id=`. */
  readonly url: string;
}
