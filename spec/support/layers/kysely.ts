import { Kysely, PostgresDialect, sql } from 'kysely';

function callsOn(client) {
  const update = async (table, where, data) =>
    Number(
      (
        await client
          .updateTable(table)
          .set(data)
          .where((eb) => eb.and(where))
          .executeTakeFirst()
      ).numUpdatedRows,
    );
  return {
    client,
    insert: (table, rows) => client.insertInto(table).values(rows).execute(),
    update,
    updateOne: (table, id, data) => update(table, { id }, data),
    upsert: (table, row) =>
      client
        .insertInto(table)
        .values(row)
        .onConflict((on) => on.column('id').doUpdateSet(row))
        .execute(),
    delete: async (table, where) =>
      Number(
        (
          await client
            .deleteFrom(table)
            .where((eb) => eb.and(where))
            .executeTakeFirst()
        ).numDeletedRows,
      ),
    get: (table, id) => client.selectFrom(table).selectAll().where('id', '=', id).executeTakeFirst(),
    raw: (text) => sql.raw(text).execute(client),
  };
}

export function connect(pg, url) {
  const client = new Kysely({
    dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) }),
  });
  return {
    ...callsOn(client),
    transaction: (work) => client.transaction().execute((tx) => work(callsOn(tx))),
    close: () => client.destroy(),
  };
}
