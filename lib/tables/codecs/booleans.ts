import { isTextType } from '../../db/dialects/facts.js';
import { Refusal } from '../../schema/row.js';
import { integerBits, keepsAsText, type Codec, type CodecSite } from './codec.js';

const TRUE = /^(1|true|t|yes|y|on)$/i;
const FALSE = /^(0|false|f|no|n|off)$/i;

const decode = (raw: unknown): boolean => Boolean(Number(raw)) || (typeof raw === 'string' && TRUE.test(raw));

export function booleanCodec(site: CodecSite): Codec {
  const { column, dialect, sql } = site;
  const { types } = dialect;
  if (column.members) return enumCodec(site, column.members);
  if (isTextType(column.type)) {
    const encode = (value: boolean): string => String(+value);
    return { encode, decode, keeps: keepsAsText(site, encode) };
  }
  const isNative = types.hasBoolean && column.type === 'boolean';
  return {
    select: types.selectBoolean?.(sql),
    encode: isNative ? undefined : Number,
    decode,
    keeps: isNative || !types.enforced || integerBits(site) !== undefined || column.type === 'bit(1)',
  };
}

/** MySQL takes a number for a place in the enum's list, so a boolean goes in and out as the member that spells it. */
function enumCodec(site: CodecSite, members: readonly string[]): Codec {
  const whenTrue = members.find((member) => TRUE.test(member));
  const whenFalse = members.find((member) => FALSE.test(member));
  const encode = (value: boolean): string | undefined => (value ? whenTrue : whenFalse);
  const refuse = (value: boolean): Refusal =>
    new Refusal('invalid_boolean', `cannot hold ${value}: its column is of type ${site.column.type}.`);
  return {
    select: site.dialect.asText(site.sql),
    fit: (value: boolean) => (encode(value) === undefined ? refuse(value) : value),
    encode,
    decode,
    keeps: true,
  };
}
