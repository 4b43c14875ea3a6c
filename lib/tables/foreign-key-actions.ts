// What the database does by itself when a row is deleted or changed: its foreign keys may delete or change others.
import type { Dialect } from '../db/dialects/dialect.js';
import type { ForeignKey, TableFacts, TableName } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import { queryRows, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { splitIntoChunks } from './chunks.js';
import { findColumn } from './table.js';

/** A foreign key that has an action, in a graph that keeps only the paths which lead to a table of interest. */
export interface Action<T> {
  readonly parent: TableName;
  readonly parentFacts: TableFacts;
  readonly foreignKey: ForeignKey;
  readonly child: Child<T>;
}

interface Child<T> {
  readonly facts: TableFacts;
  /** What the table stands for, if it is of interest. */
  readonly subject: T | undefined;
  /** The foreign keys that point to it in turn. */
  actions: Action<T>[];
}

/** What happens to some rows: they are deleted, or these columns of theirs change. */
export type ParentChange = 'delete' | readonly string[];

/** Some rows of a table, by the values that they have in these columns. */
export interface RowSet {
  readonly columns: readonly string[];
  readonly tuples: readonly (readonly unknown[])[];
}

/** SQLite limits how deep an expression can be, and a chain of ORs is as deep as it is long. */
const TUPLES_PER_QUERY = 500;

/** Reads the actions that a write to a table can set off, and keeps those that can reach a table that `identify` knows. */
export function* readActions<T>(
  dialect: Dialect,
  root: TableName,
  identify: (table: TableName, facts: TableFacts) => Steps<T | undefined>,
): Steps<Action<T>[]> {
  const children = new Map<string, Child<T>>();
  function* visit(parent: TableName, known?: TableFacts): Steps<Action<T>[]> {
    const actions: Action<T>[] = [];
    let parentFacts = known;
    for (const foreignKey of yield* dialect.foreignKeysTo(parent)) {
      if (foreignKey.onDelete === 'none' && foreignKey.onUpdate === 'none') continue;
      const { table } = foreignKey;
      let child = children.get(quoteTable(dialect, table));
      if (!child) {
        const facts = yield* dialect.describe(table);
        if (!facts) continue;
        child = { facts, subject: yield* identify(table, facts), actions: [] };
        children.set(quoteTable(dialect, table), child);
        child.actions = yield* visit(table, facts);
      }
      parentFacts ??= yield* dialect.describe(parent);
      if (parentFacts) actions.push({ parent, parentFacts, foreignKey, child });
    }
    return actions;
  }
  const actions = yield* visit(root);

  const wanted = new Set([...children.values()].filter(({ subject }) => subject !== undefined));
  const leadsOn = ({ child }: Action<T>): boolean => wanted.has(child);
  for (let known = 0; known < wanted.size;) {
    known = wanted.size;
    for (const child of children.values()) if (child.actions.some(leadsOn)) wanted.add(child);
  }
  for (const child of wanted) child.actions = child.actions.filter(leadsOn);
  return actions.filter(leadsOn);
}

/** Those of a table's actions that a cause sets off. */
export function setOffBy<T>(actions: readonly Action<T>[], cause: ParentChange): Action<T>[] {
  if (cause === 'delete') return actions.filter(({ foreignKey }) => foreignKey.onDelete !== 'none');
  const changed = cause.map((name) => name.toLowerCase());
  return actions.filter(
    ({ foreignKey: { onUpdate, referencedColumns } }) =>
      onUpdate !== 'none' && referencedColumns.some((name) => changed.includes(name.toLowerCase())),
  );
}

/**
 * Locks every row that an action would reach from some rows of its parent table, directly or through other
 * tables. For each table of interest, `onRows` is given the text of those rows' keys.
 */
export function* followAction<T>(
  unit: UnitOfWork,
  first: { action: Action<T>; cause: ParentChange; parents: RowSet },
  keyColumnOf: (subject: T) => string,
  onRows: (subject: T, keys: string[]) => void,
): Steps<void> {
  const { dialect } = unit;
  const followed = new Map<Action<T>, Set<string>>();
  const queue = [first];
  for (const { action, cause, parents } of queue) {
    const { foreignKey, child } = action;
    if (child.subject !== undefined) {
      const key = dialect.asText(`c.${dialect.quote(keyColumnOf(child.subject))}`);
      onRows(child.subject, (yield* lockChildren(unit, action, parents, [key])).flat() as string[]);
    }

    const effect: ParentChange =
      cause === 'delete' && foreignKey.onDelete === 'cascade' ? 'delete' : foreignKey.columns;
    for (const next of setOffBy(child.actions, effect)) {
      const columns = next.foreignKey.referencedColumns;
      const values = columns.map((name) => selectValue(dialect, 'c', child.facts, name));
      const seen = followed.get(next) ?? new Set<string>();
      followed.set(next, seen);
      // Rows may point to each other in a circle, so each is followed only once.
      const tuples = (yield* lockChildren(unit, action, parents, values)).filter((tuple) => {
        const id = JSON.stringify([effect === 'delete', tuple]);
        return !seen.has(id) && seen.add(id);
      });
      if (tuples.length > 0) queue.push({ action: next, cause: effect, parents: { columns, tuples } });
    }
  }
}

/** Selects a column in a form that finds the same rows when it is sent back as a parameter. */
export function selectValue(dialect: Dialect, qualifier: string, facts: TableFacts, name: string): string {
  const described = findColumn(dialect, facts, name)!;
  const column = `${qualifier}.${dialect.quote(name)}`;
  return dialect.types.mayRound(described.type)
    ? dialect.types.selectExact(column)
    : dialect.types.selectPortable(column, described);
}

function* lockChildren<T>(
  unit: UnitOfWork,
  { parent, foreignKey }: Action<T>,
  { columns, tuples }: RowSet,
  values: readonly string[],
): Steps<unknown[][]> {
  const { dialect } = unit;
  // The parent's column comes first, so that SQLite compares by its collation, as its foreign keys do.
  const links = foreignKey.columns.map(
    (name, i) => `p.${dialect.quote(foreignKey.referencedColumns[i]!)} = c.${dialect.quote(name)}`,
  );
  const select = `select ${values.map((value, i) => `${value} as writegate_${i}`).join(', ')}
    from ${quoteTable(dialect, parent)} p join ${quoteTable(dialect, foreignKey.table)} c on ${links.join(' and ')}`;
  const isOneRow = `(${columns.map((name) => `p.${dialect.quote(name)} = ?`).join(' and ')})`;
  const lock = unit.lock('delete') + dialect.lockOnly('c');

  const found: unknown[][] = [];
  for (const chunk of splitIntoChunks(tuples.flat(), columns.length, TUPLES_PER_QUERY)) {
    const where = Array<string>(chunk.rows).fill(isOneRow).join(' or ');
    for (const row of yield* queryRows(`${select} where ${where}${lock}`, chunk.params)) found.push(row);
  }
  return found;
}
