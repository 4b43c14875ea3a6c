import { quoteTable, type Quoting, type Triggers } from '../dialect.js';

/** The function runs as its owner, so that a role with rights to the one table can still write it. */
const FUNCTION_OPTIONS = 'language plpgsql security definer set search_path = pg_catalog, pg_temp';

export const postgresTriggers = (sql: Quoting): Triggers => ({
  async locate(query, table) {
    const [row] = await query('select current_schema()::text');
    return { table, ownSchema: String(row![0]) };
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
