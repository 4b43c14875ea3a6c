import { quoteTable, type Quoting } from '../quoting.js';
import type { Triggers } from './triggers.js';

/** The function runs as its owner, so that a role with rights to the one table can still write it. */
const FUNCTION_OPTIONS = 'language plpgsql security definer set search_path = pg_catalog, pg_temp';

/** The schema in which the search path finds a table, or would create it. */
const FIND_SCHEMA = `coalesce(
  (select nspname from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = to_regclass(?)),
  current_schema())`;

/** A row keeps the low 32 bits of a transaction's number. This is the nearest whole number that ends in them. */
const widenTransactionId = (id: string): string =>
  `txid_current() + (${id}::text::bigint - txid_current())::bit(32)::integer`;

export const postgresTriggers = (sql: Quoting): Triggers => ({
  canSkipRows: true,
  mayBeHidden: false,

  // A row of a savepoint has that savepoint's number, so it is not enough to compare `xmin` with the transaction's.
  isUncommitted: (alias) => `txid_status(${widenTransactionId(`${alias}.xmin`)}) = 'in progress'`,

  // Two columns with different collations cannot be compared until one is chosen.
  asRecordId: (text) => `${text} collate "C"`,

  // The search path that finds the tables now is not the one that the trigger will run under.
  async locate(query, table) {
    const [row] = await query(
      `select own::text, found::text, quote_ident(found) from (select ${FIND_SCHEMA} as own, ${FIND_SCHEMA} as found) schemas`,
      ['writegate_history', quoteTable(sql, table)],
    );
    const [ownSchema, schema, quotedSchema] = row as [string, string, string];
    if (table.schema !== undefined) return { table, ownSchema, tableSchema: '' };
    return {
      table: { schema, name: table.name },
      ownSchema,
      tableSchema: schema === ownSchema ? '' : quotedSchema,
    };
  },

  create({ table, name, event, condition, message }) {
    const trigger = sql.quote(name);
    const routine = quoteTable(sql, { ...table, name });
    const on = quoteTable(sql, table);
    const raise = `raise exception using errcode = 'check_violation', message = ${sql.literal(message)};`;
    const body = sql.literal(`begin if ${condition} then ${raise} end if; return null; end`);
    return [
      `create or replace function ${routine}() returns trigger ${FUNCTION_OPTIONS} as ${body}`,
      `drop trigger if exists ${trigger} on ${on}`,
      `create trigger ${trigger} after ${event} on ${on} for each row execute function ${routine}()`,
    ];
  },

  drop: (table, name) => [
    `drop trigger if exists ${sql.quote(name)} on ${quoteTable(sql, table)}`,
    `drop function if exists ${quoteTable(sql, { ...table, name })}()`,
  ],
});
