import { SqlValue, isRow, type Key, type Row } from '../../schema/row.js';
import { among } from '../../tables/select.js';
import type { Column } from '../../tables/table.js';
import { insertMany, insertOne } from '../../records/insert.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { requireUniqueKey, upsert, type UpsertPlan } from '../../records/upsert.js';
import { isSql, compileWhere, type Builder } from './knex-internals.js';
import { insertResult, readsRows, returned, returnsRows } from './results.js';
import { cannotJudge } from './tables.js';
import { readInsertRows, toFieldValues } from './values.js';

/** A placeholder, or a reference to the row that was to be inserted: `excluded.x`, or MySQL's `values(x)`. */
const TERM =
  /\\\?|\?|'(?:[^'?]|'')*'|["`]?\bexcluded["`]?\.["`]?(\w+)["`]?|\bvalues\(\s*["`]?(\w+)["`]?\s*\)/gi;

/** A proposed row's value in a column, which is the column's default if the row leaves it out. */
function orDefault({ name, facts: { auto, defaultSql } }: Column, proposed: Row): unknown {
  if (proposed[name] !== undefined) return proposed[name];
  return auto || defaultSql === undefined ? null : new SqlValue(`(${defaultSql})`);
}

/** Rows are found by their keys, so a key that is an expression is worked out first. */
async function evaluateKeys(
  { unit, table }: ObjectWrite,
  rows: readonly Row[],
  names: readonly string[],
  withDefaults: boolean,
): Promise<void> {
  for (const row of rows) {
    for (const column of names.map((name) => table.columns.get(name)!)) {
      const value =
        withDefaults && column.field?.definition.defaultValue === undefined
          ? orDefault(column, row)
          : row[column.name];
      if (!(value instanceof SqlValue) || (value.sql === '?' && column !== table.key)) continue;
      const params = value.bindings.map((binding) => table.bind(binding));
      row[column.name] = (await unit.rows(`select ${table.dialect.asText(`(${value.sql})`)}`, params))[0]![0];
    }
  }
}

/** A merge is made as an UPDATE, in which the proposed row is known only by its values. */
function withProposed(
  { table, registered }: ObjectWrite,
  { sql, bindings }: SqlValue,
  proposed: Row,
): SqlValue {
  if (/\bexcluded["`]?\.\*/i.test(sql))
    throw cannotJudge(registered.name, 'it uses excluded.*. Name the columns.');
  const rest = [...bindings];
  const params: unknown[] = [];
  const text = sql.replace(TERM, (match, excluded?: string, values?: string) => {
    if (match === '?') params.push(rest.shift());
    const column = table.columnFor(excluded ?? values ?? '');
    if (!column) return match;
    const value = orDefault(column, proposed);
    params.push(...(value instanceof SqlValue ? value.bindings : [table.encode(column, value)]));
    const term = value instanceof SqlValue ? value.sql : '?';
    return table.dialect.types.infersParameters
      ? `cast(${term} as ${column.facts.type.replace(/\(.*\)/, '')})`
      : `(${term})`;
  });
  return new SqlValue(text, params);
}

function conflictPlan(write: ObjectWrite, builder: Builder, rows: readonly Row[]): UpsertPlan {
  const { table, unit, registered } = write;
  const { onConflict, merge } = builder._single;
  const anyKey = onConflict === true || table.dialect.mergesOnAnyUniqueKey;
  if (!anyKey && isSql(onConflict))
    throw cannotJudge(registered.name, 'its conflict target is raw SQL. Name the columns of a unique key.');
  const nameOf = (key: unknown): string =>
    table.columnFor(String(key).split('.').at(-1)!)?.name ?? String(key);
  const keys = anyKey ? table.uniqueKeys : [requireUniqueKey(write, [onConflict].flat().map(nameOf))];
  if (!merge) return { keys, patch: () => undefined, ignoresViolations: anyKey };

  const { updates } = merge;
  const fixed = isRow(updates) ? toFieldValues(write, builder, updates) : undefined;
  const merged = Array.isArray(updates) ? updates.map(nameOf) : [...new Set(rows.flatMap(Object.keys))];
  const condition = compileWhere(write.core.database.knex, builder);
  const isWanted = async (proposed: Row, stored: Row): Promise<boolean> => {
    const { sql, bindings } = withProposed(
      write,
      new SqlValue(condition!.sql, condition!.bindings),
      proposed,
    );
    const row = among(table, table.key, [stored[table.key.name]]);
    const params = [...row.params, ...bindings.map((value) => table.bind(value))];
    return (await unit.rows(`select 1 from ${table.sql} where ${row.sql} and (${sql})`, params)).length > 0;
  };

  return {
    keys,
    async patch(proposed, stored) {
      if (condition && !(await isWanted(proposed, stored))) return undefined;
      if (!fixed)
        return Object.fromEntries(
          merged.map((name) => [
            name,
            table.columns.has(name) ? orDefault(table.columns.get(name)!, proposed) : proposed[name],
          ]),
        );
      const own = (value: unknown): unknown =>
        value instanceof SqlValue ? withProposed(write, value, proposed) : value;
      return Object.fromEntries(Object.entries(fixed).map(([name, value]) => [name, own(value)]));
    },
  };
}

/** Runs a builder's insert through the pipeline, and gives what knex would. */
export async function guardedInsert(write: ObjectWrite, builder: Builder): Promise<unknown> {
  const { unit, compiled } = write;
  const rows = readInsertRows(write, builder);
  const wantsRows = returnsRows(write, builder);
  if (readsRows(write, builder)) await unit.ensureOpen();
  await evaluateKeys(write, rows, [compiled.key], false);

  let records: Row[];
  if (builder._single.ignore || builder._single.merge) {
    const plan = conflictPlan(write, builder, rows);
    await evaluateKeys(
      write,
      rows,
      plan.keys.flat().filter((name) => name !== compiled.key),
      true,
    );
    const outcomes = await upsert(write, rows, plan);
    records = outcomes.flatMap(({ action, record }) => (action === 'skipped' ? [] : [record]));
  } else
    records = Array.isArray(builder._single.insert)
      ? await insertMany(write, rows)
      : [await insertOne(write, rows[0])];
  const keys = records.map((record) => record[compiled.key] as Key);
  return wantsRows ? returned(write, builder, keys) : insertResult(write, keys);
}
