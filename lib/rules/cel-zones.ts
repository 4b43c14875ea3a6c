// The parts of a timestamp in a zone. The CEL library works them out through the host's zone.
import { DAY_MS } from '../schema/time.js';
import { show } from '../schema/wording.js';

const FIXED_OFFSET = /^([+-]?)([01]\d|2[0-3]):([0-5]\d)$/;
const PRINTED_OFFSET = /GMT(?:([+-])(\d\d):(\d\d)(?::(\d\d))?)?$/;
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

/** What the clocks of a zone show at an instant, as if it were UTC. The zone is a name, or an offset such as `+02:00`. */
export function wallTime(time: Date, zone: string): Date {
  const offset = FIXED_OFFSET.exec(zone) ?? PRINTED_OFFSET.exec(findFormat(zone).format(time))!;
  const [, sign, hours = '0', minutes = '0', seconds = '0'] = offset;
  const ms = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
  return new Date(time.getTime() + (sign === '-' ? -ms : ms));
}

function dayOfYear(time: Date): number {
  const newYear = new Date(time);
  newYear.setUTCMonth(0, 1);
  return (time.getTime() - newYear.getTime()) / DAY_MS;
}

/** CEL's methods of a timestamp, each reading a wall time. */
export const TIME_PARTS: Record<string, (time: Date) => number> = {
  getFullYear: (time) => time.getUTCFullYear(),
  getMonth: (time) => time.getUTCMonth(),
  getDate: (time) => time.getUTCDate(),
  getDayOfMonth: (time) => time.getUTCDate() - 1,
  getDayOfWeek: (time) => time.getUTCDay(),
  getDayOfYear: dayOfYear,
  getHours: (time) => time.getUTCHours(),
  getMinutes: (time) => time.getUTCMinutes(),
  getSeconds: (time) => time.getUTCSeconds(),
  getMilliseconds: (time) => time.getUTCMilliseconds(),
};
