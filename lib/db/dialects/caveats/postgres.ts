import { queryRows, type Steps } from '../../steps.js';
import type { Caveats } from '../facts.js';

const CHECKS_OTHERWISE =
  'polwithcheck is not null and pg_get_expr(polwithcheck, polrelid) is distinct from pg_get_expr(polqual, polrelid)';

/** A row can be let in and not shown, unless each policy that lets one in also shows it, and none hides more. */
const HAS_INSERT_POLICY = `exists (select 1 from pg_policy where polrelid = c.oid and case
  when polpermissive then polcmd = 'a' or (polcmd = '*' and ${CHECKS_OTHERWISE})
  else polcmd = 'r' or (polcmd = '*' and ${CHECKS_OTHERWISE}) end)`;

/** A deferred foreign key or unique index is a trigger too. */
const HAS_DEFERRED_CHECK = 'exists (select 1 from pg_trigger where tgrelid = c.oid and tginitdeferred)';

/** To lock a row takes the right to update it. Any role counts, since other processes may connect as others. */
const HAS_READ_ONLY_ROLE = `exists (
  select 1 from aclexplode(relacl) group by grantee
  having bool_or(privilege_type = 'SELECT') and not bool_or(privilege_type = 'UPDATE'))`;

/** `table` is quoted. */
export function* findPostgresCaveats(table: string): Steps<Caveats> {
  const [row] = yield* queryRows(
    `select relrowsecurity, not has_table_privilege(c.oid, 'select'), ${HAS_INSERT_POLICY},
       ${HAS_READ_ONLY_ROLE} or not has_any_column_privilege(c.oid, 'update'), ${HAS_DEFERRED_CHECK}
     from pg_class c where c.oid = to_regclass(?)`,
    [table],
  );
  const [hasPolicies, isUnreadable, hasInsertPolicy, hasReadOnlyRole, hasDeferredChecks] = row as boolean[];
  return {
    hasPolicies,
    isUnreadable,
    hasDeferredChecks,
    mayHideNewRows: isUnreadable || (hasPolicies && hasInsertPolicy),
    mayRefuseLocks: hasPolicies || hasReadOnlyRole,
  };
}
