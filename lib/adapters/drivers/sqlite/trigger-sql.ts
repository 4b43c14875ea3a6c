// The TEMP triggers by which one connection reports its changes to two functions of ours.
import type { CapturedEvent } from '../../../db/dialects/capture/capture.js';
import { listColumns, termOf } from '../../../system/capture.js';
import type { Table } from '../../../tables/table.js';

/** It is given the number of a trigger that is about to report a row, and answers whether that is wanted. */
export const START_ROW = 'writegate_start_row';
/** It is given that row's values, in one call or several. */
export const ADD_VALUES = 'writegate_add_values';

export const EVENTS: readonly CapturedEvent[] = ['insert', 'update', 'delete'];
export const LIST_TRIGGERS =
  "select name from temp.sqlite_master where type = 'trigger' and name glob 'writegate_capture_on_*'";

const SIDES = { insert: ['new'], update: ['old', 'new'], delete: ['old'] };
/** Older versions of SQLite let a function have no more than 127. */
const MOST_ARGUMENTS = 100;

export function listTerms(table: Table, event: CapturedEvent): string[] {
  return SIDES[event].flatMap((side) =>
    listColumns(table).map((column) => termOf(column).replaceAll(column.sql, () => `${side}.${column.sql}`)),
  );
}

/** `table` is named with its schema. A trigger with no terms only refuses, which it does before another can stop it. */
export function buildTrigger(
  number: number,
  table: string,
  event: CapturedEvent,
  terms: readonly string[],
  mark: string,
): string {
  const calls: string[] = [];
  for (let i = 0; i === 0 || i < terms.length; i += MOST_ARGUMENTS)
    calls.push(`select ${ADD_VALUES}(${terms.slice(i, i + MOST_ARGUMENTS).join(', ')});`);
  const timing = terms.length > 0 ? 'after' : 'before';
  return `create temp trigger writegate_capture_on_${event}_${number} ${timing} ${event} on ${table}
    when ${START_ROW}(${number}) begin ${calls.join(' ')} ${mark} end`;
}
