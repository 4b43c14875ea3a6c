import type { ForeignKey } from '../db/dialects/facts.js';
import type { Key } from '../schema/row.js';
import { quoteTable } from '../db/dialects/quoting.js';
import { among } from './select.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Table } from './table.js';

/**
 * Of these rows, those that another row points to through a foreign key, each with the name of that row's table.
 * If they `goTogether`, what they hold of each other does not count.
 */
export async function heldByForeignKeys(
  unit: UnitOfWork,
  table: Table,
  foreignKeys: readonly ForeignKey[],
  keys: readonly Key[],
  goTogether: boolean,
): Promise<Map<string, string>> {
  const { dialect, key } = table;
  const own = table.name;
  const held = new Map<string, string>();
  for (const { table: child, columns, referencedColumns } of foreignKeys) {
    const { schema, name } = child;
    const tests = columns.map(
      (column, i) => `c.${dialect.quote(column)} = p.${dialect.quote(referencedColumns[i]!)}`,
    );
    const isOwnTable = name === own.name && (await unit.run(dialect.isSameTable(child, own)));
    const { sql, params } = among(table, key, keys);
    // Inside the subquery, the key's bare name is that of the row which points.
    const skipsThese = isOwnTable && goTogether;
    if (isOwnTable) tests.push(skipsThese ? `not (${sql})` : `c.${key.sql} <> p.${key.sql}`);
    const children = `select 1 from ${quoteTable(dialect, { schema, name })} c where ${tests.join(' and ')}`;
    const rows = await unit.rows(
      `select ${dialect.asText(key.sql)} from ${table.sql} p where ${sql} and exists (${children})`,
      skipsThese ? [...params, ...params] : params,
    );
    for (const [id] of rows) held.set(String(id), name);
  }
  return held;
}
