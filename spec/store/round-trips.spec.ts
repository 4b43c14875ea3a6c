import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { request } from '../support/objects.js';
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
        update: await verbsOf(() => engine.update('request', id, { status: 'pending', amount: 1 })),
        narrowed: await verbsOf(() => k('request').where({ id, status: 'pending' }).update(row)),
        increment: await verbsOf(() => k('request').where({ id }).increment('amount')),
        upsert: await verbsOf(() => engine.upsert('request', [{ title: 'a', amount: 3 }], { on: ['title'] })),
      }).to.eql({
        insert: ['with'],
        guardedInsert: ['with'],
        update: ['select', 'with'],
        narrowed: ['select', 'with'],
        increment: ['begin', 'select', 'update', 'select', 'commit'],
        upsert: ['begin', 'select', 'update', 'commit'],
      });
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
