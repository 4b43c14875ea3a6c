import type { StoredField } from '../schema/object.js';
import { isDate } from '../schema/row.js';
import { parseIso, toDay } from '../schema/time.js';
import { countsDigits, holdsDecimals, isBig, readDecimal } from './cel-decimals.js';

const DEEPEST = 64;

/** Any value in a form that the CEL library reads. It fails on undefined, instances and a `constructor` key. */
export function toCel(value: unknown, depth = 0): unknown {
  if (value === undefined || typeof value === 'function' || typeof value === 'symbol') return null;
  if (typeof value !== 'object' || value === null) return value;
  if (isDate(value)) return new Date(value.getTime());
  if (depth > DEEPEST) throw new RangeError('a value is nested too deeply');
  if (Array.isArray(value) || value instanceof Set) return [...value].map((item) => toCel(item, depth + 1));
  const entries = value instanceof Map ? [...(value as Map<unknown, unknown>)] : Object.entries(value);
  return new Map(entries.map(([key, item]) => [key, toCel(item, depth + 1)]));
}

/** A result of CEL as a value that a write could supply for a field. */
export function fromCel(value: unknown, field?: StoredField): unknown {
  if (isBig(value)) return countsDigits(field) ? value.toFixed() : value.toNumber();
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map((item) => fromCel(item));
  if (typeof value !== 'object' || value === null || isDate(value)) return value;
  const entries = value instanceof Map ? [...(value as Map<string, unknown>)] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, fromCel(item)]));
}

function readTime(value: unknown): unknown {
  if (typeof value !== 'string') return toCel(value);
  // Date is quick with the two forms that records hold, and would read others in the host's zone.
  const isRecordForm = value[4] === '-' && (value.length === 10 || value.endsWith('Z'));
  const ms = isRecordForm ? Date.parse(value) : parseIso(value)?.ms;
  return ms === undefined || Number.isNaN(ms) ? value : new Date(ms);
}

function readDay(value: unknown): unknown {
  return readTime(isDate(value) && !Number.isNaN(value.getTime()) ? toDay(value.getTime()) : value);
}

/** How a field's value enters CEL: dates as times, and decimals with all their digits. */
export function celReader(field: StoredField): (value: unknown) => unknown {
  if (holdsDecimals(field)) return (value) => readDecimal(toCel(value));
  if (field.kind === 'date') return readDay;
  return field.kind === 'datetime' ? readTime : toCel;
}
