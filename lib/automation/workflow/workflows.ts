// `engine.workflows`.
import type { Context } from '../../db/context.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { assertMayActForAll } from '../../pipeline/actor-scopes.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { lookUp } from '../../schema/look-up.js';
import type { RunTable } from '../../system/runs.js';
import type { RunQueue } from '../runs/queue.js';
import { assertNoProblems } from '../runs/shapes.js';
import type { InstructionClass } from './definition.js';
import { buildGraph, type WorkflowGraph } from './graph.js';
import type { InstructionRegistry } from './registry.js';
import { checkSettings, readSettings, storeSettings, type WorkflowSettings } from './settings.js';
import { checkTriggerOptions, triggerWorkflow, type Triggered, type TriggerOptions } from './trigger.js';
import type { CompiledWorkflow } from './workflow.js';

export interface WorkflowState extends WorkflowSettings {
  key: string;
  title: string;
  revision: string;
  graph: WorkflowGraph;
}

export interface Workflows {
  trigger(key: string, input?: unknown, options?: TriggerOptions): Promise<Triggered>;
  /** Adds a type of node. Lint knows only those in the config's `instructions`. */
  registerInstruction(instruction: InstructionClass): void;
  list(): Promise<WorkflowState[]>;
  /** Switches a workflow on or off, or changes some of its parameters, for every process. */
  configure(key: string, settings: Partial<WorkflowSettings>, ctx?: Context): Promise<WorkflowState>;
}

async function readState(unit: UnitOfWork, workflow: CompiledWorkflow): Promise<WorkflowState> {
  const { definition, revision } = workflow;
  const { key, title = key } = definition;
  const { enabled, parameters } = await unit.run(readSettings(workflow));
  return { key, title, revision, enabled, parameters, graph: buildGraph(definition) };
}

export function createWorkflows(
  core: EngineCore,
  queue: RunQueue,
  runs: RunTable,
  workflows: ReadonlyMap<string, CompiledWorkflow>,
  instructions: InstructionRegistry,
): Workflows {
  return {
    async trigger(key, input = {}, given) {
      const options = checkTriggerOptions(given);
      const workflow = workflows.get(key);
      if (!workflow) return { status: 'skipped', reason: 'not-found' };
      assertNoProblems(`the workflow ${key}`, instructions.unknownIn(workflow.definition));
      return triggerWorkflow(core, queue, runs, workflow, input, options);
    },

    registerInstruction(instruction) {
      const definitions = [...workflows.values()].map(({ definition }) => definition);
      instructions.register(instruction, definitions);
    },

    list: () =>
      core.readOwn(async (unit) => {
        const states: WorkflowState[] = [];
        for (const workflow of workflows.values()) states.push(await readState(unit, workflow));
        return states;
      }),

    async configure(key, given, context) {
      const ctx = core.contexts.resolve(context);
      assertMayActForAll(core, ctx.actor, 'configure a workflow');
      const workflow = lookUp(workflows, 'workflow', key);
      const settings = checkSettings(workflow, given);
      return core.writeOwn(async (unit) => {
        await storeSettings(unit, workflow, settings);
        return readState(unit, workflow);
      }, ctx);
    },
  };
}
