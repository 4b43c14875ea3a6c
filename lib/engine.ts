import type { Knex } from 'knex';
import { createKnexGuard } from './adapters/knex/guard.js';
import { Automation } from './automation/automation.js';
import type { Services } from './automation/runs/definition.js';
import type { Lifecycle } from './automation/lifecycle/definition.js';
import type { Lifecycles } from './automation/lifecycle/lifecycles.js';
import { Project, type Definitions } from './automation/project.js';
import type { Dispatcher } from './automation/runs/announcer.js';
import type { Runs } from './automation/runs/runs.js';
import type { WorkerOptions } from './automation/runs/worker-options.js';
import type { Worker } from './automation/runs/worker.js';
import type { Workflows } from './automation/workflow/workflows.js';
import type { Context } from './db/context.js';
import { Database } from './db/database.js';
import { chooseDatabase, type DatabaseOption } from './db/open-database.js';
import { erase, type EraseReport } from './load/erase.js';
import { createImports, type Imports } from './load/imports.js';
import { seed, type SeedOptions, type SeedReport } from './load/seed.js';
import { assertMayActForAll } from './pipeline/actor-scopes.js';
import { SHORT_PATHS, type ShortPath } from './pipeline/choose-way.js';
import { coresByEngine, EngineCore } from './pipeline/engine-core.js';
import { publishRefusal } from './pipeline/refusal-channel.js';
import { registerObjects } from './pipeline/register-objects.js';
import { RowScopes, type ScopeOption } from './pipeline/row-scope.js';
import { plan, type PlanOptions, type PlanReport } from './plan/plan.js';
import { audit, type AuditOptions, type AuditReport } from './records/audit.js';
import { createRecords, type Records } from './records/records.js';
import { renameState, type RenameOptions, type RenameReport } from './records/rename-state.js';
import { SYSTEM_ACTOR } from './schema/actor.js';
import { ValidationError } from './schema/errors.js';
import { safeLogger, type Logger } from './schema/logger.js';
import type { CheckedObject, ObjectDefinition } from './schema/object.js';
import { Is, optionsChecker, type OptionTypes } from './schema/options.js';
import type { Key } from './schema/row.js';
import type { State } from './schema/rule.js';
import type { SeedDataset } from './schema/seed.js';
import { sync, type SyncOptions } from './system/sync.js';

declare module './automation/runs/definition.js' {
  interface RunContext {
    /** Its writes are the system's unless they name an actor, and carry this run as their cause. */
    readonly engine: Engine;
  }
}

export interface EngineOptions<
  O extends ObjectDefinition = ObjectDefinition,
  L extends Lifecycle = Lifecycle,
> extends Definitions {
  /** A SQLite file, a `postgres://` or `mysql://` URL, or a knex config. The engine opens a pool of its own. */
  readonly database?: DatabaseOption;
  /** In place of `database`: an instance whose pool the engine shares, and never ends. */
  readonly knex?: Knex;
  readonly objects: readonly O[];
  readonly lifecycles?: readonly L[];
  /** Limits each call to the records that have some values, such as those of its actor's tenant. */
  readonly scope?: ScopeOption;
  /** Given to every callback, effect and workflow node. */
  readonly services?: Services;
  readonly logger?: Logger;
  /** Gives the present, for stamps, rules, timers and retries. Leases go by the database's clock. */
  readonly clock?: () => Date | number;
  readonly dispatcher?: Dispatcher;
  /** Whether PostgreSQL keeps statements by name. By default it does, except behind a pooler. */
  readonly preparedStatements?: boolean;
}

export interface Engine<
  O extends ObjectDefinition = ObjectDefinition,
  L extends Lifecycle = Lifecycle,
