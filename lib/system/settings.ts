import type { Row } from '../schema/row.js';
import type { Session } from '../db/unit-of-work.js';

/** A value in `writegate_meta`. It opens no transaction, so a write of one statement can ask for it. */
export async function readSetting(session: Session, name: string): Promise<Row | undefined> {
  const [row] = (await session.alone('select value from writegate_meta where name = ?', [name])).rows;
  return row && (JSON.parse(row[0] as string) as Row);
}

/** Changes a value in `writegate_meta`. */
export async function changeSetting(
  session: Session,
  name: string,
  change: (value: Row) => Row,
): Promise<void> {
  await session.query(
    `insert into writegate_meta (name, value) values (?, '{}')${session.dialect.orIgnore('name')}`,
    [name],
  );
  const [[stored]] = (
    await session.query(`select value from writegate_meta where name = ?${session.lock('update')}`, [name])
  ).rows as [[string]];
  await session.query('update writegate_meta set value = ? where name = ?', [
    JSON.stringify(change(JSON.parse(stored) as Row)),
    name,
  ]);
}
