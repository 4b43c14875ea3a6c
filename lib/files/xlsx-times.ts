import type { StoredField } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { DAY_MS } from '../schema/time.js';
import { FormattedCell } from './formatted-cell.js';
import type { NumberFormat } from './xlsx-formats.js';

const HOUR_MS = 3_600_000;
const DAY_ZERO = Date.UTC(1899, 11, 30);
const DAY_ZERO_1904 = Date.UTC(1904, 0, 1);
/** Excel counts a 29 February 1900, as its day 60, so the days before that are out by one. */
const FALSE_LEAP_DAY = 60;
/** Under a format that shows no date, fewer days than this are a length of time, and more are a date. */
const DAYS_IN_FIRST_YEAR = 367;

/** A time as `H:MM:SS`, with as many hours as it has. */
function formatDuration(ms: number): string {
  const minutesOn = new Date(Math.abs(ms) % HOUR_MS).toISOString().slice(14, -1).replace('.000', '');
  return `${ms < 0 ? '-' : ''}${Math.floor(Math.abs(ms) / HOUR_MS)}:${minutesOn}`;
}

/** The days that a workbook would store for a time, which is given as if it were in UTC. */
export function toDays(ms: number, countsFrom1904: boolean): number {
  if (countsFrom1904) return (ms - DAY_ZERO_1904) / DAY_MS;
  const days = (ms - DAY_ZERO) / DAY_MS;
  return days >= 1 && days < FALSE_LEAP_DAY + 1 ? days - 1 : days;
}

/** A date, a time of day or a duration. A workbook stores each as a number of days, with no zone. */
export class TimeCell extends FormattedCell {
  constructor(
    private readonly days: number,
    private readonly meaning: 'date' | 'datetime' | 'time' | 'duration',
    private readonly format: NumberFormat,
    private readonly countsFrom1904: boolean,
  ) {
    super();
  }

  valueFor(field?: StoredField): unknown {
    const { days, meaning } = this;
    const kind = field?.kind ?? 'text';
    const isText = kind === 'text' || kind === 'option' || kind === 'options';
    const ms = Math.round(days * DAY_MS);
    const isWithinDay = ms >= 0 && ms < DAY_MS;
    const showsDate = meaning === 'date' || meaning === 'datetime';
    if (meaning === 'time' && !isWithinDay && days < DAYS_IN_FIRST_YEAR) {
      const reason = `holds ${formatDuration(ms)}, which its format does not show. Format the cell as [h]:mm, or type the time of day.`;
      return field ? new Refusal('ambiguous_time', reason) : formatDuration(ms);
    }
    if (isText && this.obscuresDuration(ms)) return formatDuration(ms);
    if (isText && !showsDate) return this.format.show(days);
    if (meaning === 'duration' || isWithinDay) return formatDuration(ms);

    const [day, clock] = this.splitDayAndClock(ms);
    if (!clock) return field ? new Refusal('invalid_date', `holds ${days}, which is no date.`) : days;
    if (kind === 'time' && meaning !== 'date') return clock;
    return clock === '00:00:00' || (kind === 'date' && meaning === 'date') ? day : `${day} ${clock}`;
  }

  /** `mm:ss` drops the hours of a length of time, and `d hh:mm` would have it taken for a day in 1900. */
  private obscuresDuration(ms: number): boolean {
    const { days, meaning, format } = this;
    if (days >= DAYS_IN_FIRST_YEAR) return false;
    if (meaning === 'time') return ms >= HOUR_MS && !format.shows('h');
    return meaning === 'datetime' && !format.shows('y');
  }

  /** Gives neither for a day that is not in the calendar. */
  private splitDayAndClock(ms: number): string[] {
    const { countsFrom1904 } = this;
    const wholeDays = Math.floor(ms / DAY_MS);
    if (!countsFrom1904 && wholeDays === FALSE_LEAP_DAY) return [];
    const correction = wholeDays >= 1 && wholeDays < FALSE_LEAP_DAY ? DAY_MS : 0;
    const date = new Date(ms + (countsFrom1904 ? DAY_ZERO_1904 : DAY_ZERO + correction));
    const year = date.getUTCFullYear();
    if (!(year >= 1 && year <= 9999)) return [];
    return date
      .toISOString()
      .replace(/(\.000)?Z$/, '')
      .split('T');
  }
}
