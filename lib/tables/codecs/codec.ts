import type { Steps } from '../../db/steps.js';
import type { StoredField } from '../../schema/object.js';
import type { Dialect } from '../../db/dialects/dialect.js';
import { isTextType, type ColumnFacts, type Keeps } from '../../db/dialects/facts.js';
import { Refusal } from '../../schema/row.js';
import type { Zone } from './driver-zone.js';

/** How one field's values pass to and from the column that holds them. None of these is given null. */
export interface Codec {
  /** What to select, if not the column itself. */
  readonly select?: string;
  /** The value as it will read back, or a `Refusal` if the column cannot hold it. `now` is the write's instant. */
  readonly fit?: (value: never, now?: Date) => unknown;
  readonly encode?: (value: never) => unknown;
  readonly decode?: (raw: unknown) => unknown;
  /** Which fitted values the column is known to store unchanged. A write of any other is read back. */
  readonly keeps: Keeps<never>;
  /** For times, the name of the form in which they are stored. */
  readonly form?: string;
  /** Whether that form is certain, and does not only follow what the driver would do. */
  readonly settled?: boolean;
  /** Where that form is told from the column's values, how many there were. With none, it is a guess. */
  readonly sampleSize?: number;
}

/** What a codec is made for. */
export interface CodecSite {
  readonly field: StoredField;
  readonly column: ColumnFacts;
  /** The column's name, quoted. */
  readonly sql: string;
  readonly dialect: Dialect;
  /** The zone that the driver gives to times that have none. */
  driverZone(): Steps<Zone>;
  /** Some of the values that the column holds. */
  sample(): Steps<unknown[]>;
}

/** The numbers in a type's brackets: `[8, 2]` for `numeric(8,2)`. */
export function parseSizes(type: string): number[] {
  return /\(([\d, ]+)\)/.exec(type)?.[1]!.split(',').map(Number) ?? [];
}

const INTEGER_BITS: Record<string, number> = { tiny: 8, small: 16, medium: 24, '': 32, big: 64 };

/** How many bits an integer column has, or undefined for a column of another type. */
export function integerBits({ column, dialect }: CodecSite): number | undefined {
  const size = /^(tiny|small|medium|big|)int(eger)?(?![\w[])/.exec(column.type)?.[1];
  if (size === undefined) return undefined;
  return dialect.types.enforced ? INTEGER_BITS[size] : 64;
}

/** The most characters that a column holds, where its type says. */
export function lengthInCharacters({ column: { type }, dialect }: CodecSite): number | undefined {
  return dialect.types.enforced && isTextType(type) ? parseSizes(type)[0] : undefined;
}

/** Refuses text that its column would cut or reject. */
export function lengthLimit(site: CodecSite): ((text: string) => unknown) | undefined {
  const { type } = site.column;
  const characters = lengthInCharacters(site);
  const maxLength = characters ?? site.dialect.types.textBytes[type];
  if (maxLength === undefined) return undefined;
  return (text) => {
    if (text.length <= (characters ?? maxLength / 3)) return text;
    const actual = characters ? [...text].length : Buffer.byteLength(text);
    if (actual <= maxLength) return text;
    return new Refusal('max_length', `is too long for its column, of type ${type}.`, { maxLength, actual });
  };
}

/** Which values a column keeps, where they are not text but are stored as text. */
export function keepsAsText<T>(site: CodecSite, toText: (value: T) => string): Keeps<T> {
  const keeps = site.dialect.types.keepsText(site.column);
  const limit = lengthLimit(site);
  if (keeps === false || (keeps === true && !limit)) return keeps;
  return (value) => {
    const text = toText(value);
    return (keeps === true || keeps(text)) && !(limit?.(text) instanceof Refusal);
  };
}
