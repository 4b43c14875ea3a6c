import { Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { findMonth } from './month-names.js';
import type { ReadOptions } from './options.js';

/** Gives a day as `YYYY-MM-DD`, which may not be in the calendar. Undefined if the text is no date. */
export type DayReader = (text: string) => string | Refusal | undefined;

type Order = 'dmy' | 'mdy';

/** As in POSIX, 69 is 1969 and 68 is 2068. The rule is fixed so that a file reads the same in any year. */
const FIRST_SHORT_YEAR = 69;
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
const IN_NUMBERS = /^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)\.?$/;
const WITH_MONTH_NAME = [
  /^(?<day>\d\d?)(?:st|nd|rd|th|er|\.)?(?: of| de)?[ /-]?(?<month>\p{L}{3,})\.?,?(?: de)?[ /-]?(?<year>\d{4}|\d\d)$/u,
  /^(?<month>\p{L}{3,})\.?[ /-](?<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[ /-])(?<year>\d{4}|\d\d)$/u,
  /^(?<year>\d{4})[ /-](?<month>\p{L}{3,})\.?[ /-](?<day>\d\d?)$/u,
];

export const pad = (value: string | number): string => String(value).padStart(2, '0');

function formatDay(year: string, month: string | number, day: string): string {
  const century = Number(year) < FIRST_SHORT_YEAR ? '20' : '19';
  return `${year.length === 2 ? century : ''}${year}-${pad(month)}-${pad(day)}`;
}

function parseYearFirst(text: string, order: ReadOptions['dateOrder']): string | undefined {
  const match =
    /^(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?$/.exec(text) ??
    /^(\d{4})(\d\d)(\d\d)$/.exec(text) ??
    /^(\d{4})年(\d\d?)月(\d\d?)日$/.exec(text) ??
    (order === 'ymd' ? /^(\d\d)[-/.](\d\d?)[-/.](\d\d?)$/.exec(text) : null);
  return match ? formatDay(match[1]!, match[2]!, match[3]!) : undefined;
}

function parseWithMonthName(text: string, order: ReadOptions['dateOrder']): string | undefined {
  const words = text.toLowerCase();
  for (const [i, pattern] of WITH_MONTH_NAME.entries()) {
    const { year, month, day } = pattern.exec(words)?.groups ?? {};
    if (!year || !month || !day) continue;
    const number = findMonth(month);
    if (!number) return undefined;
    const startsWithYear = order === 'ymd' && i === 0 && year.length === 2 && day.length === 2;
    return startsWithYear ? formatDay(day, number, year) : formatDay(year, number, day);
  }
  return undefined;
}

/** The order of a date's first two numbers, where only one is possible. */
function inferOrder(first: number, second: number): Order | undefined {
  if (first > 12) return 'dmy';
  return second > 12 ? 'mdy' : undefined;
}

function refuseOrder(text: string, why: string, choices = 'dmy or --date-order mdy'): Refusal {
  return new Refusal('ambiguous_date', `holds ${show(text)}, which ${why}. Pass --date-order ${choices}.`);
}

/** Makes the reader of one column's days. It remembers their order, so that the column is never read both ways. */
export function createDayReader(dateOrder: ReadOptions['dateOrder']): DayReader {
  const given = dateOrder === 'ymd' ? undefined : dateOrder;
  let earlier: { order: Order; text: string } | undefined;

  const chooseOrder = (text: string, first: number, second: number): Order | Refusal => {
    // Either order gives the same day, or neither gives one.
    if (first === second || Math.min(first, second) > 12) return 'dmy';
    const order = inferOrder(first, second);
    if (!order) return refuseOrder(text, 'may have the day or the month first');
    earlier ??= { order, text };
    if (order === earlier.order) return order;
    return refuseOrder(text, `has its day and month in another order than ${show(earlier.text)} above it`);
  };

  const parseYearLast: DayReader = (text) => {
    const [, first, mark, second, year] = IN_NUMBERS.exec(text) ?? [];
    if (!first || !second || !year) return undefined;
    // Those who put the year first mostly write hyphens, as in 25-03-14.
    const mayStartWithYear = mark === '-' && year.length === 2 && first.length === 2 && Number(second) <= 12;
    if (!given && mayStartWithYear)
      return refuseOrder(text, 'may have the year first or last', 'dmy, mdy or ymd');
    const order = given ?? chooseOrder(text, Number(first), Number(second));
    if (order instanceof Refusal) return order;
    return order === 'dmy' ? formatDay(year, second, first) : formatDay(year, first, second);
  };

  return (spelled) => {
    const text = spelled.replace(WEEKDAY, '');
    return parseYearFirst(text, dateOrder) ?? parseYearLast(text) ?? parseWithMonthName(text, dateOrder);
  };
}
