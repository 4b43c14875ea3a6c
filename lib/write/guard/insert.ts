import { Computed, isRow, type Key, type Row } from '../../schema/row.js';
import { among } from '../../store/select.js';
import { insertMany, insertOne } from '../insert.js';
import type { Write } from '../pipeline.js';
import { uniqueKeyOf, upsert, type UpsertPlan } from '../upsert.js';
import { clientOf, isSql, type Builder } from './knex-internals.js';
import { insertResult, returned, returnsRows } from './results.js';
import { cannotJudge } from './tables.js';
import { rowsOf, valuesOf } from './values.js';

/** A placeholder, or a reference to the row that was to be inserted: `excluded.x`, or MySQL's `values(x)`. */
const TERM =
  /\\\?|\?|'(?:[^'?]|'')*'|["`]?\bexcluded["`]?\.["`]?(\w+)["`]?|\bvalues\(\s*["`]?(\w+)["`]?\s*\)/gi;

/** A merge is made as an UPDATE, in which the proposed row is known only by its values. */
function withProposed({ table }: Write, { sql, bindings }: Computed, proposed: Row): Computed {
  const rest = [...bindings];
  const params: unknown[] = [];
  const text = sql.replace(TERM, (match, excluded?: string, values?: string) => {
    if (match === '?') params.push(rest.shift());
    const column = table.columnFor(excluded ?? values ?? '');
    if (!column) return match;
    const value = proposed[column.name];
    params.push(...(value instanceof Computed ? value.bindings : [table.encode(column, value)]));
    const term = value instanceof Computed ? value.sql : '?';
    return table.dialect.name === 'postgres'
      ? `cast(${term} as ${column.facts.type.replace(/\(.*\)/, '')})`
      : `(${term})`;
  });
  return new Computed(text, params);
}

function conflictPlan(write: Write, builder: Builder, rows: readonly Row[]): UpsertPlan {
  const { table, session, target } = write;
  const { onConflict, merge } = builder._single;
  // MySQL merges on any unique key, whichever one is named.
  const anyKey = onConflict === true || table.dialect.name === 'mysql';
  if (!anyKey && isSql(onConflict))
    throw cannotJudge(target.name, 'its conflict target is raw SQL. Name the columns of a unique key.');
  const nameOf = (key: unknown): string =>
    table.columnFor(String(key).split('.').at(-1)!)?.name ?? String(key);
  const keys = anyKey ? table.uniqueKeys : [uniqueKeyOf(write, [onConflict].flat().map(nameOf))];
  if (!merge) return { keys, patch: () => undefined, ignoresViolations: anyKey };

  const { updates } = merge;
  const fixed = isRow(updates) ? valuesOf(write, builder, updates) : undefined;
  const merged = Array.isArray(updates) ? updates.map(nameOf) : [...new Set(rows.flatMap(Object.keys))];
  const compiler = clientOf(table.knex).queryCompiler(builder);
  const condition = compiler.where()?.replace(/^where /, '');
  const isWanted = async (proposed: Row, stored: Row): Promise<boolean> => {
    const { sql, bindings } = withProposed(write, new Computed(condition!, compiler.bindings), proposed);
    const row = among(table, table.key, [stored[table.key.name]]);
    const params = [...row.params, ...bindings.map((value) => table.driver.bind(value))];
    return (
      (await session.rows(`select 1 from ${table.sql} where ${row.sql} and (${sql})`, params)).length > 0
    );
  };
  const unset = (name: string): unknown =>
    (table.dialect.name !== 'sqlite' && table.defaults?.[name]) || null;
  return {
    keys,
    async patch(proposed, stored) {
      if (condition && !(await isWanted(proposed, stored))) return undefined;
      if (!fixed)
        return Object.fromEntries(
          merged.map((name) => [name, proposed[name] === undefined ? unset(name) : proposed[name]]),
        );
      const own = (value: unknown): unknown =>
        value instanceof Computed ? withProposed(write, value, proposed) : value;
      return Object.fromEntries(Object.entries(fixed).map(([name, value]) => [name, own(value)]));
    },
  };
}

/** Runs a builder's insert through the pipeline, and gives what knex would. */
export async function guardedInsert(write: Write, builder: Builder): Promise<unknown> {
  const { session, table, hooks } = write;
  const rows = rowsOf(write, builder);
  const wantsRows = returnsRows(write, builder);
  if (wantsRows) await session.ensureOpen();
  for (const row of rows) {
    // The row is read back by its key, so a key that is an expression is worked out first.
    const key = row[hooks.key];
    if (!(key instanceof Computed)) continue;
    const params = key.bindings.map((value) => table.driver.bind(value));
    row[hooks.key] = (await session.rows(`select ${table.dialect.asText(`(${key.sql})`)}`, params))[0]![0];
  }

  let records: Row[];
  if (builder._single.ignore || builder._single.merge) {
    const outcomes = await upsert(write, rows, conflictPlan(write, builder, rows));
    records = outcomes.flatMap(({ action, record }) => (action === 'skipped' ? [] : [record]));
  } else
    records = Array.isArray(builder._single.insert)
      ? await insertMany(write, rows)
      : [await insertOne(write, rows[0])];
  write.assertAccepted();
  const keys = records.map((record) => record[hooks.key] as Key);
  return wantsRows ? returned(write, builder, keys) : insertResult(write, keys);
}
