import type { ProblemCode } from '../schema/error-codes.js';
import { formatDecimal, isBelow, parseDecimal, toExactNumber } from '../schema/decimal.js';
import { listOptionValues, type FieldDefinition } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import { integerAsText, isDate, Refusal } from '../schema/row.js';
import { DAY_MS, reformatInstant, toDay, parseIso, parseTimeOfDay } from '../schema/time.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { checkJson, isStorableText } from './json-value.js';
import { FORMATS } from './patterns.js';

/** Gives a value in the form that a record holds it, or a `Refusal`. */
export type ValueCheck = (value: unknown) => unknown;

const LONGEST_KEY = 255;
/** A float holds any decimal of 15 digits, so text like this needs no exact parsing. */
const SHORT_DECIMAL = /^-?\d{1,9}(?:\.\d{1,6})?$/;
const EARLIEST = Date.parse('0001-01-01T00:00:00Z');
const LATEST = Date.parse('9999-12-31T23:59:59.999Z');

const mustBe = (code: ProblemCode, wanted: string, value: unknown): Refusal =>
  new Refusal(code, `must be ${wanted}, not ${show(value)}.`);

/** Refuses with `code`, unless the value is not even of a type that the field could take. */
const wrong = (code: ProblemCode, wanted: string, value: unknown): Refusal =>
  mustBe(typeof value === 'object' && !isDate(value) ? 'invalid_type' : code, wanted, value);

function checkLength(value: string, minLength: number, maxLength: number): Refusal | undefined {
  // Length is in characters, as databases count it. Each takes one or two UTF-16 units.
  if (value.length <= maxLength && value.length >= minLength * 2) return undefined;
  const actual = value.length - (value.match(/[\uD800-\uDBFF]/g)?.length ?? 0);
  if (actual > maxLength) {
    const reason = `must have at most ${maxLength} characters, not ${actual}.`;
    return new Refusal('max_length', reason, { maxLength, actual });
  }
  if (actual < minLength) {
    const reason = `must have at least ${minLength} characters, not ${actual}.`;
    return new Refusal('min_length', reason, { minLength, actual });
  }
  return undefined;
}

function text({ type, minLength = 0, maxLength = Infinity }: FieldDefinition): ValueCheck {
  const hasFormat = type === 'email' || type === 'url' || type === 'phone';
  return (value) => {
    if (typeof value !== 'string') return mustBe('invalid_type', 'text', value);
    if (!isStorableText(value)) {
      return new Refusal('invalid_type', 'holds a NUL character or half of a surrogate pair.');
    }
    if (value === '') return value;
    const wrongLength = checkLength(value, minLength, maxLength);
    if (wrongLength) return wrongLength;
    if (hasFormat && !FORMATS[type].test(value)) return mustBe(`invalid_${type}`, FORMATS[type].noun, value);
    return value;
  };
}

const isNumeric = (value: unknown): value is string | number | bigint =>
  typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
const tooLow = (min: number, value: unknown): Refusal =>
  new Refusal('min_value', `must be at least ${min}, not ${String(value)}.`, { min });
const tooHigh = (max: number, value: unknown): Refusal =>
  new Refusal('max_value', `must be at most ${max}, not ${String(value)}.`, { max });
const tooFine = (scale: number, actual: number): Refusal =>
  new Refusal('max_scale', `must have at most ${scale} decimal places, not ${actual}.`, { scale, actual });

function number({ min = -Infinity, max = Infinity, scale }: FieldDefinition): ValueCheck {
  return (value) => {
    let result = typeof value === 'string' && SHORT_DECIMAL.test(value) ? Number(value) : value;
    if (typeof result !== 'number' || !Number.isFinite(result)) {
      const decimal = isNumeric(value) ? parseDecimal(value) : undefined;
      if (!decimal) return wrong('invalid_number', 'a number', value);
      result = toExactNumber(decimal);
    }
    if (typeof result !== 'number') {
      return new Refusal(
        'invalid_number',
        `cannot hold ${show(value)} exactly. Declare it with exact: true.`,
      );
    }
    if (result < min) return tooLow(min, result);
    if (result > max) return tooHigh(max, result);
    if (scale !== undefined && !Number.isInteger(result) && Number(result.toFixed(scale)) !== result) {
      return tooFine(scale, parseDecimal(result)!.fraction.length);
    }
    // Adding zero turns -0, which databases do not agree on, into 0.
    return result + 0;
  };
}

