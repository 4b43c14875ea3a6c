// Our own statements would change what `last_insert_rowid()` and `changes()` give to the user's next one. Neither can
// be set, but a write to a TEMP table can be made to leave the same values.
import type { NativeStatement } from './native.js';

export const CREATE_COUNTERS = 'create temp table if not exists writegate_counters (id integer primary key)';

const READ = 'select cast(last_insert_rowid() as text), changes()';
const WRITE_ONCE = 'replace into temp.writegate_counters values (?)';
const WRITE_OFTEN = `with recursive times(n) as (select 1 union all select n + 1 from times limit ?)
  replace into temp.writegate_counters select ? from times`;
const CLEAR = 'delete from temp.writegate_counters';
const WRITE_NOTHING = 'delete from temp.writegate_counters where 0';

/** Gives the function that puts both counters back as they are now. */
export function saveCounters(statement: (sql: string) => NativeStatement): () => void {
  const [rowid, changes] = statement(READ).get() as [string, number];
  return () => {
    statement(CLEAR).run();
    if (changes > 1) statement(WRITE_OFTEN).run(changes, rowid);
    else statement(WRITE_ONCE).run(rowid);
    if (changes === 0) statement(WRITE_NOTHING).run();
  };
}
