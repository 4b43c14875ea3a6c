import { Refusal } from '../schema/row.js';
import { DAY_MS } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { offsetAt } from '../schema/zones.js';

const HOUR_MS = 3_600_000;

/** Hours ahead of UTC. Some abbreviations are in common use for several zones. */
const ABBREVIATIONS = new Map<string, readonly number[]>(
  Object.entries({
    WET: [0],
    WEST: [1],
    BST: [1, 6],
    CET: [1],
    CEST: [2],
    EET: [2],
    EEST: [3],
    MSK: [3],
    SAST: [2],
    IST: [5.5, 1, 2],
    SGT: [8],
    HKT: [8],
    JST: [9],
    KST: [9],
    AWST: [8],
    ACST: [9.5],
    ACDT: [10.5],
    AEST: [10],
    AEDT: [11],
    NZST: [12],
    NZDT: [13],
    BRT: [-3],
    AST: [-4, 3],
    ADT: [-3],
    EST: [-5],
    EDT: [-4],
    CST: [-6, 8],
    CDT: [-5],
    MST: [-7],
    MDT: [-6],
    PST: [-8],
    PDT: [-7],
    AKST: [-9],
    AKDT: [-8],
    HST: [-10],
  }),
);

/**
 * The instant of a time on a wall clock, which is given as if it were in UTC. `suffix` is the abbreviation or
 * the IANA name that follows it in the cell, and `timezone` is the option.
 */
export function findInstant(
  cell: string,
  wallMs: number,
  suffix: string | undefined,
  timezone: string | undefined,
): number | Refusal {
  const refuse = (why: string): Refusal => new Refusal('ambiguous_time', `holds ${show(cell)}, ${why}`);
  const zone = suffix ?? timezone;
  if (zone === undefined)
    return refuse('which has no time zone. Pass --timezone, such as UTC or Europe/Paris.');

  if (suffix !== undefined && !suffix.includes('/')) {
    const hours = ABBREVIATIONS.get(suffix.toUpperCase());
    if (!hours) return refuse(`whose time zone is not known. Write an offset in place of ${suffix}.`);
    const offsets = hours.map((count) => count * HOUR_MS);
    const offset =
      offsets.length === 1
        ? offsets[0]
        : offsets.find((one) => timezone !== undefined && offsetAt(wallMs - one, timezone) === one);
    if (offset !== undefined) return wallMs - offset;
    return refuse(`and ${suffix} stands for several time zones. Pass --timezone with the one that is meant.`);
  }

  const offsets = findOffsets(wallMs, zone);
  if (!offsets) return refuse(`whose time zone is not known. Write an offset in place of ${zone}.`);
  if (offsets.length === 1) return wallMs - offsets[0]!;
  const why = offsets.length === 0 ? 'never occurred' : 'occurred twice';
  return refuse(`which ${why} in ${zone} as the clocks changed. Write its offset after it.`);
}

/** The offsets under which a zone's clocks showed a time. Undefined if the runtime has no such zone. */
function findOffsets(wallMs: number, zone: string): number[] | undefined {
  try {
    // The clocks change at most once in a day, so the offset is that of the day before or of the day after.
    const before = offsetAt(wallMs - DAY_MS, zone);
    const after = offsetAt(wallMs + DAY_MS, zone);
    if (before === after) return [before];
    return [before, after].filter((offset) => offsetAt(wallMs - offset, zone) === offset);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
