import { WritegateError } from '../schema/errors.js';
import { Is, oneOf, type OptionTypes } from '../schema/options.js';
import { isRow } from '../schema/row.js';
import { show } from '../schema/wording.js';

export const ROW_FORMATS = ['csv', 'tsv', 'json', 'jsonl', 'xlsx'] as const;

export const FORMATS_BY_MEDIA_TYPE: Readonly<Record<string, (typeof ROW_FORMATS)[number]>> = {
  'text/csv': 'csv',
  'text/tab-separated-values': 'tsv',
  'application/x-ndjson': 'jsonl',
  'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet': 'xlsx',
};

/** What settles the things that a file leaves open. */
export interface ReadOptions {
  /** Column to field. Mapping a column to `''` or null leaves it out. */
  readonly mapping?: Readonly<Record<string, string | null>>;
  /** The file's format, where its name does not show it. */
  readonly format?: (typeof ROW_FORMATS)[number];
  /** The encoding of a file that has no BOM. The default is UTF-8. */
  readonly encoding?: string;
  /** The worksheet, in a workbook that has several. */
  readonly sheet?: string;
  /** How to read a date such as 03/04/2025. */
  readonly dateOrder?: 'dmy' | 'mdy' | 'ymd';
  /** The decimal mark, for a number such as 1,234. */
  readonly decimal?: '.' | ',';
  /** The IANA zone of times that name none. */
  readonly timezone?: string;
  /** The one text that stands for no value in a sheet, such as NULL. With `''`, none does. */
  readonly nullText?: string;
  /** Takes rows that look like totals, page lines or notices for records too. */
  readonly allRows?: boolean;
}

export const READ_OPTION_TYPES: OptionTypes<ReadOptions> = {
  mapping: {
    expected: "an object that gives each column a field's name, or null",
    accepts: (value) =>
      isRow(value) && Object.values(value).every((field) => field === null || typeof field === 'string'),
  },
  format: oneOf(ROW_FORMATS),
  encoding: Is.text,
  sheet: Is.text,
  dateOrder: oneOf(['dmy', 'mdy', 'ymd']),
  decimal: oneOf(['.', ',']),
  timezone: Is.text,
  nullText: Is.text,
  allRows: Is.flag,
};

/** Refuses an encoding or a time zone that the runtime does not know. */
export function assertKnownNames({ encoding, timezone }: ReadOptions): void {
  assertKnown('an encoding', encoding, () => new TextDecoder(encoding));
  assertKnown('a time zone', timezone, () => new Intl.DateTimeFormat('en', { timeZone: timezone }));
}

function assertKnown(what: string, name: string | undefined, open: () => unknown): void {
  try {
    if (name !== undefined) open();
  } catch {
    throw new WritegateError('INVALID_INPUT', `${show(name)} is not the name of ${what}.`);
  }
}
