import type { Steps } from '../../db/steps.js';
import { DAY_MS, epochMs, formatInstant } from '../../schema/time.js';
import { integerBits, lengthInCharacters, parseSizes, type CodecSite } from './codec.js';
import type { Zone } from './driver-zone.js';

/** One way in which a column stores instants. */
export interface Form {
  readonly name: string;
  readonly select?: string;
  /** The finest step that it keeps, in microseconds. */
  readonly step: number;
  /** Left out where ISO text is what it takes. */
  readonly write?: (ms: number, micros: number) => unknown;
  /** The instant that a stored number means. */
  readonly fromNumber?: (value: number) => number;
  /** The zone of a stored time that has none, where that is not UTC. */
  readonly zone?: Zone;
}

export const MILLISECOND = 1000;
export const SECOND = 1_000_000;

const ISO_WITH_MICROS = '2000-01-01T00:00:00.000001Z';

export const dayText = (ms: number): string => new Date(ms).toISOString().slice(0, 10);
const wallText = (ms: number, micros: number): string =>
  formatInstant(ms, micros).slice(0, -1).replace('T', ' ');

const DAY_FORM: Form = { name: 'day', step: DAY_MS * MILLISECOND, write: dayText };

export const isEpoch = ({ name }: Form): boolean => name.startsWith('epoch');
export const hasZone = (type: string): boolean => type.endsWith('with time zone');

export function hasNativeInstants({ column, dialect }: CodecSite): boolean {
  return (
    dialect.types.enforced && /^(date|datetime|timestamp)(\(\d\))?( with(out)? time zone)?$/.test(column.type)
  );
}

/** The finest step of a native time type. */
export function nativeStep({ column, dialect }: CodecSite): number {
  const digits = parseSizes(column.type)[0] ?? dialect.types.defaultTimeDigits;
  return 10 ** (6 - digits);
}

/** The finest step of a column of text, given a time with all its digits. */
export function textStep(site: CodecSite, longest: string): number {
  return (lengthInCharacters(site) ?? Infinity) < longest.length ? MILLISECOND : 1;
}

export function* nativeForm(site: CodecSite): Steps<Form> {
  const { column, dialect, sql, field } = site;
  const select = dialect.types.selectTime(sql);
  if (column.type === 'date') return { ...DAY_FORM, select };
  const step = nativeStep(site);
  if (hasZone(column.type)) {
    return {
      name: 'iso',
      select: dialect.types.selectTime(`${sql} at time zone 'UTC'`),
      step,
      write: formatInstant,
    };
  }
  if (column.utc) return { name: 'utc', select, step, write: wallText };
  if (field.kind === 'date') return { name: 'driver', select, step, write: dayText };
  // The application's other queries read this column as its driver does, so it is written that way too.
  const zone = yield* site.driverZone();
  return { name: 'driver', select, step, zone, write: (ms, micros) => wallText(zone.toWall(ms), micros) };
}

/** Where the type does not say how times are stored, the stored values do. */
export function inferForm(site: CodecSite, values: readonly unknown[]): Form {
  const { type } = site.column;
  const numbers = values.map(Number).filter(Number.isFinite);
  const bits = integerBits(site);
  // With nothing to go by, do as knex does, which binds a Date on SQLite as epoch milliseconds.
  const boundByKnex = site.field.kind === 'datetime' && /^(datetime|timestamp)(?!_text)/.test(type);
  const holdsNumbers =
    values.length > 0 ? numbers.length * 2 > values.length : bits !== undefined || boundByKnex;
  if (holdsNumbers) {
    const areSeconds =
      numbers.some(Boolean) && numbers.every((value) => epochMs(value) !== value || value === 0);
    const unitMs = areSeconds || (bits ?? 64) < 64 ? 1000 : 1;
    return {
      name: `epoch ${unitMs}`,
      step: unitMs * MILLISECOND,
      write: (ms) => Math.floor(ms / unitMs),
      fromNumber: (value) => value * unitMs,
    };
  }
  if (site.field.kind === 'date') return DAY_FORM;
  const step = textStep(site, ISO_WITH_MICROS);
  if (!values.some((value) => /^[\d-]{10} [\d:.]+$/.test(String(value)))) return { name: 'iso', step };
  return { name: 'utc', step, write: (ms, micros) => wallText(ms, micros).replace(/\.000$/, '') };
}
