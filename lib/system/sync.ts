import type { CallContext } from '../db/context.js';
import type { Database } from '../db/database.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import type { CheckedObject } from '../schema/object.js';
import { planTable } from '../tables/ddl.js';
import { buildTableSpec } from '../tables/table-spec.js';
import { planMigrations, readVersions } from './format.js';
import { planCapture, requireCapture } from './capture.js';
import { findGaps } from './gaps.js';
import { whileSyncing } from './named-lock.js';
import { findStanding } from './synced-definitions.js';
import { planMarkRemoval } from './trigger-bypass.js';
import { planTriggers } from './triggers.js';

export interface SyncOptions {
  /** Whether the database enforces the machines too. Left out, it stays as the last sync had it. */
  readonly triggers?: boolean;
  /** Whether the database reports the writes of guarded drivers. Left out, it stays as it is. */
  readonly capture?: boolean;
  /** Lets definitions that others have since replaced put their own triggers back, as `writegate migrate` does. */
  readonly replaceNewer?: boolean;
  /** Gives the statements without running them. */
  readonly dryRun?: boolean;
}

const KEEPS_NEWER =
  'its triggers were made from newer definitions than these, and stay as they are. To go back to these, run `writegate migrate`.';
const REPLACES_NEWER = 'its triggers were made from newer definitions than these, and this replaces them.';

/** Creates what the database lacks, and gives the statements that did it. */
export async function sync(
  database: Database,
  ctx: CallContext,
  objects: readonly CheckedObject[],
  options: SyncOptions,
  logger: Logger,
): Promise<string[]> {
  const { capture, dryRun } = options;
  const outdated = new Set<CheckedObject>();
  const plan = async (unit: UnitOfWork): Promise<string[]> => {
    await logGaps(database, unit, objects, logger);
    return planSync(database, unit, objects, options, outdated, logger);
  };
  // This is planned from the tables as the first plan leaves them.
  const planLast = (unit: UnitOfWork): Promise<string[]> =>
    planCapture(database, unit, objects, capture, outdated);
  if (capture === true) requireCapture(database);
  if (dryRun) return database.read(ctx, async (unit) => [...(await plan(unit)), ...(await planLast(unit))]);
  try {
    return await database.write(ctx, (unit) => {
      assertCanRunDdl(unit);
      return whileSyncing(unit, async () => {
        const first = await apply(unit, await plan(unit));
        const last = await planLast(unit);
        return last.length > 0 ? [...first, ...(await apply(unit, last))] : first;
      });
    });
  } finally {
    database.forget();
  }
}

async function logGaps(
  { knex }: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  logger: Logger,
): Promise<void> {
  for (const object of objects) {
    for (const gap of await findGaps(unit, knex, object, objects))
      logger.warn(`${object.name}: ${gap}`, { object: object.name });
  }
}

/** Adds to `outdated` each object whose triggers were made from newer definitions, and stay as they are. */
async function planSync(
  { knex }: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  { triggers, replaceNewer }: SyncOptions,
  outdated: Set<CheckedObject>,
  logger: Logger,
): Promise<string[]> {
  const versions = await unit.run(readVersions(unit));
  const hasOwnTables = versions.format !== undefined;
  const statements = await planMigrations(unit, versions);
  statements.push(...(await planMarkRemoval(unit)));
  for (const object of objects) {
    statements.push(...(await planTable(unit, buildTableSpec(knex, object, objects))));
    const standing = await findStanding(unit, knex, object);
    const ofTriggers = await planTriggers(unit, knex, object, { wanted: triggers, hasOwnTables });
    // Triggers that are switched on now replace none.
    const isOutdated = standing.isOlder && !ofTriggers.switchesOn;
    if (isOutdated && ofTriggers.statements.length > 0) {
      logger.warn(`${object.name}: ${replaceNewer ? REPLACES_NEWER : KEEPS_NEWER}`, { object: object.name });
    }
    if (isOutdated && !replaceNewer) outdated.add(object);
    else statements.push(...ofTriggers.statements, ...standing.statements);
  }
  return statements;
}

function assertCanRunDdl(unit: UnitOfWork): void {
  if (!unit.isJoined || !unit.dialect.ddlCommits) return;
  throw new WritegateError(
    'INVALID_INPUT',
    'sync cannot run in a transaction on MySQL, which would commit it.',
  );
}

async function apply(unit: UnitOfWork, statements: string[]): Promise<string[]> {
  for (const sql of statements) await unit.query(sql, undefined, false);
  // The next process to get the lock must see the rows that were written after the last DDL statement.
  if (unit.dialect.ddlCommits) await unit.query('commit');
  return statements;
}
