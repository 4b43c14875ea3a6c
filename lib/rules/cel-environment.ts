import { Environment } from '@marcbachmann/cel-js';
import { isBlank, isDate } from '../schema/row.js';
import { DAY_MS, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { compilePattern } from './patterns.js';

/** The instant that `now()` gives. Evaluation is synchronous, so one slot serves every expression. */
export const celClock: { now: Date | undefined } = { now: undefined };

/** The name under which `matches` is registered: the library's own runs on a backtracking RegExp. */
export const SAFE_MATCHES = 'matchesRe2';

const TIME = 'google.protobuf.Timestamp';
type Handler = (...args: never[]) => unknown;
type Numeric = number | bigint;

const now = (): Date => celClock.now ?? new Date();
const startOfDay = (time: Date): Date => new Date(Math.floor(time.getTime() / DAY_MS) * DAY_MS);
const addDays = (time: unknown, days: unknown): Date => new Date(+toTime(time) + toNumber(days) * DAY_MS);
const matches = (text: string, pattern: string): boolean => compilePattern(pattern)(text);
const text = (value: unknown): string => {
  if (value !== null && typeof value !== 'string') throw new TypeError(`${show(value)} is not text`);
  return value ?? '';
};

function toNumber(value: unknown): number {
  if (typeof value === 'number' || typeof value === 'bigint') return Number(value);
  throw new TypeError(`${show(value)} is not a number`);
}

function toTime(value: unknown): Date {
  if (isDate(value)) return value;
  const time = typeof value === 'string' ? parseIso(value) : undefined;
  if (!time) throw new TypeError(`${show(value)} is not a date`);
  return new Date(time.ms);
}

/** The same day of a later month, or that month's last day. */
function addMonths(time: unknown, months: unknown): Date {
  const result = new Date(toTime(time));
  const day = result.getUTCDate();
  result.setUTCMonth(result.getUTCMonth() + toNumber(months));
  if (result.getUTCDate() !== day) result.setUTCDate(0);
  return result;
}

function length(value: unknown): number {
  if (value instanceof Map) return value.size;
  if (Array.isArray(value)) return value.length;
  return typeof value === 'object' && value !== null ? Object.keys(value).length : [...text(value)].length;
}

const rank = (value: unknown): number => (isDate(value) ? value.getTime() : toNumber(value));
const least = (...values: unknown[]): unknown => values.reduce((a, b) => (rank(b) < rank(a) ? b : a));
const greatest = (...values: unknown[]): unknown => values.reduce((a, b) => (rank(b) > rank(a) ? b : a));
const round = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));

const FUNCTIONS: Record<string, Handler> = {
  'isBlank(dyn): bool': isBlank,
  'isEmpty(dyn): bool': (value: unknown) =>
    value === '' || (typeof value === 'object' && !isDate(value) && length(value) === 0),
  'coalesce(dyn, dyn): dyn': (a: unknown, b: unknown) => a ?? b,
  'coalesce(dyn, dyn, dyn): dyn': (a: unknown, b: unknown, c: unknown) => a ?? b ?? c,
  'len(dyn): int': (value: unknown) => BigInt(length(value)),
  'trim(dyn): string': (value: unknown) => text(value).trim(),
  'upper(dyn): string': (value: unknown) => text(value).toUpperCase(),
  'lower(dyn): string': (value: unknown) => text(value).toLowerCase(),
  'abs(dyn): double': (value: unknown) => Math.abs(toNumber(value)),
  'round(dyn): double': (value: unknown) => round(toNumber(value)),
  'floor(dyn): double': (value: unknown) => Math.floor(toNumber(value)),
  'ceil(dyn): double': (value: unknown) => Math.ceil(toNumber(value)),
  'min(dyn, dyn): dyn': least,
  'max(dyn, dyn): dyn': greatest,
  [`now(): ${TIME}`]: now,
  [`today(): ${TIME}`]: () => startOfDay(now()),
  [`daysAgo(dyn): ${TIME}`]: (days: unknown) => addDays(startOfDay(now()), -toNumber(days)),
  [`daysFromNow(dyn): ${TIME}`]: (days: unknown) => addDays(startOfDay(now()), days),
  'daysBetween(dyn, dyn): int': (from: unknown, to: unknown) =>
    BigInt((+startOfDay(toTime(to)) - +startOfDay(toTime(from))) / DAY_MS),
  [`addDays(dyn, dyn): ${TIME}`]: addDays,
  [`addMonths(dyn, dyn): ${TIME}`]: addMonths,
  [`date(dyn): ${TIME}`]: (value: unknown) => startOfDay(toTime(value)),
  [`datetime(dyn): ${TIME}`]: toTime,
  [`string.${SAFE_MATCHES}(string): bool`]: matches,
  [`${SAFE_MATCHES}(string, string): bool`]: matches,
};

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};

const ORDER: Record<string, (a: number, b: number) => boolean> = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

function createEnvironment(): Environment {
  const env = new Environment({
    // Variables differ by where an expression stands, so `compileCel` checks their names.
    unlistedVariablesAreDyn: true,
    homogeneousAggregateLiterals: false,
    limits: { maxAstNodes: 5000, maxDepth: 100 },
  });
  for (const [signature, handler] of Object.entries(FUNCTIONS)) {
    env.registerFunction(signature, handler as (...args: unknown[]) => unknown);
  }
  for (const [op, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: Numeric, b: Numeric): number => apply(Number(a), Number(b));
    env.registerOperator(`double ${op} int: double`, mixed);
    env.registerOperator(`int ${op} double: double`, mixed);
  }
  env.registerOperator('double % double: double', (a: number, b: number) => a % b);
  env.registerOperator('int == double', (a: Numeric, b: Numeric) => Number(a) === Number(b));
  for (const [op, apply] of Object.entries(ORDER)) {
    const mixed = (a: unknown, b: unknown): boolean => apply(+toTime(a), +toTime(b));
    env.registerOperator(`${TIME} ${op} string: bool`, mixed);
    env.registerOperator(`string ${op} ${TIME}: bool`, mixed);
  }
  env.registerOperator(`${TIME} == string`, (a: Date, b: string) => a.getTime() === parseIso(b)?.ms);
  return env;
}

let environment: Environment | undefined;

/** CEL with Writegate's helpers, where ints and doubles mix and ISO text compares with times. */
export function celEnvironment(): Environment {
  return (environment ??= createEnvironment());
}
