import type { Steps } from '../../db/steps.js';
import type { StoredField } from '../../schema/object.js';
import { Refusal } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import type { ColumnFacts, Keeps } from '../../db/dialects/facts.js';
import type { Driver } from '../../db/drivers/driver.js';
import { booleanCodec } from './booleans.js';
import { integerBits, lengthLimit, type Codec, type CodecSite } from './codec.js';
import { decimalCodec, integerKeyCodec, integerTextLimit, numberCodec } from './numbers.js';
import { instantCodec, timeOfDayCodec } from './times.js';

export const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

function textCodec(site: CodecSite): Codec {
  const { column, dialect, sql, field } = site;
  return {
    select: /^(\w*text|character varying|varchar)(\(\d+\))?$/.test(column.type)
      ? undefined
      : dialect.asText(sql),
    fit: lengthLimit(site) ?? integerTextLimit(site),
    decode: (raw) => (raw === '' && field.kind === 'option' ? null : String(raw)),
    keeps: dialect.types.keepsText(column),
  };
}

function keyCodec(site: CodecSite): Codec {
  if (integerBits(site) !== undefined) return integerKeyCodec(site);
  if (site.column.type === 'uuid') {
    const notUuid = new Refusal('invalid_type', 'must be a UUID, as its column is.');
    return {
      fit: (value: string | number) => (UUID.test(String(value)) ? String(value).toLowerCase() : notUuid),
      keeps: true,
    };
  }
  const limit = lengthLimit(site) ?? ((text: string) => text);
  return { ...textCodec(site), fit: (value: string | number) => limit(String(value)) };
}

/** As text, since drivers differ in whether they parse it. SQLite's parse nothing, and its cast would round a number. */
function selectJson({ column, dialect, sql }: CodecSite): string | undefined {
  if (!dialect.types.enforced) return undefined;
  return dialect.asText(column.type.endsWith('[]') ? `to_json(${sql})` : sql);
}

function keepsJson(site: CodecSite): Keeps<unknown> {
  const { column, dialect } = site;
  // A JSON type may respell its text, but not what that means, once the text has reached it.
  const isNative = dialect.types.enforced && /^jsonb?$/.test(column.type);
  const keeps = dialect.types.keepsText(isNative ? { ...column, type: 'text' } : column);
  return typeof keeps === 'boolean' ? keeps : (value) => keeps(JSON.stringify(value));
}

function jsonCodec(site: CodecSite): Codec {
  const isArray = site.column.type.endsWith('[]');
  const limit = lengthLimit(site);
  const fit = (value: unknown): unknown => {
    const fitted = limit!(JSON.stringify(value));
    return fitted instanceof Refusal ? fitted : value;
  };
  return {
    select: selectJson(site),
    fit: limit && !isArray ? fit : undefined,
    encode: isArray ? undefined : (value: unknown) => JSON.stringify(value),
    decode: (raw) => {
      try {
        return JSON.parse(String(raw)) as unknown;
      } catch {
        return String(raw);
      }
    },
    keeps: keepsJson(site),
  };
}

/** MySQL's SET holds a list as its members with commas between, in the order in which the type has them. */
function setCodec({ column, dialect, sql }: CodecSite): Codec {
  const allowed = column.members!;
  const fit = (items: string[]): unknown => {
    const stranger = items.find((item) => !allowed.includes(item));
    if (stranger === undefined) return allowed.filter((member) => items.includes(member));
    const reason = `cannot hold ${show(stranger)}: its column is of type ${column.type}.`;
    return new Refusal('invalid_option', reason, { allowed: [...allowed] });
  };
  return {
    select: dialect.asText(sql),
    fit,
    encode: (items: string[]) => items.join(','),
    decode: (raw) => (raw === '' ? [] : String(raw).split(',')),
    keeps: false,
  };
}

const CODECS: Record<StoredField['kind'], (site: CodecSite) => Codec | Steps<Codec>> = {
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
  options: (site) => (site.column.type.startsWith('set(') ? setCodec(site) : jsonCodec(site)),
  references: jsonCodec,
};

/** The codec for a field in the column that its table really has. */
export function* codecFor(site: CodecSite): Steps<Codec> {
  const made = CODECS[site.field.kind](site);
  return 'keeps' in made ? made : yield* made;
}

/** An undeclared column is read and written as its driver does, except that no large integer is rounded. */
export function undeclaredCodec({ name, type }: ColumnFacts, driver: Driver): Codec {
  const { dialect } = driver;
  const passing: Codec = { encode: (value: unknown) => driver.bind(value), keeps: false };
  if (!dialect.types.mayRound(type)) return passing;
  const select = dialect.types.selectExact(dialect.quote(name));
  // Where a column may hold anything, text that looks like a number may really be text.
  if (!dialect.types.enforced) return { ...passing, select };
  return { ...passing, select, decode: (raw) => (Number.isSafeInteger(Number(raw)) ? Number(raw) : raw) };
}
