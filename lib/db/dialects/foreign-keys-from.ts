// Reads the foreign keys by which one table points to others.
import { queryRows, type Steps } from '../steps.js';
import { groupForeignKeys, type ForeignKey, type TableName } from './facts.js';

export interface OutgoingKey extends Omit<ForeignKey, 'table'> {
  /** The table that is pointed to. */
  readonly target: TableName;
}

/** The rows are those that `groupForeignKeys` takes, with the target in the place of the table. */
const groupOutgoing = (rows: unknown[][]): OutgoingKey[] =>
  groupForeignKeys(rows).map(({ table, ...key }) => ({ ...key, target: table }));

/** An expression that spells, as SQL does, the action in a column of `pg_constraint`. */
const spellPostgresAction = (column: string): string =>
  `case ${column} when 'c' then 'CASCADE' when 'n' then 'SET NULL' when 'd' then 'SET DEFAULT' end`;

/** Selects the keys that meet a condition, as `groupForeignKeys` takes them. `named` is the end whose table they name. */
export const selectPostgresKeys = (named: 'conrelid' | 'confrelid', condition: string): string =>
  `select k.oid::text, case when not pg_table_is_visible(c.oid) then n.nspname::text end, c.relname::text,
     a.attname::text, b.attname::text, ${spellPostgresAction('k.confdeltype')}, ${spellPostgresAction('k.confupdtype')}
   from pg_constraint k join pg_class c on c.oid = k.${named} join pg_namespace n on n.oid = c.relnamespace
   cross join unnest(k.conkey, k.confkey) with ordinality pair(own, other, place)
   join pg_attribute a on a.attrelid = k.conrelid and a.attnum = pair.own
   join pg_attribute b on b.attrelid = k.confrelid and b.attnum = pair.other
   where k.contype = 'f' and ${condition} order by k.oid, pair.place`;

export function* findPostgresKeysFrom(quotedTable: string): Steps<OutgoingKey[]> {
  // A key to a partitioned table is repeated for each partition, as a child of the same table's constraint.
  const isOwn = `k.conrelid = to_regclass(?)
    and not exists (select from pg_constraint p where p.oid = k.conparentid and p.conrelid = k.conrelid)`;
  return groupOutgoing(yield* queryRows(selectPostgresKeys('confrelid', isOwn), [quotedTable]));
}

export function* findMysqlKeysFrom({ schema, name }: TableName): Steps<OutgoingKey[]> {
  const rows = yield* queryRows(
    `select k.constraint_name, nullif(k.referenced_table_schema, database()), k.referenced_table_name,
       k.column_name, k.referenced_column_name, r.delete_rule, r.update_rule
     from information_schema.key_column_usage k
     left join information_schema.referential_constraints r on r.constraint_schema = k.constraint_schema
       and r.table_name = k.table_name and r.constraint_name = k.constraint_name
     where k.table_schema = coalesce(?, database()) and k.table_name = ? and k.referenced_table_name is not null
     order by 1, k.ordinal_position`,
    [schema ?? null, name],
  );
  return groupOutgoing(rows);
}

export function* findSqliteKeysFrom({ schema, name }: TableName): Steps<OutgoingKey[]> {
  // A foreign key that names no columns points to the primary key.
  const keyPart = 'select name from pragma_table_info(k."table", ?) where pk = k.seq + 1';
  const rows = yield* queryRows(
    `select k.id, ? as home, k."table", k."from", coalesce(k."to", (${keyPart}), '') as referenced,
       k.on_delete, k.on_update
     from pragma_foreign_key_list(?, ?) k order by k.id desc, k.seq`,
    [schema ?? null, schema ?? 'main', name, schema ?? 'main'],
  );
  return groupOutgoing(rows);
}
