// Most builders choose their rows by a WHERE alone. Those are read as the engine reads them.
import type { Fragment } from '../../db/fragments.js';
import type { Key } from '../../schema/row.js';
import { allOf, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { isSql, compileWhere, type Builder, type Clause } from './knex-internals.js';
import { readWhere } from './raw-sql.js';
import type { Written } from './tables.js';

/** Each length of a list makes another statement to prepare. */
const LONGEST_LIST = 10;

/** Whether a clause narrows the rows by comparing one of their own columns with given values. */
function isPlain({ type, bool, column, operator, value, asColumn }: Clause): boolean {
  if (bool !== 'and' || typeof column !== 'string' || isSql(operator) || asColumn) return false;
  if (type === 'whereNull') return true;
  if (type !== 'whereBasic' && type !== 'whereIn') return false;
  const values = [value].flat(2);
  return values.length <= LONGEST_LIST && values.every((one) => !isSql(one));
}

function hasOnlyWhere({ _statements: clauses, _single: single }: Builder, { aliased }: Written): boolean {
  if (aliased || single.updateFrom || single.using || single.limit !== undefined) return false;
  return clauses.every(({ grouping }) => grouping === 'where');
}

function toCondition({ table }: ObjectWrite, where: Fragment | undefined): Condition {
  return where ? { sql: where.sql, params: where.bindings.map((value) => table.bind(value)) } : allOf([]);
}

/** The condition by which a builder chooses its rows, if nothing else has a say in that. */
export function byFilter(write: ObjectWrite, builder: Builder, written: Written): Condition | undefined {
  return hasOnlyWhere(builder, written) ? toCondition(write, readWhere(write, builder)) : undefined;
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
  const id = onKey.value as Key;
  if (clauses.length === 1) return { id };
  // Plain clauses hold no raw SQL, so there is nothing to scan.
  return { id, also: toCondition(write, compileWhere(write.core.database.knex, builder)) };
}
