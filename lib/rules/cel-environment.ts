import { Environment } from '@marcbachmann/cel-js';
import { isBlank, isDate } from '../schema/row.js';
import { DAY_MS, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import {
  asBig,
  compareNumbers,
  DECIMAL_HELPERS,
  DOUBLE_ARITHMETIC,
  fromDigits,
  readDecimal,
  isBig,
  isNumeric,
  ORDER,
  registerDecimals,
  roundToPlaces,
  type Numeric,
} from './cel-decimals.js';
import { OWN, STANDARD_FUNCTIONS, TIME, type Handler } from './cel-standard.js';

/** The instant that `now()` gives. Evaluation is synchronous, so one slot serves every expression. */
export const celClock: { now: Date | undefined } = { now: undefined };

/** How an expression does its arithmetic. */
export type NumberMode = 'double' | 'decimal';

const now = (): Date => celClock.now ?? new Date();
const startOfDay = (time: Date): Date => new Date(Math.floor(time.getTime() / DAY_MS) * DAY_MS);
const addDays = (time: unknown, days: unknown): Date => new Date(+toTime(time) + toNumber(days) * DAY_MS);
const text = (value: unknown): string => {
  if (value !== null && typeof value !== 'string') throw new TypeError(`${show(value)} is not text`);
  return value ?? '';
};

function requireNumber(value: unknown): Numeric {
  if (isNumeric(value)) return value;
  throw new TypeError(`${show(value)} is not a number`);
}

function toNumber(value: unknown): number {
  return Number(requireNumber(value));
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
  const hasKeys = typeof value === 'object' && value !== null && !isBig(value);
  return hasKeys ? Object.keys(value).length : [...text(value)].length;
}

const rank = (value: unknown): Numeric => (isDate(value) ? value.getTime() : requireNumber(value));
const least = (a: unknown, b: unknown): unknown => (compareNumbers(rank(b), rank(a)) < 0 ? b : a);
const greatest = (a: unknown, b: unknown): unknown => (compareNumbers(rank(b), rank(a)) > 0 ? b : a);
const round = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));

const FUNCTIONS: Record<string, Handler> = {
  'isBlank(dyn): bool': isBlank,
  'isEmpty(dyn): bool': (value: unknown) =>
    value === '' || (typeof value === 'object' && !isDate(value) && !isBig(value) && length(value) === 0),
  'coalesce(dyn, dyn): dyn': (a: unknown, b: unknown) => a ?? b,
  'coalesce(dyn, dyn, dyn): dyn': (a: unknown, b: unknown, c: unknown) => a ?? b ?? c,
  'len(dyn): int': (value: unknown) => BigInt(length(value)),
  'trim(dyn): string': (value: unknown) => text(value).trim(),
  'upper(dyn): string': (value: unknown) => text(value).toUpperCase(),
  'lower(dyn): string': (value: unknown) => text(value).toLowerCase(),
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
};

const DOUBLE_HELPERS = { abs: Math.abs, round, floor: Math.floor, ceil: Math.ceil };

function listDoubleFunctions(): Record<string, Handler> {
  const functions: Record<string, Handler> = {
    'round(dyn, dyn): double': (value: unknown, places: unknown) =>
      Number(roundToPlaces(requireNumber(value), toNumber(places))),
  };
  for (const [name, apply] of Object.entries(DOUBLE_HELPERS)) {
    functions[`${name}(dyn): double`] = (value: unknown) => apply(toNumber(value));
  }
  return functions;
}

/** `double()` in decimal mode, which keeps every digit of its argument. */
function toDecimal(value: unknown): unknown {
  if (isNumeric(value)) return asBig(value);
  const number = typeof value === 'string' && value === value.trim() ? fromDigits(value) : undefined;
  return number ?? celEnvironment('double').evaluate('double(value)', { value });
}

function listDecimalFunctions(): Record<string, Handler> {
  const functions: Record<string, Handler> = {
    'round(dyn, dyn): dyn': (value: unknown, places: unknown) =>
      roundToPlaces(requireNumber(value), toNumber(places)),
    'string(decimal): string': (value: { toFixed(): string }) => value.toFixed(),
    'uint(decimal): uint': (value: { toFixed(): string }): unknown =>
      celEnvironment('double').evaluate('uint(whole)', { whole: value.toFixed().split('.', 1)[0] }),
    [`${OWN}timestamp(decimal): ${TIME}`]: (value: unknown): unknown =>
      celEnvironment('double').evaluate(`${OWN}timestamp(seconds)`, { seconds: toNumber(value) }),
    [`${OWN}double(dyn): dyn`]: toDecimal,
    // An int stays one, so that 7 / 2 is 3 here too.
    [`${OWN}big(dyn): dyn`]: (value: unknown) => (typeof value === 'number' ? asBig(value) : value),
    [`${OWN}small(dyn): dyn`]: (value: unknown) => (isBig(value) ? value.toNumber() : value),
    [`${OWN}digits(dyn): dyn`]: readDecimal,
  };
  for (const [name, apply] of Object.entries(DECIMAL_HELPERS)) {
    const applyToDouble = DOUBLE_HELPERS[name as keyof typeof DOUBLE_HELPERS];
    functions[`${name}(dyn): dyn`] = (value: unknown) => {
      const number = asBig(requireNumber(value));
      return isBig(number) ? apply(number) : applyToDouble(number as number);
    };
  }
  return functions;
}

function createEnvironment(mode: NumberMode): Environment {
  const env = new Environment({
    // Variables differ by where an expression stands, so `compileCel` checks their names.
    unlistedVariablesAreDyn: true,
    homogeneousAggregateLiterals: false,
    // `compileCel` limits what the author wrote. These leave room for the calls that rewriting adds.
    limits: { maxAstNodes: 20_000, maxDepth: 500 },
  });
  if (mode === 'decimal') registerDecimals(env);
  const numberFunctions = mode === 'decimal' ? listDecimalFunctions() : listDoubleFunctions();
  for (const [signature, handler] of Object.entries({
    ...STANDARD_FUNCTIONS,
    ...FUNCTIONS,
    ...numberFunctions,
  })) {
    env.registerFunction(signature, handler as (...args: unknown[]) => unknown);
  }
  for (const [op, apply] of Object.entries(DOUBLE_ARITHMETIC)) {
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

const environments: Partial<Record<NumberMode, Environment>> = {};

/** CEL with Writegate's helpers, where ints and doubles mix and ISO text compares with times. */
export function celEnvironment(mode: NumberMode): Environment {
  return (environments[mode] ??= createEnvironment(mode));
}
