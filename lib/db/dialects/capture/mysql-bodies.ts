// The bodies of MySQL's capture triggers. MySQL looks a column or a table up only when it runs the statement that
// names it, so a write that is not guarded never fails for one that is missing.
import { MYSQL_LEXICONS } from '../lexicons.js';
import { quoteTable, type Quoting } from '../quoting.js';
import { tokenize } from '../tokens.js';
import type { TriggerSite } from '../triggers/triggers.js';
import type { CapturedEvent, CaptureSpec } from './capture.js';
import {
  FAULT_STATES,
  FORGET_LINES,
  MODES,
  MOVE_LINE,
  PAGES,
  VARIABLES,
  type Link,
} from './mysql-protocol.js';

const { mode, lines, pageCount, schema, now, actor, stampsUpdates } = VARIABLES;

/** Each line that is added copies those before it, so they are moved to the table at this size. */
const PAGE_BYTES = 32_000;
const UNKNOWN_COLUMN = 1054;
const UNKNOWN_TABLE = 1146;
const UNKNOWN_PROCEDURE = 1305;

/** MySQL fails a statement if two of its triggers name one temporary table. So they all call this, which names it once. */
export const PROCEDURE = 'writegate_store_page';
export const PROCEDURE_BODY = `begin
  replace into ${PAGES} values (${pageCount} + 1, ${lines});
  set ${lines} = _binary '', ${pageCount} = ${pageCount} + 1;
end`;

const fail = (fault: keyof typeof FAULT_STATES, message: string): string =>
  `signal sqlstate '${FAULT_STATES[fault]}' set message_text = 'writegate: ${message}';`;

/** Bytes can be joined and compared whatever the collations of the columns and the session. */
const asBytes = (text: string): string => `cast(convert(${text} using utf8mb4) as binary)`;

function listValues(terms: readonly string[], side: 'old' | 'new'): string {
  const qualified = tokenize(MYSQL_LEXICONS[0], terms.join(', ')).map(({ kind, text }) =>
    kind === 'quotedName' ? `${side}.${text}` : text,
  );
  return asBytes(`json_array(${qualified.join('')})`);
}

function ifGuarded(statements: string): string {
  // A function's handler could swallow the error and keep the row. With its lines gone, the write is refused even so.
  const spoilLines = `set ${FORGET_LINES};`;
  const failAsBroken = fail('broken', 'the capture triggers no longer fit their table');
  return `if ${mode} is not null then begin
  declare exit handler for ${UNKNOWN_COLUMN}, ${UNKNOWN_TABLE}, ${UNKNOWN_PROCEDURE} begin ${spoilLines} ${failAsBroken} end;
  declare exit handler for sqlexception begin ${spoilLines} resignal; end;
  ${statements}
end; end if`;
}

/** It comes before the row is written, since a function's handler could swallow the error and keep the row. */
function refuseUnlessCapturing(sql: Quoting, { ownSchema }: TriggerSite): string {
  const home = ownSchema === undefined ? 'database()' : sql.literal(ownSchema);
  return `if ${mode} <> ${MODES.capturing} then ${fail('unwatched', 'this write cannot be judged')} end if;
  if not ${asBytes(schema)} <=> ${asBytes(home)} then ${fail('namesake', 'this table is in another database')} end if;`;
}

function addLine(
  sql: Quoting,
  site: TriggerSite,
  words: readonly string[],
  values: readonly string[],
): string {
  const procedure = quoteTable(sql, { schema: site.ownSchema, name: PROCEDURE });
  const head = `x'${Buffer.from(words.join('\t')).toString('hex')}'`;
  return `set ${lines} = concat(${lines}, ${[head, ...values].join(", x'09', ")}, x'0a');
  if length(${lines}) > ${PAGE_BYTES} then call ${procedure}(); end if;`;
}

/** Fills the audit columns that the statement has left alone, unless it changes nothing. */
function buildStamping({ stamps, terms, derived }: CaptureSpec, event: CapturedEvent): string {
  const fill = (name: string, column: string, condition: string): string =>
    `if ${condition} then set new.${column} = ${name.endsWith('_at') ? now : actor}; end if;`;
  const stamped = Object.entries(stamps);
  if (event === 'insert')
    return stamped.map(([name, column]) => fill(name, column, `new.${column} is null`)).join('\n  ');

  const fills = stamped
    .filter(([name]) => name.startsWith('updated_'))
    .map(([name, column]) => fill(name, column, `new.${column} is null or new.${column} = old.${column}`));
  if (event === 'delete' || fills.length === 0) return '';
  const written = terms.filter((term) => !derived.some((column) => term.includes(column)));
  return `if ${stampsUpdates} and ${listValues(written, 'new')} <> ${listValues(written, 'old')} then ${fills.join(' ')} end if;`;
}

export function buildBefore(
  sql: Quoting,
  site: TriggerSite,
  spec: CaptureSpec,
  event: CapturedEvent,
): string {
  return ifGuarded(`${refuseUnlessCapturing(sql, site)}\n  ${buildStamping(spec, event)}`);
}

export function buildAfter(sql: Quoting, site: TriggerSite, spec: CaptureSpec, event: CapturedEvent): string {
  const values = [
    listValues([spec.key], event === 'insert' ? 'new' : 'old'),
    event === 'insert' ? "''" : listValues(spec.terms, 'old'),
    event === 'delete' ? "''" : listValues(spec.terms, 'new'),
  ];
  return ifGuarded(addLine(sql, site, ['row', event, spec.object, spec.layout], values));
}

/** For a BEFORE trigger of a table whose foreign key's action can reach a registered one. That action fires none. */
export function buildParent(sql: Quoting, site: TriggerSite, link: Link, event: 'update' | 'delete'): string {
  const terms = link.columns.map(({ name, isBinary }) =>
    isBinary ? `hex(${sql.quote(name)})` : `cast(${sql.quote(name)} as char character set utf8mb4)`,
  );
  const old = listValues(terms, 'old');
  const report = `${refuseUnlessCapturing(sql, site)}
  ${addLine(sql, site, ['parent', event, JSON.stringify(link)], [old])}`;
  return ifGuarded(
    event === 'delete' ? report : `if ${listValues(terms, 'new')} <> ${old} then ${report} end if;`,
  );
}

/** For a BEFORE UPDATE trigger of a table that an action can pass through. `columns` are those of its foreign key. */
export function buildMove(sql: Quoting, site: TriggerSite, columns: readonly string[]): string {
  const isKept = columns.map((name) => `new.${sql.quote(name)} <=> old.${sql.quote(name)}`).join(' and ');
  return ifGuarded(
    `if ${mode} = ${MODES.capturing} and not (${isKept}) then ${addLine(sql, site, [MOVE_LINE], [])} end if;`,
  );
}
