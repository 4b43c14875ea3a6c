import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request, request } from '../support/objects.js';
import { codeOf, failure, gate, pathOf, range, until } from '../support/outcomes.js';

const isServer = ({ dialect }) => dialect !== 'sqlite';

function noConnectionLeaks(db) {
  afterEach(() => until(() => db.knex.client.pool.numUsed() === 0, 5000));
}

onEachDatabase('Under faults, a write', (db) => {
  noConnectionLeaks(db);

  it('fails with a typed error while the pool is exhausted, and works after', async () => {
    db.knex = db.connect({ pool: { min: 0, max: 1 }, acquireConnectionTimeout: 500 });
    const engine = await db.engine([Request]);
    const holder = await db.knex.transaction();
    for (const call of [
      () => engine.insert('request', {}),
      () => engine.guard()('request').insert({}),
      () => engine.transaction(() => {}),
    ]) {
      expect(await failure(call))
        .to.include({ code: 'DATABASE_UNAVAILABLE' })
        .and.have.property('message')
        .that.includes('pool');
    }
    await holder.commit();
    await engine.insert('request', {});
    expect(await db.count('request')).to.equal(1);
  });

  it('stands when the logger and onWarning throw or reject', async () => {
    const object = request({
      validations: [{ type: 'script', name: 'r', severity: 'warning', condition: 'true' }],
    });
    let calls = 0;
    for (const observer of [() => expect.fail(String(++calls)), async () => expect.fail(String(++calls))]) {
      await (
        await db.engine([object], { logger: { warn: observer } })
      ).insert('request', {}, { onWarning: observer });
    }
    expect([calls, await db.count('request')]).to.eql([4, 2]);
  });

  for (const preparedStatements of [true, false]) {
    it(`goes on after its table is altered, with preparedStatements ${preparedStatements}`, async () => {
      const engine = await db.engine([request({ additionalFields: true })], { preparedStatements });
      const cycle = async (ctx) => {
        const { id } = await engine.insert('request', { status: 'draft', amount: 1.5 }, ctx);
        expect((await engine.update('request', id, { status: 'pending', amount: 2.5 }, ctx)).amount).to.equal(
          2.5,
        );
      };
      const retype = (type) =>
        ({
          postgres: `alter column amount type ${type}`,
          mysql: `modify amount ${type}`,
          sqlite: `add column "as ${type}" text`,
        })[db.dialect];
      for (const change of [
        'add column extra integer',
        retype('decimal(9,2)'),
        'drop column extra',
        retype('double precision'),
      ]) {
        await db.knex.raw(`alter table request ${change}`);
        if (change.includes('extra')) await cycle();
        else await db.knex.transaction((trx) => cycle({ trx }));
        await cycle();
      }
      expect([await db.count('request'), await db.count('writegate_history')]).to.eql([8, 16]);
    });
  }

  it('ends whole or not at all when two batches take rows in opposite orders', async () => {
    const engine = await db.engine([Request]);
    const rows = range(2500).map((i) => ({ title: String(i) }));
    await engine.insertMany('request', rows);
    await Promise.all(
      [rows, rows.toReversed()].map((some, amount) =>
        engine.upsert(
          'request',
          some.map((row) => ({ ...row, amount })),
          { on: ['title'] },
        ),
      ),
    );
    expect((await engine.countBy('request', 'amount')).map(({ count }) => count)).to.eql([2500]);
  });
});

