import { quoteTable, type Quoting } from '../quoting.js';
import type { Triggers } from './triggers.js';

export const sqliteTriggers = (sql: Quoting): Triggers => ({
  canSkipRows: true,
  mayBeHidden: false,

  asRecordId: (text) => `${text} collate binary`,

  // A trigger can read only the tables of its own file, and may not name their schema.
  locate: (_query, table) => Promise.resolve({ table }),

  create({ table, name, event, condition, message }) {
    const trigger = quoteTable(sql, { ...table, name });
    const on = sql.quote(table.name);
    const body = `select raise(abort, ${sql.literal(message)});`;
    return [
      `create trigger ${trigger} after ${event} on ${on} for each row when ${condition} begin ${body} end`,
    ];
  },

  drop: (table, name) => [`drop trigger if exists ${quoteTable(sql, { ...table, name })}`],
});
