import { isTextType, type Keeps } from '../../db/dialects/facts.js';
import type { Steps } from '../../db/steps.js';
import type { ProblemCode } from '../../schema/error-codes.js';
import { Refusal } from '../../schema/row.js';
import {
  epochMs,
  formatInstant,
  parseIso,
  parseTimeOfDay,
  reformatInstant,
  toDay,
} from '../../schema/time.js';
import { keepsAsText, type Codec, type CodecSite } from './codec.js';
import { keepsWhole } from './numbers.js';
import {
  dayText,
  hasNativeInstants,
  hasZone,
  inferForm,
  isEpoch,
  MILLISECOND,
  nativeForm,
  nativeStep,
  SECOND,
  textStep,
  type Form,
} from './time-forms.js';

const isIsoDay = (text: string): boolean => text.length === 10 && text[4] === '-';
const isIsoInstant = (text: string): boolean => text.length === 24 && text[10] === 'T' && text[23] === 'Z';

/** The microseconds past the millisecond of a time as a record holds it. */
const microsOf = (value: string): number => (value.length === 27 ? Number(value.slice(23, 26)) : 0);

const tooCoarse = ({ column }: CodecSite, code: ProblemCode, value: string): Refusal =>
  new Refusal(code, `cannot hold ${value} exactly: its column, of type ${column.type}, is not that fine.`);

/** The rows of a batch share their stamps, so the last result is kept. */
function rememberLast<T>(work: (value: string) => T): (value: string) => T {
  let last: { value: string; result: T } | undefined;
  return (value) => {
    if (last?.value !== value) last = { value, result: work(value) };
    return last.result;
  };
}

/**
 * Shortens an instant that is finer than its column, or refuses it. A stamp of the present is ours to shorten, and
 * so are microseconds, which come from a database's clock. Any other value is as its caller meant it.
 */
function buildShortener(site: CodecSite, step: number): (value: string, now?: Date) => string | Refusal {
  const stepMs = Math.max(1, step / MILLISECOND);
  return (value, now) => {
    const micros = microsOf(value);
    if (micros === 0 && stepMs === 1) return value;
    const ms = Date.parse(value);
    if (micros === 0 && ms % stepMs === 0) return value;
    const mayShorten = ms === now?.getTime() || (micros > 0 && step <= SECOND);
    if (!mayShorten) return tooCoarse(site, 'invalid_date', value);
    return formatInstant(Math.floor(ms / stepMs) * stepMs, micros - (micros % step));
  };
}

function buildFit(site: CodecSite, { step, zone }: Form): Codec['fit'] {
  const shorten = step > 1 ? buildShortener(site, step) : undefined;
  if (!zone) return shorten;
  // When the clocks go back, two instants are stored alike, and both are read as the first.
  const asRead = rememberLast((value) => {
    const ms = Date.parse(value);
    const read = zone.fromWall(zone.toWall(ms));
    return read === ms ? value : formatInstant(read, microsOf(value));
  });
  return (value: string, now) => {
    const shortened = shorten ? shorten(value, now) : value;
    return shortened instanceof Refusal ? shortened : asRead(shortened);
  };
}

/** A zoned column's time in UTC, as PostgreSQL writes it in JSON. */
const SELECTED_UTC = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?$/;

/** Such a time lacks only its trailing zeros and its Z. To parse it and write it again takes ten times as long. */
function completeUtc(text: string): string {
  if (text.length === 19) return `${text}.000Z`;
  return `${text.padEnd(text.length > 23 ? 26 : 23, '0')}Z`;
}

