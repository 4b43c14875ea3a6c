// An update that moves a row to another partition fires BEFORE UPDATE, BEFORE DELETE and BEFORE INSERT, and at the end
// of the statement AFTER DELETE and AFTER INSERT, one straight after the other. It fires no AFTER UPDATE. So one
// trigger notes each row that is deleted in the middle of its update, and another judges the insert as that update.
//
// Any role can change a setting, so the settings here only say which row is meant. What that row held is kept
// in `writegate_marks`, which other roles cannot write.
import { quoteTable, type Quoting } from '../quoting.js';
import type { PartitionedTriggerSpec, TriggerSpec } from './triggers.js';

/** The version of the row that is being updated or deleted. */
const OLD_VERSION = "concat(tg_relid, ' ', old.ctid)";

const STATEMENT = 'txid_current(), extract(epoch from statement_timestamp())';

/** Each depth has its own settings, since the table's other triggers may write to it in between. */
const setting = (name: string): string => `'writegate.${name}_' || pg_trigger_depth()`;
const read = (name: string): string => `current_setting(${setting(name)}, true)`;
const write = (name: string, value: string): string =>
  `perform set_config(${setting(name)}, ${value}, true);`;

/** A note holds for one statement, in case another trigger cancels the move and leaves the note behind. */
function noteKey(sql: Quoting, { table }: PartitionedTriggerSpec, version: string): string {
  const owner = sql.literal(quoteTable(sql, table));
  return `concat_ws(' ', ${owner}, ${STATEMENT}, ${version})`;
}

function marksTable(sql: Quoting, { ownSchema }: PartitionedTriggerSpec): string {
  return quoteTable(sql, { schema: ownSchema, name: 'writegate_marks' });
}

/** The body of the trigger that runs before each update and delete. */
export function noteMoves(sql: Quoting, spec: PartitionedTriggerSpec): string {
  const key = noteKey(sql, spec, OLD_VERSION);
  const held = spec.columns.map((name) => `${sql.literal(name)}, old.${sql.quote(name)}`);
  return [
    'begin',
    `if tg_op = 'UPDATE' then ${write('updating', key)} return new; end if;`,
    `if ${read('updating')} = ${key} then`,
    `insert into ${marksTable(sql, spec)} (holder, object)`,
    `values (${key}, jsonb_build_object(${held.join(', ')})::text) on conflict do nothing;`,
    'end if;',
    'return old;',
    'end',
  ].join(' ');
}

/** The body of the trigger that runs after each insert, update and delete. */
export function judgeMoves(
  sql: Quoting,
  spec: PartitionedTriggerSpec,
  refuse: (check: TriggerSpec) => string,
): string {
  const checksOf = (event: TriggerSpec['event']): string[] =>
    spec.checks.filter((check) => check.event === event).map(refuse);
  return [
    'declare moved_from jsonb;',
    'begin',
    `if tg_op = 'DELETE' then ${write('deleted', OLD_VERSION)} return null; end if;`,
    `if tg_op = 'INSERT' and ${read('deleted')} <> '' then`,
    `delete from ${marksTable(sql, spec)} where holder = ${noteKey(sql, spec, read('deleted'))}`,
    'returning object::jsonb into moved_from;',
    write('deleted', "''"),
    'end if;',
    "if tg_op = 'INSERT' and moved_from is null then",
    ...checksOf('insert'),
    'return null;',
    'end if;',
    'if moved_from is not null then old := jsonb_populate_record(new, moved_from); end if;',
    ...checksOf('update'),
    'return null;',
    'end',
  ].join(' ');
}