function decimal({ min, max, scale }: FieldDefinition): ValueCheck {
  return (value) => {
    const parsed = isNumeric(value) ? parseDecimal(value) : undefined;
    if (!parsed) return wrong('invalid_number', 'a number', value);
    if (parsed.whole.length > 35) return mustBe('invalid_number', 'under 36 digits before the point', value);
    if (parsed.fraction.length > (scale ?? 30)) return tooFine(scale ?? 30, parsed.fraction.length);
    if (min !== undefined && isBelow(parsed, parseDecimal(min)!)) return tooLow(min, value);
    if (max !== undefined && isBelow(parseDecimal(max)!, parsed)) return tooHigh(max, value);
    return formatDecimal(parsed, scale);
  };
}

const boolean: ValueCheck = (value) => {
  if (value === true || value === 1 || value === 'true' || value === '1') return true;
  if (value === false || value === 0 || value === 'false' || value === '0') return false;
  return wrong('invalid_boolean', 'true or false', value);
};

const inRange = (ms: number): boolean => ms >= EARLIEST && ms <= LATEST;

const date: ValueCheck = (value) => {
  if (isDate(value) && inRange(value.getTime())) return toDay(value.getTime());
  const time = typeof value === 'string' ? parseIso(value) : undefined;
  if (time && inRange(time.ms) && time.ms % DAY_MS === 0 && time.micros === 0) {
    return time.hasTime ? new Date(time.ms).toISOString().slice(0, 10) : value;
  }
  return wrong('invalid_date', 'a date of the calendar, as YYYY-MM-DD', value);
};

const datetime: ValueCheck = (value) => {
  if (isDate(value) && inRange(value.getTime())) return value.toISOString();
  const time = typeof value === 'string' ? parseIso(value) : undefined;
  if (!time || !inRange(time.ms)) return wrong('invalid_date', 'a time such as 2025-03-04T10:30:00Z', value);
  if (time.hasTime && !time.hasZone) {
    return new Refusal('invalid_date', `has no time zone in ${show(value)}. Add Z or an offset.`);
  }
  return reformatInstant(value as string, time);
};

const time: ValueCheck = (value) => {
  const given = isDate(value) && inRange(value.getTime()) ? value.toISOString().slice(11, 23) : value;
  const parsed = typeof given === 'string' ? parseTimeOfDay(given) : undefined;
  return parsed ?? wrong('invalid_time', 'a time of day, as HH:MM or HH:MM:SS', value);
};

function option(field: FieldDefinition): ValueCheck {
  const allowed = listOptionValues(field);
  if (allowed.length === 0) return text(field);
  const known = new Set<unknown>(allowed);
  return (value) => {
    if (known.has(value)) return value;
    if (typeof value === 'object') return mustBe('invalid_type', 'one option', value);
    const reason = `must be one of ${formatList(allowed)}, not ${show(value)}.${didYouMean(value, allowed)}`;
    return new Refusal('invalid_option', reason, { allowed: [...allowed] });
  };
}

const key: ValueCheck = (value) => {
  if (typeof value === 'bigint') return String(value);
  if (Number.isSafeInteger(value)) return value;
  if (typeof value === 'string' && value.length <= LONGEST_KEY && isStorableText(value)) return value;
  return mustBe('invalid_type', `a key: a whole number, or text of up to ${LONGEST_KEY} characters`, value);
};

/** A declared key is checked as its type too. */
function primaryKey(field: FieldDefinition): ValueCheck {
  const asText = text(field);
  return (value) => {
    const checked = key(value);
    return typeof checked === 'string' ? asText(checked) : checked;
  };
}

/** A select or a state may be kept in an integer column, to which the application writes numbers. */
function takingIntegers(check: ValueCheck): ValueCheck {
  return (value) => check(integerAsText(value));
}

function list(check: ValueCheck): ValueCheck {
  return (value) => {
    if (!Array.isArray(value)) return mustBe('invalid_type', 'a list', value);
    const items = Array.from(value, (item) => check(item));
    return items.find((item) => item instanceof Refusal) ?? items;
  };
}

const CHECKS: Record<StoredField['kind'], (field: FieldDefinition) => ValueCheck> = {
  key: primaryKey,
  text,
  number,
  decimal,
  boolean: () => boolean,
  date: () => date,
  datetime: () => datetime,
  time: () => time,
  option: (field) => takingIntegers(option(field)),
  options: (field) => list(option(field)),
  reference: () => key,
  references: () => list(key),
  json: () => checkJson,
};

/** The check of a field's values. Null passes, and so does `''`, as null, where it cannot be a value. */
export function valueCheck({ kind, definition }: StoredField, isState = false): ValueCheck {
  const check = isState && kind === 'text' ? takingIntegers(text(definition)) : CHECKS[kind](definition);
  const keepsEmpty = (kind === 'text' && !isState) || kind === 'json';
  return (value) => (value === null || (value === '' && !keepsEmpty) ? null : check(value));
}
