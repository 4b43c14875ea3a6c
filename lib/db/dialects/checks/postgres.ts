import { queryRows } from '../../steps.js';
import { quoteTable, type Quoting } from '../quoting.js';
import type { Checks } from './checks.js';

/** The types of a table's columns, and for each domain among them the type that it is made from. */
const COLUMN_TYPES = `with recursive types(name, id) as (
  select attname, atttypid from pg_attribute where attrelid = to_regclass(?) and attnum > 0 and not attisdropped
  union all
  select name, typbasetype from types join pg_type on oid = id where typtype = 'd')`;

export const postgresChecks = (sql: Quoting): Checks => ({
  *list(table) {
    const name = quoteTable(sql, table);
    const rows = yield* queryRows(
      `${COLUMN_TYPES}
       select conname::text, pg_get_expr(conbin, conrelid), types.name::text
       from pg_constraint left join types on contypid = id
       where contype = 'c' and (conrelid = to_regclass(?) or id is not null)
         and to_jsonb(pg_constraint) -> 'conenforced' is distinct from 'false'
       order by 1`,
      [name, name],
    );
    return (rows as [string, string, string | null][]).map(([name, condition, column]) => ({
      name,
      condition,
      column: column ?? undefined,
    }));
  },

  // The type's name is spelt for a statement that has parameters.
  asStored: (value, { castType }) =>
    `cast(${sql.literal(String(value))} as ${castType!.replaceAll('\\?', '?')})`,

  *findElementMembers(table, column) {
    const rows = yield* queryRows(
      `${COLUMN_TYPES}
       select enumlabel::text from types join pg_type t on t.oid = id join pg_enum on enumtypid = t.typelem
       where types.name = ?`,
      [quoteTable(sql, table), column],
    );
    return rows.length > 0 ? rows.map(([member]) => String(member)) : undefined;
  },
});
