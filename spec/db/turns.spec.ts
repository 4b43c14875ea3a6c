import { expect } from 'chai';
import { defineLifecycle } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { pathOf } from '../support/outcomes.js';

const WAYS = {
  plain: (engine, knex, work) => knex.transaction(work),
  guarded: (engine, knex, work) => engine.guard().transaction(work),
  engine: (engine, knex, work) => engine.transaction(work),
};

onEachDatabase('Calls that take turns in a transaction', (db) => {
  const createLog = (knex) => knex.schema.createTable('log', (table) => table.string('text'));

  for (const [way, transaction] of Object.entries(WAYS)) {
    it(`let a callback wait for reads that began outside it, in a transaction of the ${way} kind`, async () => {
      const lifecycle = defineLifecycle({
        name: 'flow',
        object: Request,
        initial: 'draft',
        states: ['draft', { name: 'pending', final: true }],
        transitions: { send: { from: 'draft', to: 'pending', guard: ({ actor }) => actor.rights } },
      });
      const engine = await db.engine([Request], { lifecycles: [lifecycle] });
      await engine.insertMany('request', [{ id: 'a' }, { id: 'b' }]);
      await transaction(engine, db.knex, (trx) => {
        const rights = (async () => {
          await trx('request').select();
          await trx('request').select();
          return Boolean(await engine.get('request', 'a', { trx }));
        })();
        const actor = { id: 'user', rights };
        return Promise.all(
          ['a', 'b'].map((id) => engine.lifecycles.fire('flow', id, 'send', { trx, actor })),
        );
      });
      expect(await db.knex('request').pluck('status')).to.eql(['pending', 'pending']);
    });
  }

  it('go on beside a savepoint that is ended by hand', async () => {
    const engine = await db.engine([Request]);
    await engine.transaction(async (trx) => {
      const [savepoint] = await Promise.all([trx.transaction(), trx('request').insert({ status: 'draft' })]);
      await savepoint.commit();
    });
    expect(await db.count('request')).to.equal(1);
  });

  it('include the first write to a table, which has to be looked up', async () => {
    const engine = await db.engine([Request]);
    await createLog(db.knex);
    const finished = [];
    await engine.transaction((trx) => {
      trx('log')
        .insert({ text: 'first' })
        .then(() => finished.push('log'));
      trx('request')
        .insert({ status: 'draft' })
        .then(() => finished.push('request'));
    });
    expect([finished, await db.count('log'), await db.count('request')]).to.eql([['log', 'request'], 1, 1]);
  });

  it('go on after DDL, as in a migration', async () => {
    const engine = await db.engine([Request]);
    await engine.guard().transaction(async (trx) => {
      await createLog(trx);
      await trx('log').insert({ text: 'made' });
      await trx.schema.alterTable('log', (table) => table.string('more'));
      await trx('request').insert({ id: 'a', status: 'draft' });
    });
    expect([await db.count('log'), await pathOf(engine, 'request', 'a')]).to.eql([1, ['>draft']]);
  });
});
