import type { Key } from '../../schema/row.js';
import type { Condition } from '../../store/select.js';
import type { Write } from '../pipeline.js';
import { clientOf, isSql, type Builder, type Clause } from './knex-internals.js';
import type { Written } from './tables.js';

/** Each length of a list makes another statement to prepare. */
const LONGEST_LIST = 10;

/** Whether a clause narrows the rows by comparing one of their own columns with given values. */
function isPlain({ type, bool, column, value, asColumn }: Clause): boolean {
  if (bool !== 'and' || typeof column !== 'string' || asColumn) return false;
  if (type === 'whereNull') return true;
  if (type !== 'whereBasic' && type !== 'whereIn') return false;
  const values = [value].flat();
  return values.length <= LONGEST_LIST && values.every((one) => one !== undefined && !isSql(one));
}

/**
 * The id in a builder that names one row by its key, and what else it asks of that row, as in
 * `where({ id, tenant })`. Such a row is read as the engine reads it, with no query of the builder's.
 */
export function byKey(
  { table }: Write,
  builder: Builder,
  written: Written,
): { id: Key; also?: Condition } | undefined {
  const { _statements: clauses, _single: single } = builder;
  if (written.aliased || single.updateFrom || single.using || single.limit !== undefined) return undefined;
  if (!clauses.every(isPlain)) return undefined;
  const id = clauses.find(({ type, column, operator, value, not }) => {
    if (type !== 'whereBasic' || operator !== '=' || not) return false;
    const [given, prefix] = [column as string, `${written.name}.`];
    return (
      table.columnFor(given.startsWith(prefix) ? given.slice(prefix.length) : given) === table.key &&
      (typeof value === 'string' || Number.isSafeInteger(value)) &&
      table.toKey(value as Key) !== undefined
    );
  })?.value as Key | undefined;
  if (id === undefined) return undefined;
  if (clauses.length === 1) return { id };
  const compiler = clientOf(table.knex).queryCompiler(builder);
  const sql = compiler.where()!.replace(/^where /, '');
  return { id, also: { sql, params: compiler.bindings.map((value) => table.driver.bind(value)) } };
}
