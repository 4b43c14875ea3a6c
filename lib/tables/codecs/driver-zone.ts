// A column with no zone holds what the application's driver makes of it. Its settings can come from a URL, a
// function, a pool or a global, so the driver is shown some times on a real connection, and its answers tell.
import type { Dialect } from '../../db/dialects/dialect.js';
import { queryRows, type Steps } from '../../db/steps.js';
import { WritegateError } from '../../schema/errors.js';
import { epochMs, localWallTime, parseIso } from '../../schema/time.js';

/** Turns instants into what a zone's clocks show, and back. Both are epoch milliseconds, as if in UTC. */
export interface Zone {
  toWall(ms: number): number;
  fromWall(wall: number): number;
}

interface Reading {
  readonly ms: number;
  readonly wall: number;
}

const PROCESS_ZONE: Zone = {
  toWall: localWallTime,
  fromWall: (wall) => new Date(new Date(wall).toISOString().slice(0, -1)).getTime(),
};

/** Both seasons of years far apart, to tell a fixed offset from a zone that has the same one today. */
const PROBES = ['1975', '2000', '2025'].flatMap((year) => [
  `${year}-01-15T12:00:00`,
  `${year}-07-15T12:00:00`,
]);

const asUtc = (text: string): number => parseIso(text)!.ms;

/**
 * The zone in which the driver reads times that have none. Where it leaves them as text, it is the zone in which it
 * writes a Date.
 */
export function* askDriverZone(dialect: Dialect): Steps<Zone> {
  const { types } = dialect;
  const time = `cast(? as ${types.zonelessTime})`;

  const [parsed] = yield* queryRows(`select ${PROBES.map(() => time).join(', ')}`, PROBES);
  const read = PROBES.map((text, i) => ({ ms: toInstant(parsed![i]), wall: asUtc(text) }));
  if (read.every(({ ms }) => Number.isFinite(ms))) return findZone(read);

  const dates = PROBES.map((text) => new Date(asUtc(text)));
  const [written] = yield* queryRows(`select ${PROBES.map(() => types.selectTime(time)).join(', ')}`, dates);
  return findZone(dates.map((date, i) => ({ ms: date.getTime(), wall: asUtc(String(written![i])) })));
}

/** The instant that a type parser gave, as a Date, a library's own object, a number or text with a zone. Else NaN. */
function toInstant(parsed: unknown): number {
  if (typeof parsed === 'number') return epochMs(parsed);
  if (typeof parsed === 'string') {
    const time = parseIso(parsed);
    return time?.hasZone ? time.ms : NaN;
  }
  if (parsed === null) return NaN;
  try {
    return Number(parsed);
  } catch {
    // Temporal's objects refuse to be numbers, and only those that are instants have this.
    return (parsed as { epochMilliseconds?: number }).epochMilliseconds ?? NaN;
  }
}

function findZone(readings: readonly Reading[]): Zone {
  const shift = readings[0]!.wall - readings[0]!.ms;
  const fixed: Zone = { toWall: (ms) => ms + shift, fromWall: (wall) => wall - shift };
  const zone = [PROCESS_ZONE, fixed].find((each) =>
    readings.every(({ ms, wall }) => each.toWall(ms) === wall),
  );
  if (zone) return zone;
  throw new WritegateError(
    'INVALID_CONFIG',
    "The driver reads times that have no zone neither in the process's zone nor at a fixed offset. " +
      'Run the process in the zone that its type parser uses.',
  );
}
