// Most builders choose their rows by a WHERE alone. Those are read as the engine reads them.
import type { Key } from '../../schema/row.js';
import { allOf, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { isSql, compileWhere, type Builder, type Clause } from './knex-internals.js';
import type { Written } from './tables.js';

/** Each length of a list makes another statement to prepare. */
const LONGEST_LIST = 10;

/** Whether a clause narrows the rows by comparing one of their own columns with given values. */
function isPlain({ type, bool, column, value, asColumn }: Clause): boolean {
  if (bool !== 'and' || typeof column !== 'string' || asColumn) return false;
  if (type === 'whereNull') return true;
  if (type !== 'whereBasic' && type !== 'whereIn') return false;
  const values = [value].flat();
  return values.length <= LONGEST_LIST && values.every((one) => !isSql(one));
}

function hasOnlyWhere({ _statements: clauses, _single: single }: Builder, { aliased }: Written): boolean {
  if (aliased || single.updateFrom || single.using || single.limit !== undefined) return false;
  return clauses.every(({ grouping }) => grouping === 'where');
}

/** The condition by which a builder chooses its rows, if nothing else has a say in that. */
export function byFilter(
  { table, core }: ObjectWrite,
  builder: Builder,
  written: Written,
): Condition | undefined {
  if (!hasOnlyWhere(builder, written)) return undefined;
  const where = compileWhere(core.database.knex, builder);
  return where ? { sql: where.sql, params: where.bindings.map((value) => table.bind(value)) } : allOf([]);
}

/** Whether a plain clause says that the key equals a value, in a spelling that the database and we read alike. */
function comparesKey(
  table: Table,
  written: Written,
  { type, column, operator, value, not }: Clause,
): boolean {
  if (type !== 'whereBasic' || operator !== '=' || not) return false;
  const given = column as string;
  const prefix = `${written.name}.`;
  const name = given.startsWith(prefix) ? given.slice(prefix.length) : given;
  if (table.columnFor(name) !== table.key) return false;
  const isComparable =
    typeof value === 'string' || (Number.isSafeInteger(value) && table.key.facts.type.includes('int'));
  return isComparable && table.toKey(value as Key) !== undefined;
}

/** The id in a builder that names one row by its key, and what it `also` asks of that row, as in `where({ id, tenant })`. */
export function byKey(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): { id: Key; also?: Condition } | undefined {
  const clauses = builder._statements;
  if (!hasOnlyWhere(builder, written) || !clauses.every(isPlain)) return undefined;
  const onKey = clauses.find((clause) => comparesKey(write.table, written, clause));
  if (!onKey) return undefined;
  return { id: onKey.value as Key, also: clauses.length > 1 ? byFilter(write, builder, written) : undefined };
}
