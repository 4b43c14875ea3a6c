import type { ProblemCode } from '../../schema/error-codes.js';
import { formatDecimal, parseDecimal, toExactNumber, type Decimal } from '../../schema/decimal.js';
import { Refusal } from '../../schema/row.js';
import { isTextType, type Keeps } from '../../db/dialects/facts.js';
import { integerBits, keepsAsText, parseSizes, type Codec, type CodecSite } from './codec.js';

/** This many digits tell any two single-precision floats apart. */
const MOST_FLOAT_DIGITS = 9;

/** A number of this many digits comes back the same from a float of single precision, and of double. */
const SAFE_DIGITS = { single: 6, double: 15 };

/** Tells why a column cannot hold a number, if it cannot. */
type LimitCheck = (value: Decimal) => Refusal | undefined;

function cannotHold(type: string, code: ProblemCode, value: Decimal): Refusal {
  return new Refusal(code, `cannot hold ${formatDecimal(value)} exactly: its column is of type ${type}.`, {
    type,
  });
}

function outOfRange(type: string, value: Decimal): Refusal {
  return cannotHold(type, value.negative ? 'min_value' : 'max_value', value);
}

const countDigits = ({ whole, fraction }: Decimal): number =>
  (whole + fraction).replace(/^0+|0+$/g, '').length || 1;

/** MySQL takes a number for a place in an enum's list, so an enum is given text too. */
const holdsText = ({ column }: CodecSite): boolean => isTextType(column.type) || column.members !== undefined;

function integerLimit(type: string, bits: number): LimitCheck {
  const isUnsigned = type.includes('unsigned');
  return (value) => {
    if (value.fraction !== '') return cannotHold(type, 'max_scale', value);
    const whole = BigInt(formatDecimal(value));
    const held = isUnsigned ? BigInt.asUintN(bits, whole) : BigInt.asIntN(bits, whole);
    return held === whole ? undefined : outOfRange(type, value);
  };
}

/** The limit of a type such as `numeric(8,2)`. */
function digitsLimit(type: string, precision: number, scale: number): LimitCheck {
  return (value) => {
    if (value.fraction.length > scale) return cannotHold(type, 'max_scale', value);
    // The scale may exceed the precision, and then the fraction must begin with zeros.
    const digits = (value.whole + value.fraction.padEnd(scale, '0')).replace(/^0+/, '');
    return digits.length > precision ? outOfRange(type, value) : undefined;
  };
}

function doubleLimit(type: string): LimitCheck {
  return (value) =>
    toExactNumber(value) === undefined ? cannotHold(type, 'invalid_number', value) : undefined;
}

/** A single-precision column holds a number if it reads back the same in the digits that the database prints. */
function singleLimit(type: string, printedDigits: number): LimitCheck {
  return (value) => {
    const number = toExactNumber(value);
    const digits = countDigits(value);
    const isHeld =
      number !== undefined &&
      Number(Math.fround(number).toPrecision(Math.min(digits, printedDigits))) === number;
    return isHeld ? undefined : cannotHold(type, 'invalid_number', value);
  };
}

/** The check of a column's numbers, or undefined where it holds every one. Only an exact value can outgrow a double. */
function buildLimitCheck(site: CodecSite, exact: boolean): LimitCheck | undefined {
  const { type } = site.column;
  const bits = integerBits(site);
  if (bits !== undefined) return integerLimit(type, bits);
  if (holdsText(site)) return undefined;
  const { enforced, defaultFloatDigits } = site.dialect.types;
  if (!enforced) return exact ? doubleLimit(type) : undefined;

  const [precision, scale = 0] = parseSizes(type);
  const digits = precision === undefined ? undefined : digitsLimit(type, precision, scale);
  let float: LimitCheck | undefined;
  if (/^(real|float)/.test(type)) float = singleLimit(type, digits ? MOST_FLOAT_DIGITS : defaultFloatDigits);
  else if (exact && type.startsWith('double')) float = doubleLimit(type);
  if (digits && float) return (value) => digits(value) ?? float(value);
  return digits ?? float;
}

/** Refuses text that an integer column would reject, or that MySQL would compare as if it were 0. */
export function integerTextLimit(site: CodecSite): ((text: string) => unknown) | undefined {
  if (!site.dialect.types.enforced || integerBits(site) === undefined) return undefined;
  const limit = buildLimitCheck(site, true)!;
  const notWhole = new Refusal('invalid_type', 'must be a whole number, as its column is.');
  return (text) => (/^\s*[+-]?\d{1,30}\s*$/.test(text) ? (limit(parseDecimal(text)!) ?? text) : notWhole);
}

