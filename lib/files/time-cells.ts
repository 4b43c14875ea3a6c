import { Refusal } from '../schema/row.js';
import { DAY_MS, formatInstant, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { offsetAt } from '../schema/zones.js';
import type { ReadOptions } from './options.js';

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const CLOCK =
  /(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-]\d\d(?::?\d\d)?))?$/i;
const LONGEST = 100;

const pad = (value: string | number): string => String(value).padStart(2, '0');
const formatDay = (year: string, month: string | number, day: string): string =>
  `${year}-${pad(month)}-${pad(day)}`;

/** A day as `YYYY-MM-DD`, which may not be in the calendar. Undefined if the text is no date. */
function parseDay(text: string, order: ReadOptions['dateOrder']): string | Refusal | undefined {
  return parseYearFirst(text) ?? parseYearLast(text, order) ?? parseWithMonthName(text);
}

function parseYearFirst(text: string): string | undefined {
  const match = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text);
  return match ? formatDay(match[1]!, match[2]!, match[3]!) : undefined;
}

/** The order of a date's first two numbers, where only one is possible or both give the same day. */
function inferOrder(first: number, second: number): ReadOptions['dateOrder'] {
  if (first > 12) return 'dmy';
  return second > 12 || first === second ? 'mdy' : undefined;
}

function parseYearLast(text: string, given: ReadOptions['dateOrder']): string | Refusal | undefined {
  const [, first, second, year] = /^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)$/.exec(text) ?? [];
  if (!first || !second || !year) return undefined;
  if (year.length === 2) {
    return new Refusal(
      'ambiguous_date',
      `holds ${show(text)}, whose year has two digits. Save it with four.`,
    );
  }
  const order = given ?? inferOrder(Number(first), Number(second));
  if (order === 'dmy') return formatDay(year, second, first);
  if (order === 'mdy') return formatDay(year, first, second);
  const reason = `holds ${show(text)}, which may have the day or the month first. Pass --date-order dmy or --date-order mdy.`;
  return new Refusal('ambiguous_date', reason);
}

function parseWithMonthName(text: string): string | undefined {
  const words = text.toLowerCase().replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /, '');
  const match =
    /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?<month>[a-z]{3,})\.?,?[ -](?<year>\d{4})$/.exec(words) ??
    /^(?<month>[a-z]{3,})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})$/.exec(words);
  if (!match) return undefined;
  const { year, month, day } = match.groups!;
  const monthNumber = MONTHS.findIndex((name) => name.startsWith(month!)) + 1;
  return monthNumber > 0 ? formatDay(year!, monthNumber, day!) : undefined;
}

/** An hour of the 24, given whether `a` or `p` follows it. */
function toHourOfDay(hour: number, half: string | undefined): number {
  if (!half || hour > 12) return hour;
  return (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
}

/** Splits off a time of day, as `HH:MM:SS`, and its zone. */
function split(cell: string): { rest: string; clock?: string; zone?: string } {
  const text = cell.length > LONGEST ? '' : cell.normalize('NFKC');
  const match = CLOCK.exec(text);
  if (!match) return { rest: text };
  const [, hour, minute, second = '00', fraction, half, utc, offset] = match;
  const clock = `${pad(toHourOfDay(Number(hour), half))}:${minute}:${second}${fraction ? `.${fraction}` : ''}`;
  return { rest: text.slice(0, match.index), clock, zone: utc ? 'Z' : offset };
}

export function dateCell(cell: string, { dateOrder }: ReadOptions): unknown {
  if (cell.length === 10 && cell[4] === '-') return cell;
  const { rest, clock = '' } = split(cell);
  return /[1-9]/.test(clock) ? cell : (parseDay(rest, dateOrder) ?? cell);
}

export function timeCell(cell: string): unknown {
  const { rest, clock, zone } = split(cell);
  return rest === '' && clock && !zone ? clock : cell;
}

export function datetimeCell(cell: string, { dateOrder, timezone }: ReadOptions): unknown {
  if (cell[10] === 'T' && cell.endsWith('Z')) return cell;
  const { rest, clock, zone } = split(cell);
  const day = parseDay(rest, dateOrder);
  if (typeof day !== 'string') return day ?? cell;
  const wall = `${day}T${clock ?? '00:00:00'}`;
  if (zone || (!clock && !timezone)) return wall + (zone ?? 'Z');
  const time = parseIso(wall);
  if (!time) return `${wall}Z`;
  if (!timezone) {
    return new Refusal(
      'ambiguous_time',
      `holds ${show(cell)}, which has no time zone. Pass --timezone, such as UTC or Europe/Paris.`,
    );
  }
  const instant = findInstant(cell, time.ms, timezone);
  return instant instanceof Refusal || time.micros === 0
    ? instant
    : formatInstant(instant.getTime(), time.micros);
}

/** The one instant at which a zone's clocks showed a time, which is given as if it were in UTC. */
function findInstant(cell: string, wallMs: number, timezone: string): Date | Refusal {
  // The clocks change at most once in a day, so the offset is that of the day before or of the day after.
  const offsets = new Set([offsetAt(wallMs - DAY_MS, timezone), offsetAt(wallMs + DAY_MS, timezone)]);
  const fitting = [...offsets].filter(
    (offset) => offsets.size === 1 || offsetAt(wallMs - offset, timezone) === offset,
  );
  if (fitting.length === 1) return new Date(wallMs - fitting[0]!);
  const why = fitting.length === 0 ? 'never occurred' : 'occurred twice';
  return new Refusal(
    'ambiguous_time',
    `holds ${show(cell)}, which ${why} in ${timezone} as the clocks changed. Write its offset after it.`,
  );
}