onEachDatabase(
  'On a server, a write',
  (db) => {
    noConnectionLeaks(db);
    const others = {
      postgres:
        'select pid as id from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()',
      mysql: 'select id from information_schema.processlist where db = database() and id <> connection_id()',
    };
    /** Ends every other connection to the spec's own database. */
    async function killOthers(trx) {
      const found = await trx.raw(others[db.dialect]);
      for (const { id, ID = id } of found.rows ?? found[0])
        await trx
          .raw(db.dialect === 'mysql' ? 'kill ?' : 'select pg_terminate_backend(?)', [ID])
          .catch(() => {});
    }

    /** Ends them once one waits for a lock. On MySQL, it is known by a pattern for its statement. */
    async function killWhenBlocked(trx, statement) {
      const blocked =
        db.dialect === 'mysql'
          ? `information_schema.processlist where db = database() and info like '${statement}'`
          : 'pg_locks where not granted';
      await until(async () => (await trx.select(trx.raw(`1 from ${blocked}`))).length > 0);
      await killOthers(trx);
    }

    it('leaves nothing when its connection is killed between the row and its history', async () => {
      const engine = await db.engine([Request]);
      const records = await engine.insertMany('request', [
        { status: 'draft', amount: 1 },
        { status: 'draft', amount: 1 },
      ]);
      const killer = db.connect({ pool: { min: 1, max: 1 } });
      for (const write of [(work) => work(), (work) => engine.transaction(work)]) {
        const trx = await killer.transaction();
        await trx.raw(
          db.dialect === 'mysql'
            ? 'select * from writegate_history for update'
            : 'lock table writegate_history',
        );
        const failing = failure(
          write(() => engine.updateMany('request', { amount: 1 }, { status: 'pending' })),
        );
        await killWhenBlocked(trx, 'insert into writegate_history%');
        expect((await failing).code).to.equal('DATABASE_UNAVAILABLE');
        await trx.commit();
        await until(() => engine.list('request').catch(() => false));
        expect([await engine.list('request'), await db.count('writegate_history')]).to.eql([records, 2]);
      }
    });

    it('fails, and does not hang, when its connection is killed while it locks the rows of a filter', async () => {
      const engine = await db.engine([Request]);
      await engine.insertMany('request', [{ amount: 1 }, { amount: 1 }]);
      const trx = await db.connect({ pool: { min: 1, max: 1 } }).transaction();
      await trx('request').forUpdate();
      const failing = failure(engine.guard()('request').where({ amount: 1 }).del());
      await killWhenBlocked(trx, 'select `id`%for update');
      expect((await failing).code).to.equal('DATABASE_UNAVAILABLE');
      await trx.commit();
      await until(() => engine.list('request').catch(() => false));
      expect(await db.count('request')).to.equal(2);
    });

    it('in an import whose connections are killed leaves a job that is true and can be undone', async () => {
      const engine = await db.engine([Request]);
      const killer = db.connect({ pool: { min: 1, max: 1 } });
      const permit = async (_, { amount }) => amount !== 2500 || killOthers(killer).then(() => true);
      const error = await failure(
        engine.imports.run('request', { rows: range(5000).map((amount) => ({ amount })), permit }),
      );
      expect([error.code, error.message]).to.satisfy(
        ([code, message]) => code === 'DATABASE_UNAVAILABLE' && message.includes('2000 rows were written'),
      );
      await until(() => engine.list('request').catch(() => false));
      expect([await db.count('request'), (await engine.imports.undo(error.details.jobId)).deleted]).to.eql([
        2000, 2000,
      ]);
    });

    it("is a CONFLICT in one of two of the caller's transactions that deadlock, which then commits nothing by halves", async () => {
      const engine = await db.engine([Request]);
      const ids = (
        await engine.insertMany('request', [{ status: 'pending' }, { status: 'pending' }], EXEMPT)
      ).map(({ id }) => id);
      const holding = [gate(), gate()];
      const crossing = (side) =>
        engine.transaction(async () => {
          await engine.update('request', ids[side], { amount: side });
          holding[side].open();
          await holding[1 - side];
          await engine.update('request', ids[1 - side], { amount: side });
        });
      const results = await Promise.allSettled([0, 1].map(crossing));
      expect(results.map(({ reason }) => reason?.code ?? 'ok').sort()).to.eql(['CONFLICT', 'ok']);
      expect(await engine.countBy('request', 'amount')).to.eql([
        { value: String(results.findIndex(({ reason }) => !reason)), count: 2 },
      ]);
    });
  },
  isServer,
);

onEachDatabase(
  'In a full SQLite file, a write',
  (db) => {
    noConnectionLeaks(db);

    it('fails whole, and so does a transaction that carries on regardless', async () => {
      const objects = [request({ fields: { notes: Field.text() } })];
      await db.engine(objects);
      const engine = createEngine({ knex: db.knex, objects });
      const { id } = await engine.insert('request', { status: 'draft' });
      const [{ page_count: pages }] = await db.knex.raw('pragma page_count');
      await db.knex.raw(`pragma max_page_count = ${pages + 20}`);
      const tooMuch = () =>
        engine.insertMany(
          'request',
          range(400).map(() => ({ status: 'draft', notes: 'x'.repeat(500) })),
        );
      expect(await codeOf(tooMuch)).to.equal('DATABASE_FULL');
      const carryOn = async () => {
        await engine.update('request', id, { amount: 1 });
        await failure(engine.update('request', id, { notes: 'x'.repeat(1e6) }));
        await engine.update('request', id, { status: 'pending' });
      };
      const outcome = await engine.transaction(carryOn).then(
        () => 'committed',
        ({ code }) => code,
      );
      const expected = { committed: [1, ['>draft', 'draft>pending']], DATABASE_FULL: [null, ['>draft']] }[
        outcome
      ];
      expect([(await engine.get('request', id)).amount, await pathOf(engine, 'request', id)], outcome).to.eql(
        expected,
      );
      expect(await db.count('request')).to.equal(1);
    });
  },
  (database) => !isServer(database),
);
