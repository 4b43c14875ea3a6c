import type { Migration } from './migration.js';

const TABLES = ['writegate_history', 'writegate_runs', 'writegate_imports'];

/**
 * Tables of one name in several schemas can share Writegate's tables, so a row says which of them it is
 * about. The column is null in rows from a release that did not record that.
 */
export const addTableSchema: Migration = async (unit) => {
  const { dialect, rows } = unit;
  const spellType = await dialect.columnTypes(rows);
  const type = spellType({ name: 'table_schema', type: 'text' });
  const statements: string[] = [];
  for (const name of TABLES) {
    const facts = await unit.run(dialect.describe({ name }));
    if (facts?.columns.some((column) => column.name === 'table_schema')) continue;
    statements.push(`alter table ${name} add column table_schema ${type}`);
  }
  return statements;
};