> extends Records<O> {
  /** The registered objects, with what their lifecycles add. */
  readonly objects: readonly CheckedObject[];
  readonly logger: Required<Logger>;
  /** Creates missing tables, columns and indexes, and gives the statements that it ran. */
  sync(options?: SyncOptions): Promise<string[]>;
  /** Reports what a sync would run, how the machines have changed, and the harm to what is stored. It only reads. */
  plan(options?: PlanOptions): Promise<PlanReport>;
  /** A knex instance on the same pool, whose writes to registered tables are checked. */
  guard(ctx?: Context): Knex;
  /** Reports the stored rows that today's schema would refuse. */
  audit(object: O['name'], options?: AuditOptions): Promise<AuditReport>;
  /** Gives a state's records its new name, in batches. Their timers, versions and audit values stay, and no effect runs. */
  renameState(
    object: O['name'],
    field: string,
    from: State,
    to: State,
    options?: RenameOptions,
  ): Promise<RenameReport>;
  /** Loads datasets in one transaction. A replay touches only what has changed in them. */
  seed(datasets: readonly SeedDataset[], options?: SeedOptions): Promise<SeedReport>;
  /** Removes a record's values from Writegate's own tables, and cancels its unfinished runs. Its row and its moves stay. */
  erase(object: O['name'], id: Key, ctx?: Context): Promise<EraseReport>;
  readonly imports: Imports<O['name']>;
  readonly lifecycles: Lifecycles<L>;
  readonly workflows: Workflows;
  readonly runs: Runs;
  worker(options?: WorkerOptions): Worker;
  /** Stops the engine's workers, waits for their runs and for its imports, and ends the pool if the engine opened it. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export const ENGINE_OPTIONS: OptionTypes<Omit<EngineOptions, 'knex'>> = {
  database: Is.anything,
  // The project checks these, since lint loads them without an engine.
  objects: Is.anything,
  lifecycles: Is.anything,
  effects: Is.anything,
  workflows: Is.anything,
  instructions: Is.anything,
  scope: Is.callback,
  services: Is.anything,
  logger: Is.logger,
  clock: Is.callback,
  dispatcher: {
    expected: 'an object with a dispatch function',
    accepts: (value) => typeof (value as Partial<Dispatcher> | null)?.dispatch === 'function',
  },
  preparedStatements: Is.flag,
};

const checkEngineOptions = optionsChecker<EngineOptions>(
  'the options',
  { knex: Is.anything, ...ENGINE_OPTIONS },
  'INVALID_CONFIG',
);
const checkSyncOptions = optionsChecker<SyncOptions>('the options', {
  triggers: Is.flag,
  capture: Is.flag,
  replaceNewer: Is.flag,
  dryRun: Is.flag,
  beforeChanges: Is.callback,
});

/** A load of seeds spans several objects, so it does not pass `EngineCore.write`, which publishes other refusals. */
function failSeed(error: unknown, options: SeedOptions | undefined): never {
  if (error instanceof ValidationError) {
    publishRefusal(error.object, { actor: SYSTEM_ACTOR, source: 'seed', isDryRun: options?.dryRun }, error);
  }
  throw error;
}

/** Binds definitions to a database. It connects when it is first used. */
export function createEngine<const O extends ObjectDefinition, L extends Lifecycle = never>(
  options: EngineOptions<O, L>,
): Engine<O, L> {
  return buildEngine(options, SHORT_PATHS);
}

/** An engine that takes only some of the short paths. It is for specs and benchmarks, and is not exported to users. */
export function buildEngine<const O extends ObjectDefinition, L extends Lifecycle = never>(
  options: EngineOptions<O, L>,
  shortPaths: readonly ShortPath[],
): Engine<O, L> {
  // The checker takes undefined for no options, but an engine must have some.
  checkEngineOptions(options ?? null);
  const { services = {}, clock, dispatcher, preparedStatements } = options;
  const logger = safeLogger(options.logger);
  const project = new Project(options);
  const opened = chooseDatabase(options);
  const database = new Database(opened.knex, preparedStatements);
  // The user's code is called by the engine and calls it back, so some functions here name what is built below them.
  const automation: Automation = new Automation(project, {
    dialect: database.dialect,
    logger,
    dispatcher,
    services,
    hasScope: options.scope !== undefined,
    ownTime: () => (clock === undefined ? null : core.now().getTime()),
    guardTransaction: (trx) => guardTransaction(trx),
  });
  const registered = registerObjects(project.objects, automation.listExtensions());
  const scopes = options.scope && new RowScopes(options.scope);
  const core = new EngineCore(database, registered, clock ?? Date.now, logger, new Set(shortPaths), scopes);
  const { guard, transaction, guardTransaction } = createKnexGuard(core);
  const objects = [...project.objects.values()].map(({ object }) => object);
  const runningImports = new Set<Promise<unknown>>();
  const close = async (): Promise<void> => {
    await automation.stopWorkers(database);
    await Promise.allSettled(runningImports);
    await opened.close();
  };

  const engine: Engine = {
    ...createRecords(core),
    ...automation.createApi(core, () => ({ services, engine })),
    objects,
    logger,
    sync: async (given) =>
      sync(database, core.contexts.resolve(), objects, checkSyncOptions(given), core.logger),
    plan: (given) => plan(core, project, given),
    guard,
    transaction,
    audit: (object, given) => audit(core, object, given),
    renameState: (object, field, from, to, given) => renameState(core, { object, field, from, to }, given),
    async seed(datasets, given) {
      // Seeds are written as the system, which must be no way out of the caller's scope.
      const caller = core.contexts.resolve({ trx: given?.trx }).actor;
      if (caller) assertMayActForAll(core, caller, 'load seeds');
      return seed(core, datasets, given).catch((error: unknown) => failSeed(error, given));
    },
    erase: (object, id, ctx) => erase(core, object, id, ctx),
    imports: createImports(core, runningImports),
    close,
    [Symbol.asyncDispose]: close,
  };
  coresByEngine.set(engine, core);
  return engine as unknown as Engine<O, L>;
}
