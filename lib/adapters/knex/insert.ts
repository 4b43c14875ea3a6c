import type { RowDraft } from '../../pipeline/change.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { withStamps } from '../../pipeline/scope-stamps.js';
import { insertMany, insertOne } from '../../records/insert.js';
import { upsert, type Upserted } from '../../records/upsert.js';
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
  const { ignore, merge } = builder._single;
  const { scope } = write;
  // A conflict is looked for by the row as it would be stored.
  const rows = readInsertRows(write, builder).map((row) => withStamps(scope, row));
  const wantsRows = returnsRows(write, builder);
  if (readsRows(write, builder)) await write.unit.ensureOpen();

  // Rows are found by their keys, so a key that is an expression is worked out first.
  for (const row of rows) {
    const value = row[key.name];
    if (value instanceof SqlValue) row[key.name] = await evaluate(write, value);
  }

  const outcomes = await (ignore || merge ? insertOrMerge : insertAll)(write, builder, rows);
  const written = outcomes.filter(({ action }) => action !== 'skipped');
  const keys = written.map(({ record }) => record[key.name] as Key);
  if (wantsRows) return returned(write, builder, keys);
  // A view may not show that its key is numbered, but it is if a row that had none was given one.
  const isKeyNumbered =
    key.facts.auto || (write.table.generatesKey && rows.some((row) => row[key.name] == null));
  return insertResult(write, keys, findNumberedKey(write, rows, outcomes) ?? keys.at(-1), isKeyNumbered);
}

/** Runs a plain insert. A row that its table passes over is left out of the result, as it is by knex. */
async function insertAll(write: ObjectWrite, builder: Builder, rows: readonly Row[]): Promise<Upserted[]> {
  const skipped: number[] = [];
  const onVetoed = ({ index = 0 }: RowDraft): number => skipped.push(index);
  const records = Array.isArray(builder._single.insert)
    ? await insertMany(write, rows, onVetoed)
    : [await insertOne(write, rows[0], onVetoed)];
  const outcomes = records.map((record): Upserted => ({ action: 'created', record }));
  for (const index of skipped) outcomes[index] = { action: 'skipped', record: records[index]! };
  return outcomes;
}

/** The new row that a driver reports: on SQLite the last, and on MySQL the first that the database has numbered. */
function findNumberedKey(
  { table }: ObjectWrite,
  rows: readonly Row[],
  outcomes: readonly Upserted[],
): Key | undefined {
  const { insertId } = table.dialect;
  if (!insertId) return undefined;
  const isNew = (outcome: Upserted | undefined): boolean => outcome?.action === 'created';
  const isNumbered = (row: Row): boolean => !table.key.facts.auto || !Number(row[table.key.name]);
  const reported =
    insertId.of === 'last row'
      ? outcomes.findLast(isNew)
      : outcomes.find((outcome, i) => isNew(outcome) && isNumbered(rows[i]!));
  return reported?.record[table.key.name] as Key | undefined;
}

/** Runs an insert with `onConflict`, and gives what became of each row. */
async function insertOrMerge(
  write: ObjectWrite,
  builder: Builder,
  rows: readonly Row[],
): Promise<Upserted[]> {
  const { table } = write;
  const plan = planConflicts(write, builder, rows);
  const uniqueColumns = plan.keys.flat().map((name) => table.columns.get(name)!);
  for (const row of rows) {
    for (const column of uniqueColumns) {
      if (column !== table.key) await evaluateUniqueValue(write, row, column);
    }
  }
  return upsert(write, rows, plan);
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
