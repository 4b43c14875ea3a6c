import type { ProblemCode } from '../../schema/error-codes.js';
import { formatDecimal, parseDecimal, toExactNumber, type Decimal } from '../../schema/decimal.js';
import { Refusal } from '../../schema/row.js';
import { isTextType } from '../../db/dialects/dialect.js';
import { integerBits, parseSizes, type Codec, type CodecSite } from './codec.js';

/** This many digits tell any two single-precision floats apart. */
const MOST_FLOAT_DIGITS = 9;

/** Tells why a column cannot hold a number. Undefined where it holds every one. */
function buildLimitCheck(
  site: CodecSite,
  exact: boolean,
): ((value: Decimal) => Refusal | undefined) | undefined {
  const { type } = site.column;
  const [precision, scale = 0] = parseSizes(type);
  const cannot = (code: ProblemCode, value: Decimal): Refusal =>
    new Refusal(code, `cannot hold ${formatDecimal(value)} exactly: its column is of type ${type}.`, {
      type,
    });

  const bits = integerBits(site);
  if (bits !== undefined) {
    const wrap = type.includes('unsigned') ? BigInt.asUintN.bind(BigInt) : BigInt.asIntN.bind(BigInt);
    return (value) => {
      if (value.fraction !== '') return cannot('max_scale', value);
      const whole = BigInt(formatDecimal(value));
      return wrap(bits, whole) === whole
        ? undefined
        : cannot(value.negative ? 'min_value' : 'max_value', value);
    };
  }
  if (isTextType(type)) return undefined;
  const { enforced, defaultFloatDigits } = site.dialect.types;
  const sized = enforced && precision !== undefined;
  const single = enforced && /^(real|float)/.test(type);
  const double = exact && (!enforced || /^(real|float|double)/.test(type));
  if (!sized && !single && !double) return undefined;
  return (value) => {
    if (sized && value.fraction.length > scale) return cannot('max_scale', value);
    if (sized && value.whole.length > precision - scale)
      return cannot(value.negative ? 'min_value' : 'max_value', value);
    if (!single && !double) return undefined;
    const number = toExactNumber(value);
    const digits = (value.whole + value.fraction).replace(/^0+|0+$/g, '').length || 1;
    const shown = Math.min(digits, sized ? MOST_FLOAT_DIGITS : defaultFloatDigits);
    const held =
      number !== undefined && (!single || Number(Math.fround(number).toPrecision(shown)) === number);
    return held ? undefined : cannot('invalid_number', value);
  };
}

/** Refuses text that an integer column would reject, or that MySQL would compare as if it were 0. */
export function integerTextLimit(site: CodecSite): ((text: string) => unknown) | undefined {
  if (!site.dialect.types.enforced || integerBits(site) === undefined) return undefined;
  const limit = buildLimitCheck(site, true)!;
  const notWhole = new Refusal('invalid_type', 'must be a whole number, as its column is.');
  return (text) => (/^\s*[+-]?\d{1,30}\s*$/.test(text) ? (limit(parseDecimal(text)!) ?? text) : notWhole);
}

export function numberCodec(site: CodecSite): Codec {
  const limit = buildLimitCheck(site, false);
  return {
    select: site.column.type === 'money' ? `${site.sql}::numeric` : undefined,
    fit: limit && ((value: number) => limit(parseDecimal(value)!) ?? value),
    encode: isTextType(site.column.type) ? String : undefined,
    decode: (raw) => (typeof raw === 'number' || raw === '' || Number.isNaN(Number(raw)) ? raw : Number(raw)),
    mayAlter: site.column.type === 'money',
  };
}

export function decimalCodec(site: CodecSite): Codec {
  const limit = buildLimitCheck(site, true);
  const isText = isTextType(site.column.type);
  return {
    select: site.dialect.types.selectExact(site.sql),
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
  const asString = site.column.type.startsWith('bigint') || site.field.definition.exact === true;
  const decode = (raw: unknown): unknown =>
    asString || !Number.isSafeInteger(Number(raw)) ? String(raw) : Number(raw);
  return {
    select: integerBits(site) === 64 ? site.dialect.types.selectExact(site.sql) : undefined,
    fit: (value: string | number) => {
      if (typeof value === 'number' && value > 0 && value < 2 ** 31 && integerBits(site)! >= 32)
        return decode(value);
      if (!/^-?\d{1,20}$/.test(String(value))) return new Refusal('invalid_type', 'must be a whole number.');
      const decimal = parseDecimal(value)!;
      return limit(decimal) ?? decode(formatDecimal(decimal));
    },
    encode: (value: string | number) =>
      typeof value === 'number' ? value : site.dialect.types.exactParameter(String(BigInt(value))),
    decode,
  };
}
