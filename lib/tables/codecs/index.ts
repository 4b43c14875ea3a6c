import type { StoredField } from '../../schema/object.js';
import { Refusal } from '../../schema/row.js';
import { isTextType, type ColumnFacts } from '../../db/dialects/facts.js';
import type { Driver } from '../../db/drivers/driver.js';
import { integerBits, parseSizes, type Codec, type CodecSite } from './codec.js';
import { decimalCodec, integerKeyCodec, integerTextLimit, numberCodec } from './numbers.js';
import { instantCodec, timeOfDayCodec } from './times.js';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Refuses text that its column would cut or reject. */
function lengthLimit({ column: { type }, dialect }: CodecSite): ((text: string) => unknown) | undefined {
  const characters = dialect.types.enforced && type.includes('char') ? parseSizes(type)[0] : undefined;
  const bytes = dialect.types.textBytes[type];
  const maxLength = characters ?? bytes;
  if (maxLength === undefined) return undefined;
  return (text) => {
    if (text.length <= (characters ?? maxLength / 3)) return text;
    const actual = characters ? [...text].length : Buffer.byteLength(text);
    if (actual <= maxLength) return text;
    return new Refusal('max_length', `is too long for its column, of type ${type}.`, { maxLength, actual });
  };
}

function textCodec(site: CodecSite): Codec {
  const { column, dialect, sql, field } = site;
  const holdsText = isTextType(column.type) || column.type.startsWith('enum');
  return {
    select: /^(text|character varying|varchar|\w+text)/.test(column.type) ? undefined : dialect.asText(sql),
    fit: lengthLimit(site) ?? integerTextLimit(site),
    decode: (raw) => (raw === '' && field.kind === 'option' ? null : String(raw)),
    // A fixed-width column drops trailing spaces, and a column of another type respells its values.
    mayAlter: !holdsText || /^char(acter)?\(/.test(column.type),
  };
}

function keyCodec(site: CodecSite): Codec {
  if (integerBits(site) !== undefined) return integerKeyCodec(site);
  if (site.column.type === 'uuid') {
    const notUuid = new Refusal('invalid_type', 'must be a UUID, as its column is.');
    return {
      fit: (value: string | number) => (UUID.test(String(value)) ? String(value).toLowerCase() : notUuid),
    };
  }
  const limit = lengthLimit(site) ?? ((text: string) => text);
  return { ...textCodec(site), mayAlter: false, fit: (value: string | number) => limit(String(value)) };
}

const TRUE = new Set<unknown>([true, 'true', 't']);

function booleanCodec({ column, dialect, sql }: CodecSite): Codec {
  const isNative = dialect.types.hasBoolean && column.type === 'boolean';
  return {
    select: dialect.types.selectBoolean?.(sql),
    encode: isNative ? undefined : (value: boolean) => (isTextType(column.type) ? String(+value) : +value),
    decode: (raw) => TRUE.has(raw) || Boolean(Number(raw)),
  };
}

function jsonCodec(site: CodecSite): Codec {
  const isArray = site.column.type.endsWith('[]');
  const limit = lengthLimit(site);
  const fit = (value: unknown): unknown => {
    const fitted = limit!(JSON.stringify(value));
    return fitted instanceof Refusal ? fitted : value;
  };
  return {
    // As text, since drivers differ in whether they parse it.
    select: site.dialect.asText(isArray ? `to_json(${site.sql})` : site.sql),
    fit: limit && !isArray ? fit : undefined,
    encode: isArray ? undefined : (value: unknown) => JSON.stringify(value),
    decode: (raw) => {
      try {
        return JSON.parse(raw as string) as unknown;
      } catch {
        return raw;
      }
    },
    mayAlter: isArray,
  };
}

const CODECS: Record<StoredField['kind'], (site: CodecSite) => Codec | Promise<Codec>> = {
  key: keyCodec,
  reference: keyCodec,
  text: textCodec,
  option: textCodec,
  number: numberCodec,
  decimal: decimalCodec,
  boolean: booleanCodec,
  date: instantCodec,
  datetime: instantCodec,
  time: timeOfDayCodec,
  json: jsonCodec,
  options: jsonCodec,
  references: jsonCodec,
};

/** The codec for a field in the column that its table really has. */
export async function codecFor(site: CodecSite): Promise<Codec> {
  return CODECS[site.field.kind](site);
}

/** An undeclared column is read and written as its driver does, except that no large integer is rounded. */
export function undeclaredCodec({ name, type }: ColumnFacts, driver: Driver): Codec {
  const { dialect } = driver;
  const passing: Codec = { encode: (value: unknown) => driver.bind(value), mayAlter: true };
  if (!dialect.types.mayRound(type)) return passing;
  const select = dialect.types.selectExact(dialect.quote(name));
  // Where a column may hold anything, text that looks like a number may really be text.
  if (!dialect.types.enforced) return { ...passing, select };
  return { ...passing, select, decode: (raw) => (Number.isSafeInteger(Number(raw)) ? Number(raw) : raw) };
}
