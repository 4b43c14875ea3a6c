// A run as users see it.
import { WritegateError } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import type { RunRow, RunStatus, StepRecord } from '../../system/run-row.js';

/** One run of an effect or a workflow. */
export interface Run {
  id: string;
  kind: 'effect' | 'workflow';
  name: string;
  status: RunStatus;
  /** How many tries its present step has had. */
  attempt: number;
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
  result: unknown;
  /** Of its latest try. */
  error: string | null;
  /** The transition that follows it, and what has become of that. */
  continuation: RunRow['continuation'];
  createdAt: string;
  finishedAt: string | null;
}

export function toRun(row: RunRow): Run {
  const { handler, payload } = row;
  const kind = handler.startsWith('effect') ? 'effect' : 'workflow';
  return {
    id: row.id,
    kind,
    name: handler.slice(kind.length + 1),
    // The rows of blocked timers are never listed.
    status: row.status as RunStatus,
    attempt: row.attempt,
    object: row.object,
    recordId: row.recordId,
    eventKey: row.eventKey,
    parentRunId: row.parentId,
    input: payload.input,
    ...(kind === 'workflow' && describeWorkflowRun(row)),
    result: row.result,
    error: row.error,
    continuation: row.continuation,
    createdAt: new Date(row.createdMs).toISOString(),
    finishedAt: row.finishedMs === null ? null : new Date(row.finishedMs).toISOString(),
  };
}

function describeWorkflowRun({ payload, steps }: RunRow): Pick<Run, 'revision' | 'parameters' | 'steps'> {
  return { revision: payload.revision as string, parameters: payload.parameters as Row, steps: steps ?? [] };
}

export function runNotFound(id: unknown): never {
  throw new WritegateError('RUN_NOT_FOUND', `There is no run ${show(id)}.`, { runId: id });
}
