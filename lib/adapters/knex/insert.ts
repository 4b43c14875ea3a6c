import type { ObjectWrite } from '../../pipeline/object-write.js';
import { insertMany, insertOne } from '../../records/insert.js';
import { upsert } from '../../records/upsert.js';
import { SqlValue, type Key, type Row } from '../../schema/row.js';
import type { Column } from '../../tables/table.js';
import type { Builder } from './knex-internals.js';
import { planConflicts } from './on-conflict.js';
import { valueOrDefault } from './proposed-row.js';
import { insertResult, readsRows, returned, returnsRows } from './results.js';
import { readInsertRows } from './values.js';

/** Runs a builder's insert through the pipeline, and gives what knex would. */
export async function guardedInsert(write: ObjectWrite, builder: Builder): Promise<unknown> {
  const { key } = write.table;
  const { insert, ignore, merge } = builder._single;
  const rows = readInsertRows(write, builder);
  const wantsRows = returnsRows(write, builder);
  if (readsRows(write, builder)) await write.unit.ensureOpen();

  // Rows are found by their keys, so a key that is an expression is worked out first.
  for (const row of rows) {
    const value = row[key.name];
    if (value instanceof SqlValue) row[key.name] = await evaluate(write, value);
  }

  let records: Row[];
  if (ignore || merge) records = await insertOrMerge(write, builder, rows);
  else if (Array.isArray(insert)) records = await insertMany(write, rows);
  else records = [await insertOne(write, rows[0])];

  const keys = records.map((record) => record[key.name] as Key);
  return wantsRows ? returned(write, builder, keys) : insertResult(write, keys);
}

/** Runs an insert with `onConflict`, and gives the records that it wrote. */
async function insertOrMerge(write: ObjectWrite, builder: Builder, rows: readonly Row[]): Promise<Row[]> {
  const { table } = write;
  const plan = planConflicts(write, builder, rows);
  const uniqueColumns = plan.keys.flat().map((name) => table.columns.get(name)!);
  for (const row of rows) {
    for (const column of uniqueColumns) {
      if (column !== table.key) await evaluateUniqueValue(write, row, column);
    }
  }
  const outcomes = await upsert(write, rows, plan);
  return outcomes.flatMap(({ action, record }) => (action === 'skipped' ? [] : [record]));
}

/** A conflict is found by a row's unique values, so one that is an expression or a column's default is worked out first. */
async function evaluateUniqueValue(write: ObjectWrite, row: Row, column: Column): Promise<void> {
  const hasDeclaredDefault = column.field?.definition.defaultValue !== undefined;
  const value = hasDeclaredDefault ? row[column.name] : valueOrDefault(column, row);
  if (value instanceof SqlValue && value.sql !== '?') row[column.name] = await evaluate(write, value);
}

/** An expression's value, as text. */
async function evaluate({ unit, table }: ObjectWrite, { sql, bindings }: SqlValue): Promise<unknown> {
  const params = bindings.map((binding) => table.bind(binding));
  const [row] = await unit.rows(`select ${table.dialect.asText(`(${sql})`)}`, params);
  return row![0];
}
