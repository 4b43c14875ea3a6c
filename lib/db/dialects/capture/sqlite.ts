// Each guarded connection makes TEMP triggers of its own. So all that a database keeps is a row of `writegate_meta` for
// each table, which says that the knex guard is to judge raw SQL.
import type { Query, TableName } from '../facts.js';
import type { Quoting } from '../quoting.js';
import type { TriggerSite } from '../triggers/triggers.js';
import type { Capture } from './capture.js';

const settingOf = ({ schema = 'main', name }: TableName): string => `capture ${schema}.${name}`.toLowerCase();

async function isInstalled(query: Query, table: TableName): Promise<boolean> {
  const hasSettings = (await query("select 1 from sqlite_master where name = 'writegate_meta'")).length > 0;
  return (
    hasSettings && (await query('select 1 from writegate_meta where name = ?', [settingOf(table)])).length > 0
  );
}

async function planSetting(sql: Quoting, query: Query, { table }: TriggerSite): Promise<string[]> {
  if (await isInstalled(query, table)) return [];
  return [`insert into writegate_meta (name, value) values (${sql.literal(settingOf(table))}, '{}')`];
}

export const sqliteCapture = (sql: Quoting): Capture => ({
  guards: ['guardSqlite'],
  // The triggers call our own code, which throws our own errors.
  findFault: () => undefined,
  isComputed: (defaultSql) => /\w\s*\(|\bcurrent_/i.test(defaultSql.replaceAll(/'[^']*'|"[^"]*"/g, '')),

  selectDefault({ defaultSql }) {
    // As a default, a lone name stands for its own text.
    const name = /^(?:"(.*)"|(?!(?:true|false)$)([a-z_]\w*))$/is.exec(defaultSql!);
    return name ? sql.literal(name[2] ?? name[1]!.replaceAll('""', '"')) : `(${defaultSql})`;
  },

  hasParent: () => Promise.resolve(false),
  isInstalled,

  planTable: (query, site) => planSetting(sql, query, site),
  planWithoutSpec: (query, site) => planSetting(sql, query, site),

  async planRemoval(query, { table }) {
    if (!(await isInstalled(query, table))) return [];
    return [`delete from writegate_meta where name = ${sql.literal(settingOf(table))}`];
  },
});
