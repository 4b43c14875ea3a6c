import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import mysql from 'mysql2';
import pg from 'pg';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { failure, pick } from '../support/outcomes.js';

const ONE_CONNECTION = { pool: { min: 0, max: 1 } };

/** An engine on `knex` with the requests a and b, and another transaction that has locked a. */
async function setUp(db, knex) {
  const engine = await db.engine([Request], { knex });
  const [{ id }, other] = await engine.insertMany('request', [
    { title: 'a', amount: 1, status: 'draft' },
    { title: 'b', amount: 1, status: 'draft' },
  ]);
  const guarded = engine.guard();
  await guarded('request').where({ id }).update({ amount: 1 });
  const blocker = await db.knex.transaction();
  await blocker('request').where({ id }).update({ amount: 1 });
  return {
    engine,
    guarded,
    blocker,
    blocked: (k, cancel) => k('request').where({ id }).update({ amount: 2 }).timeout(100, { cancel }),
    free: (k) => k('request').where({ id: other.id }).update({ amount: 3 }),
    /** It takes the lock too, so it comes after any write that is waiting for it. */
    async amounts() {
      await db.knex('request').increment('amount', 0);
      return (await db.knex('request').orderBy('title').pluck('amount')).map(Number);
    },
  };
}

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onEachDatabase(`A guarded write with a timeout, on ${version}`, (db) => {
    it('is stored if it is in time', async () => {
      const { guarded, blocker, free, amounts } = await setUp(db, db.connect({}, factory));
      await blocker.commit();
      expect([await free(guarded).timeout(30_000), await amounts()]).to.eql([1, [1, 3]]);
    });

    if (db.dialect === 'sqlite') {
      it('stops waiting for the write lock, and stores nothing', async () => {
        const { guarded, blocker, blocked, free, amounts } = await setUp(db, db.connect({}, factory));
        expect(await failure(blocked(guarded)).finally(blocker.commit)).to.be.instanceOf(
          factory.KnexTimeoutError,
        );
        await free(guarded);
        expect(await amounts()).to.eql([1, 3]);
      });
      return;
    }

    for (const cancel of [false, true]) {
      describe(cancel ? 'that cancels' : 'that does not cancel', () => {
        it("fails with knex's own error, frees its place in the pool, and is never stored", async () => {
          const { guarded, blocker, blocked, free, amounts } = await setUp(
            db,
            db.connect(ONE_CONNECTION, factory),
          );
          const facts = (error) => [error.constructor, pick(error, 'message', 'sql', 'timeout')];
          const expected = await failure(blocked(db.connect({}, factory), true));
          const error = await failure(blocked(guarded, cancel));
          await free(guarded).finally(blocker.commit);
          expect([facts(error), error.bindings]).to.eql([facts(expected), expected.bindings]);
          expect(await amounts()).to.eql([1, 3]);
        });

        for (const owner of ['knex', 'the engine']) {
          it(`leaves the rest of a transaction of ${owner} to commit`, async () => {
            const { engine, guarded, blocker, blocked, free, amounts } = await setUp(
              db,
              db.connect({}, factory),
            );
            await (owner === 'knex' ? guarded : engine).transaction(async (trx) => {
              expect(await failure(blocked(trx, cancel))).to.be.instanceOf(factory.KnexTimeoutError);
              if (!cancel) await blocker.commit();
              await free(trx);
            });
            if (cancel) await blocker.commit();
            expect(await amounts()).to.eql([1, 3]);
          });
        }

        it("is taken back if it is its engine's first write, and the table has to be looked up", async () => {
          const knex = db.connect({}, factory);
          const { blocker, blocked, free, amounts } = await setUp(db, knex);
          const fresh = createEngine({ knex, objects: [Request] });
          await fresh.guard().transaction(async (trx) => {
            expect(await failure(blocked(trx, cancel))).to.be.instanceOf(factory.KnexTimeoutError);
            await blocker.commit();
            await free(trx);
          });
          expect(await amounts()).to.eql([1, 3]);
        });

        it('times out while it waits for an earlier write of its transaction, and spares that one', async () => {
          const { guarded, blocker, blocked, free, amounts } = await setUp(db, db.connect({}, factory));
          await guarded.transaction(async (trx) => {
            const earlier = blocked(trx).timeout(30_000).then();
            const error = await failure(free(trx).timeout(50, { cancel })).finally(blocker.commit);
            expect([error.name, await earlier]).to.eql(['KnexTimeoutError', 1]);
          });
          expect(await amounts()).to.eql([2, 1]);
        });
      });
    }
  });
}

