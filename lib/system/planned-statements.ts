// Says which table each statement of a sync changes, and what that makes other connections wait for.
import type { TableFacts, TableName } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { findColumn } from '../tables/table.js';
import { readStatement, type StatementFacts } from './read-statement.js';

/** A statement that `sync` would run. */
export interface PlannedStatement {
  sql: string;
  /** The table that it creates or changes. */
  table?: string;
  /** What it blocks, in plain words. It is set only if the table exists already. */
  lock?: string;
}

/** Something that `sync` is about to do to a table that exists. */
export interface TableChange {
  table: string;
  /** Such as `add the column status`. */
  action: string;
  /** What it blocks, in plain words. */
  lock: string;
}

/** A dry run has a comment in place of the capture triggers of a table that is not complete. */
export interface Placeholder {
  readonly comment: string;
  readonly table: TableName;
}

export const toSql = (statement: string | Placeholder): string =>
  typeof statement === 'string' ? statement : statement.comment;

export async function describeStatements(
  unit: UnitOfWork,
  statements: readonly (string | Placeholder)[],
): Promise<PlannedStatement[]> {
  const described = await describeAll(unit, statements);
  return described.map(({ action, ...rest }, i) => ({ sql: toSql(statements[i]!), ...rest }));
}

/**
 * Makes the function that tells `listener` what some statements are about to do. Each change is listed once, however
 * many statements it takes. A table that earlier statements have created is nobody's concern yet.
 */
export function createAnnouncer(
  unit: UnitOfWork,
  listener: (changes: TableChange[]) => unknown,
): (statements: readonly string[]) => Promise<void> {
  const created = new Set<string | undefined>();
  return async (statements) => {
    const described = await describeAll(unit, statements);
    const changes = described.filter(
      (change): change is TableChange => change.lock !== undefined && !created.has(change.table),
    );
    for (const [i, sql] of statements.entries()) {
      if (sql.startsWith('create table ')) created.add(described[i]!.table);
    }
    const distinct = new Map(changes.map((change) => [JSON.stringify(change), change]));
    if (distinct.size > 0) await listener([...distinct.values()]);
  };
}

async function describeAll(
  unit: UnitOfWork,
  statements: readonly (string | Placeholder)[],
): Promise<Partial<TableChange>[]> {
  const { dialect } = unit;
  const known = new Map<string, TableFacts | undefined>();
  const describeTable = async (table: TableName): Promise<TableFacts | undefined> => {
    const key = JSON.stringify([table.schema, table.name]);
    if (!known.has(key)) known.set(key, await unit.run(dialect.describe(table)));
    return known.get(key);
  };
  const describe = async (statement: StatementFacts): Promise<Partial<TableChange>> => {
    const { table, alteration, action, columns = [], dropped } = statement;
    const facts = table && (await describeTable(table));
    if (table && !facts) return { table: table.name };
    const changed = dropped ? await dialect.ddlLocks.findTable(unit.rows, dropped) : table?.name;
    if (changed === undefined || !alteration) return table ? { table: table.name } : {};
    const indexed = columns.flatMap((name) => findColumn(dialect, facts!, name) ?? []);
    return { table: changed, action, lock: dialect.ddlLocks.describe(alteration, indexed) };
  };

  const described: Partial<TableChange>[] = [];
  const droppedTriggers = new Set<string>();
  for (const statement of statements) {
    const facts: StatementFacts =
      typeof statement === 'string'
        ? readStatement(dialect, statement)
        : { table: statement.table, alteration: 'add trigger' };
    const { dropped } = facts;
    if (dropped?.kind === 'trigger') droppedTriggers.add(dropped.name);
    // A function has its trigger's name, and no table uses it once that has been dropped.
    const isUnused = dropped?.kind === 'function' && droppedTriggers.has(dropped.name);
    described.push(isUnused ? {} : await describe(facts));
  }
  return described;
}
