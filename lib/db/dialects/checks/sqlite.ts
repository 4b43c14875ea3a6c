import { queryRows } from '../../steps.js';
import { keepsSqliteText } from '../columns/sqlite.js';
import { SQLITE_LEXICONS } from '../lexicons.js';
import type { Quoting } from '../quoting.js';
import { isTextType } from '../facts.js';
import type { Checks } from './checks.js';
import { findChecksIn } from './in-definition.js';

export const sqliteChecks = (sql: Quoting): Checks => ({
  // No pragma shows a check, so it is looked for in the table's definition.
  *list({ schema = 'main', name }) {
    const [row] = yield* queryRows(
      `select sql from ${sql.quote(schema)}.sqlite_master where type = 'table' and name = ? collate nocase`,
      [name],
    );
    return row ? findChecksIn(SQLITE_LEXICONS[0], String(row[0])) : [];
  },

  // A cast gives the value the affinity that its column has, by which it is compared.
  asStored(value, column) {
    const text = String(value);
    const keeps = keepsSqliteText(column);
    const isText =
      keeps === true ? typeof value === 'string' || isTextType(column.type) : keeps && keeps(text);
    return `cast(${sql.literal(text)} as ${isText ? 'text' : 'numeric'})`;
  },
});
