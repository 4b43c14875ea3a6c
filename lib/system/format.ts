import { WritegateError } from '../schema/errors.js';
import { RUN_SYNC } from '../db/failures.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { TableSpec } from '../tables/table-spec.js';

/** The version of the layout of Writegate's own tables. A change to them raises it, and adds a migration. */
const FORMAT = 1;

export const META: TableSpec = {
  name: 'writegate_meta',
  columns: [
    { name: 'name', type: 'name' },
    { name: 'value', type: 'text' },
  ],
  primaryKey: ['name'],
};

/** The format of the database, or undefined before its first sync. Throws if it is newer than this code. */
export async function readFormat(unit: UnitOfWork): Promise<number | undefined> {
  if (!(await unit.dialect.describe(unit.rows, META))) return undefined;
  const [row] = await unit.rows("select value from writegate_meta where name = 'format'");
  const found = row && Number(row[0]);
  if (found === undefined || found <= FORMAT) return found;
  throw new WritegateError(
    'FORMAT_TOO_NEW',
    `Writegate's tables in this database have format ${found}, and this release knows up to ${FORMAT}. Upgrade Writegate.`,
    { found, supported: FORMAT },
  );
}

export async function assertFormat(unit: UnitOfWork): Promise<void> {
  if ((await readFormat(unit)) === FORMAT) return;
  throw new WritegateError('TABLE_MISSING', `Writegate's own tables are not in this database. ${RUN_SYNC}`, {
    table: META.name,
  });
}

/** The statement that records the format. */
export function stampFormat({ dialect }: UnitOfWork): string {
  return `insert into writegate_meta (name, value) values ('format', '${FORMAT}')${dialect.orIgnore('name')}`;
}
