// A run as users see it.
import { WritegateError } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import type { RunRow, RunStatus, StepRecord, TryRecord } from '../../system/run-row.js';
import { findFailedNode } from './nodes.js';

/** One call of an effect's handler, or of a workflow's node. */
export interface RunTry extends Omit<TryRecord, 'startedMs'> {
  startedAt: string | null;
}

/** One run of an effect or a workflow. */
export interface Run {
  id: string;
  kind: 'effect' | 'workflow';
  name: string;
  status: RunStatus;
  /** How many tries its present step has had. */
  attempt: number;
  /** Oldest first. They outlast a later success and a manual retry. */
  tries: RunTry[];
  /** The record whose change queued it. */
  object: string | null;
  recordId: string | null;
  eventKey: string | null;
  /** The run that caused it. */
  parentRunId: string | null;
  input: unknown;
  /** For a workflow: the hash of its graph and its parameters when it was queued, and its finished nodes. */
  revision?: string;
  parameters?: Row;
  steps?: StepRecord[];
  /** For a workflow that has failed: the key of the node that failed it. */
  failedNode?: string | null;
  result: unknown;
  /** Of its latest try. */
  error: string | null;
  /** The transition that follows it, and what has become of that. */
  continuation: RunRow['continuation'];
  /** Whether `engine.erase` has removed its values. */
  erased: boolean;
  createdAt: string;
  finishedAt: string | null;
}

const toTime = (ms: number | null): string | null => (ms === null ? null : new Date(ms).toISOString());

/** A handler is its kind, a space and its name. */
export function parseHandler(handler: string): { kind: Run['kind'] | 'timer'; name: string } {
  const space = handler.indexOf(' ');
  return { kind: handler.slice(0, space) as Run['kind'] | 'timer', name: handler.slice(space + 1) };
}

export function toRun(row: RunRow): Run {
  const { handler, payload } = row;
  // The rows of timers are never listed.
  const { kind, name } = parseHandler(handler) as Pick<Run, 'kind' | 'name'>;
  return {
    id: row.id,
    kind,
    name,
    status: row.status as RunStatus,
    attempt: row.attempt,
    tries: (row.tries ?? []).map(({ startedMs, ...rest }) => ({ startedAt: toTime(startedMs), ...rest })),
    object: row.object,
    recordId: row.recordId,
    eventKey: row.givenKey ?? row.eventKey,
    parentRunId: row.parentId,
    input: payload.input,
    ...(kind === 'workflow' && describeWorkflowRun(row)),
    result: row.result,
    error: row.error,
    continuation: row.continuation,
    erased: payload.erased === true,
    createdAt: new Date(row.createdMs).toISOString(),
    finishedAt: toTime(row.finishedMs),
  };
}

function describeWorkflowRun(row: RunRow): Pick<Run, 'revision' | 'parameters' | 'steps' | 'failedNode'> {
  const { payload, steps, status } = row;
  return {
    revision: payload.revision as string,
    parameters: payload.parameters as Row,
    steps: steps ?? [],
    failedNode: status === 'failed' ? findFailedNode(row) : null,
  };
}

export function runNotFound(id: unknown): never {
  throw new WritegateError('RUN_NOT_FOUND', `There is no run ${show(id)}.`, { runId: id });
}
