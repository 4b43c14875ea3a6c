import type { Key } from '../schema/row.js';
import { quoteTable } from '../db/dialects/quoting.js';
import { among } from './select.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Table } from './table.js';

/** Of these rows, those that another row points to through a foreign key, each with the name of that row's table. */
export async function heldByForeignKeys(
  unit: UnitOfWork,
  table: Table,
  keys: readonly Key[],
): Promise<Map<string, string>> {
  const { dialect, key } = table;
  const own = table.name;
  const foreignKeys = await dialect.foreignKeysTo(unit.rows, own);
  const held = new Map<string, string>();
  for (const { table: child, columns, referencedColumns } of foreignKeys) {
    const { schema, name } = child;
    const tests = columns.map(
      (column, i) => `c.${dialect.quote(column)} = p.${dialect.quote(referencedColumns[i]!)}`,
    );
    const isOwnTable = name === own.name && (await dialect.isSameTable(unit.rows, child, own));
    if (isOwnTable) tests.push(`c.${key.sql} <> p.${key.sql}`);
    const { sql, params } = among(table, key, keys);
    const children = `select 1 from ${quoteTable(dialect, { schema, name })} c where ${tests.join(' and ')}`;
    const rows = await unit.rows(
      `select ${dialect.asText(key.sql)} from ${table.sql} p where ${sql} and exists (${children})`,
      params,
    );
    for (const [id] of rows) held.set(String(id), name);
  }
  return held;
}
