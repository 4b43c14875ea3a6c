import { expect } from 'chai';
import { defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { request, Request } from '../support/objects.js';
import { gate, pathOf, range } from '../support/outcomes.js';

/** Runs two pieces of work at once. Each is given a function that waits for the other to call it too. */
async function both(work) {
  const arrivals = [gate(), gate()];
  const meet = (side) => () => {
    arrivals[side].open();
    return arrivals[1 - side];
  };
  const outcomes = await Promise.allSettled([0, 1].map((side) => work(side, meet(side))));
  return outcomes.map(({ reason }) => reason?.code ?? reason?.message ?? 'ok');
}

onEachDatabase(
  'Two transactions that plain SQL would let through',
  (db) => {
    if (db.dialect === 'postgres') {
      it('can each add a child and then update its parent', async () => {
        const engine = await db.engine([
          Request,
          { name: 'line', fields: { request: Field.lookup('request') } },
        ]);
        await engine.insert('request', { id: 'a', amount: 0 });
        for (const update of [
          (trx) => trx('request').where({ id: 'a' }).increment('amount'),
          (trx) => trx('request').where('amount', '>=', 0).increment('amount'),
          () => engine.upsert('request', [{ id: 'a', status: 'draft' }], { on: ['id'] }),
        ]) {
          const outcomes = await both((side, meet) =>
            engine.transaction(async (trx) => {
              await engine.insert('line', { request: 'a' });
              await meet();
              await update(trx);
            }),
          );
          expect(outcomes).to.eql(['ok', 'ok']);
        }
        expect((await engine.get('request', 'a')).amount).to.equal(4);
      });
    }

    it('can upsert different new keys', async () => {
      const k = (await db.engine([Request])).guard();
      for (const round of range(10)) {
        const outcomes = await both((side, meet) =>
          k.transaction(async (trx) => {
            await meet();
            await trx('request')
              .insert({ title: `${round} ${side}`, status: 'draft' })
              .onConflict('title')
              .merge();
          }),
        );
        expect(outcomes).to.eql(['ok', 'ok']);
      }
    });

    it('can upsert a record that is newer than their snapshot', async () => {
      const engine = await db.engine([Request]);
      await db.knex.transaction(async (trx) => {
        await trx('request').first();
        await engine.insertMany(
          'request',
          ['a', 'b'].map((id) => ({ id, title: id, status: 'draft' })),
        );
        await engine.upsert('request', [{ title: 'a', status: 'pending' }], { on: ['title'] }, { trx });
        await engine.upsert('request', [{ title: 'b', amount: 1 }], { on: ['title'] }, { trx });
      });
      expect([await pathOf(engine, 'request', 'a'), (await engine.get('request', 'b')).amount]).to.eql([
        ['>draft', 'draft>pending'],
        1,
      ]);
    });

    describe('with a requestId', () => {
      const lifecycle = defineLifecycle({
        name: 'flow',
        object: 'request',
        initial: 'draft',
        states: ['draft', { name: 'pending', final: true }],
        transitions: {
          send: { from: 'draft', to: 'pending', guard: ({ actor }) => actor.wait?.().then(() => true) },
        },
      });

      it('can fire on different records', async () => {
        const engine = await db.engine([request()], { lifecycles: [lifecycle] });
        await engine.insertMany('request', [{ id: '0' }, { id: '1' }]);
        const fire = (side, wait) =>
          engine.lifecycles.fire('flow', String(side), 'send', {
            requestId: 'r',
            actor: { id: 'user', wait },
          });
        expect(await both(fire)).to.eql(['ok', 'ok']);
      });

      it('replay a request that is newer than their snapshot', async () => {
        const engine = await db.engine([request()], { lifecycles: [lifecycle] });
        await engine.insert('request', { id: 'a' });
        const fire = (trx) =>
          engine.lifecycles.fire('flow', 'a', 'send', { requestId: 'r', actor: { id: 'user' }, trx });
        await db.knex.transaction(async (trx) => {
          await trx('request').first();
          await fire();
          expect((await fire(trx)).replayed).to.equal(true);
        });
      });
    });
  },
  ({ dialect }) => dialect !== 'sqlite',
);
