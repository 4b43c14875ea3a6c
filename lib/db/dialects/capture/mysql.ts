// Row triggers report to variables of the session. A table has two for each event, and each table whose foreign keys
// can carry a write into it has one for each such action.
import { createHash } from 'node:crypto';
import type { Query, TableName } from '../facts.js';
import { MYSQL_LEXICONS } from '../lexicons.js';
import { quoteTable, type Quoting } from '../quoting.js';
import { asName, tokenize } from '../tokens.js';
import type { TriggerSite } from '../triggers/triggers.js';
import { isCaptureTrigger, type Capture, type CaptureFault, type CaptureSpec } from './capture.js';
import {
  buildAfter,
  buildBefore,
  buildMove,
  buildParent,
  PROCEDURE,
  PROCEDURE_BODY,
} from './mysql-bodies.js';
import { FAULT_STATES, type Link } from './mysql-protocol.js';

type FullName = Required<TableName>;

/** A foreign key's action for one event. */
interface Action {
  readonly child: FullName;
  readonly constraint: string;
  readonly parent: FullName;
  readonly event: 'update' | 'delete';
}

interface Trigger {
  readonly table: FullName;
  readonly name: string;
}

const EVENTS = ['insert', 'update', 'delete'] as const;
const ROW_TRIGGERS = EVENTS.flatMap((event) =>
  (['before', 'after'] as const).map((time) => ({ time, event })),
);
const PREFIX = 'writegate_capture_on_';

const hash = (...parts: string[]): string =>
  createHash('sha256').update(parts.join(' ')).digest('hex').slice(0, 10);

/** A trigger's name says which registered table it serves, then what it is for, and ends in a hash of its body. */
const prefixFor = (owner: FullName): string => `${PREFIX}${hash(owner.name)}_`;
const nameAction = ({ child, constraint, parent, event }: Action): string =>
  `${event}_${hash(child.name, constraint, parent.name)}_`;

const nameMove = ({ child, constraint }: Action): string => `move_${hash(child.name, constraint)}_`;

/** Asks about each table by its name, since only then does MariaDB not open every table that it has. */
async function selectForEach(
  query: Query,
  select: string,
  tables: readonly TableName[],
): Promise<string[][]> {
  if (tables.length === 0) return [];
  const params = tables.flatMap(({ schema, name }) => [schema ?? null, name]);
  return (await query(tables.map(() => select).join(' union all '), params)) as string[][];
}

async function findExisting(query: Query, tables: readonly TableName[]): Promise<FullName[]> {
  const select = `select table_schema, table_name from information_schema.tables
    where table_schema = coalesce(?, database()) and table_name = ?`;
  return (await selectForEach(query, select, tables)).map(([schema, name]) => ({
    schema: schema!,
    name: name!,
  }));
}

async function listTriggers(query: Query, tables: readonly TableName[]): Promise<Trigger[]> {
  const select = `select event_object_schema, event_object_table, trigger_name from information_schema.triggers
    where event_object_schema = coalesce(?, database()) and event_object_table = ?`;
  return (await selectForEach(query, select, tables))
    .map(([schema, table, name]) => ({ table: { schema: schema!, name: table! }, name: name! }))
    .filter(({ name }) => isCaptureTrigger(name));
}

/** If an AFTER trigger of the table's own failed first, a function could swallow the error and keep a row unreported. */
async function goFirst(
  sql: Quoting,
  query: Query,
  { schema, name }: FullName,
  event: string,
): Promise<string> {
  const rows = await query(
    `select trigger_name from information_schema.triggers where event_object_schema = ? and event_object_table = ?
     and action_timing = 'AFTER' and event_manipulation = ? order by action_order`,
    [schema, name, event.toUpperCase()],
  );
  const first = rows.map(([trigger]) => String(trigger)).find((trigger) => !isCaptureTrigger(trigger));
  return first === undefined ? '' : `precedes ${sql.quote(first)} `;
}

const isSame = (a: FullName, b: FullName): boolean => a.schema === b.schema && a.name === b.name;

/** The actions that can reach some tables, directly or through others. */
async function readActions(query: Query, tables: readonly FullName[]): Promise<Action[]> {
  const select = `select constraint_schema, table_name, constraint_name, unique_constraint_schema, referenced_table_name,
    update_rule, delete_rule from information_schema.referential_constraints where constraint_schema = ? and table_name = ?`;
  const actions: Action[] = [];
  const seen = [...tables];
  for (let asked = 0; asked < seen.length;) {
    const next = seen.slice(asked);
    asked = seen.length;
    for (const [schema, name, constraint, parentSchema, parentName, ...rules] of await selectForEach(
      query,
      select,
      next,
    )) {
      const parent = { schema: parentSchema!, name: parentName! };
      for (const [i, event] of (['update', 'delete'] as const).entries()) {
        if (!/^(CASCADE|SET)/.test(rules[i]!)) continue;
        actions.push({ child: { schema: schema!, name: name! }, constraint: constraint!, parent, event });
        if (!seen.some((table) => isSame(table, parent))) seen.push(parent);
      }
    }
  }
  return actions;
}

