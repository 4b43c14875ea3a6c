import type { ProblemCode } from '../../schema/error-codes.js';
import { Refusal } from '../../schema/row.js';
import { DAY_MS, toDay, epochMs, localWallTime, parseIso, parseTimeOfDay } from '../../schema/time.js';
import { integerBits, parseSizes, type Codec, type CodecSite } from './codec.js';

/** One way in which a column stores instants. */
interface Form {
  readonly name: string;
  readonly select?: string;
  /** The finest step that it keeps, in milliseconds. */
  readonly step: number;
  /** Left out where ISO text is what it takes. */
  readonly write?: (ms: number) => unknown;
  /** The instant that a stored number means, or that a stored time with no zone does. */
  readonly fromNumber?: (value: number) => number;
  readonly fromWall?: (wall: number) => number;
}

const iso = (ms: number): string => new Date(ms).toISOString();
const wallText = (ms: number): string => iso(ms).slice(0, 23).replace('T', ' ');

/** The finest step of a native time type. */
function finestStep({ column, dialect }: CodecSite): number {
  const digits = parseSizes(column.type)[0] ?? dialect.types.defaultTimeDigits;
  return dialect.types.enforced ? 10 ** Math.max(0, 3 - digits) : 1;
}

function nativeForm(site: CodecSite): Form {
  const { column, dialect, sql, offset } = site;
  const select = dialect.asText(sql);
  if (column.type === 'date')
    return { name: 'day', select, step: DAY_MS, write: (ms) => iso(ms).slice(0, 10) };
  const step = finestStep(site);
  if (column.type.endsWith('with time zone'))
    return { name: 'iso', select: `(${sql} at time zone 'UTC')::text`, step };
  if (column.utc) return { name: 'utc', select, step, write: wallText };
  // The application's other queries read this column as its driver does, so it is written that way too.
  if (offset !== undefined) {
    const shift = offset * 60_000;
    return {
      name: 'driver',
      select,
      step,
      write: (ms) => wallText(ms + shift),
      fromWall: (wall) => wall - shift,
    };
  }
  return {
    name: 'driver',
    select,
    step,
    write: (ms) => wallText(localWallTime(ms)),
    fromWall: (wall) => new Date(iso(wall).slice(0, 23)).getTime(),
  };
}

/** Where the type does not say how times are stored, the stored values do. */
function inferForm(site: CodecSite, values: readonly unknown[]): Form {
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
    const step = areSeconds || (bits ?? 64) < 64 ? 1000 : 1;
    return {
      name: `epoch ${step}`,
      step,
      write: (ms) => Math.floor(ms / step),
      fromNumber: (value) => value * step,
    };
  }
  if (site.field.kind === 'date') return { name: 'day', step: DAY_MS, write: (ms) => iso(ms).slice(0, 10) };
  if (!values.some((value) => /^[\d-]{10} [\d:.]+$/.test(String(value)))) return { name: 'iso', step: 1 };
  return { name: 'utc', step: 1, write: (ms) => wallText(ms).replace(/\.000$/, '') };
}

const tooCoarse = ({ column }: CodecSite, code: ProblemCode, value: string): Refusal =>
  new Refusal(code, `cannot hold ${value} exactly: its column, of type ${column.type}, is not that fine.`);

/** Refuses an instant that is finer than its column. */
function buildFit(site: CodecSite, step: number): (value: string, now?: Date) => unknown {
  return (value, now) => {
    const ms = Date.parse(value);
    if (ms % step === 0) return value;
    // A stamp of the present is ours to shorten. A caller's value is not.
    return ms === now?.getTime() ? iso(Math.floor(ms / step) * step) : tooCoarse(site, 'invalid_date', value);
  };
}

/** The rows of a batch share their stamps, so the last result is kept. */
function buildEncoder(write: (ms: number) => unknown): (value: string) => unknown {
  let last: { value: string; written: unknown } | undefined;
  return (value) => {
    if (last?.value !== value) last = { value, written: write(Date.parse(value)) };
    return last.written;
  };
}

const isIsoDay = (text: string): boolean => text.length === 10 && text[4] === '-';
const isIsoInstant = (text: string): boolean => text.length === 24 && text[23] === 'Z';
const isEpoch = ({ name }: Form): boolean => name.startsWith('epoch');

function buildDecoder(form: Form, isDay: boolean): (raw: unknown) => unknown {
  const { fromNumber = epochMs, fromWall } = form;
  const isDecoded = isDay ? isIsoDay : isIsoInstant;
  const toInstant = (raw: unknown): number => {
    const time = typeof raw === 'string' ? parseIso(raw) : undefined;
    if (!time) return fromNumber(Number(raw));
    return fromWall && !isDay && !time.hasZone ? fromWall(time.ms) : time.ms;
  };
  return (raw) => {
    if (typeof raw === 'string' && isDecoded(raw)) return raw;
    if (raw === '') return null;
    const ms = toInstant(raw);
    // What is no time at all, such as MySQL's zero date, is shown as it is stored.
    if (Number.isNaN(new Date(ms).getTime())) return raw;
    if (!isDay) return iso(ms);
    return isEpoch(form) ? toDay(ms) : iso(ms).slice(0, 10);
  };
}

export async function instantCodec(site: CodecSite): Promise<Codec> {
  const { type, utc } = site.column;
  const isNative = site.dialect.types.enforced && /^(date|timestamp)/.test(type);
  const isOurs = isNative ? utc : type.endsWith('_text');
  const values = isNative || isOurs ? [] : await site.sample();
  const form = isNative ? nativeForm(site) : inferForm(site, values);
  const isDay = site.field.kind === 'date';
  // A day's text is what every form but an epoch number stores.
  const write = isDay && !isEpoch(form) ? undefined : form.write;
  return {
    form: form.name,
    settled: isOurs || values.length > 0 || type.endsWith('with time zone'),
    select: form.select,
    fit: form.step > 1 && !isDay ? buildFit(site, form.step) : undefined,
    encode: write && buildEncoder(write),
    decode: buildDecoder(form, isDay),
  };
}

export function timeOfDayCodec(site: CodecSite): Codec {
  const step = site.column.type.startsWith('time') ? finestStep(site) : 1;
  const fit = (value: string, now?: Date): unknown => {
    if (Number(value.slice(9)) % step === 0) return value;
    return now?.toISOString().includes(value) ? value.slice(0, 8) : tooCoarse(site, 'invalid_time', value);
  };
  return {
    fit: step > 1 ? fit : undefined,
    decode: (raw) => parseTimeOfDay(String(raw).slice(0, 12)) ?? raw,
  };
}
