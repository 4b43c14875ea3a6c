// A builder with an alias, a join, a limit or a WITH clause is run as a SELECT, to learn which rows it would write.
import type { Knex } from 'knex';
import type { Dialect } from '../../db/dialects/dialect.js';
import { confineList } from '../../db/fragments.js';
import type { Lock } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineParts } from '../../pipeline/object-read.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { lockParentsOfKeys, locksParents, type Purpose } from '../../pipeline/parents-first.js';
import type { Key, SqlValue } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { asQuery, hasClause, type Builder, type Clause } from './knex-internals.js';
import { narrowToScope } from './scoped-writes.js';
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

/** Where a builder is run, what to call its table in a refusal, and how to lock its rows. */
interface Site {
  readonly core: EngineParts;
  readonly unit: UnitOfWork;
  readonly subject: string;
  readonly lock: Lock;
}

/** Whether the database takes a builder's rows in the order that it asks for. */
export const isOrdered = (dialect: Dialect, builder: Builder): boolean =>
  dialect.supportsOrderedWrites && hasClause(builder, 'order');

const isOuterJoin = ({ joinType }: Clause): boolean => joinType !== undefined && joinType !== 'inner';

/** knex leaves some clauses out of a write on some databases, and its own SQL tells which. */
function findClausesInEffect({ unit: { dialect }, subject }: Site, builder: Builder): ClausesInEffect {
  // Compiling an update adds its increments to its values, which a clone shares with the builder.
  const copy = builder.clone();
  copy._single.update &&= { ...copy._single.update };
  const { sql } = copy.toSQL();

  const joinsWithUsing = dialect.deletesWithUsing && builder._method === 'del';
  if (joinsWithUsing && builder._statements.some(isOuterJoin)) {
    const reason = 'it deletes through a join that is not an inner one. Use whereExists.';
    throw cannotJudge(subject, reason);
  }
  return {
    limit: / limit (\?|\d+)$/.test(sql),
    order: isOrdered(dialect, builder) && sql.includes(' order by '),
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

/** Locks the rows that a builder would touch, in its own order or else in `order`, and gives these values for each. */
export function lockChosen(
  site: Site,
  builder: Builder,
  { qualifier }: Written,
  values: readonly Knex.Raw[],
  order?: string,
): Promise<unknown[][]> {
  const { core, unit, subject } = site;
  const { knex, dialect, driver } = core.database;
  const inEffect = findClausesInEffect(site, builder);
  const query = toSelect(builder, inEffect);
  for (const [i, value] of values.entries()) query.select(knex.raw(`? as writegate_${i}`, [value]));
  if (order && !inEffect.order) query.orderByRaw(order);

  const select = query.toSQL();
  const sql = confineList(dialect, select, (fault) => cannotJudge(subject, `its SQL ${fault}`));
  const params = select.bindings.map((value) => driver.bind(value));
  const lock = site.lock === 'none' ? '' : unit.lock(site.lock) + dialect.lockOnly(qualifier);
  return unit.rows(sql + lock, params);
}

/** Locks the records in scope that a builder would touch, and gives each one's key and the values of `assignments` for it. */
export async function chosenRows(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
  purpose: Purpose,
  assignments: readonly Assignment[] = [],
): Promise<Map<Key, unknown[]>> {
  const { core, unit, table, registered } = write;
  const { knex, dialect } = core.database;
  const keySql = `${written.qualifier}.${table.key.sql}`;
  const values = assignments.map(([name, { sql, bindings }]) =>
    knex.raw(dialect.types.selectPortable(sql, table.columns.get(name)!.facts), bindings as string[]),
  );
  const site = { core, unit, subject: registered.name, lock: purpose.event };
  const keyAsText = knex.raw(dialect.asText(keySql));
  const toKey = (id: unknown): Key => table.toKey(id as string) ?? (id as string);

  if (locksParents(write)) {
    const seen = await lockChosen({ ...site, lock: 'none' }, builder, written, [keyAsText], keySql);
    await write.run(lockParentsOfKeys(write, seen.flat().map(toKey), purpose));
  }
  const rows = await lockChosen(site, builder, written, [keyAsText, ...values], keySql);
  const chosen = new Map(rows.map(([id, ...computed]) => [toKey(id), computed]));
  await narrowToScope(write, chosen);
  return chosen;
}
