// Statement triggers send the changed rows as INFO messages, which need no table and no query. A statement is marked by
// a comment at its end. Unlike a setting of the session, that cannot pass to another client behind a pooler.
import type { Query } from '../facts.js';
import { quoteTable, type Quoting } from '../quoting.js';
import type { TriggerSite } from '../triggers/triggers.js';
import type { Capture, CaptureFault, CaptureSpec } from './capture.js';
import { buildFunctionBody, parseRows } from './postgres-function.js';
import { COMMENT, FAULT_CODES, STAMPS_SETTING } from './postgres-protocol.js';

/** A trigger that has transition tables can serve only one event. */
const TRIGGERS = {
  writegate_capture_on_insert: 'after insert on %s referencing new table as new_rows',
  writegate_capture_on_update: 'after update on %s referencing old table as old_rows new table as new_rows',
  writegate_capture_on_delete: 'after delete on %s referencing old table as old_rows',
  writegate_capture_on_truncate: 'before truncate on %s',
};
const TRIGGER_COUNT = Object.keys(TRIGGERS).length;
/** It only spares a second UPDATE, so no write is refused for the lack of it. */
const STAMP_TRIGGER = 'writegate_capture_on_row';
const IS_OURS = `tgname in (${Object.keys(TRIGGERS)
  .map((name) => `'${name}'`)
  .join(', ')})`;
const IS_MARKED = `current_query() like '%${COMMENT}'`;
/** It is asked for each row, and so must not read the text of an unguarded statement, which may list thousands of rows. */
const IS_STAMPED = `case split_part(current_setting('${STAMPS_SETTING}', true), ' ', 1)
  when 'marked' then ${IS_MARKED}
  when 'all' then true
  when 'nested' then pg_trigger_depth() > 0 and ${IS_MARKED}
  else false end`;

/** Each named table with its partitions and heirs. A statement that names one of those fires only its own triggers. */
const PARTS = `with recursive parts(name, id) as (
    select name, to_regclass(name)::oid from unnest(?::text[]) name
    union select name, inhrelid from pg_inherits join parts on inhparent = id)`;
const HAS_TRIGGERS = `(select count(*) from pg_trigger where tgrelid = id and ${IS_OURS} and tgenabled = 'A') = ${TRIGGER_COUNT}`;

const HAS_PARENT = 'exists (select from pg_inherits where inhrelid = to_regclass(name))';

async function readSource(query: Query, routine: string): Promise<unknown> {
  return (await query('select prosrc from pg_proc where oid = to_regprocedure(?)', [routine]))[0]?.[0];
}

function buildTriggers(table: string, routine: string): string[] {
  return Object.entries(TRIGGERS).flatMap(([name, when]) => [
    `drop trigger if exists ${name} on ${table}`,
    `create trigger ${name} ${when.replace('%s', () => table)} for each statement when (${IS_MARKED}) execute function ${routine}`,
    // Otherwise session_replication_role would switch it off.
    `alter table ${table} enable always trigger ${name}`,
  ]);
}

/** A partition has the row triggers of its parent. An heir needs its own. */
async function planStampTriggers(
  query: Query,
  table: string,
  routine: string,
  spec: CaptureSpec,
): Promise<string[]> {
  const isWanted = Object.keys(spec.stamps).length > 0;
  const isThere = `exists (select from pg_trigger where tgrelid = id and tgname = '${STAMP_TRIGGER}' and tgfoid = to_regprocedure(?))`;
  const parts = await query(
    `${PARTS} select id::regclass::text from parts join pg_class on oid = id
     where not relispartition and ${isThere} <> ${isWanted} order by 1`,
    [[table], routine],
  );
  return parts.flatMap(([part]) => {
    const drop = `drop trigger if exists ${STAMP_TRIGGER} on ${String(part)}`;
    const create = `create trigger ${STAMP_TRIGGER} before insert or update on ${String(part)} for each row when (${IS_STAMPED}) execute function ${routine}`;
    return isWanted ? [drop, create] : [drop];
  });
}

export function postgresCapture(sql: Quoting): Capture {
  const routineOf = ({ table }: TriggerSite, name: string): string =>
    `${quoteTable(sql, { ...table, name })}()`;
  return {
    guards: ['guardPg', 'guardPostgres'],
    parseRows,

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
      const body = buildFunctionBody(sql, spec);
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
      return [
        ...statements,
        ...parts.flatMap(([table]) => buildTriggers(String(table), routine)),
        ...(await planStampTriggers(query, quoteTable(sql, site.table), routine, spec)),
      ];
    },

    async planRemoval(query, site, name) {
      const routine = routineOf(site, name);
      return (await readSource(query, routine)) === undefined ? [] : [`drop function ${routine} cascade`];
    },
  };
}
