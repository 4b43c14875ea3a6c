import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { defineEffect, defineLifecycle, ValidationError } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line } from '../support/invoicing.js';
import { capturingEngine, createTables, DRIVERS, suiting } from '../support/layers/index.js';
import { codeOf, failure, pathOf, range } from '../support/outcomes.js';

const rulesOf = async (work) => {
  const error = await failure(work);
  return ValidationError.from(error)?.fields.map(({ rule, code }) => rule ?? code) ?? error;
};

const noticed = defineEffect({ name: 'noticed', on: { object: 'invoice', events: ['update'] }, run() {} });

const PAIRINGS = Object.entries(DRIVERS).flatMap(([driver, { layers }]) =>
  Object.entries(layers).map(([name, connect]) => ({ driver, name, connect })),
);

for (const { driver, name, connect } of PAIRINGS) {
  onEachDatabase(
    `${name} on a guarded ${driver}`,
    (db) => {
      let engine;
      let layer;
      const dump = async () => [await db.knex('invoice').orderBy('id'), await db.knex('line').orderBy('id')];
      async function open(options) {
        await createTables(db);
        engine = await capturingEngine(db, options);
        layer = await connect(db.url, engine);
      }
      async function addInvoices(...ids) {
        await layer.insert(
          'invoice',
          ids.map((id) => ({ id })),
        );
        await layer.insert(
          'line',
          ids.map((id) => ({ id: `${id}0`, invoice: id, price: 60 })),
        );
      }
      afterEach(() => layer.close());

      it('gives legal calls the results that they have with no guard', async () => {
        await open();
        const play = async (calls) => [
          await calls.insert('invoice', [{ id: 'a' }, { id: 'b' }]),
          await calls.insert('line', [
            { id: '1', invoice: 'a', price: 5 },
            { id: '2', invoice: 'b', price: 7 },
          ]),
          await calls.upsert('line', { id: '1', invoice: 'a', price: 6 }),
          await calls.upsert('line', { id: '3', invoice: 'a', price: 1 }),
          await calls.update('line', { invoice: 'a' }, { quantity: 2 }),
          await calls.update('line', { invoice: 'none' }, { quantity: 2 }),
          await calls.transaction((tx) => tx.delete('line', { id: '3' })),
          await calls.updateOne('invoice', 'a', { status: 'sent' }),
          await calls.get('invoice', 'a'),
          await failure(calls.insert('invoice', [{ id: 'a' }])).then((error) => [error.name, error.code]),
          await dump(),
        ];
        const toText = (results) =>
          JSON.stringify(results, (_, value) => (typeof value === 'bigint' ? String(value) : value));
        const guarded = toText(await play(layer));
        expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>sent']);
        for (const table of ['line', 'invoice']) await db.knex(table).delete();
        const plain = await connect(db.url);
        expect(guarded).to.equal(toText(await play(plain).finally(() => plain.close())));
      });

      it('refuses illegal calls, which leave nothing', async () => {
        await open({ effects: [noticed] });
        await addInvoices('draft', 'sent', 'paid');
        await db.knex.raw('update invoice set status = id');
        const before = [await dump(), await db.count('writegate_history')];
        const calls = [
          [
            () =>
              layer.insert('invoice', [
                { id: 'x', status: 'draft' },
                { id: 'y', status: 'paid' },
              ]),
            ['flow', 'has_lines'],
          ],
          [() => layer.updateOne('invoice', 'draft', { status: 'paid' }), ['flow']],
          [() => layer.updateOne('invoice', 'draft', { status: 'lost' }), ['invalid_option']],
          [() => layer.update('invoice', { credit_limit: 100 }, { status: 'paid' }), ['flow']],
          [() => layer.upsert('line', { id: 'draft0', invoice: 'draft', price: 101 }), ['within_limit']],
          [() => layer.upsert('line', { id: 'x', invoice: 'sent', price: 1 }), ['frozen']],
          [() => layer.insert('line', [{ id: 'x', invoice: 'none' }]), ['reference_not_found']],
          [() => layer.delete('invoice', { id: 'paid' }), ['keep_paid']],
          [() => layer.delete('invoice', { id: 'sent' }), ['frozen']],
          [
            () => layer.raw("update line set quantity = quantity * 2 where invoice = 'draft'"),
            ['within_limit'],
          ],
        ];
        for (const [call, rules] of calls) expect(await rulesOf(call), String(call)).to.eql(rules);
        expect([await dump(), await db.count('writegate_history')]).to.eql(before);
        expect(await db.count('writegate_runs')).to.equal(0);
        expect(ValidationError.from(await failure(layer.raw('select nothing')))).to.equal(undefined);
      });

      it('undoes just the refused statement of a transaction, and keeps nothing of a rollback', async () => {
        await open({ effects: [noticed] });
        await addInvoices('a');
        await layer.transaction(async (tx) => {
          await tx.update('invoice', { id: 'a' }, { status: 'sent' });
          expect(await rulesOf(tx.update('line', { id: 'a0' }, { price: 1 }))).to.eql(['frozen']);
          await tx.insert('invoice', [{ id: 'b' }]);
        });
        const regret = new Error('No.');
        const paying = layer.transaction((tx) =>
          tx.update('invoice', { id: 'a' }, { status: 'paid' }).then(() => Promise.reject(regret)),
        );
        expect(await failure(paying)).to.equal(regret);
        expect([await pathOf(engine, 'invoice', 'a'), await pathOf(engine, 'invoice', 'b')]).to.eql([
          ['>draft', 'draft>sent'],
          ['>draft'],
        ]);
        expect([await db.count('writegate_runs'), Number((await engine.get('line', 'a0')).price)]).to.eql([
          1, 60,
        ]);
      });

      it("refuses a write from inside the engine's transaction, which it could not join", async () => {
        await open();
        await addInvoices('a');
        await engine.transaction(async () => {
          await engine.update('invoice', 'a', { credit_limit: 200 });
          const error = await failure(layer.update('invoice', { id: 'a' }, { status: 'sent' }));
          expect(error.cause?.message ?? error.message).to.include('engine.transaction');
          expect((await layer.get('invoice', 'a')).status).to.equal('draft');
        });
        expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft']);
      });

      it('has the same verdicts and exemptions where the database has triggers too', async () => {
        await open({ triggers: true });
        await addInvoices('a', 'b');
        await layer.transaction(async (tx) => {
          expect(await rulesOf(tx.update('invoice', { id: 'a' }, { status: 'paid' }))).to.eql(['flow']);
          await tx.update('invoice', { id: 'a' }, { status: 'sent' });
        });
        const exempt = { skipStateMachine: true };
        const paying = () => layer.update('invoice', { id: 'b' }, { status: 'paid' });
        expect(await engine.withContext(exempt, paying)).to.equal(1);
        expect([await pathOf(engine, 'invoice', 'a'), await pathOf(engine, 'invoice', 'b')]).to.eql([
          ['>draft', 'draft>sent'],
          ['>draft', 'draft>paid'],
        ]);
        expect(await db.count('writegate_marks')).to.equal(0);
      });

      it('has one winner in each of 200 races', async () => {
        await open();
        const ids = range(200).map(String);
        await layer.insert(
          'invoice',
          ids.map((id) => ({ id })),
        );
        for (const id of ids) {
          const adding = ['x', 'y'].map((side) =>
            layer.insert('line', [{ id: side + id, invoice: id, price: 60 }]),
          );
          const outcomes = await Promise.allSettled(adding);
          expect(
            outcomes.map(({ reason }) => ValidationError.from(reason)?.fields[0].rule ?? reason).sort(),
          ).to.eql(['within_limit', undefined]);
        }
        expect(await db.count('line')).to.equal(200);
      });

      it('gives each of 40 concurrent requests its own actor, in a transaction or not', async () => {
        await open();
        const ids = range(40).map(String);
        const asEach = (work) =>
          Promise.all(ids.map((id) => engine.withContext({ actor: { id } }, () => work(id))));
        await asEach((id) => layer.insert('invoice', [{ id }]));
        await layer.insert(
          'line',
          ids.map((id) => ({ id, invoice: id, price: 1 })),
        );
        await asEach((id) => layer.transaction((tx) => tx.update('invoice', { id }, { status: 'sent' })));
        await asEach((id) => layer.updateOne('invoice', id, { status: 'paid' }));
        const entries = await db.knex('writegate_history');
        expect([entries.length, entries.filter((entry) => entry.actor_id !== entry.record_id)]).to.eql([
          120,
          [],
        ]);
      });

      // Drizzle's transactions on SQLite are synchronous.
      if (['Prisma', 'Kysely'].includes(name) || (name === 'Drizzle' && db.dialect !== 'sqlite')) {
        it("keeps a transaction that has ended out of its connection's next one", async () => {
          await open();
          const insertIn = (id, { client }) => engine.insert('invoice', { id }, { trx: client });
          let ended = await layer.transaction(async (tx) => tx);
          for (const id of ['a', 'b']) {
            ended = await layer.transaction(async (tx) => {
              expect(await codeOf(insertIn('late', ended))).to.equal('TRANSACTION_CLOSED');
              await tx.insert('invoice', [{ id }]);
              return tx;
            });
          }
          await layer.transaction((tx) => insertIn('c', tx));
          expect(await db.knex('invoice').orderBy('id').pluck('id')).to.eql(['a', 'b', 'c']);
        });

        it('lets a transition join its transaction', async () => {
          const billing = defineLifecycle({
            name: 'billing',
            object: 'invoice',
            initial: 'draft',
            states: ['draft', 'sent', 'paid'],
            transitions: {
              send: { from: 'draft', to: 'sent', guard: async ({ trx }) => (await trx('line')).length > 0 },
              pay: { from: 'sent', to: 'paid' },
            },
          });
          await open({ objects: [invoice(), line()], lifecycles: [billing] });
          let ended;
          const send = (id, outcome) =>
            layer.transaction(async (tx) => {
              await tx.insert('invoice', [{ id }]);
              await tx.insert('line', [{ id, invoice: id, price: 1 }]);
              await engine.lifecycles.fire('billing', id, 'send', { trx: tx.client });
              expect(
                await codeOf(engine.lifecycles.fire('billing', id, 'send', { trx: tx.client })),
              ).to.equal('INVALID_STATE');
              expect(await rulesOf(tx.update('invoice', { id }, { status: 'paid' }))).to.eql([
                'transition_required',
              ]);
              ended = tx.client;
              return outcome();
            });
          await failure(send('lost', () => Promise.reject(new Error('No.'))));
          await send('kept', () => undefined);
          expect(await db.knex('invoice').select('id', 'status')).to.eql([{ id: 'kept', status: 'sent' }]);
          expect(
            (await engine.history('invoice', 'kept')).map(({ transition, version }) => [transition, version]),
          ).to.eql([
            ['$create', 1],
            ['send', 2],
          ]);
          expect(await codeOf(engine.lifecycles.fire('billing', 'kept', 'pay', { trx: ended }))).to.equal(
            'TRANSACTION_CLOSED',
          );
        });
      }

      if (db.dialect === 'sqlite' && name !== 'Drizzle') {
        it('lets the worker in between transactions that follow one another with no gap', async () => {
          await open({ effects: [noticed] });
          await addInvoices('a');
          await layer.updateOne('invoice', 'a', { status: 'sent' });
          let isDrained = false;
          const draining = engine
            .worker()
            .drain()
            .then(() => (isDrained = true));
          async function keepWriting(side) {
            for (let i = 0; i < 100 && !isDrained; i++) {
              await layer.transaction(async (tx) => {
                await tx.insert('invoice', [{ id: side + i }]);
                await sleep(2);
              });
            }
          }
          await Promise.all(['x', 'y', 'z'].map(keepWriting));
          const wasDrained = isDrained;
          await draining;
          expect([wasDrained, db.logged]).to.eql([true, []]);
        });
      }

      if (name === 'Prisma') {
        it('judges nested writes, and throws our own error', async () => {
          await open();
          const create = (id, prices) =>
            layer.client.invoice.create({
              data: { id, lines: { create: prices.map((price, i) => ({ id: id + i, price })) } },
            });
          expect(await failure(create('a', [60, 60]))).to.be.instanceOf(ValidationError);
          await create('b', [60, 40]);
          expect((await engine.list('invoice')).map(({ id, total }) => [id, total])).to.eql([
            ['b', '100.00'],
          ]);
        });

        it('keeps the actors of batches that begin in one tick', async () => {
          await open();
          const { client } = layer;
          const batch = (id) =>
            client.$transaction([client.invoice.count(), client.invoice.create({ data: { id } })]);
          await Promise.all(
            range(20).map((i) => engine.withContext({ actor: { id: i } }, () => batch(String(i)))),
          );
          const entries = await db.knex('writegate_history');
          expect([entries.length, entries.filter((entry) => entry.actor_id !== entry.record_id)]).to.eql([
            20,
            [],
          ]);
        });
      }
    },
    suiting(driver),
  );
}
