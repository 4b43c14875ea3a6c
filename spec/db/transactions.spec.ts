import { expect } from 'chai';
import knex from 'knex';
import knex2 from 'knex2';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request } from '../support/objects.js';
import { codeOf, failure, gate, pathOf, range, refusal } from '../support/outcomes.js';

const settled = (work) =>
  Promise.resolve(work).then(
    () => 'ok',
    (error) => error.code ?? error.message,
  );

const Job = ObjectSchema.create({
  name: 'job',
  fields: { note: Field.text(), status: Field.select(['on', 'off']) },
});
const jobs = (stop, more) =>
  defineLifecycle({
    name: 'jobs',
    object: Job,
    initial: 'on',
    states: ['on', 'off'],
    transitions: { stop: { from: 'on', to: 'off', ...stop } },
    ...more,
  });

for (const [version, factory] of Object.entries({ 'knex 3': knex, 'knex 2': knex2 })) {
  onEachDatabase(`With ${version}, a transaction that ends beside a write`, (db) => {
    async function setUp() {
      const plain = db.connect({}, factory);
      const engine = await db.engine([Request], { knex: plain, triggers: true });
      await plain.schema.createTable('note', (table) => table.string('text'));
      /** Lets some statements of a write go by, whether or not the driver is synchronous. */
      const dawdle = async (steps) => {
        for (let i = 0; i < steps; i++) {
          if (db.name === 'better-sqlite3') await range(7).reduce((wait) => wait.then(), Promise.resolve());
          else await db.knex.raw('select 1');
        }
      };
      return { plain, engine, guarded: engine.guard(), dawdle };
    }

    const WAYS = {
      guarded: ({ guarded }, work) => guarded.transaction(work),
      "the user's own": ({ plain }, work) => plain.transaction(work),
      "the engine's": ({ engine }, work) => engine.transaction(work),
      'one around an open savepoint': ({ plain }, work) =>
        plain.transaction(async (outer) => work(await outer.transaction())),
      'one committed by raw SQL': ({ plain }, work) =>
        settled(plain.transaction((trx) => work(trx).then(() => trx.raw('commit')))),
    };

    for (const [name, transaction] of Object.entries(WAYS)) {
      it(`stores all of it or none, if it is ${name}`, async () => {
        const setup = await setUp();
        const { engine, guarded, plain, dawdle } = setup;
        const outcomes = new Set();
        for (const steps of range(14)) {
          for (const to of ['pending', 'approved']) {
            const { id } = await engine.insert('request', { status: 'draft' });
            let outcome;
            await transaction(setup, async (trx) => {
              const status = plain.raw('lower(?)', [to]);
              outcome = settled(guarded('request').transacting(trx).where({ id }).update({ status }));
              await dawdle(steps);
            });
            const moved = (await outcome) === 'ok';
            outcomes.add(`${to} ${await outcome}`);
            expect([(await engine.get('request', id)).status, await pathOf(engine, 'request', id)]).to.eql(
              moved ? ['pending', ['>draft', 'draft>pending']] : ['draft', ['>draft']],
            );
          }
        }
        expect([...outcomes]).to.include.members(['pending ok', 'approved VALIDATION_FAILED']);
        expect(await db.count('writegate_marks')).to.equal(0);
      });
    }

    it("keeps the user's own statements out of a refused write's savepoint and trigger bypass", async () => {
      const { engine, guarded, plain, dawdle } = await setUp();
      const { id } = await engine.insert('request', { status: 'draft' });
      for (const steps of range(14)) {
        await plain.transaction(async (trx) => {
          const status = plain.raw("'approved'");
          const refused = codeOf(guarded('request').transacting(trx).where({ id }).update({ status }));
          await dawdle(steps);
          await trx('note').insert({ text: 'kept' });
          await refused;
          const exempt = engine.insert('request', { status: 'approved' }, { ...EXEMPT, trx });
          await dawdle(steps);
          const illegal = trx.transaction((inner) => inner('request').where({ id }).update({ status }));
          expect((await failure(illegal)).message).to.include('writegate: ');
          await exempt;
        });
      }
      expect([await db.count('note'), await db.count('request')]).to.eql([14, 15]);
    });

    it("waits for a transition's callbacks, whose writes commit with it", async () => {
      const { plain } = await setUp();
      const entered = gate();
      const resumed = gate();
      async function set({ trx }) {
        entered.open();
        await resumed;
        await trx('note').insert({ text: 'from the callback' });
      }
      const engine = await db.engine([Job], { knex: plain, lifecycles: [jobs({ set })] });
      const { id } = await engine.insert('job', {});
      const trx = await plain.transaction();
      const firing = engine.lifecycles.fire('jobs', id, 'stop', { trx });
      await entered;
      const committing = trx.commit();
      resumed.open();
      await Promise.all([firing, committing]);
      expect([await pathOf(engine, 'job', id), await db.count('note')]).to.eql([['>on', 'on>off'], 1]);
    });

    it('is not held up by a savepoint that was opened by hand and left open', async () => {
      const { engine, guarded, plain } = await setUp();
      const leaveOpen = async (instance) =>
        (await instance.transaction())('request').insert({ status: 'draft' });
      await engine.transaction(() => leaveOpen(guarded));
      await plain.transaction((trx) => leaveOpen(engine.guard({ trx })));
      await engine.insert('request', { status: 'draft' });
      expect([await db.count('request'), await db.count('writegate_history')]).to.eql([3, 3]);
    });
  });
}

