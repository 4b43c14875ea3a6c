import { addDecimals, formatDecimal, parseDecimal } from '../../schema/decimal.js';
import { holdsJson } from '../../schema/object.js';
import { SqlValue, isDate, isRow, Refusal, type Row } from '../../schema/row.js';
import { parseIso } from '../../schema/time.js';
import { COLUMN_DEFAULT, type Column } from '../../tables/table.js';
import { asStored } from '../../pipeline/expect.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { isSql, type Builder } from './knex-internals.js';
import { cannotJudge } from './tables.js';

/** A builder's SQL value, for the database to compute. */
function computed(builder: Builder, value: unknown): SqlValue {
  const holder = { bindings: [] as unknown[] };
  const sql = builder.client.parameter(value, builder, holder);
  if (holder.bindings.includes(undefined)) throw new Error('Undefined binding(s) detected in a value.');
  return new SqlValue(sql, holder.bindings);
}

/** Code that is written for knex gives values in its driver's forms: JSON as text, and times as it likes. */
function fromDriverForm(write: ObjectWrite, { name, field, codec }: Column, value: unknown): unknown {
  const kind = field?.kind;
  if (value === null) return value;
  if (holdsJson(kind)) return typeof value === 'string' ? SqlValue.asGiven(value) : value;
  if (kind === 'time' && isDate(value) && write.table.dialect.types.takesDateAsTime)
    return SqlValue.asGiven(value);
  if (kind !== 'date' && kind !== 'datetime') return value;
  // A day in ISO text means the same to every driver.
  const isCertain =
    codec.settled || (codec.form === 'day' && typeof value === 'string' && value.length === 10);
  if (isCertain && !(asStored(write, name, value) instanceof Refusal)) return value;
  return typeof value === 'string' && !parseIso(value) ? value : SqlValue.asGiven(value);
}

/** A builder's row or patch, by field name and with values that the pipeline takes. */
export function toFieldValues(write: ObjectWrite, builder: Builder, data: Row): Row {
  const values: Row = {};
  for (const key of Object.keys(data)) {
    const value = data[key];
    if (value === undefined) continue;
    const column = write.table.columnFor(key);
    if (!column) Object.defineProperty(values, key, { value, enumerable: true, writable: true });
    else values[column.name] = isSql(value) ? computed(builder, value) : fromDriverForm(write, column, value);
  }
  return values;
}

/** The rows of an insert, as knex would send them: with `useNullAsDefault`, what one row lacks is null. */
export function readInsertRows(write: ObjectWrite, builder: Builder): Row[] {
  const given = [builder._single.insert].flat();
  if (given.some((row) => isSql(row) || !isRow(row))) {
    throw cannotJudge(
      write.registered.name,
      'it inserts the result of a query. Select the rows, and insert those.',
    );
  }
  const nulls: Row = Object.create(null) as Row;
  if (builder.client.valueForUndefined === null)
    for (const row of given as Row[]) for (const key of Object.keys(row)) nulls[key] = null;
  const blank = toFieldValues(write, builder, nulls);
  return (given as Row[]).map((row) => {
    const values = { ...blank, ...toFieldValues(write, builder, row) };
    for (const name in values) {
      const value = values[name];
      if (value instanceof SqlValue && value.sql.toLowerCase() === COLUMN_DEFAULT.sql)
        values[name] = undefined;
    }
    return values;
  });
}

class Increment extends SqlValue {}

/**
 * Works out the increments of fields that count decimal places, from the row that is being updated. A
 * database that adds floats would make 0.1 + 0.2 a value that such a field refuses.
 */
export function exactIncrements({ compiled }: ObjectWrite, patch: Row): ((previous: Row) => Row) | undefined {
  const names = Object.keys(patch).filter((name) => {
    const { exact, scale = 0 } = compiled.fields.get(name)?.definition ?? {};
    return patch[name] instanceof Increment && (exact === true || scale > 0);
  });
  if (names.length === 0) return undefined;
  return (previous) => {
    const sums = names.map((name) => {
      const [held, amount] = [previous[name], (patch[name] as Increment).bindings[0]].map((value) =>
        parseDecimal(value as string),
      );
      return [name, held && amount ? formatDecimal(addDecimals(held, amount)) : patch[name]] as const;
    });
    return { ...patch, ...Object.fromEntries(sums) };
  };
}

/** The patch of an update, its increments included. */
export function readPatch(write: ObjectWrite, builder: Builder, qualifier: string): Row {
  const { update = {}, counter } = builder._single;
  const { table } = write;
  const unqualified = (key: string): string => {
    const dot = key.lastIndexOf('.');
    const owner = key.slice(0, Math.max(0, dot)).split('.').at(-1)!;
    if (dot < 0 || owner.toLowerCase() === qualifier.replace(/["`]/g, '').toLowerCase())
      return key.slice(dot + 1);
    throw cannotJudge(write.registered.name, `it also sets ${key}. Update one table at a time.`);
  };
  const isQualified = Object.keys(update).some((key) => key.includes('.'));
  const patch = toFieldValues(
    write,
    builder,
    isQualified
      ? Object.fromEntries(Object.entries(update).map(([key, value]) => [unqualified(key), value]))
      : update,
  );
  for (const [key, amount] of Object.entries(counter ?? {})) {
    const column = table.columnFor(unqualified(key));
    const name = column?.name ?? key;
    if (Object.hasOwn(patch, name)) continue;
    patch[name] = column ? new Increment(`${qualifier}.${column.sql} + ?`, [amount]) : amount;
  }
  return patch;
}
