// A role that may read a row but not update it cannot lock it. It takes an advisory lock on the row's key instead,
// and a delete takes the same. Keys share a fixed number of locks, since the server has room for only so many.
import type { KeyLocks } from './dialect.js';

const LOCKS_PER_TABLE = 1024;

export const postgresKeyLocks: KeyLocks = {
  mayLockRows: "select has_any_column_privilege(?, 'update')",
  take: (
    mode,
  ) => `select count(pg_advisory_xact_lock${mode === 'share' ? '_shared' : ''}(?::regclass::oid::integer, number))
    from (select distinct hashtext(key) & ${LOCKS_PER_TABLE - 1} as number from unnest(?::text[]) key order by 1) numbers`,
};
