// What a guarded connection and PostgreSQL's capture triggers say to each other.
import type { Quoting } from '../quoting.js';
import type { CapturedEvent, Report, ServerMessage } from './capture.js';

export const COMMENT = '/*writegate*/';
/** Holds the number of reports. It is unset or empty where capture has not been started. */
export const SETTING = 'writegate.capture';
/**
 * Holds which rows are stamped, the time of the write and any actor's id, with spaces between them. While it is empty,
 * nothing is stamped.
 */
export const STAMPS_SETTING = 'writegate.stamps';
export const REPORT_CODE = 'WG000';
/** JSON can hold this character only as an escape. */
export const BETWEEN_SIDES = '\x1e';
export const FAULT_CODES = {
  unwatched: 'WG001',
  truncate: 'WG002',
  namesake: 'WG004',
  oversize: 'WG005',
} as const;

/** Ends each statement of a guarded driver, which may itself end in a `--` comment. No other statement is captured. */
export const MARKER = `\n${COMMENT}`;
/** For the rest of the transaction, a marked write is reported. Until then, and after `STOP`, it fails. */
export const START = `set local ${SETTING} = '0'`;
export const STOP = `set local ${SETTING} = ''`;
export const STOP_STAMPING = `set local ${STAMPS_SETTING} = ''`;

/**
 * - `marked`: the rows of marked statements.
 * - `all`: every row, which spares each a search of its statement's text.
 * - `nested`: the rows that the triggers of a marked statement write.
 */
export type StampedRows = 'marked' | 'all' | 'nested';

export function startStamping(sql: Quoting, rows: StampedRows, now: Date, actorId: string | null): string {
  const parts = [rows, now.toISOString()];
  if (actorId !== null) parts.push(actorId);
  return `set local ${STAMPS_SETTING} = ${sql.literal(parts.join(' '))}`;
}

/** Gives the number of reports that still stand. A message outlives the rollback of an EXCEPTION block, and a setting does not. */
export const COUNT_REPORTS = `select current_setting('${SETTING}')`;
/** Makes the transaction fail, as a failed statement does. */
export const ABORT = "do $$ begin raise exception 'writegate: a write was refused'; end $$";

export const isReport = ({ code }: ServerMessage): boolean => code === REPORT_CODE;

/** A message has a page of one side, or of both. */
export function readReports({ message = '', hint: layout = '', detail = '' }: ServerMessage): Report[] {
  const [object, event, sides, number, page] = message.split(' ') as [
    string,
    CapturedEvent,
    string,
    string,
    string,
  ];
  const pages = detail.split(BETWEEN_SIDES);
  return (sides.split(',') as Report['side'][]).map((side, i) => ({
    object,
    event,
    side,
    number: Number(number),
    page: Number(page),
    layout,
    rows: pages[i]!,
  }));
}

/** The id of a report's table, if that is to be found by the search path. */
export const readTableId = ({ message = '' }: ServerMessage): string | undefined => message.split(' ')[5];

/** Fails unless the search path still finds these tables. A function or an earlier statement may have had another. */
export const assertOnSearchPath = (tableIds: Iterable<string>): string => `do $$ begin
  if not (select bool_and(pg_table_is_visible(coalesce(pg_partition_root(id), id)))
    from unnest(array[${Array.from(tableIds, Number).join(', ')}]::oid[]) id)
  then raise exception using errcode = '${FAULT_CODES.namesake}', message = 'writegate: the search path has changed'; end if;
end $$`;

/** Whether a report is for a write that some function made. A message's context has a line for each function that is running. */
export const isFromFunction = ({ where }: ServerMessage): boolean => where?.includes('\n') ?? true;

/** Whether a statement failed only because an earlier one of its transaction had. */
export const hasFailedBefore = ({ code }: ServerMessage): boolean => code === '25P02';

/** Whether a statement failed because it needs a transaction, and there was none. */
export const lacksTransaction = ({ code }: ServerMessage): boolean => code === '25P01';