function selectReaching(actions: readonly Action[], table: FullName): Action[] {
  const reaching = new Set(actions.filter(({ child }) => isSame(child, table)));
  for (const { parent } of reaching)
    for (const action of actions) if (isSame(action.child, parent)) reaching.add(action);
  return [...reaching];
}

/** Those whose child is the parent in another, each foreign key once. */
function selectPassing(actions: readonly Action[]): Action[] {
  const passing = actions.filter(({ child }) => actions.some(({ parent }) => isSame(parent, child)));
  return [...new Map(passing.map((action) => [nameMove(action), action])).values()];
}

async function readOwnColumns(query: Query, { child, constraint }: Action): Promise<string[]> {
  const rows = await query(
    `select column_name from information_schema.key_column_usage
     where table_schema = ? and table_name = ? and constraint_name = ? and referenced_table_name is not null
     order by ordinal_position`,
    [child.schema, child.name, constraint],
  );
  return rows.map(([name]) => String(name));
}

async function readLink(query: Query, { child, constraint, parent }: Action): Promise<Link> {
  const rows = await query(
    `select c.column_name, c.data_type regexp 'binary|blob' from information_schema.key_column_usage k
     join information_schema.columns c on c.column_name = k.referenced_column_name
     where k.table_schema = ? and k.table_name = ? and k.constraint_name = ? and c.table_schema = ? and c.table_name = ?
     order by k.ordinal_position`,
    [child.schema, child.name, constraint, parent.schema, parent.name],
  );
  const columns = rows.map(([name, isBinary]) => ({ name: String(name), isBinary: Number(isBinary) === 1 }));
  return { parent, child: child.name, columns };
}

function parseName(quoted: string): TableName {
  const [name, schema] = tokenize(MYSQL_LEXICONS[0], quoted)
    .flatMap((token) => asName(token) ?? [])
    .reverse();
  return { schema, name: name! };
}

async function findUncaptured(query: Query, quoted: readonly string[]): Promise<string[]> {
  const names = quoted.map(parseName);
  const tables = await findExisting(query, names);
  const actions = await readActions(query, tables);
  const triggers = await listTriggers(query, [...tables, ...actions.map(({ parent }) => parent)]);
  const lacking = tables.filter((owner) => {
    const has = (table: FullName, purpose: string): boolean =>
      triggers.some((each) => isSame(each.table, table) && each.name.startsWith(prefixFor(owner) + purpose));
    const reaching = selectReaching(actions, owner);
    return (
      !ROW_TRIGGERS.every(({ time, event }) => has(owner, `${time}_${event}_`)) ||
      !reaching.every((action) => has(action.parent, nameAction(action))) ||
      !selectPassing(reaching).every((action) => has(action.child, nameMove(action)))
    );
  });
  return lacking.map(({ name }) => name);
}

async function findWithoutRollback(
  query: Query,
  quoted: readonly string[],
): Promise<[string, string] | undefined> {
  const select = `select table_name, engine from information_schema.tables
    where table_schema = coalesce(?, database()) and table_name = ?
    and engine not in (select engine from information_schema.engines where transactions = 'YES')`;
  return (await selectForEach(query, select, quoted.map(parseName)))[0] as [string, string] | undefined;
}

/** The triggers that serve a table or served it under an earlier name, and those left on a table that once had its name. */
async function listInstalled(query: Query, owner: FullName, actions: readonly Action[]): Promise<Trigger[]> {
  // A table that is no longer its parent may still have one.
  const schemas = [...new Set([owner.schema, ...actions.map(({ parent }) => parent.schema)])];
  const select = `select event_object_schema, event_object_table, trigger_name from information_schema.triggers
    where event_object_schema = ?`;
  const rows = (await query(schemas.map(() => select).join(' union all '), schemas)) as [
    string,
    string,
    string,
  ][];
  return rows
    .map(([schema, table, name]) => ({ table: { schema, name: table }, name }))
    .filter(({ table, name }) => {
      const isNamedForIt = name.startsWith(prefixFor(owner));
      const isRowTrigger = isCaptureTrigger(name) && /_(before|after)_/.test(name);
      if (!isRowTrigger) return isNamedForIt;
      return isSame(table, owner) || (isNamedForIt && table.schema === owner.schema);
    });
}

async function planProcedure(query: Query, isWanted: boolean): Promise<string[]> {
  const rows = await query(
    'select 1 from information_schema.routines where routine_schema = database() and routine_name = ?',
    [PROCEDURE],
  );
  if (rows.length > 0 === isWanted) return [];
  // Each table plans this, before any of them has run it.
  return [
    isWanted
      ? `create procedure if not exists ${PROCEDURE}() ${PROCEDURE_BODY}`
      : `drop procedure if exists ${PROCEDURE}`,
  ];
}

