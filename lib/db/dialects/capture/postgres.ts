// Statement triggers send the changed rows as INFO messages, which need no table and no query. A statement is marked by
// a comment at its end. Unlike a setting of the session, that cannot pass to another client behind a pooler.
import type { Query } from '../facts.js';
import { quoteTable, type Quoting } from '../quoting.js';
import type { TriggerSite } from '../triggers/triggers.js';
import type { Capture, CaptureFault, CaptureSpec, Report } from './capture.js';
import { COMMENT, FAULT_CODES, REPORT_CODE, SETTING } from './postgres-protocol.js';

const ROWS_PER_REPORT = 2000;

/** A trigger that has transition tables can serve only one event. */
const TRIGGERS = {
  writegate_capture_on_insert: 'after insert on %s referencing new table as new_rows',
  writegate_capture_on_update: 'after update on %s referencing old table as old_rows new table as new_rows',
  writegate_capture_on_delete: 'after delete on %s referencing old table as old_rows',
  writegate_capture_on_truncate: 'before truncate on %s',
};
const TRIGGER_COUNT = Object.keys(TRIGGERS).length;
const IS_OURS = "tgname like 'writegate\\_capture\\_on\\_%'";

/** Each named table with its partitions and heirs. A statement that names one of those fires only its own triggers. */
const PARTS = `with recursive parts(name, id) as (
    select name, to_regclass(name)::oid from unnest(?::text[]) name
    union select name, inhrelid from pg_inherits join parts on inhparent = id)`;
const HAS_TRIGGERS = `(select count(*) from pg_trigger where tgrelid = id and ${IS_OURS} and tgenabled = 'A') = ${TRIGGER_COUNT}`;

const HAS_PARENT = 'exists (select from pg_inherits where inhrelid = to_regclass(name))';

const fail = (fault: keyof typeof FAULT_CODES, message: string): string =>
  `raise exception using errcode = '${FAULT_CODES[fault]}', message = 'writegate: ${message}';`;

function buildSending(sql: Quoting, { object, terms, layout }: CaptureSpec, side: Report['side']): string {
  const cells = `array[${terms.map((term) => `to_json(${term})`).join(', ')}]`;
  const head = `concat_ws(' ', ${sql.literal(object)}, lower(tg_op), '${side}', reports, page_number)`;
  const send = `raise info using errcode = '${REPORT_CODE}', message = ${head}, hint = ${sql.literal(layout)}, detail = page;`;
  const pageNumber = `(place - 1) / ${ROWS_PER_REPORT}`;
  return `if total <= ${ROWS_PER_REPORT} then
      select json_agg(${cells})::text into page from ${side}_rows;
      page_number := 0;
      ${send}
    else
      for page_number, page in select ${pageNumber}, json_agg(cells order by place)::text
        from (select ${cells} as cells, row_number() over () as place from ${side}_rows) numbered
        group by 1 order by 1
      loop ${send} end loop;
    end if;`;
}

function buildBody(sql: Quoting, spec: CaptureSpec): string {
  return `#variable_conflict use_column
declare
  reports integer := nullif(current_setting('${SETTING}', true), '')::integer + 1;
  total bigint;
  page text;
  page_number integer;
begin
  if tg_op = 'TRUNCATE' then ${fail('truncate', 'a truncate cannot be judged')} end if;
  if tg_op = 'DELETE' then select count(*) into total from old_rows; else select count(*) into total from new_rows; end if;
  if total = 0 then return null; end if;
  if reports is null then ${fail('unwatched', 'this write cannot be judged')} end if;
  if to_regclass(${sql.literal(spec.table)}) <> tg_relid and not exists (select from pg_inherits where inhrelid = tg_relid) then
    ${fail('namesake', 'this table is not the one that the search path finds')}
  end if;
  if tg_op <> 'INSERT' then
    ${buildSending(sql, spec, 'old')}
  end if;
  if tg_op <> 'DELETE' then
    ${buildSending(sql, spec, 'new')}
  end if;
  perform set_config('${SETTING}', reports::text, true);
  return null;
end`;
}

async function readSource(query: Query, routine: string): Promise<unknown> {
  return (await query('select prosrc from pg_proc where oid = to_regprocedure(?)', [routine]))[0]?.[0];
}

function buildTriggers(table: string, routine: string): string[] {
  const isMarked = `right(current_query(), ${COMMENT.length}) = '${COMMENT}'`;
  return Object.entries(TRIGGERS).flatMap(([name, when]) => [
    `drop trigger if exists ${name} on ${table}`,
    `create trigger ${name} ${when.replace('%s', () => table)} for each statement when (${isMarked}) execute function ${routine}`,
    // Otherwise session_replication_role would switch it off.
    `alter table ${table} enable always trigger ${name}`,
  ]);
}

export function postgresCapture(sql: Quoting): Capture {
  const routineOf = ({ table }: TriggerSite, name: string): string =>
    `${quoteTable(sql, { ...table, name })}()`;
  return {
    findFault({ code, where = '' }) {
      const known = Object.entries(FAULT_CODES).find(([, each]) => each === code);
      if (known) return known[0] as CaptureFault;
      // These are the codes for a name or a type that does not fit.
      const isMisfit = code?.startsWith('42') === true;
      return isMisfit && /\bwritegate_capture_/.test(where) ? 'broken' : undefined;
    },

    isComputed(defaultSql) {
      const withoutTextAndTypes = defaultSql.replaceAll(/'[^']*'|::[\w ".]+(\([\d,]+\))?/g, '');
      return /[\w"]\(|\b(current_|local|session_user|user\b)/i.test(withoutTextAndTypes);
    },

    async findUncaptured(query, tables) {
      const isLacking = `not ${HAS_TRIGGERS} or ${HAS_PARENT}`;
      const rows = await query(
        `${PARTS} select distinct name from parts where id is not null and (${isLacking})`,
        [tables],
      );
      return rows.flat() as string[];
    },

    async hasParent(query, table) {
      const [row] = await query(`select ${HAS_PARENT} from (select ?::text as name) given`, [
        quoteTable(sql, table),
      ]);
      return row![0] === true;
    },

    async isInstalled(query, table) {
      const rows = await query(`select 1 from pg_trigger where tgrelid = to_regclass(?) and ${IS_OURS}`, [
        quoteTable(sql, table),
      ]);
      return rows.length > 0;
    },

    async planTable(query, site, spec) {
      const routine = routineOf(site, spec.name);
      const body = buildBody(sql, spec);
      const source = await readSource(query, routine);
      const statements =
        source === body
          ? []
          : [
              `create or replace function ${routine} returns trigger language plpgsql as ${sql.literal(body)}`,
            ];
      // A table that has been renamed has triggers that call another function.
      const parts = await query(
        `${PARTS} select id::regclass::text from parts where ${source === undefined} or not ${HAS_TRIGGERS} order by 1`,
        [[quoteTable(sql, site.table)]],
      );
      return [...statements, ...parts.flatMap(([table]) => buildTriggers(String(table), routine))];
    },

    async planRemoval(query, site, name) {
      const routine = routineOf(site, name);
      return (await readSource(query, routine)) === undefined ? [] : [`drop function ${routine} cascade`];
    },
  };
}