onEachDatabase('A call that comes after a rollback', (db) => {
  it('is TRANSACTION_CLOSED, though it names no trx', async () => {
    const engine = await db.engine([Request]);
    const guarded = engine.guard();
    await db.knex.schema.createTable('note', (table) => table.string('text'));
    const calls = [
      () => engine.insert('request', {}),
      () => guarded('request').insert({}),
      () => guarded('note').insert({ text: 'late' }),
      () => guarded.raw("insert into note values ('late')"),
      () => guarded.transaction((trx) => trx('request').insert({})),
      () => engine.transaction(() => engine.insert('request', {})),
      () => engine.seed([{ object: 'request', records: [{ title: 'late' }] }]),
      () => engine.imports.run('request', { rows: [{}] }),
    ];
    const failing = (work) => () => {
      work();
      throw new Error('no');
    };
    const transactions = [
      (work) => engine.transaction(failing(work)),
      (work) => engine.transaction(() => engine.transaction(work).then(failing(() => {}))),
      (work) => db.knex.transaction((trx) => engine.transaction(work, { trx }).then(failing(() => {}))),
    ];
    for (const transaction of transactions) {
      const resumed = gate();
      let late;
      await failure(transaction(() => void (late = calls.map((call) => settled(resumed.then(call))))));
      resumed.open();
      expect(await Promise.all(late)).to.eql(calls.map(() => 'TRANSACTION_CLOSED'));
    }
    expect([await db.count('request'), await db.count('note')]).to.eql([0, 0]);
  });

  it("is TRANSACTION_CLOSED when the user's own SQL has ended the transaction", async () => {
    const engine = await db.engine([Request]);
    for (const hasWritten of [false, true]) {
      const trx = await db.knex.transaction();
      trx.executionPromise.catch(() => {});
      if (hasWritten) await engine.insert('request', {}, { trx });
      await trx.raw('rollback');
      expect(await codeOf(engine.insert('request', {}, { trx }))).to.equal('TRANSACTION_CLOSED');
      await trx.rollback();
    }
    expect(await db.count('request')).to.equal(0);
  });
});

onEachDatabase(
  "After a deadlock in the user's own statement",
  (db) => {
    it('nothing that follows commits by itself', async () => {
      const engine = await db.engine([Request]);
      await db.knex.raw('create table counter (id integer primary key, n integer)');
      await db.knex('counter').insert([{ id: 0 }, { id: 1 }]);
      for (const transaction of [engine.transaction, (work) => db.knex.transaction(work)]) {
        await db.knex('request').del();
        const holding = [gate(), gate()];
        const crossing = (side) =>
          transaction(async (trx) => {
            await trx('counter').where({ id: side }).update({ n: side });
            holding[side].open();
            await holding[1 - side];
            await settled(
              trx('counter')
                .where({ id: 1 - side })
                .update({ n: side }),
            );
            await engine.insert('request', {}, { trx });
          });
        const outcomes = await Promise.all([0, 1].map((side) => settled(crossing(side))));
        expect([outcomes.filter((one) => one === 'ok').length, await db.count('request')]).to.eql([1, 1]);
      }
    });
  },
  ({ dialect }) => dialect !== 'sqlite',
);

onEachDatabase('engine.transaction', (db) => {
  it('can be ended by hand, as in knex', async () => {
    const engine = await db.engine([Request]);
    const ending = (end) =>
      engine.transaction(async (trx) => {
        await engine.insert('request', {});
        await end(trx);
      });
    expect([
      await ending((trx) => trx.rollback()),
      (await failure(ending((trx) => trx.rollback(new Error('mine'))))).message,
      await db.count('request'),
      await ending((trx) => trx.commit('done')),
      await db.count('request'),
    ]).to.eql([undefined, 'mine', 0, 'done', 1]);
  });

  it('succeeds only if it has committed', async () => {
    const engine = await db.engine([Request]);
    const outcome = await settled(
      engine.transaction(async (trx) => {
        await engine.insert('request', {});
        await failure(trx.raw('select * from nothing_like_it'));
      }),
    );
    expect([outcome, await db.count('request')]).to.eql(
      db.dialect === 'postgres' ? ['DATABASE_ERROR', 0] : ['ok', 1],
    );
  });
});