onEachDatabase(
  'A timeout',
  (db) => {
    it("cancels by way of a connectionPool's settings", async () => {
      const connectionPool =
        db.dialect === 'postgres'
          ? new pg.Pool({ connectionString: db.url, max: 1 })
          : mysql.createPool({ uri: db.url, connectionLimit: 1 }).promise();
      const { guarded, blocker, blocked, free, amounts } = await setUp(
        db,
        db.connect({ connection: undefined, connectionPool }),
      );
      try {
        await guarded.transaction(async (trx) => {
          expect((await failure(blocked(trx, true))).name).to.equal('KnexTimeoutError');
          await free(trx);
        });
      } finally {
        await blocker.commit();
        await connectionPool.end();
      }
      expect(await amounts()).to.eql([1, 3]);
    });

    it("fails the engine's transaction although the lock is still held", async () => {
      const { engine, guarded, blocker, blocked, free, amounts } = await setUp(
        db,
        db.connect(ONE_CONNECTION),
      );
      const error = await failure(engine.transaction((trx) => blocked(trx, false)));
      await free(guarded).finally(blocker.commit);
      expect([error.name, await amounts()]).to.eql(['KnexTimeoutError', [1, 3]]);
    });

    if (db.dialect === 'postgres') {
      it('does not cut a COMMIT short, whose outcome could not be known', async () => {
        const engine = await db.engine([Request]);
        await db.knex.raw(`
          create function linger() returns trigger language plpgsql as $$ begin perform pg_sleep(1); return null; end $$;
          create constraint trigger linger after insert on request initially deferred for each row execute function linger()`);
        await engine.guard()('request').insert({ title: 'a' }).timeout(900);
        expect(await db.count('request')).to.equal(1);
      });
    }

    it('says so if it could not cancel, and still stores nothing', async () => {
      let isRefusing = false;
      const afterCreate = (connection, done) => {
        if (isRefusing) connection.end(() => done(new Error('Too many connections.')));
        else done(null, connection);
      };
      const { guarded, blocker, blocked, amounts } = await setUp(db, db.connect({ pool: { afterCreate } }));
      isRefusing = true;
      const { message } = await failure(blocked(guarded, true)).finally(blocker.commit);
      expect(message).to.equal('After query timeout of 100ms exceeded, cancelling of query failed.');
      expect(await amounts()).to.eql([1, 1]);
    });

    it('covers the locks that are taken for a cascade into a registered table', async () => {
      await db.knex.schema.createTable('owner', (table) => table.integer('id').primary());
      await db.knex.schema.createTable('pet', (table) => {
        table.string('id', 40).primary();
        table.integer('owner_id').references('owner.id').onDelete('set null');
      });
      await db.knex('owner').insert({ id: 1 });
      await db.knex('pet').insert({ id: 'a', owner_id: 1 });
      const fields = { owner_id: Field.number() };
      const engine = await db.engine([ObjectSchema.create({ name: 'pet', systemFields: false, fields })]);
      const blocker = await db.knex.transaction();
      await blocker('owner').forUpdate();
      const error = await failure(engine.guard()('owner').del().timeout(500)).finally(blocker.commit);
      expect([error.name, await db.knex('owner').forUpdate()]).to.eql(['KnexTimeoutError', [{ id: 1 }]]);
    });
  },
  ({ dialect }) => dialect !== 'sqlite',
);

onOwnServers(
  'A guarded write that times out behind PgBouncer',
  (db) => {
    it('is never stored, though it cannot be cancelled', async () => {
      const { guarded, blocker, blocked, free, amounts } = await setUp(
        db,
        db.connectThroughPgBouncer(ONE_CONNECTION),
      );
      const error = await failure(blocked(guarded, true));
      await free(guarded).finally(blocker.commit);
      expect([error.name, await amounts()]).to.eql(['KnexTimeoutError', [1, 3]]);
    });
  },
  ({ dialect }) => dialect === 'postgres' && Boolean(process.env.WRITEGATE_TEST_PGBOUNCER),
);
