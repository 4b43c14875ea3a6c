import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, range } from '../support/outcomes.js';

const Item = { name: 'item', idType: 'increments', systemFields: false, fields: { name: Field.text() } };

onEachDatabase('A generated key', (db) => {
  const next = async (engine) => Number((await engine.insert('item', {})).id);

  it('goes on from the highest that was supplied, through every entry point', async () => {
    const engine = await db.engine([Item]);
    const seen = [];
    for (const supply of [
      () => engine.insert('item', { id: 1 }),
      () => engine.insertMany('item', [{ id: 12 }, { id: 10 }]),
      () => engine.upsert('item', [{ id: 20 }], { on: ['id'] }),
      () => engine.guard()('item').insert({ id: 30 }),
      () => engine.seed([{ object: 'item', records: [{ id: 40, name: 'seeded' }] }]),
      () => engine.imports.run('item', { csv: 'id,name\n5000000,imported\n' }),
      () => engine.insert('item', { id: 50 }),
    ]) {
      await supply();
      seen.push(await next(engine));
    }
    expect(seen).to.eql([2, 13, 21, 31, 41, 5_000_001, 5_000_002]);
  });

  it('does not meet one that its own batch supplies', async () => {
    const engine = await db.engine([Item]);
    const records = await engine.insertMany('item', [{ id: 1 }, { id: 2 }, {}]);
    expect(records.map(({ id }) => id)).to.eql([1, 2, 3]);
  });

  if (db.dialect === 'postgres') {
    it('goes on from a sequence that its column does not own, in the steps of that sequence', async () => {
      await db.knex.raw(`create sequence numbers increment 10 start 10;
        create table item (id bigint primary key default nextval('numbers'), name text)`);
      const engine = await db.engine([Item]);
      await engine.insert('item', { id: 35 });
      expect(await next(engine)).to.equal(50);
    });

    it('is not used up by a dry run, or by an insert that fails', async () => {
      const engine = await db.engine([{ ...Item, fields: { name: Field.text({ unique: true }) } }]);
      await engine.insert('item', { name: 'taken' });
      await engine.imports.run('item', { csv: 'id\n2000000000\n', dryRun: true });
      expect(await codeOf(engine.insert('item', { id: 2 ** 31 - 1, name: 'taken' }))).to.equal(
        'UNIQUE_VIOLATION',
      );
      expect(await next(engine)).to.equal(2);
    });

    it('is never moved back by inserts that race', async () => {
      const engine = await db.engine([Item]);
      await Promise.all(range(20).map((i) => engine.insert('item', { id: (20 - i) * 100_000 })));
      expect(await next(engine)).to.be.above(2_000_000);
    });
  }
});
