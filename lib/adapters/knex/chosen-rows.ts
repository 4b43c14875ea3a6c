// A builder with an alias, a join, a limit or a WITH clause is run as a SELECT, to learn which rows it would write.
import type { Knex } from 'knex';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import type { Key, SqlValue } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { asQuery, hasClause, type Builder, type Clause } from './knex-internals.js';
import { confineSelect } from './raw-sql.js';
import type { Written } from './tables.js';

/** A field, and the SQL that computes its new value. */
export type Assignment = readonly [field: string, value: SqlValue];

/** Which of a write's clauses have a say in its rows. */
interface ClausesInEffect {
  readonly limit: boolean;
  readonly order: boolean;
  readonly joins: boolean;
  readonly otherTables: boolean;
}

/** Whether the database takes a builder's rows in the order that it asks for. */
export const isOrdered = ({ table }: ObjectWrite, builder: Builder): boolean =>
  table.dialect.supportsOrderedWrites && hasClause(builder, 'order');

const isOuterJoin = ({ joinType }: Clause): boolean => joinType !== undefined && joinType !== 'inner';

/** knex leaves some clauses out of a write on some databases, and its own SQL tells which. */
function findClausesInEffect(write: ObjectWrite, builder: Builder): ClausesInEffect {
  // Compiling an update adds its increments to its values, which a clone shares with the builder.
  const copy = builder.clone();
  copy._single.update &&= { ...copy._single.update };
  const { sql } = copy.toSQL();

  const joinsWithUsing = write.table.dialect.deletesWithUsing && builder._method === 'del';
  if (joinsWithUsing && builder._statements.some(isOuterJoin)) {
    const reason = 'it deletes through a join that is not an inner one. Use whereExists.';
    throw cannotJudge(write.registered.name, reason);
  }
  return {
    limit: / limit (\?|\d+)$/.test(sql),
    order: isOrdered(write, builder) && sql.includes(' order by '),
    joins: joinsWithUsing || / join /i.test(sql),
    otherTables: sql.includes(' from '),
  };
}

/** A SELECT, with no columns yet, of the rows that a write would touch. */
function toSelect(builder: Builder, inEffect: ClausesInEffect): Knex.QueryBuilder {
  const { updateFrom = [], using = [], limit } = builder._single;
  const kept = ['where', 'with'];
  if (inEffect.joins) kept.push('join');
  if (inEffect.order) kept.push('order');

  const select = builder.clone();
  select._method = 'select';
  select._statements = select._statements.filter(({ grouping }) => kept.includes(grouping));
  Object.assign(select._single, {
    limit: inEffect.limit ? limit : undefined,
    offset: undefined,
    lock: undefined,
  });

  const query = asQuery(select);
  const otherTables = inEffect.otherTables ? [updateFrom, using].flat() : [];
  for (const other of otherTables) query.joinRaw('cross join ??', [other as string]);
  return query;
}

/** Locks the rows that a builder would touch, and gives each one's key and the values of `assignments` for it. */
export async function chosenRows(
  write: ObjectWrite,
  builder: Builder,
  { qualifier }: Written,
  assignments: readonly Assignment[],
): Promise<Map<Key, unknown[]>> {
  const { unit, table } = write;
  const { dialect } = table;
  const { knex } = write.core.database;
  const keySql = `${qualifier}.${table.key.sql}`;

  const inEffect = findClausesInEffect(write, builder);
  const query = toSelect(builder, inEffect);
  query.select(knex.raw(`${dialect.asText(keySql)} as writegate_key`));
  for (const [i, [name, { sql, bindings }]] of assignments.entries()) {
    const value = dialect.types.selectPortable(sql, table.columns.get(name)!.facts.type);
    query.select(knex.raw(`${value} as writegate_${i}`, bindings as string[]));
  }
  if (!inEffect.order) query.orderByRaw(keySql);

  const select = query.toSQL();
  const lock = unit.lock('update') + dialect.lockOnly(qualifier);
  const params = select.bindings.map((value) => table.bind(value));
  const rows = await unit.rows(confineSelect(write, select) + lock, params);
  return new Map(rows.map(([id, ...values]) => [table.toKey(id as string) ?? (id as string), values]));
}
