import type { Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Context } from '../../db/context.js';
import { newId } from '../../pipeline/ids.js';
import { isStorableText } from '../../rules/json-value.js';
import { SchemaError, WritegateError } from '../../schema/errors.js';
import { lookUp } from '../../schema/look-up.js';
import { checkOptions, invalidInput } from '../../schema/options.js';
import { isRow, type Row } from '../../schema/row.js';
import { didYouMean, show } from '../../schema/wording.js';
import { changeSetting, readSetting } from '../../system/settings.js';
import type { CompiledWorkflow, Project } from '../project.js';
import { addChangeTrigger } from '../runs/change-triggers.js';
import { errorText } from '../runs/execute.js';
import { checkInput } from '../runs/input.js';
import { CHAIN_TOO_DEEP, DEEPEST_CHAIN, type NewRun, type RunQueue } from '../runs/queue.js';
import { findRun } from '../runs/runs.js';
import type { InstructionClass } from './definition.js';
import { buildGraph, type WorkflowGraph } from './graph.js';
import { createRunner, hashRevision, type WorkflowPayload } from './runner.js';

export interface TriggerOptions extends Pick<Context, 'trx'> {
  /** One workflow makes one run for each key. The default is a random one. */
  readonly eventKey?: string;
  /** The default, inside a handler, is that handler's run. */
  readonly parentRunId?: string;
}

/** `accepted` says that the run is queued, not that it has succeeded. */
export type Triggered =
  { status: 'accepted'; eventKey: string } | { status: 'skipped'; reason: 'not-found' | 'disabled' };

export interface WorkflowSettings {
  enabled: boolean;
  parameters: Row;
}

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
  configure(key: string, settings: Partial<WorkflowSettings>): Promise<WorkflowState>;
}

function* readSettings({ definition }: CompiledWorkflow): Steps<WorkflowSettings> {
  const stored: Partial<WorkflowSettings> | undefined = yield* readSetting(`workflow ${definition.key}`);
  return {
    enabled: stored?.enabled ?? true,
    parameters: { ...definition.parameters, ...stored?.parameters },
  };
}

function checkedInput({ definition, checkInput: findMismatches }: CompiledWorkflow, given: unknown): Row {
  const input = checkInput(given);
  const fields = (findMismatches?.(input) ?? []).map(({ path, message }) => ({
    field: path.slice(1) || '_record',
    code: 'invalid_input',
    message: `The input${path} ${message}.`,
  }));
  if (fields.length > 0)
    throw new WritegateError(
      'INVALID_INPUT',
      `${definition.key}: ${fields.map(({ message }) => message).join(' ')}`,
      { fields },
    );
  return input as Row;
}

const sortOf = (value: unknown): string => Object.prototype.toString.call(value);

function checkedSettings({ definition }: CompiledWorkflow, settings: unknown): Partial<WorkflowSettings> {
  const { enabled, parameters = {}, ...rest } = isRow(settings) ? settings : { invalid: true };
  if (Object.keys(rest).length > 0 || typeof (enabled ?? true) !== 'boolean' || !isRow(parameters)) {
    throw invalidInput('The settings must be { enabled, parameters }: true or false, and an object.');
  }
  const defaults = definition.parameters ?? {};
  for (const [name, value] of Object.entries(parameters)) {
    if (!Object.hasOwn(defaults, name))
      throw invalidInput(
        `${show(name)} is not a parameter of ${definition.key}.${didYouMean(name, Object.keys(defaults))}`,
      );
    if (defaults[name] != null && sortOf(value) !== sortOf(defaults[name]))
      throw invalidInput(
        `The parameter ${name} must be like its default, ${show(defaults[name])}, and not ${show(value)}.`,
      );
  }
  return { enabled: enabled as boolean | undefined, parameters: checkInput(parameters) as Row };
}

