import { queryRows, type Steps } from '../../steps.js';
import type { Dialect } from '../dialect.js';
import type { Relation, TableName } from '../facts.js';
import { findWrittenTables, type Naming } from '../table-names.js';

type Spelling = Naming & Pick<Dialect, 'quote'>;

export function* findSqliteRelations(spelling: Spelling, table: TableName): Steps<Relation[]> {
  // A bare name is looked for among the temporary tables, and then in each file in the order of attachment.
  const files = yield* queryRows("select name from pragma_database_list order by name <> 'temp', seq");
  const relations: Relation[] = [];
  for (const [schema] of files as [string][]) {
    const [found] = yield* queryRows(
      `select name, type from ${spelling.quote(schema)}.sqlite_master
       where type in ('table', 'view') and name = ? collate nocase`,
      [table.name],
    );
    if (!found) continue;
    const [name, type] = found as [string, string];
    const passesWritesTo = type === 'view' ? yield* readTriggers(spelling, schema, name) : [];
    relations.push({
      schema,
      name,
      isFoundByBareName: relations.length === 0,
      passesWritesTo,
      sharesRowsWith: [],
    });
  }
  const wanted = table.schema?.toLowerCase();
  return relations.filter(({ schema }) => wanted === undefined || schema.toLowerCase() === wanted);
}

/** A view is written only by its INSTEAD OF triggers, which are in its own file or are temporary. */
function* readTriggers(spelling: Spelling, schema: string, view: string): Steps<TableName[]> {
  const triggersIn = (file: string): string =>
    `select sql from ${spelling.quote(file)}.sqlite_master where type = 'trigger' and tbl_name = ? collate nocase`;
  const rows = yield* queryRows(`${triggersIn(schema)} union ${triggersIn('temp')}`, [view, view]);
  return rows.flatMap(([sql]) => findWrittenTables(spelling, String(sql)));
}
