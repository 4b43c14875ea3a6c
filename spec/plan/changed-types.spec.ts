import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { ticket, unsynced } from './support.js';

const typed = (types) =>
  ticket({ fields: Object.fromEntries(Object.entries(types).map(([name, type]) => [name, { type }])) });

onEachDatabase('A plan for fields that have changed type', (db) => {
  async function findHarm(types) {
    const { harm } = await unsynced(db, [typed(types)]).plan();
    return harm.map(({ code, field }) => `${code} ${field}`);
  }

  it('names those that their columns cannot hold, where types are enforced', async () => {
    await db.engine([typed({ a: 'number', b: 'boolean', c: 'date', d: 'datetime', e: 'text', f: 'number' })]);
    const harm = await findHarm({ a: 'text', b: 'text', c: 'datetime', d: 'date', e: 'number', f: 'rating' });
    expect(harm).to.eql(
      db.dialect === 'sqlite' ? [] : ['type_changed a', 'type_changed b', 'type_changed c'],
    );
  });

  it('passes over one whose column has been changed, or that was adopted as it is', async () => {
    await db.engine([typed({ a: 'number' })]);
    await db.knex.raw('alter table ticket drop column a');
    await db.knex.raw('alter table ticket add column a text');
    await db.knex.raw('alter table ticket add column b bigint');
    expect(await findHarm({ a: 'text', b: 'text' })).to.eql([]);
  });
});
