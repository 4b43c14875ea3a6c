import { RUN_SYNC } from '../db/failures.js';
import { queryRows, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { FORMAT, MIGRATIONS } from './migrations/index.js';

/** The two rows of `writegate_meta` that describe Writegate's own tables. */
export interface Versions {
  /** The least reader: the oldest format that a release must know to use the tables. Absent before the first sync. */
  readonly format?: number;
  /** How many migrations have been applied. The release that had only the first did not record it. */
  readonly migrations?: number;
}

/** Throws if the tables are of a format that this release does not know. */
export function* readVersions(unit: UnitOfWork): Steps<Versions> {
  if (!(yield* unit.dialect.describe({ name: 'writegate_meta' }))) return {};
  const rows = yield* queryRows(
    "select name, value from writegate_meta where name in ('format', 'migrations')",
  );
  const versions: Versions = Object.fromEntries(rows.map(([name, value]) => [String(name), Number(value)]));
  const found = versions.format;
  if (found === undefined || found <= FORMAT) return versions;
  throw new WritegateError(
    'FORMAT_TOO_NEW',
    `Writegate's tables in this database have format ${found}, and this release knows up to ${FORMAT}. Upgrade Writegate.`,
    { found, supported: FORMAT },
  );
}

/** Whether Writegate's own tables have all that this release needs. */
export function* isMigrated(unit: UnitOfWork): Steps<boolean> {
  const { migrations = 0 } = yield* readVersions(unit);
  return migrations >= MIGRATIONS.length;
}

/** Throws unless Writegate's own tables have all that this release needs. They may have more. */
export function* assertFormat(unit: UnitOfWork): Steps<void> {
  const { format, migrations: applied = 1 } = yield* readVersions(unit);
  if (format === undefined) {
    const message = `Writegate's own tables are not in this database. ${RUN_SYNC}`;
    throw new WritegateError('TABLE_MISSING', message, { table: 'writegate_meta' });
  }
  const needed = MIGRATIONS.length;
  if (applied < needed) {
    const message = `Writegate's own tables have had ${applied} of the ${needed} migrations that this release needs. ${RUN_SYNC}`;
    throw new WritegateError('MIGRATION_MISSING', message, { applied, needed });
  }
}

/** The statements that bring Writegate's own tables up to this release. */
export async function planMigrations(unit: UnitOfWork, versions: Versions): Promise<string[]> {
  // What a later release has changed is not for this one to put back.
  if ((versions.migrations ?? 0) > MIGRATIONS.length) return [];
  const statements: string[] = [];
  // Those that were applied are asked too, so that a table which someone has dropped is made again.
  for (const migration of MIGRATIONS) statements.push(...(await migration(unit)));
  // The numbers come last, so that they never promise what a killed sync did not finish.
  return [
    ...statements,
    ...planRaise(unit, 'format', versions.format, FORMAT),
    ...planRaise(unit, 'migrations', versions.migrations, MIGRATIONS.length),
  ];
}

/** Neither statement can lower the number, even if it is printed now and run after a later release's sync. */
function planRaise(
  { dialect }: UnitOfWork,
  name: keyof Versions,
  stored: number | undefined,
  wanted: number,
): string[] {
  if (stored === undefined) {
    return [
      `insert into writegate_meta (name, value) values ('${name}', '${wanted}')${dialect.orIgnore('name')}`,
    ];
  }
  if (stored >= wanted) return [];
  return [`update writegate_meta set value = '${wanted}' where name = '${name}' and value = '${stored}'`];
}
