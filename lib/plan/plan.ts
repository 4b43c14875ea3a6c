// Says what today's definitions would do to a database, before it is migrated. Nothing here writes or locks.
import type { Project } from '../automation/project.js';
import type { CallContext } from '../db/context.js';
import { Database } from '../db/database.js';
import { openStandIn } from '../db/open-database.js';
import { assertMayActForAll } from '../pipeline/actor-scopes.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { LIMIT_OPTION, toJudgingContext } from '../records/stored-rows.js';
import { Is, optionsChecker } from '../schema/options.js';
import { planStatements, type PlannedStatement, type SyncOptions } from '../system/sync.js';
import { findConstraintHarm } from './constraints.js';
import type { Findings } from './harm.js';
import { planObject, type ObjectPlan } from './object-plan.js';
import { findOrphanedWork } from './orphaned-work.js';

export interface PlanOptions extends Pick<SyncOptions, 'triggers' | 'capture'> {
  /** How many refused rows to list for each object. The default is 100; all are counted. */
  readonly limit?: number;
  readonly onProgress?: (object: string, rows: number) => void;
}

export interface PlanReport extends Findings {
  /** What `writegate migrate` would run. */
  statements: PlannedStatement[];
  objects: ObjectPlan[];
}

const checkPlanOptions = optionsChecker<PlanOptions>('the options', {
  triggers: Is.flag,
  capture: Is.flag,
  limit: LIMIT_OPTION,
  onProgress: Is.callback,
});

export async function plan(core: EngineCore, project: Project, given?: PlanOptions): Promise<PlanReport> {
  const options = checkPlanOptions(given);
  const caller = core.contexts.resolve();
  // A migration is for all tenants at once, and so is its plan.
  if (caller.actor) assertMayActForAll(core, caller.actor, 'make a plan');
  const standIn = openStandIn(core.database.knex);
  try {
    return await buildReport(core.preview(standIn && new Database(standIn.knex)), project, caller, options);
  } finally {
    await standIn?.close();
  }
}

async function buildReport(
  core: EngineCore,
  project: Project,
  caller: CallContext,
  options: PlanOptions,
): Promise<PlanReport> {
  const { database } = core;
  const { triggers, capture } = options;
  const ctx = toJudgingContext(caller, undefined);
  const objects = [...core.objects.values()].map(({ compiled }) => compiled.object);
  const asMigrate = { triggers, capture, replaceNewer: true };
  const statements = await database.read(ctx, (unit) =>
    planStatements(database, unit, objects, asMigrate, core.logger),
  );
  const report: PlanReport = { statements, objects: [], harm: [], warnings: [] };
  for (const { name } of objects) {
    const planned = await planObject(core, name, ctx, options);
    report.objects.push(planned.plan);
    report.harm.push(...planned.findings.flatMap(({ harm }) => harm));
    report.warnings.push(...planned.findings.flatMap(({ warnings }) => warnings));
  }
  report.harm.push(...(await database.read(ctx, (unit) => findConstraintHarm(database, unit, objects))));
  report.harm.push(...(await database.read(ctx, (unit) => findOrphanedWork(unit, project))));
  return report;
}
