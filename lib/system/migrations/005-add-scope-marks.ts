import type { Migration } from './migration.js';

const COLUMNS = [
  { table: 'writegate_runs', name: 'scope_marks', type: 'text' },
  { table: 'writegate_runs', name: 'given_key', type: 'name' },
  { table: 'writegate_imports', name: 'scope_marks', type: 'text' },
] as const;

/**
 * Lets a run and an import job say in whose scope it is. The columns are null in the rows of a release that did not
 * record that, and only a caller with no scope finds those.
 */
export const addScopeMarks: Migration = async (unit) => {
  const { dialect, rows } = unit;
  const statements: string[] = [];
  for (const { table, name, type } of COLUMNS) {
    const facts = await unit.run(dialect.describe({ name: table }));
    if (facts?.columns.some((column) => column.name === name)) continue;
    const spellType = await dialect.columnTypes(rows, { name: table });
    statements.push(`alter table ${table} add column ${name} ${spellType({ name, type })}`);
  }
  return statements;
};
