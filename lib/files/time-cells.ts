import { Refusal } from '../schema/row.js';
import { DAY_MS, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import type { ReadOptions } from './options.js';

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const CLOCK =
  /(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-]\d\d(?::?\d\d)?))?$/i;
const LONGEST = 100;

const two = (value: string | number): string => String(value).padStart(2, '0');

/** A day as `YYYY-MM-DD`, which may not be in the calendar. Undefined if the text is no date. */
function parseDay(text: string, order: ReadOptions['dateOrder']): string | Refusal | undefined {
  const yearFirst = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text);
  if (yearFirst) return `${yearFirst[1]}-${two(yearFirst[2]!)}-${two(yearFirst[3]!)}`;

  const [, a, b, year] = /^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)$/.exec(text) ?? [];
  if (year?.length === 2)
    return new Refusal(
      'ambiguous_date',
      `holds ${show(text)}, whose year has two digits. Save it with four.`,
    );
  if (year) {
    const dayFirst = order
      ? order === 'dmy'
      : Number(a) > 12 || (Number(b) <= 12 && Number(a) !== Number(b) ? undefined : false);
    if (dayFirst !== undefined)
      return dayFirst ? `${year}-${two(b!)}-${two(a!)}` : `${year}-${two(a!)}-${two(b!)}`;
    return new Refusal(
      'ambiguous_date',
      `holds ${show(text)}, which may have the day or the month first. Pass --date-order dmy or --date-order mdy.`,
    );
  }

  const words = text.toLowerCase().replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /, '');
  const named =
    /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?<month>[a-z]{3,})\.?,?[ -](?<year>\d{4})$/.exec(words) ??
    /^(?<month>[a-z]{3,})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})$/.exec(words);
  const month = named ? MONTHS.findIndex((name) => name.startsWith(named.groups!.month!)) + 1 : 0;
  return month > 0 ? `${named!.groups!.year}-${two(month)}-${two(named!.groups!.day!)}` : undefined;
}

/** Splits off a time of day, as `HH:MM:SS`, and its zone. */
function split(cell: string): { rest: string; clock?: string; zone?: string } {
  const text = cell.length > LONGEST ? '' : cell.normalize('NFKC');
  const match = CLOCK.exec(text);
  if (!match) return { rest: text };
  const [, hour, minute, second = '00', fraction, half, utc, offset] = match;
  const hours =
    half && Number(hour) <= 12 ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : hour!;
  const clock = `${two(hours)}:${minute}:${second}${fraction ? `.${fraction}` : ''}`;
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
  if (!time || time.finer) return `${wall}Z`;
  if (!timezone) {
    return new Refusal(
      'ambiguous_time',
      `holds ${show(cell)}, which has no time zone. Pass --timezone, such as UTC or Europe/Paris.`,
    );
  }
  // The clocks change at most once in a day, so the offset is that of the day before or of the day after.
  const offsets = new Set([offsetAt(time.ms - DAY_MS, timezone), offsetAt(time.ms + DAY_MS, timezone)]);
  const fitting = [...offsets].filter(
    (offset) => offsets.size === 1 || offsetAt(time.ms - offset, timezone) === offset,
  );
  if (fitting.length === 1) return new Date(time.ms - fitting[0]!);
  const why = fitting.length === 0 ? 'never occurred' : 'occurred twice';
  return new Refusal(
    'ambiguous_time',
    `holds ${show(cell)}, which ${why} in ${timezone} as the clocks changed. Write its offset after it.`,
  );
}

const formats = new Map<string, Intl.DateTimeFormat>();

/** How far a zone's clocks are ahead of UTC at an instant, in milliseconds. */
function offsetAt(ms: number, timeZone: string): number {
  if (timeZone === 'UTC') return 0;
  if (!formats.has(timeZone))
    formats.set(timeZone, new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }));
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /([+\-−])(\d\d):(\d\d)(?::(\d\d))?$/.exec(formats.get(timeZone)!.format(ms)) ?? [];
  return (sign === '+' ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
