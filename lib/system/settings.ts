import type { Row } from '../schema/row.js';
import { execute, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/** A value in `writegate_meta`. It opens no transaction, so a write of one statement can ask for it. */
export function* readSetting(name: string): Steps<Row | undefined> {
  const sql = 'select value from writegate_meta where name = ?';
  const [row] = (yield* execute({ sql, params: [name], withoutBegin: true })).rows;
  return row && (JSON.parse(row[0] as string) as Row);
}

/** Changes a value in `writegate_meta`. */
export async function changeSetting(
  unit: UnitOfWork,
  name: string,
  change: (value: Row) => Row,
): Promise<void> {
  // The row is made first, so that two changes of a new setting have a row to take turns on.
  const insert = `insert into writegate_meta (name, value) values (?, '{}')${unit.dialect.orIgnore('name')}`;
  await unit.query(insert, [name]);
  const select = `select value from writegate_meta where name = ?${unit.lock('update')}`;
  const { rows } = await unit.query(select, [name]);
  const changed = change(JSON.parse(rows[0]![0] as string) as Row);
  await unit.query('update writegate_meta set value = ? where name = ?', [JSON.stringify(changed), name]);
}
