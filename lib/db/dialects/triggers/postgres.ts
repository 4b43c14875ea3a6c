import type { Query, TableName } from '../facts.js';
import { quoteTable, type Quoting } from '../quoting.js';
import { judgeMoves, noteMoves } from './postgres-partitions.js';
import type { Triggers, TriggerSite, TriggerSpec } from './triggers.js';

/** The function runs as its owner, so that a role with rights to the one table can still write it. */
const FUNCTION_OPTIONS = 'language plpgsql security definer set search_path = pg_catalog, pg_temp';

/** The schema in which the search path finds a table, or would create it. */
const FIND_SCHEMA = `coalesce(
  (select nspname from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = to_regclass(?)),
  current_schema())`;

const FIND_HEIRS = `with recursive heirs(id) as (
    select inhrelid from pg_inherits where inhparent = to_regclass(?)
    union select inhrelid from pg_inherits join heirs on inhparent = id)
  select nspname::text, relname::text from heirs join pg_class c on c.oid = id
  join pg_namespace n on n.oid = c.relnamespace where c.relpersistence <> 't' order by 1, 2`;

/** A row keeps the low 32 bits of a transaction's number. This is the nearest whole number that ends in them. */
const widenTransactionId = (id: string): string =>
  `txid_current() + (${id}::text::bigint - txid_current())::bit(32)::integer`;

export const postgresTriggers = (sql: Quoting): Triggers => ({
  canSkipRows: true,
  mayBeHidden: false,

  // A row of a savepoint has that savepoint's number, so it is not enough to compare `xmin` with the transaction's.
  isUncommitted: (alias) => `txid_status(${widenTransactionId(`${alias}.xmin`)}) = 'in progress'`,

  // Two columns with different collations cannot be compared until one is chosen.
  asRecordId: (text) => `${text} collate "C"`,

  async locate(query, table) {
    return { ...(await findSchemas(sql, query, table)), ...(await findParts(sql, query, table)) };
  },

  create(trigger, site) {
    const body = `begin ${refuse(sql, trigger)} return null; end`;
    return createTrigger(sql, site, trigger.name, `after ${trigger.event}`, body);
  },

  createPartitioned(spec) {
    const { before, after } = spec.names;
    const judge = judgeMoves(sql, spec, (check) => refuse(sql, check));
    return [
      {
        name: before,
        statements: createTrigger(sql, spec, before, 'before update or delete', noteMoves(sql, spec)),
      },
      { name: after, statements: createTrigger(sql, spec, after, 'after insert or update or delete', judge) },
    ];
  },

  // The cascade takes the triggers of the table's heirs.
  drop: (table, name) => [
    `drop trigger if exists ${sql.quote(name)} on ${quoteTable(sql, table)}`,
    `drop function if exists ${quoteTable(sql, { ...table, name })}() cascade`,
  ],
});

/** The search path that finds the tables now is not the one that the trigger will run under. */
async function findSchemas(sql: Quoting, query: Query, table: TableName): Promise<TriggerSite> {
  const [row] = await query(
    `select own::text, found::text, quote_ident(found) from (select ${FIND_SCHEMA} as own, ${FIND_SCHEMA} as found) schemas`,
    ['writegate_history', quoteTable(sql, table)],
  );
  const [ownSchema, schema, quotedSchema] = row as [string, string, string];
  if (table.schema !== undefined) return { table, ownSchema, tableSchema: '' };
  return {
    table: { schema, name: table.name },
    ownSchema,
    tableSchema: schema === ownSchema ? '' : quotedSchema,
  };
}

async function findParts(
  sql: Quoting,
  query: Query,
  table: TableName,
): Promise<Pick<TriggerSite, 'movesRows' | 'heirs'>> {
  const name = [quoteTable(sql, table)];
  const [kind] = await query('select relkind::text from pg_class where oid = to_regclass(?)', name);
  // Partitions are given their table's triggers by PostgreSQL, even those that are added later.
  if (kind?.[0] === 'p') return { movesRows: true };
  const heirs = await query(FIND_HEIRS, name);
  return { heirs: heirs.map(([schema, heir]) => ({ schema: String(schema), name: String(heir) })) };
}

function refuse(sql: Quoting, { condition, message }: TriggerSpec): string {
  const raise = `raise exception using errcode = 'check_violation', message = ${sql.literal(message)};`;
  return `if ${condition} then ${raise} end if;`;
}

function createTrigger(sql: Quoting, site: TriggerSite, name: string, when: string, body: string): string[] {
  const trigger = sql.quote(name);
  const routine = quoteTable(sql, { ...site.table, name });
  const tables = [site.table, ...(site.heirs ?? [])].map((table) => quoteTable(sql, table));
  return [
    `create or replace function ${routine}() returns trigger ${FUNCTION_OPTIONS} as ${sql.literal(body)}`,
    ...tables.flatMap((on) => [
      `drop trigger if exists ${trigger} on ${on}`,
      `create trigger ${trigger} ${when} on ${on} for each row execute function ${routine}()`,
    ]),
  ];
}
