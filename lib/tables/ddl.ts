import { createHash } from 'node:crypto';
import { WritegateError } from '../schema/errors.js';
import { quoteTable, type IndexFacts } from '../db/dialects/dialect.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { IndexSpec, TableSpec } from './table-spec.js';
import { findColumn } from './table.js';

const LONGEST_NAME = 60;

/** A name within every database's limit. The hash of `identity` keeps different things apart. */
export function boundedName(readable: string, identity: unknown): string {
  const hash = createHash('sha256').update(JSON.stringify(identity)).digest('hex').slice(0, 8);
  return `${readable.replace(/\W/g, '_').slice(0, LONGEST_NAME - 9)}_${hash}`;
}

function covers(existing: Pick<IndexFacts, 'columns' | 'unique'>, { columns, unique }: IndexSpec): boolean {
  const have = existing.columns.map((name) => name.toLowerCase());
  const want = columns.map((name) => name.toLowerCase());
  if (!unique) return want.every((name, i) => have[i] === name);
  return existing.unique && have.length === want.length && want.every((name) => have.includes(name));
}

/** The statements that add what a table lacks. None of them drops or retypes anything. */
export async function planTable(unit: UnitOfWork, spec: TableSpec): Promise<string[]> {
  const { dialect } = unit;
  const typeOf = await dialect.columnTypes(unit.rows);
  const facts = await dialect.describe(unit.rows, spec);
  const table = quoteTable(dialect, spec);
  const list = (names: readonly string[]): string => names.map((name) => dialect.quote(name)).join(', ');
  const missing = spec.columns.filter(({ name }) => !facts || !findColumn(dialect, facts, name));
  const definitions = missing.map(
    (column) =>
      `${dialect.quote(column.name)} ${typeOf(column)}${spec.primaryKey?.includes(column.name) ? ' not null' : ''}`,
  );
  if (facts && missing[0] === spec.columns[0]) {
    const message = `The table ${spec.name} has no column ${missing[0]!.name}. Name its key in the object's primaryKey.`;
    throw new WritegateError('COLUMN_MISSING', message, { table: spec.name, column: missing[0]!.name });
  }
  if (spec.primaryKey && !facts) definitions.push(`primary key (${list(spec.primaryKey)})`);
  const statements = facts
    ? definitions.map((definition) => `alter table ${table} add column ${definition}`)
    : [`create table if not exists ${table} (${definitions.join(', ')})`];

  const indexes: Pick<IndexFacts, 'columns' | 'unique'>[] = facts
    ? [...facts.indexes]
    : [{ columns: spec.primaryKey ?? [spec.columns[0]!.name], unique: true }];
  for (const index of spec.indexes ?? []) {
    if (indexes.some((existing) => covers(existing, index))) continue;
    const { columns, unique = false } = index;
    const name = index.name ?? boundedName(`${spec.name}_${columns.join('_')}`, [spec.name, columns, unique]);
    const on = dialect.indexOn(name, spec);
    statements.push(`create ${unique ? 'unique ' : ''}index ${on} (${list(columns)})`);
    indexes.push({ columns, unique });
  }
  return statements;
}
