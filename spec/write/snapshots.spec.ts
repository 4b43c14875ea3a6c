import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure } from '../support/outcomes.js';

const Account = { name: 'account', fields: { name: Field.text() } };
const invoice = (config) => ({ name: 'invoice', fields: { account: Field.lookup('account', config) } });

onEachDatabase(
  'A delete in a transaction that has a snapshot',
  (db) => {
    const deleteAfter = (engine, isolationLevel, meanwhile) =>
      engine.guard().transaction(
        async (trx) => {
          await trx('account').first();
          await meanwhile(trx);
          await trx('account').where({ id: 'a' }).del();
        },
        { isolationLevel },
      );

    async function setUp(config) {
      const engine = await db.engine([Account, invoice(config)]);
      await engine.insertMany('account', [{ id: 'a' }, { id: 'ab' }]);
      return engine;
    }

    for (const isolationLevel of ['repeatable read', 'serializable']) {
      for (const config of [
        {},
        { deleteBehavior: 'cascade' },
        { deleteBehavior: 'set_null', multiple: true },
      ]) {
        it(`fails to serialize over a newer ${JSON.stringify(config)} lookup, under ${isolationLevel}`, async () => {
          const engine = await setUp(config);
          const add = () => engine.insert('invoice', { account: config.multiple ? ['a'] : 'a' });
          const error = await failure(deleteAfter(engine, isolationLevel, add));
          expect([error.code, await db.count('account')]).to.eql(['40001', 2]);
        });
      }
    }

    it('notices a child whose transaction began before the snapshot and committed after it', async () => {
      const engine = await setUp();
      const other = await db.knex.transaction();
      await engine.insert('invoice', { account: 'a' }, { trx: other });
      await engine.insert('invoice', { account: 'ab' });
      const error = await failure(deleteAfter(engine, 'repeatable read', () => other.commit()));
      expect(error.code).to.equal('40001');
    });

    it('succeeds after it has deleted the children itself, whatever else goes on', async () => {
      const engine = await setUp({ multiple: true });
      const idle = await db.knex.transaction();
      await idle('account').insert({ id: 'other' });
      await engine.insert('invoice', { id: 'own', account: ['a'] });
      await deleteAfter(engine, 'repeatable read', async (trx) => {
        await engine.insert('invoice', { account: ['ab'] });
        await trx('invoice').where({ id: 'own' }).del();
      });
      await idle.rollback();
      expect(await db.knex('account').pluck('id')).to.eql(['ab']);
    });

    it('succeeds with a pool of one connection', async () => {
      await setUp();
      const engine = await db.engine([Account, invoice()], {
        knex: db.connect({ pool: { min: 0, max: 1 } }),
      });
      await deleteAfter(engine, 'repeatable read', () => undefined);
      expect(await db.knex('account').pluck('id')).to.eql(['ab']);
    });
  },
  // The other databases' locking reads show the latest rows.
  ({ dialect }) => dialect === 'postgres',
);
