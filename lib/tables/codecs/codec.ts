import type { StoredField } from '../../schema/object.js';
import type { Dialect } from '../../db/dialects/dialect.js';
import type { ColumnFacts } from '../../db/dialects/facts.js';

/** How one field's values pass to and from the column that holds them. None of these is given null. */
export interface Codec {
  /** What to select, if not the column itself. */
  readonly select?: string;
  /** The value as it will read back, or a `Refusal` if the column cannot hold it. `now` is the write's instant. */
  readonly fit?: (value: never, now?: Date) => unknown;
  readonly encode?: (value: never) => unknown;
  readonly decode?: (raw: unknown) => unknown;
  /** Set where the database may store something other than what it was given. */
  readonly mayAlter?: boolean;
  /** For times, the name of the form in which they are stored. */
  readonly form?: string;
  /** Whether that form is certain, and does not only follow what the driver would do. */
  readonly settled?: boolean;
}

/** What a codec is made for. */
export interface CodecSite {
  readonly field: StoredField;
  readonly column: ColumnFacts;
  /** The column's name, quoted. */
  readonly sql: string;
  readonly dialect: Dialect;
  /** Minutes east of UTC in which the driver writes times with no zone. Undefined is the process's zone. */
  readonly offset: number | undefined;
  /** Some of the values that the column holds. */
  sample(): Promise<unknown[]>;
}

/** The numbers in a type's brackets: `[8, 2]` for `numeric(8,2)`. */
export function parseSizes(type: string): number[] {
  return /\(([\d, ]+)\)/.exec(type)?.[1]!.split(',').map(Number) ?? [];
}

const INTEGER_BITS: Record<string, number> = { tiny: 8, small: 16, medium: 24, '': 32, big: 64 };

/** How many bits an integer column has, or undefined for a column of another type. */
export function integerBits({ column, dialect }: CodecSite): number | undefined {
  const size = /^(tiny|small|medium|big|)int(eger)?\b/.exec(column.type)?.[1];
  if (size === undefined) return undefined;
  return dialect.types.enforced ? INTEGER_BITS[size] : 64;
}
