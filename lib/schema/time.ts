/** An ISO 8601 date, with or without a time and a zone. */
export interface IsoTime {
  /** Epoch milliseconds. A time with no zone is taken as UTC. */
  ms: number;
  hasTime: boolean;
  hasZone: boolean;
  /** Whether it has digits finer than a millisecond, which `ms` leaves out. */
  finer: boolean;
}

export const DAY_MS = 86_400_000;

const ISO =
  /^(\d{4})-(\d\d)-(\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)? ?(?:(Z)|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/i;
const TIME_OF_DAY = /^([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,3})0{0,6})?)?$/;
const FOUR_CENTURIES_MS = 146_097 * DAY_MS;

/** Reads ISO 8601 text. A day that the calendar lacks, such as 30 February, gives undefined. */
export function parseIso(text: string): IsoTime | undefined {
  const m = ISO.exec(text);
  if (!m) return undefined;
  // Date.UTC reads years below 100 as 19xx, and the calendar repeats every 400 years.
  const [year, month, day] = [Number(m[1]) + 400, Number(m[2]), Number(m[3])];
  const midnight = Date.UTC(year, month - 1, day);
  if (month < 1 || month > 12 || day < 1 || (day > 28 && midnight >= Date.UTC(year, month))) return undefined;
  if (m[4] === undefined)
    return { ms: midnight - FOUR_CENTURIES_MS, hasTime: false, hasZone: false, finer: false };
  const offset = m[9] === undefined ? 0 : (m[9] === '-' ? -1 : 1) * (Number(m[10]) * 60 + Number(m[11] ?? 0));
  const seconds = (Number(m[4]) * 60 + Number(m[5]) - offset) * 60 + Number(m[6] ?? 0);
  const fraction = m[7] ?? '';
  return {
    ms: midnight - FOUR_CENTURIES_MS + seconds * 1000 + Number(fraction.slice(0, 3).padEnd(3, '0')),
    hasTime: true,
    hasZone: m[8] !== undefined || m[9] !== undefined,
    finer: fraction.length > 3 && Number(fraction.slice(3)) > 0,
  };
}

/** Reads a time of day as `HH:MM:SS`, with milliseconds only where there are some. */
export function parseTimeOfDay(text: string): string | undefined {
  const m = TIME_OF_DAY.exec(text);
  if (!m) return undefined;
  return `${m[1]}:${m[2]}:${m[3] ?? '00'}${Number(m[4] ?? 0) === 0 ? '' : `.${m[4]!.padEnd(3, '0')}`}`;
}

/** What the process's own clock on the wall shows at an instant, as if it were UTC. */
export function localWallTime(ms: number): number {
  return ms - new Date(ms).getTimezoneOffset() * 60_000;
}

/** The day that a Date stands for: its day in UTC, or its local day if it is exactly a local midnight. */
export function toDay(ms: number): string {
  const local = localWallTime(ms);
  return new Date(local % DAY_MS === 0 ? local : ms).toISOString().slice(0, 10);
}

/** An epoch number of either unit, in milliseconds. 1e11 is 1973 in those, and the year 5138 in seconds. */
export const epochMs = (value: number): number => (Math.abs(value) < 1e11 ? value * 1000 : value);
