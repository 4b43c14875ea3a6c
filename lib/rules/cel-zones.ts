// The parts of a timestamp in a zone. The CEL library works them out through the host's zone.
import { DAY_MS } from '../schema/time.js';
import { offsetAt, toOffsetMs } from '../schema/zones.js';

const FIXED_OFFSET = /^([+-]?)([01]\d|2[0-3]):([0-5]\d)$/;

/** What the clocks of a zone show at an instant, as if it were UTC. The zone is a name, or an offset such as `+02:00`. */
export function wallTime(time: Date, zone: string): Date {
  const fixed = FIXED_OFFSET.exec(zone);
  return new Date(time.getTime() + (fixed ? toOffsetMs(fixed) : offsetAt(time.getTime(), zone)));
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
