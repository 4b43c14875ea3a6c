import { formatDecimal, parseDecimal, toExactNumber, type Decimal } from '../../schema/decimal.js';
import { Refusal } from '../../schema/row.js';
import { integerBits, isTextType, parseSizes, type Codec, type CodecSite } from './codec.js';

/** Tells why a column cannot hold a number. Undefined where it holds every one. */
function buildLimitCheck(
  site: CodecSite,
  exact: boolean,
): ((value: Decimal) => Refusal | undefined) | undefined {
  const { type } = site.column;
  const [precision, scale = 0] = parseSizes(type);
  const cannot = (code: string, value: Decimal): Refusal =>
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
  const isSqlite = site.dialect.name === 'sqlite';
  const sized = !isSqlite && precision !== undefined;
  const single = !isSqlite && /^(real|float)/.test(type);
  const double = exact && (isSqlite || /^(real|float|double)/.test(type));
  if (!sized && !single && !double) return undefined;
  return (value) => {
    if (sized && value.fraction.length > scale) return cannot('max_scale', value);
    if (sized && value.whole.length > precision - scale)
      return cannot(value.negative ? 'min_value' : 'max_value', value);
    if (!single && !double) return undefined;
    const number = toExactNumber(value);
    const digits = (value.whole + value.fraction).replace(/^0+|0+$/g, '').length || 1;
    // MySQL shows six digits of a float that has no scale, and PostgreSQL as many as tell it apart.
    const shown = Math.min(digits, site.dialect.name === 'mysql' && !sized ? 6 : 9);
    const held =
      number !== undefined && (!single || Number(Math.fround(number).toPrecision(shown)) === number);
    return held ? undefined : cannot('invalid_number', value);
  };
}

/** Selects a number that a JavaScript number might not hold as text. */
export function exactly({ sql, dialect }: Pick<CodecSite, 'sql' | 'dialect'>): string {
  if (dialect.name !== 'sqlite') return dialect.asText(sql);
  const safe = Number.MAX_SAFE_INTEGER;
  return `case when typeof(${sql}) = 'integer' and ${sql} not between -${safe} and ${safe} then cast(${sql} as text) else ${sql} end`;
}

/** MySQL would compare a quoted number as a float. The text is digits that we formatted. */
const unquoted = ({ dialect }: CodecSite, text: string): unknown =>
  dialect.name === 'mysql' ? { toSqlString: () => text } : text;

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
    select: exactly(site),
    fit: limit && ((value: string) => limit(parseDecimal(value)!) ?? value),
    encode: (value: string) => (isText ? value : unquoted(site, formatDecimal(parseDecimal(value)!))),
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
    select: integerBits(site) === 64 ? exactly(site) : undefined,
    fit: (value: string | number) => {
      if (typeof value === 'number' && value > 0 && value < 2 ** 31 && integerBits(site)! >= 32)
        return decode(value);
      if (!/^-?\d{1,20}$/.test(String(value))) return new Refusal('invalid_type', 'must be a whole number.');
      const decimal = parseDecimal(value)!;
      return limit(decimal) ?? decode(formatDecimal(decimal));
    },
    encode: (value: string | number) =>
      typeof value === 'number' ? value : unquoted(site, String(BigInt(value))),
    decode,
  };
}
