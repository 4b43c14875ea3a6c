// Decimal arithmetic for CEL. A double stands for the shortest decimal that reads back as it, so two doubles
// compare rightly as they are, and a big number is made only for arithmetic or for digits that no double has.
import type { Environment } from '@marcbachmann/cel-js';
import Big from 'big.js';
import { formatDecimal, parseDecimal, toExactNumber } from '../schema/decimal.js';
import type { StoredField } from '../schema/object.js';

/** A constructor of our own, so that the application's settings for big.js change no rule. */
const BigDecimal = Big();
/** A quotient shows as many places as an exact field can hold. */
BigDecimal.DP = 30;
BigDecimal.RM = Big.roundHalfUp;

/** A double holds any decimal of 15 digits. */
const SHORT_DECIMAL = /^-?(?=.{1,15}$)\d+(?:\.\d+)?$/;
const MOST_PLACES = 30;

export type Numeric = number | bigint | Big;

export const isBig = (value: unknown): value is Big => value instanceof BigDecimal;

export const isNumeric = (value: unknown): value is Numeric =>
  typeof value === 'number' || typeof value === 'bigint' || isBig(value);

/** Whether a field's numbers are decimals, and not measurements that a double may round. */
export function holdsDecimals({ kind, definition }: StoredField): boolean {
  if (kind === 'decimal') return true;
  return kind === 'number' && (definition.type === 'currency' || definition.scale !== undefined);
}

/** Whether a field gets every digit of a result, to hold or to refuse. Any other gets the nearest double. */
export function countsDigits(field: StoredField | undefined): boolean {
  return field !== undefined && (field.kind === 'decimal' || field.definition.scale !== undefined);
}

const isFiniteNumber = (value: Numeric): boolean => typeof value !== 'number' || Number.isFinite(value);
const toBig = (value: Numeric): Big => (isBig(value) ? value : new BigDecimal(String(value)));

/** A number in a form that compares exactly. Beyond 2^53, a double and an int with the same digits may differ. */
function fromDouble(value: number): number | Big {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && Number.isFinite(value) ? toBig(value) : value;
}

/** The number that text spells, with all its digits. */
export function fromDigits(text: string): number | Big | undefined {
  if (SHORT_DECIMAL.test(text)) return Number(text);
  const decimal = parseDecimal(text);
  if (!decimal) return undefined;
  const number = toExactNumber(decimal);
  return number === undefined ? new BigDecimal(formatDecimal(decimal)) : fromDouble(number);
}

/** A decimal that comes as text or as a double. Any other value is given back as it is. */
export function readDecimal(value: unknown): unknown {
  if (typeof value === 'number') return fromDouble(value);
  return typeof value === 'string' ? (fromDigits(value) ?? value) : value;
}

/** Below zero if `a` is less, above if it is greater, and NaN if either is. */
export function compareNumbers(a: Numeric, b: Numeric): number {
  if (isFiniteNumber(a) && isFiniteNumber(b) && (isBig(a) || isBig(b))) return toBig(a).cmp(toBig(b));
  const left = isBig(a) ? a.toNumber() : a;
  const right = isBig(b) ? b.toNumber() : b;
  if (left < right) return -1;
  if (left > right) return 1;
  return left >= right ? 0 : NaN;
}

/** Rounds half away from zero. Negative places round to tens, hundreds and so on. */
export function roundToPlaces(value: Numeric, places: number): number | Big {
  if (!Number.isInteger(places) || Math.abs(places) > MOST_PLACES) {
    throw new RangeError(`round takes from -${MOST_PLACES} to ${MOST_PLACES} whole places, not ${places}`);
  }
  return isFiniteNumber(value) ? toBig(value).round(places, Big.roundHalfUp) : Number(value);
}

type Unary = 'abs' | 'round' | 'floor' | 'ceil';

export const DECIMAL_HELPERS: Record<Unary, (value: Big) => Big> = {
  abs: (value) => (value.lt(0) ? negate(value) : value),
  round: (value) => value.round(0, Big.roundHalfUp),
  floor: (value) => value.round(0, value.lt(0) ? Big.roundUp : Big.roundDown),
  ceil: (value) => value.round(0, value.lt(0) ? Big.roundDown : Big.roundUp),
};

/** A finite number as a big one. Any other value is given back as it is. */
export function asBig(value: unknown): unknown {
  return isNumeric(value) && isFiniteNumber(value) ? toBig(value) : value;
}

export type Arithmetic = '+' | '-' | '*' | '/' | '%';

export const DOUBLE_ARITHMETIC: Record<Arithmetic, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};

const BIG_METHODS = { '+': 'plus', '-': 'minus', '*': 'times', '/': 'div', '%': 'mod' } as const;

/** Infinity, NaN and division by zero have no decimal answer, so they give what they do among doubles. */
export function calculate(op: Arithmetic, a: Numeric, b: Numeric): number | Big {
  const dividesByZero = (op === '/' || op === '%') && compareNumbers(b, 0) === 0;
  if (dividesByZero || !isFiniteNumber(a) || !isFiniteNumber(b))
    return DOUBLE_ARITHMETIC[op](Number(a), Number(b));
  const left = toBig(a);
  const right = toBig(b);
  if (op !== '/' && !fractions.has(left) && !fractions.has(right)) return left[BIG_METHODS[op]](right);
  const exact = calculateFraction(op, toFraction(left), toFraction(right));
  const shown = exact.numerator.div(exact.denominator);
  if (!shown.times(exact.denominator).eq(exact.numerator)) fractions.set(shown, exact);
  return shown;
}

interface Fraction {
  readonly numerator: Big;
  readonly denominator: Big;
}

/** What each rounded quotient stands for. Arithmetic goes on from that, so that `100.0 / 12 * 6` is exactly 50. */
const fractions = new WeakMap<Big, Fraction>();
const ONE = new BigDecimal(1);

const toFraction = (value: Big): Fraction => fractions.get(value) ?? { numerator: value, denominator: ONE };

function calculateFraction(op: Arithmetic, a: Fraction, b: Fraction): Fraction {
  const denominator = a.denominator.times(b.denominator);
  if (op === '*') return { numerator: a.numerator.times(b.numerator), denominator };
  const left = a.numerator.times(b.denominator);
  const right = b.numerator.times(a.denominator);
  if (op === '/') return { numerator: left, denominator: right };
  return { numerator: left[BIG_METHODS[op]](right), denominator };
}

function negate(value: Big): Big {
  return calculate('*', value, -1) as Big;
}

export const ORDER: Record<string, (a: number, b: number) => boolean> = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

/** Teaches an environment the type `decimal`, which mixes with ints and doubles. */
export function registerDecimals(env: Environment): void {
  env.registerType('decimal', BigDecimal);
  env.registerOperator('-decimal: dyn', negate);
  for (const other of ['decimal', 'double', 'int', 'uint']) {
    env.registerOperator(`decimal == ${other}`, (a: Big, b: Numeric) => compareNumbers(a, b) === 0);
    registerPair(env, 'decimal', other);
    if (other !== 'decimal') registerPair(env, other, 'decimal');
  }
}

function registerPair(env: Environment, left: string, right: string): void {
  for (const op of Object.keys(BIG_METHODS) as Arithmetic[]) {
    env.registerOperator(`${left} ${op} ${right}: dyn`, (a: Numeric, b: Numeric) => calculate(op, a, b));
  }
  for (const [op, holds] of Object.entries(ORDER)) {
    env.registerOperator(`${left} ${op} ${right}: bool`, (a: Numeric, b: Numeric) =>
      holds(compareNumbers(a, b), 0),
    );
  }
}
