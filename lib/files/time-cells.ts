import { Refusal } from '../schema/row.js';
import { formatInstant, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { createDayReader, pad } from './day-cells.js';
import type { ReadOptions } from './options.js';
import { findInstant } from './zone-suffixes.js';

/** A cell in its parts. A zone is given either as an offset, in the form of ISO 8601, or by its name. */
interface Parts {
  readonly day: string;
  readonly clock?: string;
  readonly offset?: string;
  readonly zoneName?: string;
}

const LONGEST = 100;
const CLOCK =
  /(?:^|T|,? (?:at |- )?|,|(?<=\d{4}):)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.? ?m\b\.?)? ?(?![\d:.])/gi;
/** The most that a match of `CLOCK` has before its first colon. */
const CLOCK_LEAD = ', at 12'.length;
/** The field reads this as it stands. */
const ISO_INSTANT = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d(?::?\d\d)?)$/;
const OFFSET = /^(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?(?: [a-z]{3,5}| \(.+\)|\[.+\])?$/i;
const UTC = /^(?:Z|UTC?|GMT|\(UTC\)|Z\[UTC\])$/i;
const ZONE_NAME = /^(?:[a-z]{3,5}|[a-z]+(?:\/[\w+-]+)+)$/i;
/** MySQL writes this where a column that cannot be NULL has no date. */
const ZERO_DATE = /^0000-00-00(?: 00:00:00(?:\.0+)?)?$/;

/** Other spellings, each with how to write it in the usual one: a day, a time with colons, then a zone. */
const RESPELLINGS: readonly (readonly [RegExp, string])[] = [
  // Oracle and Db2: 14-MAR-25 02.30.00.000000 PM.
  [/^(\S{6,}\d)[ -](\d\d?)\.(\d\d)\.(\d\d)\b/, '$1 $2:$3:$4'],
  // SQL Server puts a colon before milliseconds: 02:30:00:123PM.
  [/( \d\d?:\d\d:\d\d):(\d{3})/, '$1.$2'],
  // Unix, Git and Java: Fri Mar 14 14:30:00 UTC 2025.
  [/^((?:[a-z]{3} )?[a-z]{3} \d\d?) (\d\d?:\S+(?: \S+)??) (\d{4})\b/i, '$1 $3 $2'],
  // ISO 8601's basic format: 20250314T143000Z.
  [/^(\d{8}T\d\d)(\d\d)(\d\d)/, '$1:$2:$3'],
  // A whole hour: 2 PM.
  [/(^| )(\d\d?)( ?[ap]\.?m\b)/i, '$1$2:00$3'],
];

/** An hour of the 24, given whether `a` or `p` follows it. */
function toHourOfDay(hour: number, half: string | undefined): number {
  if (!half || hour > 12) return hour;
  return (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
}

/** The parts of a text that ends in a time of day, with or without a zone. */
function splitAtClock(text: string): Parts | undefined {
  const colon = text.indexOf(':');
  if (colon < 0) return undefined;
  CLOCK.lastIndex = Math.max(0, colon - CLOCK_LEAD);
  const match = CLOCK.exec(text);
  if (!match) return undefined;
  const [found, hour, minute, second = '00', fraction, half] = match;
  const day = text.slice(0, match.index);
  const clock = `${pad(toHourOfDay(Number(hour), half))}:${minute}:${second}${fraction ? `.${fraction.slice(0, 6)}` : ''}`;
  const zone = text.slice(match.index + found.length).trim();
  if (zone === '') return { day, clock };
  if (UTC.test(zone)) return { day, clock, offset: 'Z' };
  const [, sign, hours, minutes = '00'] = OFFSET.exec(zone) ?? [];
  if (hours) return { day, clock, offset: `${sign}${pad(hours)}:${minutes}` };
  return ZONE_NAME.test(zone) ? { day, clock, zoneName: zone } : undefined;
}

const respell = (text: string): string =>
  RESPELLINGS.reduce((result, [pattern, usual]) => result.replace(pattern, usual), text);

function split(cell: string): Parts {
  if (cell.length > LONGEST) return { day: '' };
  // Most cells are in the usual spelling, and tidying them all would slow a large file.
  const usual = /[^ -~]| {2}/.test(cell) ? cell.normalize('NFKC').replace(/\s+/g, ' ') : cell;
  return splitAtClock(usual) ?? splitAtClock(respell(usual)) ?? { day: usual };
}

export function timeCell(cell: string): unknown {
  const { day, clock, offset, zoneName } = split(cell);
  return day === '' && clock && !offset && !zoneName ? clock : cell;
}

/** Makes the reader of one column of dates. */
export function createDateReader({ dateOrder }: ReadOptions): (cell: string) => unknown {
  const readDay = createDayReader(dateOrder);
  return (cell) => {
    if (ZERO_DATE.test(cell)) return undefined;
    if (/^\d{4}-\d\d-\d\d$/.test(cell)) return cell;
    const alone = cell.includes(':') ? undefined : readDay(cell);
    if (alone) return alone;
    const { day, clock = '' } = split(cell);
    return /[1-9]/.test(clock) ? cell : (readDay(day) ?? cell);
  };
}

/** `09:00-10:00` is likelier to be an hour's meeting than a time in Hawaii, which a program would give with its seconds. */
function mayBeRange(cell: string): boolean {
  const [, start, end] = / (\d\d?:\d\d) ?- ?(\d\d?:\d\d)$/.exec(cell) ?? [];
  return start !== undefined && end!.padStart(5, '0') > start.padStart(5, '0');
}

/** Makes the reader of one column of datetimes. */
export function createDatetimeReader({ dateOrder, timezone }: ReadOptions): (cell: string) => unknown {
  const readDay = createDayReader(dateOrder);
  return (cell) => {
    if (ISO_INSTANT.test(cell)) return cell;
    if (ZERO_DATE.test(cell)) return undefined;
    if (mayBeRange(cell)) {
      const reason = `holds ${show(cell)}, which may be a range of times. Write one time, with its seconds if an offset follows.`;
      return new Refusal('ambiguous_time', reason);
    }
    const { day: spelledDay, clock, offset, zoneName } = split(cell);
    const day = readDay(spelledDay);
    if (typeof day !== 'string') return day ?? cell;
    const wall = `${day}T${clock ?? '00:00:00'}`;
    if (offset || (!clock && !timezone)) return wall + (offset ?? 'Z');
    const time = parseIso(wall);
    if (!time) return `${wall}Z`;
    const instant = findInstant(cell, time.ms, zoneName, timezone);
    if (instant instanceof Refusal) return instant;
    return time.micros === 0 ? new Date(instant) : formatInstant(instant, time.micros);
  };
}
