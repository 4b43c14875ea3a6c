import type { ProblemCode } from './error-codes.js';

/** A record, or a part of one, by field name. */
export type Row = Record<string, unknown>;

/** A primary key. A bigint key is a string. */
export type Key = string | number;

/** Whether a value is an object whose keys are its data: not a list, a Date, a Map or a promise. */
export function isRow(value: unknown): value is Row {
  return typeof value === 'object' && Object.prototype.toString.call(value) === '[object Object]';
}

/** Whether a value is a Date, from this realm or another. */
export function isDate(value: unknown): value is Date {
  return typeof value === 'object' && Object.prototype.toString.call(value) === '[object Date]';
}

/** A whole number as its text. Any other value is given back as it is. */
export function integerAsText(value: unknown): unknown {
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value;
}

/** Whether text is the one spelling of a whole number, with no plus sign, leading zero or fraction. */
export function isIntegerText(text: string): boolean {
  return integerAsText(Number(text)) === text;
}

/** Whether a value counts as not filled in: unset, blank text or an empty list. */
export function isBlank(value: unknown): boolean {
  if (typeof value === 'string') return value.trim() === '';
  return value === null || value === undefined || (Array.isArray(value) && value.length === 0);
}

/** Whether two field values are equal. Unset equals null, and the order of JSON keys does not count. */
export function sameValue(a: unknown, b: unknown): boolean {
  if ((a ?? null) === (b ?? null)) return true;
  if (typeof a !== 'object' || typeof b !== 'object') return false;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameValue(item, b[i]));
  }
  if (isDate(a)) return isDate(b) && a.getTime() === b.getTime();
  if (!isRow(a) || !isRow(b) || a instanceof SqlValue) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameValue(a[key], b[key]))
  );
}

/** A value as JSON, in which the order of keys does not count, and unset is null. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) => {
    if (!isRow(item)) return typeof item === 'bigint' ? String(item) : (item ?? null);
    const keys = Object.keys(item).sort();
    return Object.fromEntries(keys.map((key) => [key, item[key]]));
  });
}

/** One text for a list of values, by which they can be looked up. */
export function tupleKey(values: readonly unknown[]): string {
  return values.length === 1 ? String(values[0]) : JSON.stringify(values.map(String));
}

/** A value that only the database can work out. A write that holds one is judged on the row that results. */
export class SqlValue {
  constructor(
    readonly sql: string,
    readonly bindings: readonly unknown[] = [],
  ) {}

  /** A value that goes to the driver just as it is, to be read as the database sees fit. */
  static asGiven(value: unknown): SqlValue {
    return new SqlValue('?', [value]);
  }
}

/** Why a value cannot go into a field. `reason` completes a sentence that starts with the field's name. */
export class Refusal {
  constructor(
    readonly code: ProblemCode,
    readonly reason: string,
    readonly constraint?: Record<string, unknown>,
  ) {}
}
