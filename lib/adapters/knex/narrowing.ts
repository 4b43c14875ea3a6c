// Most builders choose their rows by a WHERE alone. Those are read as the engine reads them.
import type { Key } from '../../schema/row.js';
import { allOf, type Condition } from '../../tables/select.js';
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

/** The id in a builder that names one row by its key, and what it `also` asks of that row, as in `where({ id, tenant })`. */
export function byKey(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): { id: Key; also?: Condition } | undefined {
  const { table } = write;
  const clauses = builder._statements;
  if (!hasOnlyWhere(builder, written) || !clauses.every(isPlain)) return undefined;
  const id = clauses.find(({ type, column, operator, value, not }) => {
    if (type !== 'whereBasic' || operator !== '=' || not) return false;
    const [given, prefix] = [column as string, `${written.name}.`];
    return (
      table.columnFor(given.startsWith(prefix) ? given.slice(prefix.length) : given) === table.key &&
      (typeof value === 'string' || (Number.isSafeInteger(value) && table.key.facts.type.includes('int'))) &&
      table.toKey(value as Key) !== undefined
    );
  })?.value as Key | undefined;
  if (id === undefined) return undefined;
  return { id, also: clauses.length > 1 ? byFilter(write, builder, written) : undefined };
}
