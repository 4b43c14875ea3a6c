import { queryRows, type Steps } from '../../steps.js';
import type { Relation, TableName } from '../facts.js';
import { findViewedTables, type Naming } from '../table-names.js';

export function* findMysqlRelations(naming: Naming, table: TableName): Steps<Relation[]> {
  const inSchema = table.schema === undefined ? '' : ' and table_schema = ?';
  const rows = yield* queryRows(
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
    const passesWritesTo = kind === 'VIEW' ? yield* readView(naming, schema, name) : [];
    relations.push({ schema, name, isFoundByBareName: schema === home, passesWritesTo, sharesRowsWith: [] });
  }
  return relations;
}

/** A view's definition is empty to a user without the SHOW VIEW privilege. */
function* readView(naming: Naming, schema: string, name: string): Steps<TableName[] | undefined> {
  const [row] = yield* queryRows(
    'select view_definition from information_schema.views where table_schema = ? and table_name = ?',
    [schema, name],
  );
  const definition = String(row?.[0] ?? '');
  return definition === '' ? undefined : findViewedTables(naming, definition);
}
