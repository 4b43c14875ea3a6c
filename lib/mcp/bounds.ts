// Keeps answers small enough for a model to read. Whatever is cut says so.
import { isRow, type Row } from '../schema/row.js';

/** In characters of JSON. */
const LONGEST_ANSWER = 40_000;
/** An answer has room for a record, a page of a list, and the rest. */
const LONGEST_PART = 16_000;
/** Ids, dates and names are never cut. */
const SHORTEST_CUT = 100;

export const fits = (value: object, room = LONGEST_ANSWER): boolean => JSON.stringify(value).length <= room;

export const asText = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value ?? null);

/** A part of a text that does not end in the middle of a character. */
export function sliceText(text: string, start: number, length: number): string {
  const part = text.slice(start, start + length);
  return start + length < text.length ? part.replace(/[\uD800-\uDBFF]$/, '') : part;
}

/** A long value becomes an object, so that its start cannot be taken for the whole text and written back. */
export function cutValue(value: unknown, longest: number): unknown {
  const text = asText(value);
  return text.length > longest
    ? { cut: true, length: text.length, start: sliceText(text, 0, longest) }
    : value;
}

const isCut = (value: unknown): value is Row =>
  isRow(value) && value.cut === true && typeof value.length === 'number';

/** Whether a value is, or has within it, what stands for something that was cut. */
export const holdsCut = (value: unknown): boolean =>
  isCut(value) || (typeof value === 'object' && value !== null && Object.values(value).some(holdsCut));

/** The more long values a record has, the less is given of each, so that it keeps all its fields. */
export function cutValues(record: Row, longest: number): Row {
  const cut = Object.fromEntries(
    Object.entries(record).map(([name, value]) => [name, cutValue(value, longest)]),
  );
  const shorter = longest >> 1;
  return shorter < SHORTEST_CUT || fits(cut, LONGEST_PART) ? cut : cutValues(record, shorter);
}

/** Some items of a list and, if there are more, the offset of the next. */
export function takePage<T>(
  items: readonly T[],
  offset: number,
  most: number,
): { items: T[]; nextOffset?: number } {
  let page = items.slice(offset, offset + most);
  while (page.length > 1 && !fits(page, LONGEST_PART)) page = page.slice(0, page.length >> 1);
  const end = offset + page.length;
  return { items: page, nextOffset: end < items.length ? end : undefined };
}

function shrink(value: unknown, most: number): unknown {
  const longest = Math.max(SHORTEST_CUT, most * 10);
  if (typeof value === 'string') return cutValue(value, longest);
  if (isCut(value) && typeof value.start === 'string')
    return { ...value, start: sliceText(value.start, 0, longest) };
  if (Array.isArray(value)) {
    const kept = value.slice(0, most).map((item) => shrink(item, most));
    return value.length > most ? [...kept, { cut: true, length: value.length }] : kept;
  }
  if (!isRow(value)) return value;
  const entries = Object.entries(value);
  const mostKeys = Math.max(12, most);
  const kept = entries.slice(0, mostKeys).map(([key, item]) => [key, shrink(item, most)]);
  if (entries.length > mostKeys) kept.push(['…', { cut: true, length: entries.length }]);
  return Object.fromEntries(kept);
}

const TOO_LONG = 'This answer was too long, so parts of it are cut. Ask for less at a time.';

/** An answer as JSON. Each tool pages what it expects to be long, and this bounds all the rest. */
export function toBoundedJson(answer: object): string {
  const text = JSON.stringify(answer);
  if (text.length <= LONGEST_ANSWER) return text;
  // A cursor is of no use unless it is whole.
  const { nextCursor, ...rest } = JSON.parse(text) as Row;
  for (const most of [200, 50, 20, 8, 2]) {
    const shrunk = { cut: TOO_LONG, ...(shrink(rest, most) as Row), nextCursor };
    if (fits(shrunk)) return JSON.stringify(shrunk);
  }
  return JSON.stringify({ cut: TOO_LONG, start: sliceText(text, 0, LONGEST_ANSWER / 8) });
}
