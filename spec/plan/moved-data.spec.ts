import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { addTickets, briefly, ticket, unsynced } from './support.js';

onEachDatabase('A plan for another table or column', (db) => {
  const harmOf = async (changes) => briefly((await unsynced(db, [ticket(changes)]).plan()).harm);

  it('counts what would be left behind, until that has been renamed too', async () => {
    await db.engine([ticket()]);
    expect(await harmOf({ table: 'tickets' })).to.eql([]);
    await addTickets(db, ['open', 'open', 'closed']);
    const fields = { title: { type: 'text', column: 'subject' } };
    expect([await harmOf({ table: 'tickets' }), await harmOf({ fields })]).to.eql([
      ['data_left_behind ticket 3'],
      [],
    ]);

    await db.knex('ticket').where({ status: 'open' }).update({ title: 'a' });
    expect(await harmOf({ fields })).to.eql(['data_left_behind ticket 2']);
    await db.knex.raw('alter table ticket rename column title to subject');
    expect(await harmOf({ fields })).to.eql([]);
    await db.knex.schema.renameTable('ticket', 'tickets');
    expect(await harmOf({ fields, table: 'tickets' })).to.eql([]);
  });
});
