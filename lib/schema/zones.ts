import { show } from './wording.js';

const PRINTED_OFFSET = /([+\-−])(\d\d):(\d\d)(?::(\d\d))?$/;
const MOST_KEPT_ZONES = 1000;

const formats = new Map<string, Intl.DateTimeFormat>();

function findFormat(timeZone: string): Intl.DateTimeFormat {
  let format = formats.get(timeZone);
  if (format) return format;
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch (error) {
    throw new RangeError(`${show(timeZone)} is not a time zone`, { cause: error });
  }
  // A zone may come from a record, in any mix of cases, so their number has no other bound.
  if (formats.size >= MOST_KEPT_ZONES) formats.clear();
  formats.set(timeZone, format);
  return format;
}

/** The milliseconds of a matched offset, whose groups are its sign, hours, minutes and seconds. */
export function toOffsetMs([, sign, hours, minutes, seconds = '0']: RegExpExecArray): number {
  const ms = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
  return sign === '-' || sign === '−' ? -ms : ms;
}

/** How far a zone's clocks are ahead of UTC at an instant, in milliseconds. */
export function offsetAt(ms: number, timeZone: string): number {
  if (timeZone === 'UTC') return 0;
  // No offset at all is printed as a bare `GMT`.
  const printed = PRINTED_OFFSET.exec(findFormat(timeZone).format(ms));
  return printed ? toOffsetMs(printed) : 0;
}
