import { Kysely, MysqlAdapter, sql } from 'kysely';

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
  const upsertAll = (table, rows, data) =>
    client
      .insertInto(table)
      .values(rows)
      .$call((insert) =>
        client.getExecutor().adapter instanceof MysqlAdapter
          ? insert.onDuplicateKeyUpdate(data)
          : insert.onConflict((on) => on.column('id').doUpdateSet(data)),
      )
      .execute();
  return {
    client,
    insert: (table, rows) => client.insertInto(table).values(rows).execute(),
    update,
    updateOne: (table, id, data) => update(table, { id }, data),
    upsertAll,
    upsert: (table, row) => upsertAll(table, [row], row),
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

export function useKysely(dialect) {
  const client = new Kysely({ dialect });
  return {
    ...callsOn(client),
    transaction: (work) => client.transaction().execute((tx) => work(callsOn(tx))),
    close: () => client.destroy(),
  };
}