onEachDatabase("A transition's callback", (db) => {
  it('cannot end the write halfway', async () => {
    let end;
    const set = async ({ trx }) => {
      await trx('job').insert({});
      await end(trx);
    };
    const engine = await db.engine([Job], { lifecycles: [jobs({ set })] });
    const { id } = await engine.insert('job', {});
    const codes = [];
    for (end of [(trx) => trx.commit(), (trx) => trx.rollback(), (trx) => trx.raw('rollback')]) {
      codes.push(await codeOf(engine.lifecycles.fire('jobs', id, 'stop')));
    }
    expect([codes, await db.count('job'), await pathOf(engine, 'job', id)]).to.eql([
      ['INVALID_INPUT', 'TRANSACTION_CLOSED', 'TRANSACTION_CLOSED'],
      1,
      ['>on'],
    ]);
  });
});

onEachDatabase('After another connection has altered its table, a write with callbacks', (db) => {
  /** `values` is what `set` gives. Each kind of write has been made once, on the pool's one connection. */
  async function setUp(fields, more) {
    const state = { calls: [], values: {} };
    const noting = (name, answer) => () => {
      state.calls.push(name);
      return answer?.();
    };
    const object = { name: 'job', fields: { status: Field.select(['on', 'off']), ...fields }, ...more };
    const stop = { guard: noting('guard'), set: noting('set', () => state.values) };
    const lifecycles = [jobs(stop, { object, create: { validate: noting('validate') } })];
    const engine = await db.engine([], { lifecycles, knex: db.connect({ pool: { min: 1, max: 1 } }) });
    const [warm, { id }] = await engine.insertMany('job', [{}, {}]);
    await engine.insert('job', {});
    await engine.lifecycles.fire('jobs', warm.id, 'stop');
    state.calls.length = 0;
    const WRITES = {
      fire: async (values) => {
        state.values = values;
        return (await engine.lifecycles.fire('jobs', id, 'stop')).record;
      },
      insert: (values) => engine.insert('job', values),
    };
    return { engine, calls: state.calls, WRITES };
  }

  const retype = (type) =>
    db.knex
      .raw(`alter table job drop column amount`)
      .then(() => db.knex.raw(`alter table job add amount ${type}`));

  it('moves a record whose other columns have been retyped, asking its guard once', async () => {
    let calls = 0;
    const guard = () => ++calls > 0;
    const engine = await db.engine([Job], {
      lifecycles: [jobs({ guard })],
      knex: db.connect({ pool: { min: 1, max: 1 } }),
    });
    const [warm, { id }] = await engine.insertMany('job', [{}, {}]);
    await engine.lifecycles.fire('jobs', warm.id, 'stop');
    await db.knex.schema.alterTable('job', (table) => table.string('note', 100).alter());
    const { record } = await engine.lifecycles.fire('jobs', id, 'stop');
    expect([record.status, calls]).to.eql(['off', 2]);
  });

  for (const [write, callbacks] of Object.entries({ fire: ['guard', 'set'], insert: ['validate'] })) {
    describe(`such as ${write}`, () => {
      it('stores its value in a retyped column at the first try', async () => {
        const { engine, calls, WRITES } = await setUp({ amount: Field.datetime() });
        await retype('bigint');
        const amount = '2030-01-15T12:00:00.000Z';
        const { id } = await WRITES[write]({ amount });
        const stored = await db.knex('job').where({ id }).first('amount');
        expect([calls, Number(stored.amount), (await engine.get('job', id)).amount]).to.eql([
          callbacks,
          Date.parse(amount),
          amount,
        ]);
      });

      it('writes a column that has been added', async () => {
        const { calls, WRITES } = await setUp({}, { additionalFields: true });
        await db.knex.raw('alter table job add extra text');
        expect([(await WRITES[write]({ extra: 'x' })).extra, calls]).to.eql(['x', callbacks]);
      });

      it('does not read an undeclared column that has been dropped', async () => {
        await db.knex.raw('create table job (id varchar(40) primary key, extra integer default 1)');
        const { calls, WRITES } = await setUp({}, { additionalFields: true });
        await db.knex.raw('alter table job drop column extra');
        expect([(await WRITES[write]({})).extra, calls]).to.eql([undefined, callbacks]);
      });

      it('still refuses a column that is not there', async () => {
        const { WRITES } = await setUp({}, { additionalFields: true });
        expect(await refusal(WRITES[write]({ extra: 'x' }))).to.eql(['extra:unknown_field']);
      });
    });
  }
});
