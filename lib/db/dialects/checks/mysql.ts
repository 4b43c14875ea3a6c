import { queryRows } from '../../steps.js';
import { MYSQL_LEXICONS } from '../lexicons.js';
import { quoteTable, type Quoting } from '../quoting.js';
import type { Checks } from './checks.js';
import { findChecksIn } from './in-definition.js';

export const mysqlChecks = (sql: Quoting): Checks => ({
  // The catalogs of MySQL and MariaDB list checks differently, and the table's definition is alike on both.
  *list(table) {
    const [row] = yield* queryRows(`show create table ${quoteTable(sql, table)}`);
    return findChecksIn(MYSQL_LEXICONS[0], String(row![1]));
  },

  asStored(value, { type }) {
    const text = String(value);
    const isNumber = /^(\w*int|decimal|float|double)\b/.test(type) && /^-?\d+$/.test(text);
    return isNumber ? text : sql.literal(text);
  },
});
