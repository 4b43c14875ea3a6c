import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field } from 'writegate';
import { onOwnServers } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { range, until } from '../support/outcomes.js';

const Bill = { name: 'bill', fields: { status: Field.select(['new', 'sent', 'paid']), note: Field.text() } };

onOwnServers(
  'Behind PgBouncer in transaction mode',
  (db) => {
    /** A knex instance, and the SQL and statement names that its connections are given. */
    function spied(connect) {
      const sent = [];
      const afterCreate = (connection, done) => {
        const query = connection.query.bind(connection);
        connection.query = (config, ...rest) => {
          sent.push({ name: config.name, text: config.text ?? config });
          return query(config, ...rest);
        };
        done(null, connection);
      };
      return { knex: connect({ pool: { min: 0, max: 6, afterCreate } }), sent };
    }

    it('every kind of call succeeds with no option, and leaves nothing in a session', async () => {
      const { knex, sent } = spied(db.connectThroughPgBouncer);
      const charge = defineEffect({ name: 'charge', run: () => {}, onSuccess: 'pay' });
      const bills = defineLifecycle({
        name: 'bills',
        object: Bill,
        initial: 'new',
        states: ['new', 'sent', 'paid'],
        transitions: {
          send: { from: 'new', to: 'sent', guard: () => true, effects: [charge] },
          pay: { from: 'sent', to: 'paid' },
        },
      });
      const engine = await db.engine([Request], { knex, lifecycles: [bills], triggers: true });
      const worker = engine.worker({ sweepEveryMs: 20 });
      await worker.start();
      const ways = [
        (work) => work({}),
        (work) => engine.transaction(() => work({})),
        (work) => knex.transaction((trx) => work({ trx })),
      ];
      const useEverything = async (i, ctx) => {
        const { id } = await engine.insert('bill', {}, ctx);
        await engine.lifecycles.fire('bills', id, 'send', ctx);
        await engine
          .guard(ctx)('request')
          .insert({ title: `guarded ${i}` });
      };
      try {
        await Promise.all([
          ...range(45).map((i) => ways[i % 3]((ctx) => useEverything(i, ctx))),
          engine.imports.run('request', { rows: range(5).map((i) => ({ title: `imported ${i}` })) }),
        ]);
        await until(async () => (await db.knex('bill').where({ status: 'paid' })).length === 45);
      } finally {
        await worker.stop();
      }
      expect([await db.count('request'), db.logged]).to.eql([50, []]);
      const staysInSession = /^listen|^set (?!local)|pg_advisory_lock/i;
      expect(sent.filter(({ name, text }) => name || staysInSession.test(text))).to.eql([]);
    });

    it('a worker finds the runs of another engine by polling', async () => {
      const seen = [];
      const run = ({ record }) => seen.push(record.title);
      const effects = [defineEffect({ name: 'e', on: { object: 'request' }, run })];
      const direct = await db.engine([Request], { effects });
      const pooled = await db.engine([Request], { effects, knex: db.connectThroughPgBouncer() });
      const worker = pooled.worker({ sweepEveryMs: 20 });
      await worker.start();
      await direct.insert('request', { title: 'a' });
      await until(() => seen.length > 0).finally(() => worker.stop());
      expect(seen).to.eql(['a']);
    });

    for (const [route, preparedStatements, expected] of [
      ['connect', undefined, { isNamed: true, questions: 1 }],
      ['connect', false, { isNamed: false, questions: 0 }],
      ['connectThroughPgBouncer', undefined, { isNamed: false, questions: 1 }],
      ['connectThroughPgBouncer', true, { isNamed: true, questions: 0 }],
    ]) {
      const outcome = expected.isNamed ? 'are named' : 'are not named';
      it(`statements ${outcome} after ${route}, with preparedStatements ${preparedStatements}`, async () => {
        const { knex, sent } = spied(db[route]);
        const engine = await db.engine([Request], { knex, preparedStatements });
        await knex.transaction(async (trx) => {
          for (const title of ['a', 'b']) await engine.insert('request', { title }, { trx });
        });
        expect({
          isNamed: sent.some(({ name }) => name),
          questions: sent.filter(({ text }) => text.includes('pg_backend_pid')).length,
        }).to.eql(expected);
      });
    }
  },
  ({ dialect }) => dialect === 'postgres' && Boolean(process.env.WRITEGATE_TEST_PGBOUNCER),
);
