import { queryRows } from '../../steps.js';
import { MYSQL_LEXICONS } from '../lexicons.js';
import { quoteTable, type Quoting } from '../quoting.js';
import type { Checks } from './checks.js';
import { findChecksIn } from './in-definition.js';

export const mysqlChecks = (sql: Quoting): Checks => ({
  // The catalogs of MySQL and MariaDB list checks differently, and the table's definition is alike on both.
  *list(table) {
    // A view has no checks, and to show its definition takes a privilege of its own.
    const views = yield* queryRows(
      `select 1 from information_schema.tables
       where table_schema = coalesce(?, database()) and table_name = ? and table_type = 'VIEW'`,
      [table.schema ?? null, table.name],
    );
    if (views.length > 0) return [];
    const [row] = yield* queryRows(`show create table ${quoteTable(sql, table)}`);
    return findChecksIn(MYSQL_LEXICONS[0], String(row![1]));
  },

  asStored(value, { type }) {
    const text = String(value);
    const isNumber = /^(\w*int|decimal|float|double)\b/.test(type) && /^-?\d+$/.test(text);
    return isNumber ? text : sql.literal(text);
  },
});
