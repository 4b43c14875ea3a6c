import { quoteTable, type Quoting } from '../quoting.js';
import type { Alteration, DdlLocks } from './ddl-locks.js';

// A sync is one transaction, which keeps each lock to its end.
const BLOCKS_ALL = 'blocks reads and writes of the table until the migration ends';
const BLOCKS_WRITES = 'blocks writes to the table until the migration ends';
const BUILDS_INDEX = `${BLOCKS_WRITES}, and reads every row`;

const LOCKS: Record<Alteration, string> = {
  'add column': BLOCKS_ALL,
  'add filled column': `${BLOCKS_ALL}, and rewrites every row`,
  'add index': BUILDS_INDEX,
  'add unique index': BUILDS_INDEX,
  'add trigger': BLOCKS_WRITES,
  'drop index': BLOCKS_ALL,
  'drop trigger': BLOCKS_ALL,
  'drop function': BLOCKS_ALL,
  'update rows': 'blocks writes to those rows until the migration ends',
};

export const postgresDdlLocks = (sql: Quoting): DdlLocks => ({
  describe: (alteration) => LOCKS[alteration],

  async findTable(query, dropped) {
    const quoted = quoteTable(sql, dropped);
    const select = async (ids: string, ...params: string[]): Promise<string | undefined> => {
      const rows = await query(
        `select relname::text from pg_class where oid in (${ids}) order by oid`,
        params,
      );
      return rows[0]?.[0] as string | undefined;
    };
    if (dropped.kind === 'index') {
      return select('select indrelid from pg_index where indexrelid = to_regclass(?)', quoted);
    }
    if (dropped.kind === 'function') {
      return select('select tgrelid from pg_trigger where tgfoid = to_regprocedure(?)', `${quoted}()`);
    }
    const table = quoteTable(sql, dropped.table!);
    return select(
      'select tgrelid from pg_trigger where tgrelid = to_regclass(?) and tgname = ?',
      table,
      dropped.name,
    );
  },
});