function buildDecoder(form: Form, isDay: boolean): (raw: unknown) => unknown {
  const { fromNumber = epochMs, zone } = form;
  const isDecoded = isDay ? isIsoDay : isIsoInstant;
  const isSelectedInUtc = form.name === 'iso' && form.select !== undefined && !isDay;
  return (raw) => {
    if (isSelectedInUtc && SELECTED_UTC.test(raw as string)) return completeUtc(raw as string);
    if (typeof raw === 'string' && isDecoded(raw)) return raw;
    if (raw === '') return null;
    const time = typeof raw === 'string' ? parseIso(raw) : undefined;
    if (time && !zone && !isDay) return reformatInstant(raw as string, time);
    let ms = time ? time.ms : fromNumber(Number(raw));
    if (zone && time && !time.hasZone) ms = zone.fromWall(ms);
    // What is no time at all, such as MySQL's zero date, is shown as it is stored.
    if (Number.isNaN(new Date(ms).getTime())) return raw;
    if (!isDay) return formatInstant(ms, time?.micros ?? 0);
    return isEpoch(form) ? toDay(ms) : dayText(ms);
  };
}

/** The times that a native column keeps. Each range has a margin, since a zone may move a time out of it. */
function keepsNatively({ column, dialect }: CodecSite, form: Form): Keeps<string> {
  if (column.zoneMayShift) return false;
  if (dialect.types.timestampEndsIn2038 && column.type.startsWith('timestamp')) {
    return (value) => value >= '1970-01-03' && value < '2038-01-17';
  }
  return form.zone ? (value) => value >= '0001-01-03' && value < '9999-12-30' : true;
}

function keepsInForm(site: CodecSite, form: Form, encode: (value: string) => unknown): Keeps<string> {
  // A time's text spells no number, so SQLite keeps it in a column of any type, and an epoch number too.
  if (!site.dialect.types.enforced) return true;
  if (!isEpoch(form) || isTextType(site.column.type))
    return keepsAsText(site, (value) => String(encode(value)));
  const isHeld = keepsWhole(site);
  return (value) => isHeld(encode(value) as number);
}

export function* instantCodec(site: CodecSite): Steps<Codec> {
  const { type, utc } = site.column;
  const isNative = hasNativeInstants(site);
  const isOurs = isNative ? utc : type.endsWith('_text');
  const values = isNative || isOurs ? [] : yield* site.sample();
  const form = isNative ? yield* nativeForm(site) : inferForm(site, values);
  const isDay = site.field.kind === 'date';
  const { write } = form;
  // A record's own text is what most forms store. A day is midnight in UTC where the column holds an instant.
  const takesText = isDay ? !isEpoch(form) && !hasZone(type) : form.name === 'iso';
  const encode =
    write && !takesText ? rememberLast((value) => write(Date.parse(value), microsOf(value))) : undefined;
  return {
    form: form.name,
    settled: isOurs || values.length > 0 || (hasZone(type) && !isDay),
    sampleSize: isNative || isOurs ? undefined : values.length,
    select: form.select,
    fit: isDay ? undefined : buildFit(site, form),
    encode,
    decode: buildDecoder(form, isDay),
    keeps: isNative ? keepsNatively(site, form) : keepsInForm(site, form, encode ?? String),
  };
}

/** Shortens or refuses a time of day that is finer than its column, as is done for an instant. */
function buildClockShortener(site: CodecSite, step: number): Codec['fit'] {
  return (value: string, now) => {
    const fraction = Number(value.slice(9).padEnd(6, '0'));
    if (fraction % step === 0) return value;
    const mayShorten = fraction % MILLISECOND > 0 || now?.toISOString().includes(value);
    if (!mayShorten) return tooCoarse(site, 'invalid_time', value);
    return parseTimeOfDay(`${value.slice(0, 8)}.${String(fraction - (fraction % step)).padStart(6, '0')}`);
  };
}

export function timeOfDayCodec(site: CodecSite): Codec {
  const { column, dialect, sql } = site;
  const { enforced } = dialect.types;
  const isNative = enforced && /^time(\(\d\))?( with(out)? time zone)?$/.test(column.type);
  const step = isNative ? nativeStep(site) : textStep(site, '00:00:00.000001');
  const clock = hasZone(column.type) ? `cast(${sql} as time)` : sql;
  return {
    select: enforced ? dialect.asText(clock) : undefined,
    fit: step > 1 ? buildClockShortener(site, step) : undefined,
    decode: (raw) => parseTimeOfDay(String(raw)) ?? raw,
    keeps: isNative || !enforced || keepsAsText(site, String),
  };
}
