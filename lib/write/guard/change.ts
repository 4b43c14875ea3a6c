import { Computed, type Key, type Row } from '../../schema/row.js';
import { deleteRows } from '../delete.js';
import { findRecord } from '../keys.js';
import type { Write } from '../pipeline.js';
import { pagesByKey, updateIfFound } from '../update.js';
import { asQuery, type Builder } from './knex-internals.js';
import { returned, returnsRows } from './results.js';
import { cannotJudge, type Written } from './tables.js';
import { patchOf } from './values.js';

/** The id in a builder that is no more than `where id = value`. */
function onlyKey(
  { table }: Write,
  { _statements: clauses, _single: single }: Builder,
  written: Written,
): Key | undefined {
  if (
    clauses.length !== 1 ||
    written.aliased ||
    single.updateFrom ||
    single.using ||
    single.limit !== undefined
  )
    return undefined;
  const { type, column, operator, value, not, asColumn } = clauses[0]!;
  if (type !== 'whereBasic' || operator !== '=' || not || asColumn || typeof column !== 'string')
    return undefined;
  const name = column.startsWith(`${written.name}.`) ? column.slice(written.name.length + 1) : column;
  const isKey = typeof value === 'string' || Number.isSafeInteger(value);
  return isKey && table.columnFor(name) === table.key ? (value as Key) : undefined;
}

/**
 * Locks the rows that a builder would touch, by running it as a SELECT, and gives each one's key and the
 * values of `expressions` for it.
 */
async function chosenRows(
  write: Write,
  builder: Builder,
  { qualifier }: Written,
  expressions: readonly Computed[],
): Promise<Map<Key, unknown[]>> {
  const { session, table } = write;
  const { dialect, key, knex } = table;
  // knex leaves some clauses out of a write on some databases, and its own SQL tells which.
  const original = builder.clone();
  original._single.update &&= { ...original._single.update };
  const { sql: written } = original.toSQL();
  const limited = / limit (\?|\d+)$/.test(written);
  const usesJoins = dialect.name === 'postgres' && builder._method === 'del';
  const joined = usesJoins || / join /i.test(written);
  if (
    usesJoins &&
    builder._statements.some(({ joinType }) => joinType !== undefined && joinType !== 'inner')
  ) {
    throw cannotJudge(
      write.target.name,
      'it deletes through a join that is not an inner one. Use whereExists.',
    );
  }

  const select = builder.clone();
  const { updateFrom, using, limit } = builder._single;
  select._method = 'select';
  Object.assign(select._single, { limit: limited ? limit : undefined, offset: undefined, lock: undefined });
  select._statements = select._statements.filter(
    ({ grouping }) =>
      grouping === 'where' ||
      grouping === 'with' ||
      (grouping === 'join' && joined) ||
      (grouping === 'order' && limited),
  );
  const query = asQuery(select).select(
    knex.raw(`${dialect.asText(`${qualifier}.${key.sql}`)} as writegate_key`),
  );
  expressions.forEach(({ sql, bindings }, i) => {
    const value = dialect.name === 'sqlite' ? `(${sql})` : dialect.asText(`(${sql})`);
    void query.select(knex.raw(`${value} as writegate_${i}`, bindings as string[]));
  });
  const others = written.includes(' from ') ? [updateFrom ?? [], using ?? []].flat() : [];
  for (const other of others) void query.joinRaw('cross join ??', [other as string]);
  if (!limited) void query.orderByRaw(`${qualifier}.${key.sql}`);

  const { sql, bindings } = query.toSQL();
  const lock = session.lock('update') + (dialect.name === 'postgres' ? ` of ${qualifier}` : '');
  const rows = await session.rows(
    sql + lock,
    bindings.map((value) => table.driver.bind(value)),
  );
  return new Map(rows.map(([id, ...values]) => [table.toKey(id as string) ?? (id as string), values]));
}

/** Runs a builder's update through the pipeline, and gives what knex would. */
export async function guardedUpdate(write: Write, builder: Builder, written: Written): Promise<unknown> {
  const patch = patchOf(write, builder, written.qualifier);
  const wantsRows = returnsRows(write, builder);
  const id = onlyKey(write, builder, written);
  let keys: Key[];
  if (id !== undefined) {
    if (wantsRows) await write.session.ensureOpen();
    const record = await updateIfFound(write, id, patch);
    keys = record ? [record[write.hooks.key] as Key] : [];
  } else {
    // An expression that may name an alias or another table can be computed only in the builder's own query.
    const hasScope =
      written.aliased ||
      builder._single.updateFrom ||
      builder._statements.some(({ grouping }) => grouping === 'join' || grouping === 'with');
    const scoped = Object.entries(patch).filter(
      (entry): entry is [string, Computed] =>
        Boolean(hasScope) && entry[1] instanceof Computed && !/^(\?|default)$/i.test(entry[1].sql),
    );
    const chosen = await chosenRows(
      write,
      builder,
      written,
      scoped.map(([, expression]) => expression),
    );
    const dataFor = (row: Row): Row => {
      const values = chosen.get(row[write.hooks.key] as Key)!;
      return scoped.length === 0
        ? patch
        : { ...patch, ...Object.fromEntries(scoped.map(([name], i) => [name, Computed.asGiven(values[i])])) };
    };
    keys = [...chosen.keys()];
    write.isBatch = true;
    for await (const rows of pagesByKey(write, keys))
      await write.apply(rows.map((previous) => ({ previous, data: dataFor(previous) })));
    write.assertAccepted();
  }
  return wantsRows ? returned(write, builder, keys) : keys.length;
}

/** Runs a builder's delete through the pipeline, and gives what knex would. */
export async function guardedDelete(write: Write, builder: Builder, written: Written): Promise<unknown> {
  const id = onlyKey(write, builder, written);
  const rows: Row[] = [];
  if (id === undefined) {
    const keys = [...(await chosenRows(write, builder, written, [])).keys()];
    for await (const page of pagesByKey(write, keys)) rows.push(...page);
  } else rows.push(...[(await findRecord(write, id, 'update')) ?? []].flat());
  const keys = rows.map((row) => row[write.hooks.key] as Key);
  const result = returnsRows(write, builder) ? await returned(write, builder, keys) : keys.length;
  await deleteRows(write, rows);
  return result;
}
