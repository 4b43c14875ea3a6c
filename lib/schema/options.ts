import type { ErrorCode } from './error-codes.js';
import { WritegateError } from './errors.js';
import { isDate, isRow, type Row } from './row.js';
import { didYouMean, formatList, show } from './wording.js';

export const invalidInput = (message: string): WritegateError => new WritegateError('INVALID_INPUT', message);

/** What the value of one option must be. */
export interface OptionType {
  /** Completes the sentence "… must be". */
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
  /** The values to suggest in place of a misspelt one. */
  readonly suggestions?: readonly string[];
}

/** A type for every key of some options. */
export type OptionTypes<T> = { readonly [K in keyof T]-?: OptionType };

const LONGEST_IDENTIFIER = 255;

const isObject = (value: unknown): value is Row => typeof value === 'object' && value !== null;
const isId = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';
const isText = (value: unknown): value is string => typeof value === 'string' && !value.includes('\0');

/** The types that options commonly have. Any other is an `OptionType` written where it is needed. */
export const Is = {
  /** For a value that is checked where it is used, since that takes more than the value itself. */
  anything: { expected: 'anything', accepts: () => true },
  flag: { expected: 'true or false', accepts: (value) => typeof value === 'boolean' },
  text: { expected: 'text', accepts: isText },
  identifier: {
    expected: `text of 1 to ${LONGEST_IDENTIFIER} characters`,
    accepts: (value) => isText(value) && value !== '' && value.length <= LONGEST_IDENTIFIER,
  },
  count: {
    expected: 'a whole number of at least 0',
    accepts: (value) => Number.isSafeInteger(value) && (value as number) >= 0,
  },
  positiveCount: {
    expected: 'a whole number above 0',
    accepts: (value) => Number.isSafeInteger(value) && (value as number) > 0,
  },
  date: { expected: 'a Date', accepts: (value) => isDate(value) && !Number.isNaN(value.getTime()) },
  callback: { expected: 'a function', accepts: (value) => typeof value === 'function' },
  object: { expected: 'an object', accepts: isRow },
  list: { expected: 'a list', accepts: (value) => Array.isArray(value) },
  textList: { expected: 'a list of text', accepts: (value) => Array.isArray(value) && value.every(isText) },
  signal: {
    expected: 'an AbortSignal',
    accepts: (value) => value === null || typeof (value as AbortSignal).aborted === 'boolean',
  },
  logger: {
    expected: 'an object with a warn function',
    accepts: (value) => typeof (value as Row | null)?.warn === 'function',
  },
  /** Null is no transaction, as the default of a helper's parameter often is. */
  transaction: {
    expected: 'a transaction of knex, Prisma, Drizzle, Kysely or postgres.js',
    accepts: (value) =>
      value === null ||
      (value as Row).isTransaction === true ||
      (typeof value === 'function' && 'unsafe' in value) ||
      (isObject(value) &&
        ('$queryRawUnsafe' in value || (('execute' in value || 'run' in value) && 'rollback' in value))),
  },
  /** Null is no actor, as an application's `user` often is. */
  actor: {
    expected: 'an object with an id that is text or a number',
    accepts: (value) => value === null || (isObject(value) && isId(value.id)),
  },
} as const satisfies Record<string, OptionType>;

export function oneOf(words: readonly string[]): OptionType {
  return {
    expected: `one of ${formatList(words)}`,
    accepts: (value) => words.includes(value as string),
    suggestions: words,
  };
}

/**
 * Makes the check of one kind of options, which gives them back, or `{}` for none. A misspelt key would
 * silently lose a filter or a transaction, and `'no'` would count as true, so both are refused. Make it
 * once, outside the call that it serves: it then costs a few nanoseconds for each key that is given.
 */
export function optionsChecker<T extends object>(
  noun: string,
  types: OptionTypes<T>,
  code: ErrorCode = 'INVALID_INPUT',
): (given: unknown) => Partial<T> {
  const keys = Object.keys(types);
  const typesByPosition = Object.values<OptionType>(types);

  const refuse = (message: string): never => {
    throw new WritegateError(code, message);
  };
  const refuseValue = (key: string, { expected, suggestions = [] }: OptionType, value: unknown): never =>
    refuse(`${key} in ${noun} must be ${expected}, not ${show(value)}.${didYouMean(value, suggestions)}`);

  return (given) => {
    if (given === undefined) return {};
    if (!isRow(given)) {
      // A database's URL, given in place of the options, would show its password.
      return refuse(
        `Expected an object for ${noun}, not ${typeof given === 'string' ? 'text' : show(given)}.`,
      );
    }
    for (const key in given) {
      const type = typesByPosition[keys.indexOf(key)];
      if (!type) return refuse(`${show(key)} is not a key of ${noun}.${didYouMean(key, keys)}`);
      const value = given[key];
      if (value !== undefined && !type.accepts(value)) refuseValue(key, type, value);
    }
    return given as Partial<T>;
  };
}

export function assertFunction(given: unknown, name: string): void {
  if (typeof given !== 'function') throw invalidInput(`${name} must be a function, not ${show(given)}.`);
}
