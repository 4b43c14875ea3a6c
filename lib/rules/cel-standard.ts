// CEL's standard functions, where the library lacks one or departs from the specification. The library lets no
// function be replaced, so ours has a prefix, and `cel-rewrite.ts` points each call at it.
import { Duration, UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { isDate, isRow } from '../schema/row.js';
import { parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { compareNumbers, isBig, isNumeric, type Numeric } from './cel-decimals.js';
import { TIME_PARTS, wallTime } from './cel-zones.js';
import { compilePattern } from './patterns.js';

export const TIME = 'google.protobuf.Timestamp';
export const DURATION = 'google.protobuf.Duration';
/** Starts the name of each function that only a rewritten expression calls. */
export const OWN = 'writegate_';

export type Handler = (...args: never[]) => unknown;

const FIRST_TIME = Date.parse('0001-01-01T00:00:00Z');
const LAST_TIME = Date.parse('9999-12-31T23:59:59.999Z');
const BILLION = 1_000_000_000n;

function toTimestamp(ms: number): Date {
  if (ms >= FIRST_TIME && ms <= LAST_TIME) return new Date(ms);
  throw new RangeError('a timestamp must be in the years 1 to 9999');
}

export function parseTimestamp(text: string): Date {
  const time = parseIso(text);
  if (time?.hasZone) return toTimestamp(time.ms);
  throw new TypeError(`timestamp() needs a time and a zone, not ${show(text)}. datetime() takes text as UTC`);
}

const fromSeconds = (seconds: Numeric): Date => toTimestamp(Math.round(Number(seconds) * 1000));
const nanosIn = ({ seconds, nanos }: Duration): bigint => seconds * BILLION + BigInt(nanos);

function formatDuration(duration: Duration): string {
  const nanos = nanosIn(duration);
  const size = nanos < 0n ? -nanos : nanos;
  const fraction = `.${String(size % BILLION).padStart(9, '0')}`.replace(/\.?0*$/, '');
  return `${nanos < 0n ? '-' : ''}${size / BILLION}${fraction}s`;
}

function toInt(value: unknown): bigint {
  const whole = readWhole(value);
  if (whole === undefined) throw new TypeError(`int() cannot convert ${show(value)}`);
  if (BigInt.asIntN(64, whole) !== whole) throw new RangeError(`${whole} is too large for an int`);
  return whole;
}

function readWhole(value: unknown): bigint | undefined {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'number') return Number.isFinite(value) ? BigInt(Math.trunc(value)) : undefined;
  if (typeof value === 'string') return /^[+-]?\d{1,30}$/.test(value) ? BigInt(value) : undefined;
  if (isBig(value)) return BigInt(value.toFixed().split('.', 1)[0]!);
  if (isDate(value)) return BigInt(Math.floor(value.getTime() / 1000));
  return value instanceof UnsignedInt ? value.value : undefined;
}

/** Where a position in characters falls among the UTF-16 units by which JavaScript counts. */
function toUnits(text: string, position: bigint): number {
  const characters = [...text];
  if (position < 0 || position > characters.length) throw new RangeError(`index ${position} is out of range`);
  return characters.slice(0, Number(position)).join('').length;
}

const toPosition = (text: string, units: number): bigint =>
  BigInt(units < 0 ? -1 : [...text.slice(0, units)].length);

function substring(text: string, start: bigint, end?: bigint): string {
  if (end !== undefined && end < start) throw new RangeError(`index ${end} is out of range`);
  return text.slice(toUnits(text, start), end === undefined ? undefined : toUnits(text, end));
}

const indexOf = (text: string, part: string, from?: bigint): bigint =>
  toPosition(text, text.indexOf(part, from === undefined ? undefined : toUnits(text, from)));
const lastIndexOf = (text: string, part: string, from?: bigint): bigint =>
  toPosition(text, text.lastIndexOf(part, from === undefined ? undefined : toUnits(text, from)));

function split(text: string, separator: string, limit = -1n): string[] {
  const parts = separator === '' ? [...text] : text.split(separator);
  if (limit < 0 || parts.length <= limit) return parts;
  const last = Number(limit) - 1;
  return limit === 0n ? [] : [...parts.slice(0, last), parts.slice(last).join(separator)];
}

const isMap = (value: unknown): boolean => value instanceof Map || (isRow(value) && !isBig(value));
const toMap = (value: unknown): Map<unknown, unknown> =>
  value instanceof Map ? value : new Map(Object.entries(value as object));
const unwrapUint = (value: unknown): unknown => (value instanceof UnsignedInt ? value.value : value);
const readTime = (value: unknown): number | undefined => {
  if (isDate(value)) return value.getTime();
  return typeof value === 'string' ? parseIso(value)?.ms : undefined;
};

const sameItems = (a: ArrayLike<unknown>, b: ArrayLike<unknown>): boolean =>
  a.length === b.length && Array.from(a).every((item, i) => equals(item, b[i]));
const sameEntries = (a: Map<unknown, unknown>, b: Map<unknown, unknown>): boolean =>
  a.size === b.size && [...a].every(([key, item]) => b.has(key) && equals(item, b.get(key)));

/** Equality that is the same inside a list or a map as outside one. */
function equals(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  const a = unwrapUint(left);
  const b = unwrapUint(right);
  if (isNumeric(a)) return isNumeric(b) && compareNumbers(a, b) === 0;
  if (isDate(a) || isDate(b)) return readTime(a) === readTime(b);
  if (Array.isArray(a)) return Array.isArray(b) && sameItems(a, b);
  if (a instanceof Uint8Array) return b instanceof Uint8Array && sameItems(a, b);
  if (a instanceof Duration) return b instanceof Duration && nanosIn(a) === nanosIn(b);
  return isMap(a) && isMap(b) && sameEntries(toMap(a), toMap(b));
}

function isIn(value: unknown, collection: unknown): boolean {
  if (Array.isArray(collection)) return collection.some((item) => equals(value, item));
  if (collection instanceof Map) return collection.has(value);
  if (isMap(collection)) return Object.hasOwn(collection as object, String(value));
  throw new TypeError(`"in" needs a list or a map, not ${show(collection)}`);
}

// The library's own `matches` runs on a backtracking RegExp.
const matches = (text: string, pattern: string): boolean => compilePattern(pattern)(text);

const ZONED_PARTS = Object.entries(TIME_PARTS).map(([name, read]): [string, Handler] => [
  `${TIME}.${name}(string): int`,
  (time: Date, zone: string) => BigInt(read(wallTime(time, zone))),
]);

/** Each takes the place of all the library's functions that have its name and its number of arguments. */
const REPLACEMENTS: Record<string, Handler> = {
  ...Object.fromEntries(ZONED_PARTS),
  [`${TIME}.getDayOfYear(): int`]: (time: Date) => BigInt(TIME_PARTS.getDayOfYear!(time)),
  [`timestamp(string): ${TIME}`]: parseTimestamp,
  [`timestamp(int): ${TIME}`]: fromSeconds,
  [`timestamp(double): ${TIME}`]: fromSeconds,
  [`timestamp(${TIME}): ${TIME}`]: (time: Date) => time,
  'int(dyn): int': toInt,
  'matches(string, string): bool': matches,
  'string.matches(string): bool': matches,
  'string.lowerAscii(): string': (text: string) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  'string.upperAscii(): string': (text: string) => text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
  'string.indexOf(string): int': indexOf,
  'string.indexOf(string, int): int': indexOf,
  'string.lastIndexOf(string): int': lastIndexOf,
  'string.lastIndexOf(string, int): int': lastIndexOf,
  'string.substring(int): string': substring,
  'string.substring(int, int): string': substring,
  'string.split(string): list<string>': split,
  'string.split(string, int): list<string>': split,
};

const REPLACED = new Set(
  Object.keys(REPLACEMENTS).map((signature) => {
    const [, name, parameters] = /(\w+)\((.*)\)/.exec(signature)!;
    return `${name}/${parameters === '' ? 0 : parameters!.split(',').length}`;
  }),
);

/** The name under which a function of CEL is registered. */
export const registeredName = (name: string, argumentCount: number): string =>
  REPLACED.has(`${name}/${argumentCount}`) ? OWN + name : name;

export const STANDARD_FUNCTIONS: Record<string, Handler> = {
  ...Object.fromEntries(
    Object.entries(REPLACEMENTS).map(([signature, handler]) => [
      signature.replace(/\w+\(/, `${OWN}$&`),
      handler,
    ]),
  ),
  [`${OWN}equals(dyn, dyn): bool`]: equals,
  [`${OWN}in(dyn, dyn): bool`]: isIn,
  [`string(${TIME}): string`]: (time: Date) => time.toISOString().replace(/\.?0*Z$/, 'Z'),
  [`string(${DURATION}): string`]: formatDuration,
  [`duration(${DURATION}): ${DURATION}`]: (duration: Duration) => duration,
};
