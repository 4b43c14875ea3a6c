import { createHash } from 'node:crypto';
import { WritegateError } from '../schema/errors.js';
import type { ColumnSpec, Dialect } from '../db/dialects/dialect.js';
import type { IndexFacts, TableFacts } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { IndexSpec, TableSpec } from './table-spec.js';
import { findColumn } from './table.js';

const LONGEST_NAME = 60;

/** A name within every database's limit. The hash of `identity` keeps different things apart. */
export function boundedName(readable: string, identity: unknown): string {
  const hash = createHash('sha256').update(JSON.stringify(identity)).digest('hex').slice(0, 8);
  return `${readable.replace(/\W/g, '_').slice(0, LONGEST_NAME - 9)}_${hash}`;
}

type ExistingIndex = Pick<IndexFacts, 'columns' | 'unique'>;

/** The name that `sync` gives an index whose definition has none. */
export function nameIndex(table: string, { columns, unique = false }: IndexSpec): string {
  return boundedName(`${table}_${columns.join('_')}`, [table, columns, unique]);
}

export function covers(existing: ExistingIndex, { columns, unique }: IndexSpec): boolean {
  const have = existing.columns.map((name) => name.toLowerCase());
  const want = columns.map((name) => name.toLowerCase());
  if (!unique) return want.every((name, i) => have[i] === name);
  return existing.unique && have.length === want.length && want.every((name) => have.includes(name));
}

function quoteList(dialect: Dialect, names: readonly string[]): string {
  return names.map((name) => dialect.quote(name)).join(', ');
}

type DefineColumn = (column: ColumnSpec) => string;

function planCreation(dialect: Dialect, spec: TableSpec, define: DefineColumn): string {
  const definitions = spec.columns.map(define);
  if (spec.primaryKey) definitions.push(`primary key (${quoteList(dialect, spec.primaryKey)})`);
  return `create table if not exists ${quoteTable(dialect, spec)} (${definitions.join(', ')})${dialect.tableOptions ?? ''}`;
}

function planColumns(dialect: Dialect, spec: TableSpec, facts: TableFacts, define: DefineColumn): string[] {
  const missing = spec.columns.filter(({ name }) => !findColumn(dialect, facts, name));
  const key = spec.columns[0]!;
  if (missing.includes(key)) {
    const message = `The table ${spec.name} has no column ${key.name}. Name its key in the object's primaryKey.`;
    throw new WritegateError('COLUMN_MISSING', message, { table: spec.name, column: key.name });
  }
  return missing.map((column) => `alter table ${quoteTable(dialect, spec)} add column ${define(column)}`);
}

/** A CREATE INDEX, up to its list of columns. */
export function startIndex(dialect: Dialect, table: TableSpec, name: string, unique: boolean): string {
  return `create ${unique ? 'unique ' : ''}index ${dialect.indexOn(name, table)}`;
}

function planIndexes(dialect: Dialect, spec: TableSpec, existing: readonly ExistingIndex[]): string[] {
  const indexes = [...existing];
  const statements: string[] = [];
  for (const index of spec.indexes ?? []) {
    if (indexes.some((other) => covers(other, index))) continue;
    const { columns, unique = false } = index;
    const name = index.name ?? nameIndex(spec.name, index);
    statements.push(`${startIndex(dialect, spec, name, unique)} (${quoteList(dialect, columns)})`);
    indexes.push({ columns, unique });
  }
  return statements;
}

/** The statements that add what a table lacks. None of them drops or retypes anything. */
export async function planTable(unit: UnitOfWork, spec: TableSpec): Promise<string[]> {
  const { dialect } = unit;
  const sqlType = await dialect.columnTypes(unit.rows, spec);
  const define: DefineColumn = (column) => {
    const constraint = spec.primaryKey?.includes(column.name) ? ' not null' : '';
    return `${dialect.quote(column.name)} ${sqlType(column)}${constraint}`;
  };
  const facts = await unit.run(dialect.describe(spec));
  if (facts) {
    // A view can have no index. One that is only for speed is left to its table.
    const indexes = facts.isView ? spec.indexes?.filter(({ unique }) => unique) : spec.indexes;
    return [
      ...planColumns(dialect, spec, facts, define),
      ...planIndexes(dialect, { ...spec, indexes }, facts.indexes),
    ];
  }
  const keyIndex = { columns: spec.primaryKey ?? [spec.columns[0]!.name], unique: true };
  return [planCreation(dialect, spec, define), ...planIndexes(dialect, spec, [keyIndex])];
}
