import { isRow, type Row } from '../../schema/row.js';
import { formatList, show } from '../../schema/wording.js';
import type { RunRow, StepRecord } from '../../system/run-row.js';
import { isOrdered, type Limits, type RunContext } from '../runs/definition.js';
import type { Ending, Runner, Step } from '../runs/runner.js';
import { eachNode, type NodeOutcome, type WorkflowNode } from './definition.js';
import { buildGraph, type GraphNode } from './graph.js';
import { EXACT_FIELDS } from './instructions.js';
import type { InstructionRegistry, KnownInstruction } from './registry.js';
import type { CompiledWorkflow, WorkflowPayload } from './workflow.js';

const failed = (error: string): Ending => ({ status: 'failed', error, keepsSteps: true });
const outdated = (error: string): Ending => ({ ...failed(error), isOutdated: true });

/** Makes each node of a workflow a step of its run. */
export class WorkflowRunner implements Runner {
  readonly isOrdered: boolean;
  private readonly start: string | null;
  private readonly links: ReadonlyMap<string, GraphNode>;
  private readonly nodes: ReadonlyMap<string, WorkflowNode>;
  private knowsAllTypes = false;

  constructor(
    private readonly workflow: CompiledWorkflow,
    private readonly instructions: InstructionRegistry,
    private readonly now: () => Date,
    private readonly exactFields: readonly string[],
  ) {
    const graph = buildGraph(workflow.definition);
    this.isOrdered = isOrdered(workflow.definition);
    this.start = graph.start;
    this.links = new Map(graph.nodes.map((node) => [node.key, node]));
    this.nodes = new Map([...eachNode(workflow.definition.nodes)].map(([node]) => [node.key, node]));
  }

  /** An instruction may be registered after the worker has started. */
  isReady(): boolean {
    this.knowsAllTypes ||= this.instructions.unknownIn(this.workflow.definition).length === 0;
    return this.knowsAllTypes;
  }

  /** Follows a run's finished nodes through today's graph, to the first that it has not finished. */
  next(run: RunRow): Step | Ending {
    const { input, revision, refused } = run.payload as unknown as WorkflowPayload;
    if (typeof refused === 'string') return failed(refused);
    // The schema may have changed since the run was queued.
    const mismatch = run.steps ? undefined : this.workflow.findMismatches?.(input)[0];
    if (mismatch) return outdated(`The input${mismatch.path} ${mismatch.message}.`);

    let at = this.start;
    for (const step of run.steps ?? []) {
      const { key, type, terminate, result } = step;
      const link = at === key ? this.links.get(key) : undefined;
      if (link?.type !== type) {
        const fault = `its finished node ${key} is no longer where it was`;
        return outdated(`The workflow has changed since this run began at revision ${revision}: ${fault}.`);
      }
      if (terminate === 'failure') {
        return failed(typeof result === 'string' ? result : `The node ${key} ended the run as a failure.`);
      }
      at = findFollower(link, step);
    }
    if (at === null) return { status: 'succeeded', result: run.steps?.at(-1)?.result, keepsSteps: true };
    return this.toStep(this.nodes.get(at)!, run);
  }

  private toStep(node: WorkflowNode, run: RunRow): Step {
    const { key, type, config } = node;
    const { retry, timeoutMs }: Limits = isRow(config) ? config : {};
    const failsFast = type !== 'run' && !retry;
    return { key, type, retry, timeoutMs, failsFast, run: (shared) => this.runNode(node, run, shared) };
  }

  private async runNode(node: WorkflowNode, run: RunRow, shared: RunContext): Promise<NodeOutcome> {
    const { key, type, config = {} } = node;
    const instruction = this.instructions.get(type)!;
    // Each try gets copies, so that one which fails halfway changes nothing for the next.
    const { input, parameters } = structuredClone(run.payload) as unknown as WorkflowPayload;
    const results: Row = Object.fromEntries(
      (run.steps ?? []).map((step) => [step.key, structuredClone(step.result)]),
    );
    const context = {
      ...shared,
      config,
      input,
      parameters,
      results,
      now: this.now(),
      [EXACT_FIELDS]: this.exactFields,
    };
    const instance = new instruction.class(context as never);
    // A class need not extend `Instruction`, so what the contract promises is set here.
    Object.assign(instance, { config, signal: shared.signal, services: shared.services, context });
    return checkOutcome(instruction, key, (await instance.run()) ?? {});
  }
}

/** The key of the node that comes after a finished one, or null for the end. */
function findFollower({ next, branches = {} }: GraphNode, { branch, terminate }: StepRecord): string | null {
  if (terminate) return null;
  return branch !== undefined && Object.hasOwn(branches, branch) ? branches[branch]! : next;
}

function checkOutcome(instruction: KnownInstruction, key: string, outcome: NodeOutcome): NodeOutcome {
  const { result, branch, terminate } = outcome;
  const branches = instruction.class.branches ?? [];
  if (branch !== undefined && !branches.includes(branch)) {
    throw new Error(`${key} took the branch ${show(branch)}, and has: ${formatList(branches)}.`);
  }
  if (terminate !== undefined && !['success', 'failure'].includes(terminate)) {
    throw new Error(`${key} must terminate with success or failure, not ${show(terminate)}.`);
  }
  const mismatch = instruction.checkResult?.(result)[0];
  if (mismatch) throw new Error(`The result${mismatch.path} of ${key} ${mismatch.message}.`);
  return { result, branch, terminate };
}
