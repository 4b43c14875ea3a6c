// Puts a project's effects, lifecycles and workflows together. Their part in writes needs no engine, so it is
// declared first and the engine's core is built with it. All that makes calls of its own is built on that core.
import type { Database } from '../db/database.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { UserScope } from '../db/scope.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectExtension } from '../pipeline/registered-object.js';
import type { Logger } from '../schema/logger.js';
import { invalidInput } from '../schema/options.js';
import { RunTable } from '../system/runs.js';
import { createEffectExtension, createEffectRunner, effectHandler } from './effects/effects.js';
import type { CallbackHost } from './lifecycle/callbacks.js';
import { EffectContinuer } from './lifecycle/continuer.js';
import { createLifecycleExtension } from './lifecycle/extension.js';
import { CompiledLifecycle } from './lifecycle/lifecycle.js';
import { createLifecycles, type Lifecycles } from './lifecycle/lifecycles.js';
import { LifecycleTimer } from './lifecycle/timers.js';
import type { Project } from './project.js';
import { Announcer, type Dispatcher } from './runs/announcer.js';
import { Continuations } from './runs/continuations.js';
import { Executor, type SharedContext } from './runs/executor.js';
import { PendingTransitions } from './runs/pending.js';
import { RunQueue } from './runs/queue.js';
import { QuietLog } from './runs/quiet-log.js';
import { Recovery } from './runs/recovery.js';
import type { Runner, Runners } from './runs/runner.js';
import { createRuns, type Runs } from './runs/runs.js';
import { Settler } from './runs/settle.js';
import { Tenants } from './runs/tenants.js';
import type { WorkerOptions } from './runs/worker-options.js';
import { Worker } from './runs/worker.js';
import { createWorkflowExtension } from './workflow/extension.js';
import { WorkflowRunner } from './workflow/runner.js';
import { workflowHandler } from './workflow/workflow.js';
import { createWorkflows, type Workflows } from './workflow/workflows.js';

export interface AutomationOptions extends CallbackHost {
  readonly dialect: Dialect;
  readonly logger: Required<Logger>;
  readonly dispatcher: Dispatcher | undefined;
  /** Whether the engine has the `scope` option. */
  readonly hasScope: boolean;
  /** Gives the present if the engine has a clock of its own, and null to go by the database's. */
  readonly ownTime: () => number | null;
}

export interface AutomationApi {
  readonly lifecycles: Lifecycles;
  readonly workflows: Workflows;
  readonly runs: Runs;
  readonly worker: (options?: WorkerOptions) => Worker;
}

export class Automation {
  private readonly table: RunTable;
  private readonly announcer: Announcer;
  private readonly queue: RunQueue;
  private readonly lifecycles = new Map<string, CompiledLifecycle>();
  private readonly hasScope: boolean;
  private readonly activeWorkers = new Set<Worker>();

  constructor(
    private readonly project: Project,
    { dialect, logger, dispatcher, ownTime, hasScope, ...host }: AutomationOptions,
  ) {
    this.table = new RunTable(dialect, ownTime);
    this.announcer = new Announcer(dispatcher, logger);
    this.queue = new RunQueue(this.table, this.announcer, logger, hasScope);
    this.hasScope = hasScope;
    for (const [name, definition] of project.lifecycles) {
      this.lifecycles.set(name, new CompiledLifecycle(definition, project.effects.values(), host));
    }
  }

  /** In the order in which one write queues their runs. */
  listExtensions(): ObjectExtension[] {
    const { project, queue, table } = this;
    const extensions: ObjectExtension[] = [];
    for (const { definition, trigger } of project.effects.values()) {
      if (!trigger) continue;
      extensions.push({
        object: trigger.object,
        extension: createEffectExtension(definition, trigger, queue),
      });
    }
    for (const lifecycle of this.lifecycles.values()) {
      extensions.push({
        object: lifecycle.object,
        extension: createLifecycleExtension(lifecycle, project.effects, queue, table),
      });
    }
    for (const workflow of project.workflows.values()) {
      const { trigger } = workflow;
      if (!trigger) continue;
      extensions.push({
        object: trigger.object,
        extension: createWorkflowExtension(workflow, trigger, queue),
      });
    }
    return this.hasScope ? [...extensions, ...this.listDetachers(extensions)] : extensions;
  }

