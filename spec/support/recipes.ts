// The recipes of docs/adopting.md, as the specs run them.
import { and, eq, isNull } from 'drizzle-orm';
import { wrap } from 'writegate';

export function withKysely(Ticket, db) {
  return wrap(Ticket, {
    get: (id) => db.selectFrom('ticket').selectAll().where('id', '=', id).executeTakeFirst(),
    insert: (values) => db.insertInto('ticket').values(values).returningAll().executeTakeFirstOrThrow(),
    async update(id, values, expected) {
      let query = db.updateTable('ticket').set(values).where('id', '=', id);
      for (const [column, value] of Object.entries(expected))
        query = query.where(column, value === null ? 'is' : '=', value);
      return (await query.executeTakeFirstOrThrow()).numUpdatedRows;
    },
  });
}

export function withDrizzle(Ticket, db, ticket) {
  return wrap(Ticket, {
    get: async (id) => (await db.select().from(ticket).where(eq(ticket.id, id)))[0],
    insert: async (values) => (await db.insert(ticket).values(values).returning())[0],
    async update(id, values, expected) {
      const same = Object.entries(expected).map(([column, value]) =>
        value === null ? isNull(ticket[column]) : eq(ticket[column], value),
      );
      const rows = await db
        .update(ticket)
        .set(values)
        .where(and(eq(ticket.id, id), ...same))
        .returning({ id: ticket.id });
      return rows.length;
    },
  });
}
