import { and, eq } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { doublePrecision, numeric, pgTable, text } from 'drizzle-orm/pg-core';

const TABLES = {
  invoice: pgTable('invoice', { id: text().primaryKey(), status: text(), credit_limit: numeric() }),
  line: pgTable('line', {
    id: text().primaryKey(),
    invoice: text(),
    quantity: doublePrecision(),
    price: numeric(),
  }),
};

const matching = (table, where) =>
  and(...Object.entries(where).map(([name, value]) => eq(TABLES[table][name], value)));

function callsOn(client) {
  const update = async (table, where, data) =>
    (await client.update(TABLES[table]).set(data).where(matching(table, where))).rowCount;
  return {
    client,
    insert: (table, rows) => client.insert(TABLES[table]).values(rows),
    update,
    updateOne: (table, id, data) => update(table, { id }, data),
    upsert: (table, row) =>
      client.insert(TABLES[table]).values(row).onConflictDoUpdate({ target: TABLES[table].id, set: row }),
    delete: async (table, where) =>
      (await client.delete(TABLES[table]).where(matching(table, where))).rowCount,
    get: async (table, id) => (await client.select().from(TABLES[table]).where(matching(table, { id })))[0],
    raw: (sql) => client.execute(sql),
  };
}

export function connect(pg, url) {
  const pool = new pg.Pool({ connectionString: url });
  const client = drizzle(pool);
  return {
    ...callsOn(client),
    transaction: (work) => client.transaction((tx) => work(callsOn(tx))),
    close: () => pool.end(),
  };
}