  /** Whoever comes to use a deleted record's key must not reach its runs. A lifecycle sees to that by itself. */
  private listDetachers(others: readonly ObjectExtension[]): ObjectExtension[] {
    const objects = new Set(others.map(({ object }) => object));
    for (const { object } of this.lifecycles.values()) objects.delete(object);
    return [...objects].map((object) => ({
      object,
      extension: { onDelete: (keys, { table }) => this.table.detach(table, keys.map(String)) },
    }));
  }

  createApi(core: EngineCore, getSharedContext: () => SharedContext): AutomationApi {
    const { project, lifecycles, table, announcer, queue, activeWorkers } = this;
    const runners = this.createRunners(core);
    const log = new QuietLog(core.logger);
    const timers = this.createTimers(core, log);
    const timerHandlers = [...timers.keys()];
    const tenants = new Tenants(core);
    const afterEffect = new EffectContinuer(core, log, lifecycles);
    const continuations = new Continuations(
      core,
      table,
      tenants,
      ({ handler }) => timers.get(handler) ?? afterEffect,
    );
    const settler = new Settler(table, announcer, () => core.now());
    const executor = new Executor(core, table, tenants, runners, getSharedContext);
    const recovery = new Recovery(core, table, announcer, settler, runners);
    const pending = new PendingTransitions(core, table, continuations, () => [
      ...executor.handlers,
      ...timerHandlers,
    ]);
    const sweepTasks = {
      standing: [...recovery.listTasks(), ...[...timers.values()].map(({ task }) => task)],
      findOthers: () => pending.findTasks(),
    };
    const workerParts = {
      core,
      table,
      announcer,
      settler,
      executor,
      continuations,
      sweepTasks,
      log,
      activeWorkers,
    };
    return {
      lifecycles: createLifecycles(core, table, lifecycles, [...timers.values()]),
      workflows: createWorkflows(core, queue, table, project.workflows, project.instructions),
      runs: createRuns(core, table, settler, runners, continuations, timerHandlers),
      worker: (options) => new Worker(workerParts, options),
    };
  }

  /** Stops every worker that is at work, and waits for the runs that are under way. */
  async stopWorkers(database: Database): Promise<void> {
    if (database.ambientScope() instanceof UserScope) {
      throw invalidInput(
        'close cannot be awaited inside a transaction, since it would wait for that to end.',
      );
    }
    await Promise.all([...this.activeWorkers].map((worker) => worker.stop()));
  }

  private createTimers(core: EngineCore, log: QuietLog): ReadonlyMap<string, LifecycleTimer> {
    const timers = new Map<string, LifecycleTimer>();
    for (const lifecycle of this.lifecycles.values()) {
      for (const [name, definition] of Object.entries(lifecycle.definition.triggers ?? {})) {
        const timer = new LifecycleTimer(core, this.table, log, lifecycle, name, definition);
        timers.set(timer.handler, timer);
      }
    }
    return timers;
  }

  private createRunners(core: EngineCore): Runners {
    const { effects, workflows, instructions } = this.project;
    const fields = [...this.project.objects.values()].flatMap((object) => [
      ...object.fields.values(),
      ...object.computed.values(),
    ]);
    const exactFields = fields.filter(({ kind }) => kind === 'decimal').map(({ name }) => name);
    const runners = new Map<string, Runner>();
    for (const [name, { definition }] of effects) {
      runners.set(effectHandler(name), createEffectRunner(definition));
    }
    for (const [key, workflow] of workflows) {
      runners.set(
        workflowHandler(key),
        new WorkflowRunner(workflow, instructions, () => core.now(), exactFields),
      );
    }
    return runners;
  }
}
