import { and, eq } from 'drizzle-orm';
import * as mysql from 'drizzle-orm/mysql-core';
import { doublePrecision, numeric, pgTable, text } from 'drizzle-orm/pg-core';
import * as sqlite from 'drizzle-orm/sqlite-core';

/** What differs among Drizzle's databases: its tables, and how it upserts, counts rows and runs raw SQL. */
export const ON_POSTGRES = {
  tables: {
    invoice: pgTable('invoice', { id: text().primaryKey(), status: text(), credit_limit: numeric() }),
    line: pgTable('line', {
      id: text().primaryKey(),
      invoice: text(),
      quantity: doublePrecision(),
      price: numeric(),
    }),
  },
  orUpdate: (insert, table, row) => insert.onConflictDoUpdate({ target: table.id, set: row }),
  countOf: (result) => result.rowCount ?? result.count,
  raw: (client, sql) => client.execute(sql),
};

export const ON_SQLITE = {
  ...ON_POSTGRES,
  tables: {
    invoice: sqlite.sqliteTable('invoice', {
      id: sqlite.text().primaryKey(),
      // On SQLite, Drizzle writes a column's default itself.
      status: sqlite.text().default('draft'),
      credit_limit: sqlite.numeric().default('100'),
    }),
    line: sqlite.sqliteTable('line', {
      id: sqlite.text().primaryKey(),
      invoice: sqlite.text(),
      quantity: sqlite.real().default(1),
      price: sqlite.numeric(),
    }),
  },
  countOf: (result) => result.changes,
  raw: async (client, sql) => client.run(sql),
};

export const ON_MYSQL = {
  ...ON_POSTGRES,
  tables: {
    invoice: mysql.mysqlTable('invoice', {
      id: mysql.text().primaryKey(),
      status: mysql.text(),
      credit_limit: mysql.decimal(),
    }),
    line: mysql.mysqlTable('line', {
      id: mysql.text().primaryKey(),
      invoice: mysql.text(),
      quantity: mysql.double(),
      price: mysql.decimal(),
    }),
  },
  orUpdate: (insert, table, row) => insert.onDuplicateKeyUpdate({ set: row }),
  countOf: ([result]) => result.affectedRows,
};

function callsOn(client, { tables, orUpdate, countOf, raw }) {
  const matching = (table, where) =>
    and(...Object.entries(where).map(([name, value]) => eq(tables[table][name], value)));
  const update = async (table, where, data) =>
    countOf(await client.update(tables[table]).set(data).where(matching(table, where)));
  return {
    client,
    insert: (table, rows) => client.insert(tables[table]).values(rows),
    update,
    updateOne: (table, id, data) => update(table, { id }, data),
    upsert: (table, row) => orUpdate(client.insert(tables[table]).values(row), tables[table], row),
    delete: async (table, where) => countOf(await client.delete(tables[table]).where(matching(table, where))),
    get: async (table, id) => (await client.select().from(tables[table]).where(matching(table, { id })))[0],
    raw: (sql) => raw(client, sql),
  };
}

export function useDrizzle(client, ways) {
  return {
    ...callsOn(client, ways),
    transaction: (work) => client.transaction((tx) => work(callsOn(tx, ways))),
    close: () => client.$client.end(),
  };
}
