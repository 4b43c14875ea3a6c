import { expect } from 'chai';
import { defineEffect, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, FLOW, request } from '../support/objects.js';
import { range, refusal } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

onEachDatabase(
  'The statements of one write',
  (db) => {
    it('are as few through the guard as through the engine', async () => {
      const { knex, verbsOf } = watched(db);
      const engine = await db.engine([request({ fields: { due_on: Field.date() } })], { knex });
      const { id } = await engine.insert('request', { title: 'a', status: 'draft' });
      const k = engine.guard();
      const row = { status: 'draft', due_on: '2030-01-31' };
      expect({
        insert: await verbsOf(() => engine.insert('request', row)),
        guardedInsert: await verbsOf(() => k('request').insert(row)),
        returningKey: await verbsOf(() => k('request').insert(row, ['id'])),
        update: await verbsOf(() => engine.update('request', id, { status: 'pending', amount: 1 })),
        narrowed: await verbsOf(() => k('request').where({ id, status: 'pending' }).update(row)),
        increment: await verbsOf(() => k('request').where({ id }).increment('amount')),
        upsert: await verbsOf(() => engine.upsert('request', [{ title: 'a', amount: 3 }], { on: ['title'] })),
      }).to.eql({
        insert: ['with'],
        guardedInsert: ['with'],
        returningKey: ['with'],
        update: ['select', 'with'],
        narrowed: ['select', 'with'],
        increment: ['begin', 'select', 'update', 'select', 'commit'],
        upsert: ['begin', 'select', 'update', 'commit'],
      });
    });

    it('stay prepared, within a bound, however many came before them', async () => {
      const { knex } = watched(db);
      const names = range(25).map((i) => `f${i}`);
      const engine = await db.engine(
        [request({ fields: Object.fromEntries(names.map((name) => [name, Field.number()])) })],
        { knex },
      );
      const { id } = await engine.insert('request', {});
      const prepared = () => knex('pg_prepared_statements').pluck('statement');
      await engine.transaction(async () => {
        for (const a of names) for (const b of names) await engine.update('request', id, { [a]: 1, [b]: 2 });
      });
      for (const amount of [1, 2]) {
        await engine.update('request', id, { amount });
        const all = await prepared();
        expect([all.length, all.filter((sql) => sql.includes('set "amount"')).length]).to.eql([500, 1]);
        await engine.sync();
        await engine.get('request', id);
      }
    });

    describe('to a table that numbers its rows and has columns that no field declares', () => {
      async function setUp(rules = []) {
        const { knex, verbsOf } = watched(db);
        await knex.schema.createTable('request', (table) => {
          table.increments();
          table.string('status');
          table.string('stage');
          table.decimal('price', 8, 2);
          table.integer('views').defaultTo(7);
        });
        const fields = { status: Field.text(), stage: Field.text() };
        const validations = [FLOW, { ...FLOW, name: 'staging', field: 'stage' }, ...rules];
        const object = { name: 'request', systemFields: false, additionalFields: true, fields, validations };
        const engine = await db.engine([object], { knex });
        await engine.list('request');
        return { engine, verbsOf };
      }

      it('are as few, and give the row as it is stored, with its history under its key', async () => {
        const { engine, verbsOf } = await setUp();
        const k = engine.guard();
        const records = [];
        const draft = { status: 'draft', stage: 'draft' };
        expect([
          await verbsOf(async () => records.push(await engine.insert('request', {}))),
          await verbsOf(async () => records.push(await engine.insert('request', { ...draft, price: 1.005 }))),
          await verbsOf(() => k('request').where({ id: 2 }).increment('views').update({ stage: 'pending' })),
          await verbsOf(async () => records.push(await engine.update('request', 2, { price: 3 }))),
        ]).to.eql([['with'], ['with'], ['select', 'with'], ['select', 'with']]);
        expect(records).to.eql([
          { id: 1, status: null, stage: null, price: null, views: 7 },
          { id: 2, ...draft, price: '1.01', views: 7 },
          { id: 2, status: 'draft', stage: 'pending', price: '3.00', views: 8 },
        ]);
        const moves = (await engine.history('request', 2)).map(({ field, to }) => `${field} ${to}`);
        expect([moves, await db.count('writegate_history')]).to.eql([
          ['status draft', 'stage draft', 'stage pending'],
          3,
        ]);
      });

      it('let one of two rivals win, and lose no increment', async () => {
        await setUp();
        const object = {
          name: 'request',
          systemFields: false,
          additionalFields: true,
          fields: { status: Field.text() },
          validations: [FLOW],
        };
        const engine = await db.engine([object]);
        for (const id of range(30).map((i) => i + 1)) {
          await engine.insert('request', { status: 'pending' }, EXEMPT);
          const write = (status) =>
            engine.guard()('request').where({ id }).increment('views').update({ status });
          const outcomes = await Promise.allSettled(
            ['approved', 'rejected', undefined, undefined].map(write),
          );
          expect(outcomes.filter(({ status }) => status === 'rejected')).to.have.length(1);
          expect((await engine.get('request', id)).views).to.equal(10);
        }
        expect(await db.count('writegate_history')).to.equal(60);
      });

      it('still show a rule the generated key, and an effect the whole row', async () => {
        const seen = [];
        const { engine } = await setUp([{ type: 'script', name: 'odd', condition: 'record.id == 2' }]);
        await engine.insert('request', {});
        expect([await refusal(engine.insert('request', {})), await db.count('request')]).to.eql([
          ['_record:rule_violation'],
          1,
        ]);
        const effects = [
          defineEffect({ name: 'e', on: { object: 'request' }, run: ({ record }) => void seen.push(record) }),
        ];
        const other = await db.engine([{ ...engine.objects[0], validations: [FLOW] }], { effects });
        const record = await other.insert('request', { price: 1.005 });
        await other.worker().drain();
        expect([seen, record.id, record.price]).to.eql([[record], 3, '1.01']);
      });
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
