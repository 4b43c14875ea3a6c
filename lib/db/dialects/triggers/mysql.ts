import { quoteTable, type Quoting } from '../quoting.js';
import type { Triggers } from './triggers.js';

export const mysqlTriggers = (sql: Quoting): Triggers => ({
  canSkipRows: false,
  mayBeHidden: true,

  async findUnseenActions(query, { schema, name }) {
    const rows = await query(
      `select k.constraint_name, k.column_name from information_schema.key_column_usage k
       join information_schema.referential_constraints r on r.constraint_schema = k.constraint_schema
         and r.table_name = k.table_name and r.constraint_name = k.constraint_name
       where k.table_schema = coalesce(?, database()) and k.table_name = ? and k.referenced_table_name is not null
         and (r.update_rule in ('CASCADE', 'SET NULL') or r.delete_rule = 'SET NULL')`,
      [schema ?? null, name],
    );
    return rows.map(([constraint, column]) => ({ constraint: String(constraint), column: String(column) }));
  },

  connectionId: 'cast(connection_id() as char)',

  // The binary collation of `record_id` prevails over any other.
  asRecordId: (text) => text,

  // A bare name in a trigger means a table of the trigger's own database.
  async locate(query, table) {
    if (table.schema === undefined) return { table };
    const [row] = await query('select database()');
    return { table, ownSchema: String(row![0]) };
  },

  create({ table, name, event, condition, message }) {
    const trigger = quoteTable(sql, { ...table, name });
    const on = quoteTable(sql, table);
    const signal = `signal sqlstate '45000' set message_text = ${sql.literal(message)};`;
    const body = `if ${condition} then ${signal} end if;`;
    return [`create trigger ${trigger} after ${event} on ${on} for each row begin ${body} end`];
  },

  drop: (table, name) => [`drop trigger if exists ${quoteTable(sql, { ...table, name })}`],
});
