import { queryRows, type Steps } from '../../steps.js';
import type { Caveats, TableName } from '../facts.js';

const HOST = "substring_index(current_user(), '@', -1)";
const USER = `left(current_user(), char_length(current_user()) - char_length(${HOST}) - 1)`;
const IS_OWN_GRANT = `privilege_type = 'TRIGGER' and grantee = concat('''', ${USER}, '''@''', ${HOST}, '''')`;

/**
 * Only a user with the TRIGGER privilege is shown a table's triggers. A privilege that comes through a role is not
 * listed, and is taken to be missing.
 */
const SEES_TRIGGERS = `exists (select 1 from information_schema.user_privileges where ${IS_OWN_GRANT})
  or exists (select 1 from information_schema.schema_privileges g
    where ${IS_OWN_GRANT} and binary t.table_schema like binary g.table_schema)
  or exists (select 1 from information_schema.table_privileges g
    where ${IS_OWN_GRANT} and binary g.table_schema = binary t.table_schema and binary g.table_name = binary t.table_name)`;

export function* findMysqlCaveats({ schema, name }: TableName): Steps<Caveats> {
  const [row] = yield* queryRows(
    `select t.engine, e.transactions, ${SEES_TRIGGERS} as sees
     from information_schema.tables t left join information_schema.engines e on e.engine = t.engine
     where t.table_schema = coalesce(?, database()) and t.table_name = ?`,
    [schema ?? null, name],
  );
  const [engine, hasTransactions, seesTriggers] = row as [string | null, string | null, unknown];
  return {
    engineWithoutRollback: engine !== null && hasTransactions !== 'YES' ? engine : undefined,
    mayHideTriggers: Number(seesTriggers) !== 1,
  };
}
