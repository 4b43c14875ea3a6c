import type { ColumnFacts, TableFacts, TableName } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/** What the database says of a table. A view says nothing of its defaults, so it takes those of the tables that it writes. */
export async function describeTable(
  { dialect, rows }: UnitOfWork,
  name: TableName,
  findBaseTables: () => Promise<TableName[]>,
): Promise<TableFacts | undefined> {
  const facts = await dialect.describe(rows, name);
  if (!facts?.isView) return facts;

  const bases: TableFacts[] = [];
  for (const table of await findBaseTables()) {
    const base = await dialect.describe(rows, table);
    if (base) bases.push(base);
  }
  const baseColumns = bases.flatMap(({ columns }) => columns);
  const withBaseDefault = (column: ColumnFacts): ColumnFacts => {
    const namesakes = baseColumns.filter((each) => each.name === column.name);
    return {
      ...column,
      defaultSql:
        column.defaultSql ?? namesakes.find(({ defaultSql }) => defaultSql !== undefined)?.defaultSql,
      auto: column.auto || namesakes.some(({ auto }) => auto),
    };
  };
  return {
    ...facts,
    columns: dialect.supportsUpdatableViews ? facts.columns.map(withBaseDefault) : facts.columns,
    hasPolicies: bases.some(({ hasPolicies }) => hasPolicies),
    engineWithoutRollback: bases.find((base) => base.engineWithoutRollback)?.engineWithoutRollback,
  };
}
