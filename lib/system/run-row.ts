// A row of the table of runs.
import type { Row } from '../schema/row.js';
import { OwnTable } from './own-table.js';

export const RUN_STATUSES = ['queued', 'running', 'succeeded', 'failed', 'cancelled'] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];

/** A timer's row is no run. A `blocked` one holds its pending transition, and a `fired` one a deadline that it has met. */
export type RowStatus = RunStatus | 'blocked' | 'fired';

/** A finished step of a run. */
export interface StepRecord {
  key: string;
  type: string;
  result?: unknown;
  branch?: string;
  terminate?: 'success' | 'failure';
}

/** One call of a run's handler, or of a workflow's node. */
export interface TryRecord {
  /** Null for a try that was begun by a release which did not record that. */
  startedMs: number | null;
  /** Null where it was cancelled, or lost its worker. */
  durationMs: number | null;
  error: string | null;
  node?: string;
}

/** The transition that follows a run, and what has become of it. */
export interface Continuation {
  state: 'pending' | 'applied' | 'superseded';
  transition: string;
  tries: number;
  error?: string;
}

export interface RunRow {
  id: string;
  /** `effect NAME`, `workflow KEY` or `timer OBJECT.FIELD NAME`. */
  handler: string;
  status: RowStatus;
  /** Queued: when it may start. Running: when its lease ends. Otherwise: when to try a pending continuation. */
  dueMs: number | null;
  /** The tries of its present step. */
  attempt: number;
  /** When its latest try began. */
  startedMs: number | null;
  tries: TryRecord[] | null;
  /** Names the claim. Only its holder's result counts. */
  lease: string | null;
  object: string | null;
  recordId: string | null;
  /** Its record's id, for as long as it stands in that record's line. See `run-lines.ts`. */
  orderKey: string | null;
  /** A `held` run has been put off behind an earlier one. The end of a `leading` one makes the next due. */
  turn: 'held' | 'leading' | null;
  /** What `recordId` was, once that record has been deleted. */
  deletedId: string | null;
  /** Whose table its record is in. The insert of a new run works that out. */
  tableSchema: string | null;
  /** Whose scope it is in. See `automation/runs/run-scope.ts`. */
  scopeMarks: string | null;
  eventKey: string | null;
  /** The event key as its caller gave it, where `eventKey` has the caller's scope in it too. */
  givenKey: string | null;
  parentId: string | null;
  depth: number;
  payload: Row;
  steps: StepRecord[] | null;
  result: unknown;
  error: string | null;
  continuation: Continuation | null;
  /** 1 once a try of that transition has run out of time. */
  isSlow: 1 | null;
  createdMs: number;
  finishedMs: number | null;
}

export const RUNS = new OwnTable<RunRow>('writegate_runs', {
  id: 'name',
  handler: 'name',
  status: 'name',
  dueMs: 'bigint',
  attempt: 'integer',
  startedMs: 'bigint',
  tries: 'json',
  lease: 'text',
  object: 'name',
  recordId: 'name',
  orderKey: 'name',
  turn: 'text',
  deletedId: 'name',
  tableSchema: 'text',
  scopeMarks: 'text',
  eventKey: 'name',
  givenKey: 'name',
  parentId: 'text',
  depth: 'integer',
  payload: 'json',
  steps: 'json',
  result: 'json',
  error: 'text',
  continuation: 'json',
  isSlow: 'integer',
  createdMs: 'bigint',
  finishedMs: 'bigint',
});