/** Joins a project's workflows to the write path and the worker. */
export function installWorkflows(queue: RunQueue, { workflows, instructions }: Project): Workflows {
  const { core } = queue;
  const revisions = new Map([...workflows].map(([key, { definition }]) => [key, hashRevision(definition)]));
  const newRun = (key: string, input: Row, parameters: Row, refused?: string): NewRun => ({
    error: refused,
    handler: `workflow ${key}`,
    payload: { input, parameters, revision: revisions.get(key)!, refused } satisfies WorkflowPayload,
  });
  const readState = async (unit: UnitOfWork, workflow: CompiledWorkflow): Promise<WorkflowState> => {
    const { key, title = key } = workflow.definition;
    return {
      key,
      title,
      revision: revisions.get(key)!,
      ...(await unit.run(readSettings(workflow))),
      graph: buildGraph(workflow.definition),
    };
  };

  for (const [key, workflow] of workflows) {
    const { definition, trigger } = workflow;
    queue.runners.set(
      `workflow ${key}`,
      createRunner(workflow, instructions, () => core.now()),
    );
    if (!trigger) continue;
    addChangeTrigger(queue, trigger, function* ({ compiled }) {
      const { enabled, parameters } = yield* readSettings(workflow);
      if (!enabled) return undefined;
      return ({ event, record, previous }) => {
        try {
          const given = definition.on!.input
            ? definition.on!.input({ ...record }, previous && { ...previous })
            : { object: trigger.object, event, id: record[compiled.key] };
          return newRun(key, checkedInput(workflow, given), parameters);
        } catch (error) {
          return newRun(key, {}, parameters, errorText(error));
        }
      };
    });
  }

  return {
    async trigger(key, given = {}, options) {
      const {
        eventKey = newId(),
        parentRunId,
        ...ctx
      } = checkOptions(options, ['eventKey', 'parentRunId', 'trx']);
      const workflow = workflows.get(key);
      if (!workflow) return { status: 'skipped', reason: 'not-found' };
      const unknown = instructions.unknownIn(workflow.definition);
      if (unknown.length > 0) throw new SchemaError(`the workflow ${key}`, unknown);
      if (
        typeof eventKey !== 'string' ||
        eventKey === '' ||
        eventKey.length > 255 ||
        !isStorableText(eventKey)
      ) {
        throw invalidInput(`eventKey must be text of 1 to 255 characters, not ${show(eventKey)}.`);
      }
      return core.writeOwn(async (unit): Promise<Triggered> => {
        await unit.ensureOpen();
        const { enabled, parameters } = await unit.run(readSettings(workflow));
        if (!enabled) return { status: 'skipped', reason: 'disabled' };
        const input = checkedInput(workflow, given);
        const parent =
          parentRunId === undefined ? undefined : await findRun(queue, unit, parentRunId, 'none');
        if (parentRunId !== undefined && !parent)
          throw new WritegateError('PARENT_RUN_NOT_FOUND', `There is no run ${show(parentRunId)}.`, {
            parentRunId,
          });
        const cause = parent ? { runId: parent.id, depth: parent.depth } : core.contexts.resolve().cause;
        if (cause && cause.depth >= DEEPEST_CHAIN)
          throw new WritegateError('STACK_LIMIT_EXCEEDED', `${key}: ${CHAIN_TOO_DEEP}`, {
            limit: DEEPEST_CHAIN,
          });
        const run = queue.draft({ ...newRun(key, input, parameters), eventKey }, cause, core.now());
        await queue.table.addOnce(unit, run);
        queue.announce(unit, [run]);
        return { status: 'accepted', eventKey };
      }, core.contexts.resolve(ctx));
    },
    registerInstruction(instruction) {
      instructions.register(instruction);
      for (const [key, { definition }] of workflows) {
        const problems = instructions.problemsIn(definition);
        if (problems.length === 0) continue;
        instructions.known.delete(instruction.type);
        throw new SchemaError(`the workflow ${key}`, problems);
      }
    },
    list: () =>
      core.readOwn(async (unit) => {
        const states: WorkflowState[] = [];
        for (const workflow of workflows.values()) states.push(await readState(unit, workflow));
        return states;
      }),
    async configure(key, given) {
      const workflow = lookUp(workflows, 'workflow', key);
      const { enabled, parameters } = checkedSettings(workflow, given);
      return core.writeOwn(async (unit) => {
        await changeSetting(unit, `workflow ${key}`, (stored) => ({
          enabled: enabled ?? stored.enabled,
          parameters: { ...(stored.parameters as Row), ...parameters },
        }));
        return readState(unit, workflow);
      });
    },
  };
}
