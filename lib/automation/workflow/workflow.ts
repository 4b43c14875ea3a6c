// A workflow, and what a new run of it holds.
import { createHash } from 'node:crypto';
import type { Mismatch } from '../../rules/json-schema.js';
import { WritegateError } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import type { CompiledChangeTrigger } from '../runs/change-triggers.js';
import { isOrdered } from '../runs/definition.js';
import { checkInput } from '../runs/input.js';
import type { NewRun } from '../runs/queue.js';
import type { NodeContext, WorkflowDefinition } from './definition.js';
import { buildGraph } from './graph.js';

export interface CompiledWorkflow {
  readonly definition: WorkflowDefinition;
  /** The hash of its graph. */
  readonly revision: string;
  readonly trigger: CompiledChangeTrigger | undefined;
  /** Where an input departs from the `inputSchema`, if there is one. */
  readonly findMismatches: ((input: unknown) => Mismatch[]) | undefined;
}

/** What a workflow's run keeps from when it was queued. */
export interface WorkflowPayload extends Pick<NodeContext, 'input' | 'parameters'> {
  readonly revision: string;
  /** Why the record change that queued it gave no input. */
  readonly refused?: string;
}

export const workflowHandler = (key: string): string => `workflow ${key}`;

/** Titles are left out, since they change nothing that a run does. */
export function hashRevision(definition: WorkflowDefinition): string {
  const nodes = buildGraph(definition).nodes.map((node) => ({ ...node, title: undefined }));
  return createHash('sha256').update(JSON.stringify(nodes)).digest('hex').slice(0, 16);
}

/** The input as it will be stored. It throws unless that fits the workflow's schema. */
export function checkWorkflowInput({ definition, findMismatches }: CompiledWorkflow, given: unknown): Row {
  const input = checkInput(given);
  const mismatches = findMismatches?.(input) ?? [];
  if (mismatches.length === 0) return input as Row;
  const fields = mismatches.map(({ path, message }) => ({
    field: path.slice(1) || '_record',
    code: 'invalid_input',
    message: `The input${path} ${message}.`,
  }));
  const messages = fields.map(({ message }) => message).join(' ');
  throw new WritegateError('INVALID_INPUT', `${definition.key}: ${messages}`, { fields });
}

export function newWorkflowRun(
  { definition, revision }: CompiledWorkflow,
  input: Row,
  parameters: Row,
  refused?: string,
): NewRun {
  return {
    handler: workflowHandler(definition.key),
    payload: { input, parameters, revision, refused } satisfies WorkflowPayload,
    error: refused,
    isOrdered: isOrdered(definition),
  };
}
