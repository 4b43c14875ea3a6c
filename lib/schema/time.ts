/** An ISO 8601 date, with or without a time and a zone. */
export interface IsoTime {
  /** Epoch milliseconds. A time with no zone is taken as UTC. */
  ms: number;
  hasTime: boolean;
  hasZone: boolean;
  /** The microseconds past `ms`, from 0 to 999. Finer digits are dropped. */
  micros: number;
}

export const DAY_MS = 86_400_000;

const ISO =
  /^(\d{4})-(\d\d)-(\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)? ?(?:(Z)|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/i;
const TIME_OF_DAY = /^([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/;
const FOUR_CENTURIES_MS = 146_097 * DAY_MS;

/** Reads ISO 8601 text. A day that the calendar lacks, such as 30 February, gives undefined. */
export function parseIso(text: string): IsoTime | undefined {
  const match = ISO.exec(text);
  if (!match) return undefined;
  const [
    ,
    year,
    month,
    day,
    hour,
    minute,
    second = '0',
    fraction = '',
    utc,
    sign,
    zoneHours,
    zoneMinutes = '0',
  ] = match;
  const midnight = startOfDay(Number(year), Number(month), Number(day));
  if (midnight === undefined) return undefined;
  if (hour === undefined) return { ms: midnight, hasTime: false, hasZone: false, micros: 0 };

  const offsetMinutes = sign === undefined ? 0 : Number(zoneHours) * 60 + Number(zoneMinutes);
  const minutes = Number(hour) * 60 + Number(minute) + (sign === '-' ? offsetMinutes : -offsetMinutes);
  const seconds = minutes * 60 + Number(second);
  return {
    ms: midnight + seconds * 1000 + Number(fraction.slice(0, 3).padEnd(3, '0')),
    hasTime: true,
    hasZone: utc !== undefined || sign !== undefined,
    micros: Number(fraction.slice(3, 6).padEnd(3, '0')),
  };
}

/** Midnight in UTC, or undefined if the calendar has no such day. */
function startOfDay(year: number, month: number, day: number): number | undefined {
  if (month < 1 || month > 12 || day < 1) return undefined;
  // Date.UTC reads years below 100 as 19xx, and the calendar repeats every 400 years.
  const midnight = Date.UTC(year + 400, month - 1, day);
  const isPastMonthEnd = day > 28 && midnight >= Date.UTC(year + 400, month);
  return isPastMonthEnd ? undefined : midnight - FOUR_CENTURIES_MS;
}

/** Reads a time of day as `HH:MM:SS`, with milliseconds or microseconds only where there are some. */
export function parseTimeOfDay(text: string): string | undefined {
  const match = TIME_OF_DAY.exec(text);
  if (!match) return undefined;
  const [, hour, minute, second = '00', fraction = '0'] = match;
  const clock = `${hour}:${minute}:${second}`;
  const digits = fraction.slice(0, 6).padEnd(6, '0');
  return Number(digits) === 0 ? clock : `${clock}.${digits.replace(/000$/, '')}`;
}

/** An instant as a record holds it: as `toISOString` gives it, with three more digits if it has microseconds. */
export function formatInstant(ms: number, micros: number): string {
  const iso = new Date(ms).toISOString();
  return micros === 0 ? iso : `${iso.slice(0, -1)}${String(micros).padStart(3, '0')}Z`;
}

const IN_MILLISECONDS = /^[\d-]{10}[T ][\d:]{8}\.\d{3}Z?$/;

/** `formatInstant` for text that has just been parsed as `time`. Most needs only its letters, which is far quicker. */
export function reformatInstant(text: string, { ms, micros }: IsoTime): string {
  return IN_MILLISECONDS.test(text)
    ? `${text.slice(0, 10)}T${text.slice(11, 23)}Z`
    : formatInstant(ms, micros);
}

/** A record's datetime or time as it is seen by what keeps only milliseconds. Any other value is given back as it is. */
export function withoutMicros(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  if (/^[\d-]{10}T[\d:]{8}\.\d{6}Z$/.test(value)) return `${value.slice(0, 23)}Z`;
  return /^[\d:]{8}\.\d{6}$/.test(value) ? parseTimeOfDay(value.slice(0, 12)) : value;
}

/** What the process's own clock on the wall shows at an instant, as if it were UTC. */
export function localWallTime(ms: number): number {
  const date = new Date(ms);
  const wall = ms - Math.trunc(date.getTimezoneOffset()) * 60_000;
  // Before standard time, a zone's offset had seconds too, which getTimezoneOffset leaves out.
  const seconds = (date.getSeconds() - date.getUTCSeconds() + 60) % 60;
  if (seconds === 0) return wall;
  return wall + (date.getTimezoneOffset() > 0 ? seconds - 60 : seconds) * 1000;
}

/** The day that a Date stands for: its day in UTC, or its local day if it is exactly a local midnight. */
export function toDay(ms: number): string {
  const local = localWallTime(ms);
  return new Date(local % DAY_MS === 0 ? local : ms).toISOString().slice(0, 10);
}

/** An epoch number of either unit, in milliseconds. As milliseconds 1e11 is in 1973, and as seconds in 5138. */
export const epochMs = (value: number): number => (Math.abs(value) < 1e11 ? value * 1000 : value);
