import { countsDigits, holdsDecimals } from '../../rules/cel-decimals.js';
import { addDecimals, formatDecimal, parseDecimal } from '../../schema/decimal.js';
import { holdsJson } from '../../schema/object.js';
import { SqlValue, isDate, isRow, Refusal, type Row } from '../../schema/row.js';
import { parseIso, parseTimeOfDay } from '../../schema/time.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { hasZone } from '../../tables/codecs/time-forms.js';
import { COLUMN_DEFAULT, type Column } from '../../tables/table.js';
import { asStored } from '../../pipeline/expect.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { isSql, type Builder } from './knex-internals.js';
import { readSqlValue } from './raw-sql.js';

/** Code that is written for knex gives values in its driver's forms: JSON as text, and times as it likes. */
function fromDriverForm(write: ObjectWrite, column: Column, value: unknown): unknown {
  const kind = column.field?.kind;
  if (value === null) return value;
  if (holdsJson(kind)) return typeof value === 'string' ? SqlValue.asGiven(value) : value;
  if (kind === 'time')
    return isTimeOfDayLeftToDatabase(write, column, value) ? SqlValue.asGiven(value) : value;
  if (kind !== 'date' && kind !== 'datetime') return value;
  if (isStoredAlike(write, column, value)) return value;
  return typeof value === 'string' && !parseIso(value) ? value : SqlValue.asGiven(value);
}

/** A database may round the microseconds that its column has no room for, where the engine would drop them. */
function isTimeOfDayLeftToDatabase({ table }: ObjectWrite, { codec }: Column, value: unknown): boolean {
  const { enforced, takesDateAsTime } = table.dialect.types;
  if (isDate(value)) return takesDateAsTime;
  if (!enforced || typeof value !== 'string' || !parseTimeOfDay(value)) return false;
  return countFractionDigits(value) > (codec.fit ? 3 : 6);
}

/** Whether the engine is known to store a date or a time just as plain knex would. */
function isStoredAlike(write: ObjectWrite, { name, codec, facts }: Column, value: unknown): boolean {
  // A day in ISO text means the same to every driver.
  const isDayText = typeof value === 'string' && value.length === 10;
  if (!codec.settled && !(codec.form === 'day' && isDayText)) return false;
  if (asStored(write, name, value) instanceof Refusal) return false;
  if (typeof value !== 'string' || !hasZone(facts.type)) return true;
  // The database takes a day as midnight in the session's zone, and rounds digits that it has no room for.
  return !isDayText && countFractionDigits(value) <= (codec.fit ? 3 : 6);
}

const countFractionDigits = (time: string): number => /\.(\d*[1-9])/.exec(time)?.[1]!.length ?? 0;

/** The column that a builder names. A name that is no column's goes on to the pipeline, so it must not be a field's. */
export function findNamedColumn({ table, registered }: ObjectWrite, name: string): Column | undefined {
  const column = table.columnFor(name);
  const meant = column ? undefined : table.columns.get(name)?.field?.definition.column;
  if (meant === undefined) return column;
  throw cannotJudge(registered.name, `${name} is a field, and a builder names columns. Use ${meant}.`);
}

/** A builder's row or patch, by field name and with values that the pipeline takes. */
export function toFieldValues(write: ObjectWrite, builder: Builder, data: Row): Row {
  const values: Row = {};
  for (const key of Object.keys(data)) {
    const value = data[key];
    if (value === undefined) continue;
    const column = findNamedColumn(write, key);
    if (!column) Object.defineProperty(values, key, { value, enumerable: true, writable: true });
    else if (isSql(value)) values[column.name] = readSqlValue(write, builder, column.name, value);
    else values[column.name] = fromDriverForm(write, column, value);
  }
  return values;
}

/** The rows of an insert, as knex would send them. */
export function readInsertRows(write: ObjectWrite, builder: Builder): Row[] {
  const given = [builder._single.insert].flat();
  if (given.some((row) => isSql(row) || !isRow(row))) {
    const reason = 'it inserts the result of a query. Select the rows, and insert those.';
    throw cannotJudge(write.registered.name, reason);
  }
  const rows = given as Row[];
  const blank = toFieldValues(write, builder, valuesForMissing(builder, rows));
  return rows.map((row) => {
    const values = { ...blank, ...toFieldValues(write, builder, row) };
    for (const name in values) {
      if (isDefaultKeyword(values[name])) values[name] = undefined;
    }
    return values;
  });
}

/** With `useNullAsDefault`, a column that one row of an insert names is null in those that lack it. */
function valuesForMissing(builder: Builder, rows: readonly Row[]): Row {
  const nulls = Object.create(null) as Row;
  if (builder.client.valueForUndefined !== null) return nulls;
  for (const row of rows) {
    for (const key of Object.keys(row)) nulls[key] = null;
  }
  return nulls;
}

const isDefaultKeyword = (value: unknown): boolean =>
  value instanceof SqlValue && value.sql === COLUMN_DEFAULT.sql;

class Increment extends SqlValue {}

/**
 * Works out the increments of fields that hold decimals, from the row that is being updated. A database
 * that adds floats would not make 0.3 of 0.1 + 0.2.
 */
export function exactIncrements({ compiled }: ObjectWrite, patch: Row): ((previous: Row) => Row) | undefined {
  const names = Object.keys(patch).filter((name) => {
    const field = compiled.fields.get(name);
    if (!field || !(patch[name] instanceof Increment)) return false;
    // Floats add whole numbers rightly.
    return field.kind === 'decimal' || (holdsDecimals(field) && field.definition.scale !== 0);
  });
  if (names.length === 0) return undefined;
  return (previous) => {
    const withSums = { ...patch };
    for (const name of names) {
      const held = parseDecimal(previous[name] as string);
      const amount = parseDecimal((patch[name] as Increment).bindings[0] as string);
      if (!held || !amount) continue;
      const sum = formatDecimal(addDecimals(held, amount));
      withSums[name] = countsDigits(compiled.fields.get(name)) ? sum : Number(sum);
    }
    return withSums;
  };
}

/** The patch of an update, its increments included. `qualifier` is the statement's name for its table. */
export function readPatch(write: ObjectWrite, builder: Builder, qualifier: string): Row {
  const { update = {}, counter = {} } = builder._single;
  let data = update;
  if (Object.keys(update).some((key) => key.includes('.'))) {
    const entries = Object.entries(update);
    data = Object.fromEntries(entries.map(([key, value]) => [unqualify(write, key, qualifier), value]));
  }
  const patch = toFieldValues(write, builder, data);
  for (const [key, amount] of Object.entries(counter)) {
    const column = findNamedColumn(write, unqualify(write, key, qualifier));
    const name = column?.name ?? key;
    if (Object.hasOwn(patch, name)) continue;
    patch[name] = column ? new Increment(`${qualifier}.${column.sql} + ?`, [amount]) : amount;
  }
  return patch;
}

/** A column's name without its table's, which must be the one that is being updated. */
function unqualify({ registered }: ObjectWrite, key: string, qualifier: string): string {
  const [column, owner] = key.split('.').reverse();
  const isOwn = owner === undefined || owner.toLowerCase() === qualifier.replace(/["`]/g, '').toLowerCase();
  if (!isOwn) throw cannotJudge(registered.name, `it also sets ${key}. Update one table at a time.`);
  return column!;
}
