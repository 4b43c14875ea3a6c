import type { SearchPaths } from './dialect.js';

/** An expression for the quoted schema of a table, which is given as a `regclass`. */
export const schemaOfTable = (table: string): string =>
  `(pg_identify_object('pg_catalog.pg_class'::regclass, ${table}, 0)).schema`;

const OWN_SCHEMA = schemaOfTable("'writegate_history'::regclass");

export const postgresSearchPaths: SearchPaths = {
  firstSchema: `(select coalesce(nullif(quote_ident(current_schema()), ${OWN_SCHEMA}), ''))`,
  set: "select set_config('search_path', ?, true)",
  replace: "select set_config('search_path', ?, true) where current_setting('search_path') = ?",

  async describe(query, table) {
    const [row] = await query(
      `select current_setting('search_path'),
         array(select quote_ident(name) from unnest(current_schemas(false)) name),
         ${OWN_SCHEMA}, ${schemaOfTable('to_regclass(?)')}`,
      [table ?? null],
    );
    const [setting, schemas, ownSchema, tableSchema] = row as [string, string[], string, string | null];
    return { setting, schemas, ownSchema, tableSchema };
  },

  async canReach(query, schema, table) {
    const [row] = await query(
      `select case when has_schema_privilege(to_regnamespace(?), 'usage')
         then ?::text is null or to_regclass(?) is not null end`,
      [schema, table ?? null, table === undefined ? null : `${schema}.${table}`],
    );
    return row![0] === true;
  },
};
