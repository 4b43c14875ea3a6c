import { Type } from '@sinclair/typebox';
import { WritegateError } from '../schema/errors.js';
import { wordShape } from '../schema/shape.js';
import { show } from '../schema/wording.js';

export const ROW_FORMATS = ['csv', 'tsv', 'json', 'jsonl', 'xlsx'] as const;

/** What settles the things that a file leaves open. */
export interface ReadOptions {
  /** Column to field. Mapping a column to `''` or null leaves it out. */
  readonly mapping?: Readonly<Record<string, string | null>>;
  /** The file's format, where its name does not show it. */
  readonly format?: (typeof ROW_FORMATS)[number];
  /** The default is UTF-8. */
  readonly encoding?: string;
  /** The worksheet, in a workbook that has several. */
  readonly sheet?: string;
  /** How to read a date such as 03/04/2025. */
  readonly dateOrder?: 'dmy' | 'mdy';
  /** The decimal mark, for a number such as 1,234. */
  readonly decimal?: '.' | ',';
  /** The IANA zone of times that name none. */
  readonly timezone?: string;
}

export const READ_OPTION_SHAPES = {
  mapping: Type.Record(
    Type.String(),
    Type.Union([Type.String(), Type.Null()], { expected: "a field's name" }),
  ),
  format: wordShape(ROW_FORMATS),
  encoding: Type.String(),
  sheet: Type.String(),
  dateOrder: wordShape(['dmy', 'mdy']),
  decimal: wordShape(['.', ',']),
  timezone: Type.String(),
};

export function assertKnownNames({ encoding, timezone }: ReadOptions): void {
  for (const [what, name, open] of [
    ['an encoding', encoding, () => new TextDecoder(encoding)],
    ['a time zone', timezone, () => new Intl.DateTimeFormat('en', { timeZone: timezone })],
  ] as const) {
    try {
      if (name !== undefined) open();
    } catch {
      throw new WritegateError('INVALID_INPUT', `${show(name)} is not the name of ${what}.`);
    }
  }
}
