import type { Row } from '../schema/row.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/** A value in `writegate_meta`. It opens no transaction, so a write of one statement can ask for it. */
export async function readSetting(unit: UnitOfWork, name: string): Promise<Row | undefined> {
  const [row] = (await unit.runWithoutBegin('select value from writegate_meta where name = ?', [name])).rows;
  return row && (JSON.parse(row[0] as string) as Row);
}

/** Changes a value in `writegate_meta`. */
export async function changeSetting(
  unit: UnitOfWork,
  name: string,
  change: (value: Row) => Row,
): Promise<void> {
  await unit.query(
    `insert into writegate_meta (name, value) values (?, '{}')${unit.dialect.orIgnore('name')}`,
    [name],
  );
  const [[stored]] = (
    await unit.query(`select value from writegate_meta where name = ?${unit.lock('update')}`, [name])
  ).rows as [[string]];
  await unit.query('update writegate_meta set value = ? where name = ?', [
    JSON.stringify(change(JSON.parse(stored) as Row)),
    name,
  ]);
}
