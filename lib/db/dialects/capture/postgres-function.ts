// The PL/pgSQL function behind one table's capture triggers. It stamps each row, and reports each statement.
import type { Quoting } from '../quoting.js';
import type { CaptureSpec, Report } from './capture.js';
import { BETWEEN_SIDES, FAULT_CODES, REPORT_CODE, SETTING, STAMPS_SETTING } from './postgres-protocol.js';

type Side = Report['side'];

/** With 2,000, a page's objects outlive the young generation, and a million rows take 480 MB in place of 280. */
const ROWS_PER_REPORT = 500;
/** A driver makes one string of a message, and one that is too long for that would crash the process. */
const MOST_BYTES = 500_000_000;
const ISO_TIME_LENGTH = 24;
/** A term that is the text of a JSON string. In a report, which is JSON, that conversion is made anyway. */
const TEXT_OF_JSON = /^\(to_json\((.*)\) #>> '\{\}'\)$/s;

const HAS_NO_SCHEMA = /^"(?:[^"]|"")*"$/;

const fail = (fault: keyof typeof FAULT_CODES, message: string): string =>
  `raise exception using errcode = '${FAULT_CODES[fault]}', message = 'writegate: ${message}';`;

export function buildFunctionBody(sql: Quoting, spec: CaptureSpec): string {
  return `#variable_conflict use_column
declare
  stamps text;
  reports integer;
  total bigint;
  old_page text;
  new_page text;
  page_number integer;
begin
  if tg_level = 'ROW' then
    ${buildStamping(spec)}
    return new;
  end if;
  if tg_op = 'TRUNCATE' then ${fail('truncate', 'a truncate cannot be judged')} end if;
  reports := nullif(current_setting('${SETTING}', true), '')::integer + 1;
  if reports is null or to_regclass(${sql.literal(spec.table)}) <> tg_relid then
    if tg_op = 'DELETE' then perform from old_rows limit 1; else perform from new_rows limit 1; end if;
    if not found then return null; end if;
    if reports is null then ${fail('unwatched', 'this write cannot be judged')} end if;
    if not exists (select from pg_inherits where inhrelid = tg_relid) then
      ${fail('namesake', 'this table is not the one that the search path finds')}
    end if;
  end if;
  if tg_op = 'UPDATE' then
    ${buildSending(sql, spec, ['old', 'new'])}
  elsif tg_op = 'INSERT' then
    ${buildSending(sql, spec, ['new'])}
  else
    ${buildSending(sql, spec, ['old'])}
  end if;
  -- An assignment is quicker than PERFORM.
  total := set_config('${SETTING}', reports::text, true);
  return null;
end`;
}

/** Fills the audit columns that the statement has left alone, unless it changes nothing. */
function buildStamping({ stamps, derived }: CaptureSpec): string {
  const time = `left(stamps, ${ISO_TIME_LENGTH})::timestamptz`;
  const actor = `case when length(stamps) > ${ISO_TIME_LENGTH} then substr(stamps, ${ISO_TIME_LENGTH + 2}) end`;
  const onInsert: string[] = [];
  const onUpdate: string[] = [];
  for (const [name, column] of Object.entries(stamps)) {
    const value = name.endsWith('_at') ? time : actor;
    onInsert.push(`new.${column} := coalesce(new.${column}, ${value});`);
    if (name.startsWith('updated_'))
      onUpdate.push(`new.${column} := coalesce(nullif(new.${column}, old.${column}), ${value});`);
  }
  // A generated column has no value yet, and gets its own afterwards.
  const copies = derived.map((column) => `new.${column} := old.${column}; `).join('');
  return `stamps := current_setting('${STAMPS_SETTING}');
    stamps := substr(stamps, strpos(stamps, ' ') + 1);
    if tg_op = 'INSERT' then
      ${onInsert.join('\n      ')}
    else
      ${copies}if new *= old then return new; end if;
      ${onUpdate.join('\n      ')}
    end if;`;
}

/** A page is a list for each column, which takes half the time of a list for each row. The first list has the rows' places. */
function buildPage({ terms }: CaptureSpec, places: string): string {
  const lists = terms.map((term) => `json_agg(${term.replace(TEXT_OF_JSON, '$1')})::text`);
  return `'[' || array_to_string(array[${places}, ${lists.join(', ')}], ',') || ']'`;
}

function buildRaise(
  sql: Quoting,
  { object, table, layout }: CaptureSpec,
  sides: readonly Side[],
  page: string,
): string {
  const tableId = HAS_NO_SCHEMA.test(table) ? 'tg_relid' : 'null';
  const head = `concat_ws(' ', ${sql.literal(object)}, lower(tg_op), '${sides.join()}', reports, ${page}, ${tableId})`;
  const rows = sides.map((side) => `${side}_page`).join(` || chr(${BETWEEN_SIDES.charCodeAt(0)}) || `);
  const bytes = sides.map((side) => `octet_length(${side}_page)`).join(' + ');
  return `if ${bytes} > ${MOST_BYTES} then ${fail('oversize', 'these rows are too large to report')} end if;
      raise info using errcode = '${REPORT_CODE}', message = ${head}, hint = ${sql.literal(layout)}, detail = ${rows};`;
}

/**
 * Most statements change a few rows, and those go in one message, since each message is sent at once. If there are more
 * than a page, that first query encodes none of them.
 */
function buildSending(sql: Quoting, spec: CaptureSpec, sides: readonly Side[]): string {
  const readWhole = sides.map(
    (side) => `select count(*), ${buildPage(spec, "'null'")} into total, ${side}_page
      from ${side}_rows where not exists (select from ${side}_rows offset ${ROWS_PER_REPORT});`,
  );
  const sendPages = sides.map(
    (side) => `for page_number, ${side}_page in
        select writegate_place / ${ROWS_PER_REPORT}, ${buildPage(spec, `json_agg(writegate_place % ${ROWS_PER_REPORT})::text`)}
        from (select *, row_number() over () - 1 as writegate_place from ${side}_rows) numbered
        group by 1 order by 1
      loop ${buildRaise(sql, spec, [side], 'page_number')} end loop;`,
  );
  return `${readWhole.join('\n    ')}
    if total > 0 then
      ${buildRaise(sql, spec, sides, '0')}
    else
      ${sendPages.join('\n      ')}
      if not found then return null; end if;
    end if;`;
}

/** Turns a page back into rows. To group rows into pages may have shuffled them, and an update's two sides must agree. */
export function parseRows(page: string): unknown[][] {
  const [places, ...columns] = JSON.parse(page) as [number[] | null, ...unknown[][]];
  const rows = new Array<unknown[]>(columns[0]!.length);
  for (let i = 0; i < rows.length; i++) rows[places?.[i] ?? i] = columns.map((column) => column[i]);
  return rows;
}
