import type { Quoting } from '../quoting.js';
import type { DdlLocks } from './ddl-locks.js';

export const sqliteDdlLocks = (sql: Quoting): DdlLocks => ({
  describe: () =>
    'blocks writes to the whole database until the migration ends, and may block reads unless it is in WAL mode',

  async findTable(query, { kind, schema = 'main', name }) {
    const catalog = `${sql.quote(schema)}.sqlite_master`;
    const [row] = await query(`select tbl_name from ${catalog} where type = ? and name = ?`, [kind, name]);
    return row && String(row[0]);
  },
});
