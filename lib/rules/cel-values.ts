import type { StoredField } from '../schema/object.js';
import { isDate } from '../schema/row.js';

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

/** A result of CEL as a value that a write could supply. */
export function fromCel(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(fromCel);
  if (typeof value !== 'object' || value === null || isDate(value)) return value;
  const entries = value instanceof Map ? [...(value as Map<string, unknown>)] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, fromCel(item)]));
}

/** How a field's value enters CEL: dates as times, and exact decimals as numbers. */
export function celReader({ kind }: StoredField): (value: unknown) => unknown {
  if (kind === 'decimal') return (value) => (typeof value === 'string' ? Number(value) : toCel(value));
  if (kind !== 'date' && kind !== 'datetime') return toCel;
  return (value) => {
    const time = typeof value === 'string' ? new Date(value) : undefined;
    return time && !Number.isNaN(time.getTime()) ? time : toCel(value);
  };
}