/** A FLOAT is read by its shortest text, but MySQL would put it into JSON with all the digits of a DOUBLE. */
async function roundFloats(
  sql: Quoting,
  query: Query,
  { schema, name }: FullName,
  spec: CaptureSpec,
): Promise<CaptureSpec> {
  const rows = await query(
    "select column_name from information_schema.columns where table_schema = ? and table_name = ? and data_type = 'float'",
    [schema, name],
  );
  const floats = rows.map(([column]) => sql.quote(String(column)));
  return {
    ...spec,
    terms: spec.terms.map((term) => (floats.includes(term) ? `(cast(${term} as char) + 0e0)` : term)),
  };
}

export function mysqlCapture(sql: Quoting): Capture {
  const quoteTrigger = ({ table, name }: Trigger): string => quoteTable(sql, { schema: table.schema, name });

  /** With no spec, the table is to have no triggers. */
  async function plan(query: Query, site: TriggerSite, spec?: CaptureSpec): Promise<string[]> {
    const [owner] = await findExisting(query, [site.table]);
    if (!owner) return [];
    const actions = await readActions(query, [owner]);
    const wanted: (Trigger & { definition: string })[] = [];
    const want = (table: FullName, purpose: string, when: string, body: string, order = ''): void => {
      const definition = `${when} on ${quoteTable(sql, table)} for each row ${order}${body}`;
      wanted.push({ table, name: prefixFor(owner) + purpose + hash(body), definition });
    };
    const siteOf = (table: FullName): TriggerSite =>
      table.schema === owner.schema ? site : { table, ownSchema: site.ownSchema ?? owner.schema };
    if (spec) {
      const rounded = await roundFloats(sql, query, owner, spec);
      for (const { time, event } of ROW_TRIGGERS) {
        const build = time === 'before' ? buildBefore : buildAfter;
        const order = time === 'after' ? await goFirst(sql, query, owner, event) : '';
        want(owner, `${time}_${event}_`, `${time} ${event}`, build(sql, site, rounded, event), order);
      }
      for (const action of actions) {
        const { parent, event } = action;
        want(
          parent,
          nameAction(action),
          `before ${event}`,
          buildParent(sql, siteOf(parent), await readLink(query, action), event),
        );
      }
      for (const action of selectPassing(actions)) {
        const body = buildMove(sql, siteOf(action.child), await readOwnColumns(query, action));
        want(action.child, nameMove(action), 'before update', body);
      }
    }

    const installed = await listInstalled(query, owner, actions);
    const isAmong = (list: readonly Trigger[], { table, name }: Trigger): boolean =>
      list.some((each) => each.name === name && isSame(each.table, table));
    const missing = wanted.filter((trigger) => !isAmong(installed, trigger));
    const stale = installed.filter((trigger) => !isAmong(wanted, trigger));
    // A renamed table takes its triggers with it, and a schema can have only one trigger of each name.
    const isInTheWay = (trigger: Trigger): boolean =>
      missing.some((each) => quoteTrigger(each) === quoteTrigger(trigger));
    const drop = (trigger: Trigger): string => `drop trigger if exists ${quoteTrigger(trigger)}`;
    // Each of these commits, so the new triggers come before the other old ones go.
    return [
      ...(await planProcedure(query, spec !== undefined)),
      ...stale.filter(isInTheWay).map(drop),
      ...missing.map((trigger) => `create trigger ${quoteTrigger(trigger)} ${trigger.definition}`),
      ...stale.filter((trigger) => !isInTheWay(trigger)).map(drop),
    ];
  }

  return {
    guards: ['guardMysql'],
    findFault: ({ sqlState }) =>
      Object.entries(FAULT_STATES).find(([, state]) => state === sqlState)?.[0] as CaptureFault | undefined,
    isComputed: (defaultSql) => /\w\(|`|\b(current_|local)/i.test(defaultSql.replaceAll(/'[^']*'/g, '')),
    selectDefault({ defaultSql, type }) {
      const exact = /^(decimal|datetime|date|time)(\([\d,]+\))?(?!\w)/.exec(type)?.[0];
      if (exact) return `cast(${defaultSql} as ${exact})`;
      // MySQL shows a number's default as text.
      return /^(\w*int|float|double)\b/.test(type) ? defaultSql!.replace(/^'(.*)'$/, '$1') : defaultSql!;
    },
    findUncaptured,
    findWithoutRollback,
    isInstalled: async (query, table) => (await listTriggers(query, [table])).length > 0,
    hasParent: () => Promise.resolve(false),
    planTable: plan,
    planRemoval: (query, site) => plan(query, site),
  };
}
