import type { Query, Relation, TableName } from '../facts.js';
import { findViewedTables, type Naming } from '../table-names.js';

export async function findMysqlRelations(
  naming: Naming,
  query: Query,
  table: TableName,
): Promise<Relation[]> {
  const inSchema = table.schema === undefined ? '' : ' and table_schema = ?';
  const rows = await query(
    `select table_schema, table_name, table_type, database(), @@lower_case_table_names
     from information_schema.tables where table_name = ?${inSchema}`,
    table.schema === undefined ? [table.name] : [table.name, table.schema],
  );
  const relations: Relation[] = [];
  for (const row of rows) {
    const [schema, name, kind, home, lowerCaseNames] = row.map(String) as [string, string, ...string[]];
    // The catalog may ignore case where the server does not.
    const isSpeltAlike = name === table.name && schema === (table.schema ?? schema);
    if (!isSpeltAlike && Number(lowerCaseNames) === 0) continue;
    const passesWritesTo = kind === 'VIEW' ? await readView(naming, query, schema, name) : [];
    relations.push({ schema, name, isFoundByBareName: schema === home, passesWritesTo, sharesRowsWith: [] });
  }
  return relations;
}

/** A view's definition is empty to a user without the SHOW VIEW privilege. */
async function readView(
  naming: Naming,
  query: Query,
  schema: string,
  name: string,
): Promise<TableName[] | undefined> {
  const [row] = await query(
    'select view_definition from information_schema.views where table_schema = ? and table_name = ?',
    [schema, name],
  );
  const definition = String(row?.[0] ?? '');
  return definition === '' ? undefined : findViewedTables(naming, definition);
}
