// Names all of a table's unique indexes, even the partial ones and those on expressions, which its facts leave out.
import { queryRows, type Steps } from '../steps.js';
import type { TableName } from './facts.js';

function* queryNames(sql: string, params: readonly unknown[]): Steps<string[]> {
  return (yield* queryRows(sql, params)).map(([name]) => String(name));
}

export const listPostgresUniqueIndexes = (quotedTable: string): Steps<string[]> =>
  queryNames(
    `select c.relname::text from pg_index i join pg_class c on c.oid = i.indexrelid
     where i.indrelid = to_regclass(?) and i.indisunique and i.indisvalid order by 1`,
    [quotedTable],
  );

export const listMysqlUniqueIndexes = ({ schema, name }: TableName): Steps<string[]> =>
  queryNames(
    `select distinct index_name from information_schema.statistics
     where table_schema = coalesce(?, database()) and table_name = ? and non_unique = 0 order by 1`,
    [schema ?? null, name],
  );

export const listSqliteUniqueIndexes = ({ schema = 'main', name }: TableName): Steps<string[]> =>
  queryNames('select name from pragma_index_list(?, ?) where "unique" order by 1', [name, schema]);
