import type { Caveats, Query } from '../facts.js';

/** A policy for inserts alone can let a row in that no policy for reads then shows. */
const HAS_INSERT_POLICY =
  "exists (select 1 from pg_policy where polrelid = c.oid and polcmd = 'a' and polpermissive)";

/** To lock a row takes the right to update it. Any role counts, since other processes may connect as others. */
const HAS_READ_ONLY_ROLE = `exists (
  select 1 from aclexplode(relacl) group by grantee
  having bool_or(privilege_type = 'SELECT') and not bool_or(privilege_type = 'UPDATE'))`;

/** `table` is quoted. */
export async function findPostgresCaveats(query: Query, table: string): Promise<Caveats> {
  const [row] = await query(
    `select relrowsecurity, not has_table_privilege(c.oid, 'select'), ${HAS_INSERT_POLICY},
       ${HAS_READ_ONLY_ROLE} or not has_any_column_privilege(c.oid, 'update')
     from pg_class c where c.oid = to_regclass(?)`,
    [table],
  );
  const [hasPolicies, isUnreadable, hasInsertPolicy, hasReadOnlyRole] = row as boolean[];
  return {
    hasPolicies,
    isUnreadable,
    mayHideNewRows: isUnreadable || (hasPolicies && hasInsertPolicy),
    mayRefuseLocks: hasPolicies || hasReadOnlyRole,
  };
}
