import { createHash } from 'node:crypto';
import type { CompiledWorkflow } from '../project.js';
import { buildGraph, type Instructions } from './graph.js';
import type { Ending, Runner, Step } from '../runs/runner.js';
import type { Limits } from '../runs/definition.js';
import { isRow, type Row } from '../../schema/row.js';
import { formatList, show } from '../../schema/wording.js';
import {
  eachNode,
  type NodeContext,
  type NodeOutcome,
  type WorkflowDefinition,
  type WorkflowNode,
} from './definition.js';
import type { RunRow } from '../../system/runs.js';

/** What a workflow's run keeps from when it was queued. */
export interface WorkflowPayload extends Pick<NodeContext, 'input' | 'parameters'> {
  readonly revision: string;
  /** Why the record change that queued it gave no input. */
  readonly refused?: string;
}

export function hashRevision(definition: WorkflowDefinition): string {
  const nodes = buildGraph(definition).nodes.map((node) => ({ ...node, title: undefined }));
  return createHash('sha256').update(JSON.stringify(nodes)).digest('hex').slice(0, 16);
}

function buildStep(
  { key, type, config = {} }: WorkflowNode,
  instructions: Instructions,
  run: RunRow,
  now: () => Date,
): Step {
  const { class: Instruction, checkResult } = instructions.known.get(type)!;
  const { retry, timeoutMs } = (isRow(config) ? config : {}) as Limits;
  return {
    ...{ key, type, retry, timeoutMs, failsFast: type !== 'run' && !retry },
    async run(shared) {
      const { input, parameters } = structuredClone(run.payload) as unknown as WorkflowPayload;
      const results: Row = Object.fromEntries(
        (run.steps ?? []).map((step) => [step.key, structuredClone(step.result)]),
      );
      const context = { ...shared, config, input, parameters, results, now: now() };
      // A class need not extend `Instruction`, so what the contract promises is set here.
      const instance = Object.assign(new Instruction(context as never), {
        config,
        signal: shared.signal,
        services: shared.services,
        context,
      });
      const { result, branch, terminate }: NodeOutcome = (await instance.run()) ?? {};
      const branches = Instruction.branches ?? [];
      if (branch !== undefined && !branches.includes(branch))
        throw new Error(`${key} took the branch ${show(branch)}, and has: ${formatList(branches)}.`);
      if (terminate !== undefined && !['success', 'failure'].includes(terminate))
        throw new Error(`${key} must terminate with success or failure, not ${show(terminate)}.`);
      const [mismatch] = checkResult?.(result) ?? [];
      if (mismatch) throw new Error(`The result${mismatch.path} of ${key} ${mismatch.message}.`);
      return { result, branch, terminate };
    },
  };
}

/** Follows a run's finished nodes through today's graph, to the first that it has not finished. */
export function createRunner(
  { definition, checkInput }: CompiledWorkflow,
  instructions: Instructions,
  now: () => Date,
): Runner {
  const graph = buildGraph(definition);
  const links = new Map(graph.nodes.map((node) => [node.key, node]));
  const nodes = new Map([...eachNode(definition.nodes)].map(([node]) => [node.key, node]));
  const failed = (error: string): Ending => ({ status: 'failed', error, keepsSteps: true });
  let isReady = false;
  return {
    isReady: () => (isReady ||= instructions.unknownIn(definition).length === 0),
    next(run) {
      if (typeof run.payload.refused === 'string') return failed(run.payload.refused);
      const [mismatch] = run.steps ? [] : (checkInput?.(run.payload.input) ?? []);
      if (mismatch) return failed(`The input${mismatch.path} ${mismatch.message}.`);
      let at = graph.start;
      for (const { key, type, branch, terminate, result } of run.steps ?? []) {
        const link = links.get(at ?? '');
        if (link?.key !== key || link.type !== type) {
          return failed(
            `The workflow has changed since this run began at revision ${String(run.payload.revision)}: its finished node ${key} is no longer where it was.`,
          );
        }
        if (terminate === 'failure')
          return failed(typeof result === 'string' ? result : `The node ${key} ended the run as a failure.`);
        at = terminate
          ? null
          : branch !== undefined && link.branches && Object.hasOwn(link.branches, branch)
            ? link.branches[branch]!
            : link.next;
      }
      return at === null
        ? { status: 'succeeded', result: run.steps?.at(-1)?.result, keepsSteps: true }
        : buildStep(nodes.get(at)!, instructions, run, now);
    },
  };
}
