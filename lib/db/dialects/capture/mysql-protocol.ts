// What a guarded connection and MySQL's capture triggers say to each other, in variables of the session. The triggers
// add a line to a variable for each row, and move that to a temporary table whenever it has grown to a page.
import type { Quoting } from '../quoting.js';
import type { CapturedEvent } from './capture.js';

export const VARIABLES = {
  mode: '@writegate_mode',
  lines: '@writegate_lines',
  pageCount: '@writegate_pages',
  schema: '@writegate_schema',
  now: '@writegate_now',
  actor: '@writegate_actor',
  stampsUpdates: '@writegate_stamps_updates',
} as const;
const { mode, lines, pageCount, schema, now, actor, stampsUpdates } = VARIABLES;

/** A write to a registered table passes, fails, or is reported. A connection that has set nothing is unguarded. */
export const MODES = { unguarded: 'null', guarded: '1', capturing: '2' } as const;
export type Mode = keyof typeof MODES;

export const FAULT_STATES = {
  unwatched: 'WG001',
  truncate: 'WG002',
  broken: 'WG003',
  namesake: 'WG004',
} as const;

export const PAGES = 'writegate_pages';
export const CREATE_PAGES = `create temporary table if not exists ${PAGES} (number integer primary key, page longblob) engine = InnoDB`;
export const CLEAR_PAGES = `delete from ${PAGES} where number > 0`;
const PAGES_PER_QUERY = 100;
export const selectPages = (after: number): string =>
  `select page from ${PAGES} where number > ${after} order by number limit ${PAGES_PER_QUERY}`;

/** These give assignments for a SET. */
export const assignMode = (to: Mode): string => `${mode} = ${MODES[to]}`;
export const START = `${lines} = _binary '', ${pageCount} = 0, ${schema} = database()`;
/** The pipeline's own update would pass for one that has left the stamps alone, and replace those that the layer wrote. */
export const STOP_STAMPING_UPDATES = `${stampsUpdates} = false`;
export const FORGET_LINES = `${lines} = null`;
export function assignStamps(sql: Quoting, time: Date, actorId: string | null): string {
  const wallTime = time.toISOString().replace('T', ' ').slice(0, -1);
  return `${now} = '${wallTime}', ${actor} = ${actorId === null ? 'null' : sql.literal(actorId)}, ${stampsUpdates} = true`;
}

/** The engine's statements need every row, and every character. A user's session may be set to give them neither. */
const ENGINE_SETTINGS = {
  sql_select_limit: '18446744073709551615',
  character_set_client: "'utf8mb4'",
  character_set_results: "'utf8mb4'",
  character_set_connection: "'utf8mb4'",
};
/** To set a connection's character set resets its collation, and to set the collation gives back both. */
const SAVED_SETTINGS = [
  'sql_select_limit',
  'character_set_client',
  'character_set_results',
  'collation_connection',
];
const engineSettings = Object.entries(ENGINE_SETTINGS);
const SUITS_ENGINE = engineSettings.map(([name, value]) => `@@${name} <=> ${value}`).join(' and ');
export const REPLACE_SETTINGS = [
  ...SAVED_SETTINGS.map((name) => `@writegate_${name} = @@${name}`),
  ...engineSettings.map(([name, value]) => `${name} = ${value}`),
].join(', ');
export const RESTORE_SETTINGS = SAVED_SETTINGS.map((name) => `${name} = @writegate_${name}`).join(', ');

/** It leaves the connection unguarded, for the pipeline's own statements. Its LIMIT overrides the session's. */
export const COLLECT = `select ${lines}, ${pageCount}, cast(last_insert_id() as char), ${SUITS_ENGINE}, ${mode} := null limit 1`;

/** One changed row of a registered table. A side is JSON for a list of values, and is empty if the row is not there. */
export interface RowLine {
  readonly object: string;
  readonly event: CapturedEvent;
  readonly layout: string;
  readonly key: string;
  readonly old: string;
  readonly new: string;
}

/** A foreign key with an action, as a trigger of its parent table knows it. */
export interface Link {
  readonly parent: { readonly schema: string; readonly name: string };
  /** The name of the table that points. */
  readonly child: string;
  readonly columns: readonly { readonly name: string; readonly isBinary: boolean }[];
}

/** A row that has set off a foreign key's action. */
export interface ParentLine {
  /** JSON for a `Link`. */
  readonly link: string;
  readonly event: 'update' | 'delete';
  /** JSON for the old values of the link's columns. Binary ones are in hex. */
  readonly values: string;
}

/** The whole of the line for a row that has been given another parent, and that an action can pass through. */
export const MOVE_LINE = 'move';

/** Tabs part a line's values, since JSON can hold one only as an escape. */
export function* readLines(page: string): Generator<RowLine | ParentLine | typeof MOVE_LINE> {
  for (const line of page.split('\n')) {
    const [kind, event, subject, ...rest] = line.split('\t') as [string, never, string, ...string[]];
    if (kind === MOVE_LINE) yield MOVE_LINE;
    if (kind === 'parent') yield { event, link: subject, values: rest[0]! };
    if (kind === 'row')
      yield { event, object: subject, layout: rest[0]!, key: rest[1]!, old: rest[2]!, new: rest[3]! };
  }
}
