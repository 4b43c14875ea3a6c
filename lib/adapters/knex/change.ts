import { SqlValue, type Key, type Row } from '../../schema/row.js';
import { inBatch } from '../../pipeline/batch.js';
import { pagesByKey, readerFor } from '../../pipeline/read-many.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { updateIfFound, updateMany } from '../../records/update.js';
import { asQuery, type Builder } from './knex-internals.js';
import { byFilter, byKey } from './narrowing.js';
import { readsRows, returned, returnsRows } from './results.js';
import { cannotJudge, type Written } from './tables.js';
import { exactIncrements, readPatch } from './values.js';

const isOrdered = ({ _statements: clauses }: Builder): boolean =>
  clauses.some(({ grouping }) => grouping === 'order');

/**
 * Locks the rows that a builder would touch, by running it as a SELECT, and gives each one's key and the
 * values of `expressions` for it.
 */
export async function chosenRows(
  write: ObjectWrite,
  builder: Builder,
  { qualifier }: Written,
  expressions: readonly (readonly [field: string, SqlValue])[],
): Promise<Map<Key, unknown[]>> {
  const { unit, table } = write;
  const { dialect, key } = table;
  const { knex } = write.core.database;
  // knex leaves some clauses out of a write on some databases, and its own SQL tells which.
  const original = builder.clone();
  original._single.update &&= { ...original._single.update };
  const { sql: written } = original.toSQL();
  const limited = / limit (\?|\d+)$/.test(written);
  const ordered = dialect.supportsOrderedWrites && isOrdered(builder) && written.includes(' order by ');
  const usesJoins = dialect.deletesWithUsing && builder._method === 'del';
  const joined = usesJoins || / join /i.test(written);
  if (
    usesJoins &&
    builder._statements.some(({ joinType }) => joinType !== undefined && joinType !== 'inner')
  ) {
    throw cannotJudge(
      write.registered.name,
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
      (grouping === 'order' && ordered),
  );
  const query = asQuery(select).select(
    knex.raw(`${dialect.asText(`${qualifier}.${key.sql}`)} as writegate_key`),
  );
  expressions.forEach(([name, { sql, bindings }], i) => {
    const value = dialect.types.selectPortable(sql, table.columns.get(name)!.facts.type);
    void query.select(knex.raw(`${value} as writegate_${i}`, bindings as string[]));
  });
  const others = written.includes(' from ') ? [updateFrom ?? [], using ?? []].flat() : [];
  for (const other of others) void query.joinRaw('cross join ??', [other as string]);
  if (!ordered) void query.orderByRaw(`${qualifier}.${key.sql}`);

  const { sql, bindings } = query.toSQL();
  const lock = unit.lock('update') + dialect.lockOnly(qualifier);
  const rows = await unit.rows(
    `${sql}\n${lock}`,
    bindings.map((value) => table.bind(value)),
  );
  return new Map(rows.map(([id, ...values]) => [table.toKey(id as string) ?? (id as string), values]));
}

/** MySQL assigns from left to right, so a SELECT cannot compute an expression that reads an earlier assignment. */
function assertIndependent(
  { table, registered }: ObjectWrite,
  patch: Row,
  expressions: readonly [string, SqlValue][],
): void {
  if (!table.dialect.assignsLeftToRight) return;
  const names = Object.keys(patch);
  for (const [name, { sql }] of expressions) {
    const words = sql.toLowerCase().split(/[^\p{L}\p{N}_$]+/u);
    const read = names.slice(0, names.indexOf(name)).find((earlier) => words.includes(earlier.toLowerCase()));
    if (read)
      throw cannotJudge(
        registered.name,
        `it computes ${name} from ${read}, which it sets too. Leave out the alias or join.`,
      );
  }
}

/** Runs a builder's update through the pipeline, and gives what knex would. */
export async function guardedUpdate(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): Promise<unknown> {
  const patch = readPatch(write, builder, written.qualifier);
  const wantsRows = returnsRows(write, builder);
  const complete = exactIncrements(write, patch);
  // A subquery must not see the update's own earlier pages.
  const hasSubquery = Object.values(patch).some(
    (value) => value instanceof SqlValue && /\bselect\b/i.test(value.sql),
  );
  const one = byKey(write, builder, written);
  const where = !one && !wantsRows && !hasSubquery && byFilter(write, builder, written);
  if (where) return updateMany(write, where, patch, complete);
  let keys: Key[];
  if (one) {
    if (readsRows(write, builder)) await write.unit.ensureOpen();
    const record = await updateIfFound(write, one.id, patch, complete, one.also);
    keys = record ? [record[write.compiled.key] as Key] : [];
  } else {
    // An expression that may name an alias or another table can be computed only in the builder's own query.
    const hasScope =
      written.aliased ||
      builder._single.updateFrom ||
      builder._statements.some(({ grouping }) => grouping === 'join' || grouping === 'with');
    const scoped = Object.entries(patch).filter(
      (entry): entry is [string, SqlValue] =>
        Boolean(hasScope) &&
        write.table.columns.has(entry[0]) &&
        entry[1] instanceof SqlValue &&
        !/^(\?|default)$/i.test(entry[1].sql),
    );
    assertIndependent(write, patch, scoped);
    const chosen = await chosenRows(write, builder, written, scoped);
    const dataFor = (row: Row): Row => {
      const [data, values] = [complete?.(row) ?? patch, chosen.get(row[write.compiled.key] as Key)!];
      const computed = scoped.flatMap(([name], i) =>
        data[name] === patch[name] ? [[name, SqlValue.asGiven(values[i])] as const] : [],
      );
      return computed.length === 0 ? data : { ...data, ...Object.fromEntries(computed) };
    };
    keys = [...chosen.keys()];
    // An order may be what keeps a unique column so.
    const size =
      write.table.dialect.supportsOrderedWrites && isOrdered(builder)
        ? 1
        : hasSubquery
          ? keys.length
          : undefined;
    await inBatch(write, async (batch) => {
      for await (const rows of pagesByKey(write, keys, readerFor(write, patch), size)) {
        await batch.apply(rows.map((previous) => ({ previous, data: dataFor(previous) })));
      }
    });
  }
  return wantsRows ? returned(write, builder, keys) : keys.length;
}
