import type { Dialect } from '../db/dialects/dialect.js';
import type { ColumnFacts, IndexFacts, TableFacts, TableName } from '../db/dialects/facts.js';
import type { Steps } from '../db/steps.js';

/** What the database says of a table. A view says nothing of its defaults or indexes, so it takes those of the tables that it writes. */
export function* describeTable(
  dialect: Dialect,
  name: TableName,
  findBaseTables: () => Steps<TableName[]>,
): Steps<TableFacts | undefined> {
  const facts = yield* dialect.describe(name);
  if (!facts?.isView) return facts;

  const bases: TableFacts[] = [];
  for (const table of yield* findBaseTables()) {
    const base = yield* dialect.describe(table);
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
    indexes: dialect.supportsUpdatableViews ? findShownIndexes(facts, bases) : facts.indexes,
    hasPolicies: bases.some(({ hasPolicies }) => hasPolicies),
    engineWithoutRollback: bases.find((base) => base.engineWithoutRollback)?.engineWithoutRollback,
  };
}

/** A join may repeat a row, so only a view of one table is taken to have that table's indexes. */
function findShownIndexes(view: TableFacts, bases: readonly TableFacts[]): readonly IndexFacts[] {
  const [table, another] = bases.filter(({ isView }) => !isView);
  if (!table || another) return view.indexes;
  const shown = view.columns.map(({ name }) => name);
  return table.indexes.filter(({ columns }) => columns.every((name) => shown.includes(name)));
}
