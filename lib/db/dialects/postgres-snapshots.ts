// Under REPEATABLE READ and SERIALIZABLE, even a locking read on PostgreSQL misses the rows that were added after
// the transaction's snapshot. Only another connection can see them.
import type { Snapshots } from './dialect.js';

/**
 * The oldest transaction that has committed without the snapshot seeing it. Rows of its subtransactions have
 * later numbers, so a row with an earlier one is certainly in the snapshot.
 */
const HORIZON = `least(txid_snapshot_xmax(snapshot),
  (select min(id) from txid_snapshot_xip(snapshot) id where txid_status(id) = 'committed'))`;

const IS_IN_USE = "current_setting('transaction_isolation') in ('repeatable read', 'serializable')";

export const postgresSnapshots: Snapshots = {
  isInUse: IS_IN_USE,

  async describe(query) {
    const [row] = await query(
      `select (${HORIZON} % 4294967296)::text, current_setting('search_path'), current_setting('role')
       from txid_current_snapshot() snapshot
       where ${IS_IN_USE}`,
    );
    return row;
  },

  async findWrittenSince(query, [horizon, searchPath, role], table, columns, where) {
    await query('begin read only');
    // The transaction that asks may itself hold a lock on the table, and would then be waited for in vain.
    await query(
      "select set_config('search_path', ?, true), set_config('role', ?, true), set_config('lock_timeout', '5s', true)",
      [searchPath, role],
    );
    const [[isFiltered]] = (await query('select row_security_active(to_regclass(?))', [table])) as [
      [boolean | null],
    ];
    // A table that no other connection can see yet has no rows but those of the transaction that asks.
    if (isFiltered === null) return [];
    if (isFiltered) return undefined;
    const sql = `select ${columns} from ${table} where (${where.sql}) and age(xmin) <= age(?::xid)`;
    return query(sql, [...where.params, horizon]);
  },

  failure: (message) => `do $$ begin raise serialization_failure using message = '${message}'; end $$`,
};
