// Where a search path decides which table a name means, several tenants' tables can share Writegate's own.
// Each of our rows then says in `table_schema` which of them it is about. Null there means that nobody knows.
import { execute, type Steps } from '../db/steps.js';
import type { Table } from '../tables/table.js';

/** What `table_schema` holds for the table that this connection means at present. */
export function* readTableSchema({ schemaSql }: Table): Steps<string | null> {
  if (schemaSql === undefined) return null;
  const { rows } = yield* execute({ sql: `select ${schemaSql}`, params: [], withoutBegin: true });
  return rows[0]![0] as string;
}

/** The condition, which takes no parameter, that one of our rows may be about that table. */
export function inTableSchema({ schemaSql }: Table): string {
  return schemaSql === undefined ? '1 = 1' : `(table_schema is null or table_schema = ${schemaSql})`;
}
