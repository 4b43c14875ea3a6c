// Reads the rows that a wrapped layer gives as the records that rules expect.
import { isUntyped } from '../rules/computed-field.js';
import { valueCheck, type ValueCheck } from '../rules/field-checks.js';
import { parseJson } from '../rules/patterns.js';
import { isSummary } from '../rules/summary.js';
import { holdsJson, type StoredField } from '../schema/object.js';
import { integerAsText, isDate, Refusal, type Row } from '../schema/row.js';
import { epochMs, formatInstant, parseIso } from '../schema/time.js';

export type RowReader = (row: Row) => Row;

/** Makes the function that gives these fields of a row. */
export function createRowReader(fields: Iterable<StoredField>): RowReader {
  // SQL gives null for a sum of nothing, where a summary gives 0.
  const readers = [...fields].map((field) => ({
    name: field.name,
    read: createReader(field),
    ifNull: isSummary(field) ? field.empty : null,
  }));
  return (row) => {
    const record: Row = {};
    for (const { name, read, ifNull } of readers) record[name] = row[name] == null ? ifNull : read(row[name]);
    return record;
  };
}

/** Drivers give booleans as 0 and 1, numbers and JSON as text, and times as Dates or epoch numbers. */
function createReader(field: StoredField): ValueCheck {
  const { kind, definition } = field;
  if (isUntyped(field)) return (raw) => raw;
  if (holdsJson(kind)) {
    return (raw) => (typeof raw === 'string' ? (parseJson(raw) ?? raw) : raw);
  }
  if (kind === 'text') return integerAsText;
  // Only the type is checked, since a stored value may break today's limits and options.
  const scale = kind === 'decimal' && !isSummary(field) ? definition.scale : undefined;
  const check = valueCheck({ ...field, definition: { type: 'text', scale } });
  return (raw) => {
    const isTime = kind === 'datetime' || (kind === 'date' && typeof raw === 'number');
    const value = check(isTime ? toInstant(raw) : raw);
    return value instanceof Refusal ? raw : value;
  };
}

function toInstant(raw: unknown): Date | string {
  if (isDate(raw)) return raw;
  const time = parseIso(String(raw));
  return time ? formatInstant(time.ms, time.micros) : new Date(epochMs(Number(raw)));
}
