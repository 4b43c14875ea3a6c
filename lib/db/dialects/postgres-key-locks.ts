// A role that may read a row but not update it cannot lock it. So a lookup by such a role, and a delete, each announce
// themselves by a shared advisory lock on the row's key, and then wait until the other side has none. Neither side
// ever waits for its own kind. Keys share a fixed number of locks, since the server has room for only so many.
import type { KeyLocks } from './dialect.js';

const LOCKS_PER_SIDE = 1024;
const FIRST_LOCK = { lookup: 0, delete: LOCKS_PER_SIDE };

const locksOf = (side: keyof typeof FIRST_LOCK): string => `(
  select distinct ?::regclass::oid::integer as owner, ${FIRST_LOCK[side]} + (hashtext(key) & ${LOCKS_PER_SIDE - 1}) as number
  from unnest(?::text[]) key order by number) locks`;

export const postgresKeyLocks: KeyLocks = {
  mayLockRows: "select has_any_column_privilege(?, 'update')",
  announce: (side) => `select count(pg_advisory_xact_lock_shared(owner, number)) from ${locksOf(side)}`,
  // The exclusive lock is given up in the expression that gets it.
  waitFor: (side) => `select count(case when pg_advisory_lock(owner, number) is not null
    then pg_advisory_unlock(owner, number) end) from ${locksOf(side)}`,
};