/** Which of the numbers that pass its limit a column keeps. */
function keepsNumbers(site: CodecSite, exact: boolean): Keeps<number | string> {
  const { type } = site.column;
  if (holdsText(site)) return keepsAsText(site, String);
  if (integerBits(site) !== undefined) return true;
  const hasAtMost = (digits: number) => (value: number | string) =>
    countDigits(parseDecimal(value)!) <= digits;
  const keptByDouble = exact ? hasAtMost(SAFE_DIGITS.double) : true;
  if (!site.dialect.types.enforced) return keptByDouble;

  const [, name, unsigned] = /^([a-z ]+?)(?:\(\d+(?:,\d+)?\))?( unsigned)?$/.exec(type) ?? [];
  const byName: Record<string, Keeps<number | string>> = {
    numeric: true,
    decimal: true,
    double: keptByDouble,
    'double precision': keptByDouble,
    real: hasAtMost(SAFE_DIGITS.single),
    float: hasAtMost(SAFE_DIGITS.single),
  };
  const keeps = name !== undefined && Object.hasOwn(byName, name) && byName[name]!;
  if (!unsigned || keeps === false) return keeps;
  return (value) => Number(value) >= 0 && (keeps === true || keeps(value));
}

/** Tells whether a column keeps a whole number. */
export function keepsWhole(site: CodecSite): (value: number) => boolean {
  const limit = buildLimitCheck(site, false);
  const keeps = keepsNumbers(site, false);
  return (value) => !limit?.(parseDecimal(value)!) && (typeof keeps === 'boolean' ? keeps : keeps(value));
}

/** What to select for a column whose own text or value is not a number's. */
function selectAsNumber({ column, dialect, sql }: CodecSite): string | undefined {
  if (column.type === 'money' && dialect.types.enforced) return `${sql}::numeric`;
  return column.type.startsWith('bit(') ? dialect.types.selectBoolean?.(sql) : undefined;
}

export function numberCodec(site: CodecSite): Codec {
  const limit = buildLimitCheck(site, false);
  return {
    select: selectAsNumber(site),
    fit: limit && ((value: number) => limit(parseDecimal(value)!) ?? value),
    encode: holdsText(site) ? String : undefined,
    decode: (raw) => (typeof raw === 'number' || raw === '' || Number.isNaN(Number(raw)) ? raw : Number(raw)),
    keeps: keepsNumbers(site, false),
  };
}

export function decimalCodec(site: CodecSite): Codec {
  const limit = buildLimitCheck(site, true);
  const isText = holdsText(site);
  return {
    select: site.dialect.types.selectExact(selectAsNumber(site) ?? site.sql),
    keeps: keepsNumbers(site, true),
    fit: limit && ((value: string) => limit(parseDecimal(value)!) ?? value),
    encode: (value: string) =>
      isText ? value : site.dialect.types.exactParameter(formatDecimal(parseDecimal(value)!)),
    decode: (raw) => {
      const decimal = parseDecimal(raw as string | number);
      return decimal ? formatDecimal(decimal, site.field.definition.scale) : raw;
    },
  };
}

/** A key in an integer column. It reads as a string if the column is a bigint. */
export function integerKeyCodec(site: CodecSite): Codec {
  const limit = buildLimitCheck(site, true)!;
  const bits = integerBits(site)!;
  const asString = site.column.type.startsWith('bigint') || site.field.definition.exact === true;
  const decode = (raw: unknown): unknown =>
    asString || !Number.isSafeInteger(Number(raw)) ? String(raw) : Number(raw);
  return {
    select: bits === 64 ? site.dialect.types.selectExact(site.sql) : undefined,
    fit: (value: string | number) => {
      // Nearly every key is a small positive number, which needs no exact parsing.
      if (typeof value === 'number' && value > 0 && value < 2 ** 31 && bits >= 32) return decode(value);
      if (!/^-?\d{1,20}$/.test(String(value))) return new Refusal('invalid_type', 'must be a whole number.');
      const decimal = parseDecimal(value)!;
      return limit(decimal) ?? decode(formatDecimal(decimal));
    },
    encode: (value: string | number) =>
      typeof value === 'number' ? value : site.dialect.types.exactParameter(String(BigInt(value))),
    decode,
    keeps: true,
  };
}
