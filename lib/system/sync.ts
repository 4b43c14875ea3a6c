import type { CallContext } from '../db/context.js';
import type { Database } from '../db/database.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import type { CheckedObject } from '../schema/object.js';
import { planTable } from '../tables/ddl.js';
import { buildTableSpec } from '../tables/table-spec.js';
import { planMigrations, readVersions } from './format.js';
import { hasCaptureTriggers, planCapture, requireCapture } from './capture.js';
import { findGaps } from './gaps.js';
import { whileSyncing } from './named-lock.js';
import { planIndexNotes } from './own-indexes.js';
import {
  createAnnouncer,
  describeStatements,
  toSql,
  type Placeholder,
  type PlannedStatement,
  type TableChange,
} from './planned-statements.js';
import { findStanding } from './synced-definitions.js';
import { planMarkRemoval } from './trigger-bypass.js';
import { planTriggers } from './triggers.js';

export type { PlannedStatement, TableChange };

export interface SyncOptions {
  /** Whether the database enforces the machines too. Left out, it stays as the last sync had it. */
  readonly triggers?: boolean;
  /** Whether the database reports the writes of guarded drivers. Left out, it stays as it is. */
  readonly capture?: boolean;
  /** Lets definitions that others have since replaced put their own triggers back, as `writegate migrate` does. */
  readonly replaceNewer?: boolean;
  /** Gives the statements without running them. */
  readonly dryRun?: boolean;
  /** Is told what is about to be done to tables that exist, and is awaited. If it throws, that is not done. */
  readonly beforeChanges?: (changes: TableChange[]) => unknown;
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
  const { capture, dryRun, beforeChanges } = options;
  if (capture === true) requireCapture(database);
  if (dryRun) {
    return database.read(ctx, async (unit) => {
      await logGaps(database, unit, objects, logger);
      return (await planWithoutRunning(database, unit, objects, options, logger)).map(toSql);
    });
  }
  try {
    return await database.write(ctx, (unit) => {
      assertCanRunDdl(unit);
      return whileSyncing(unit, async () => {
        await logGaps(database, unit, objects, logger);
        const outdated = new Set<CheckedObject>();
        const announce = beforeChanges && createAnnouncer(unit, beforeChanges);
        const first = await planTables(database, unit, objects, options, outdated, logger);
        await announce?.(first);
        await apply(unit, first);
        // This is planned from the tables as the first plan leaves them.
        const last = (await planCapture(database, unit, objects, capture, outdated)).map(toSql);
        if (last.length === 0) return first;
        await announce?.(last);
        await apply(unit, last);
        return [...first, ...last];
      });
    });
  } finally {
    database.forget();
  }
}

/** What a sync with these options would run, and what each statement would block. It only reads. */
export async function planStatements(
  database: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  options: SyncOptions,
  logger: Logger,
): Promise<PlannedStatement[]> {
  if (options.capture === true) requireCapture(database);
  return describeStatements(unit, await planWithoutRunning(database, unit, objects, options, logger));
}

async function planWithoutRunning(
  database: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  options: SyncOptions,
  logger: Logger,
): Promise<(string | Placeholder)[]> {
  const outdated = new Set<CheckedObject>();
  const first = await planTables(database, unit, objects, options, outdated, logger);
  return [...first, ...(await planCapture(database, unit, objects, options.capture, outdated))];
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
async function planTables(
  database: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  { triggers, replaceNewer }: SyncOptions,
  outdated: Set<CheckedObject>,
  logger: Logger,
): Promise<string[]> {
  const { knex } = database;
  const versions = await unit.run(readVersions(unit));
  const hasOwnTables = versions.format !== undefined;
  const statements = await planMigrations(unit, versions);
  statements.push(...(await planMarkRemoval(unit)));
  for (const object of objects) {
    const spec = buildTableSpec(knex, object, objects);
    const ddl = await planTable(unit, spec);
    statements.push(...ddl, ...planIndexNotes(unit.dialect, spec, ddl));
    const ofTriggers = await planTriggers(unit, knex, object, { wanted: triggers, hasOwnTables });
    const standing = await findStanding(unit, knex, object, ofTriggers.wereOn);
    // A table's first triggers replace none. But those that newer definitions have switched off stay off.
    const getsFirstTriggers = ofTriggers.areOn && !standing.hasHadTriggers;
    const isOutdated = standing.isOlder && !getsFirstTriggers;
    if (
      isOutdated &&
      (ofTriggers.statements.length > 0 || (await hasCaptureTriggers(database, unit, object)))
    ) {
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

async function apply(unit: UnitOfWork, statements: readonly string[]): Promise<void> {
  for (const sql of statements) await unit.query(sql, undefined, false);
  // The next process to get the lock must see the rows that were written after the last DDL statement.
  if (unit.dialect.ddlCommits) await unit.query('commit');
}
