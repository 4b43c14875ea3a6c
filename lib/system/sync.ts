import type { CallContext } from '../db/context.js';
import type { Database } from '../db/database.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { planTable } from '../tables/ddl.js';
import { buildTableSpec } from '../tables/table-spec.js';
import { planMigrations, readVersions } from './format.js';
import { whileSyncing } from './named-lock.js';
import { planTriggers, type Enforced } from './triggers.js';

export interface SyncOptions {
  /** Whether the database enforces the machines too. Left out, it stays as the last sync had it. */
  readonly triggers?: boolean;
  /** Gives the statements without running them. */
  readonly dryRun?: boolean;
}

const triggerSetting = (object: string): string => `triggers ${object}`;

/** Whether an object's machines were last synced with triggers. */
export async function hasTriggers(unit: UnitOfWork, object: string): Promise<boolean> {
  return (
    (await unit.rows('select 1 from writegate_meta where name = ?', [triggerSetting(object)])).length > 0
  );
}

async function plan(
  database: Database,
  unit: UnitOfWork,
  enforced: readonly Enforced[],
  triggers: boolean | undefined,
): Promise<string[]> {
  const { dialect, knex } = database;
  const versions = await readVersions(unit);
  const objects = enforced.map(({ object }) => object);
  const statements = await planMigrations(unit, versions);
  for (const { object, machines } of enforced) {
    statements.push(...(await planTable(unit, buildTableSpec(knex, object, objects))));
    const had = versions.format !== undefined && (await hasTriggers(unit, object.name));
    const wanted = triggers ?? had;
    const setting = dialect.literal(triggerSetting(object.name));
    if (wanted || had)
      statements.push(
        ...(await planTriggers(unit, knex, { object, machines: wanted ? machines : [] })).statements,
      );
    if (wanted && !had)
      statements.push(
        `insert into writegate_meta (name, value) values (${setting}, '')${dialect.orIgnore('name')}`,
      );
    if (had && !wanted) statements.push(`delete from writegate_meta where name = ${setting}`);
  }
  return statements;
}

/** Creates what the database lacks, and gives the statements that did it. */
export async function sync(
  database: Database,
  ctx: CallContext,
  enforced: readonly Enforced[],
  { triggers, dryRun }: SyncOptions,
): Promise<string[]> {
  if (dryRun) return database.read(ctx, (unit) => plan(database, unit, enforced, triggers));
  const apply = async (unit: UnitOfWork): Promise<string[]> => {
    const statements = await plan(database, unit, enforced, triggers);
    for (const sql of statements) await unit.query(sql, undefined, false);
    return statements;
  };
  try {
    return await database.write(ctx, (unit) => {
      if (unit.isJoined && unit.dialect.ddlCommits) {
        throw new WritegateError(
          'INVALID_INPUT',
          'sync cannot run in a transaction on MySQL, which would commit it.',
        );
      }
      return whileSyncing(unit, async () => {
        const statements = await apply(unit);
        // The next process must see the rows that were written after the last DDL statement.
        if (unit.dialect.ddlCommits) await unit.query('commit');
        return statements;
      });
    });
  } finally {
    database.forget();
  }
}
