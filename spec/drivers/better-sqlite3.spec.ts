import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { expect } from 'chai';
import { drizzle } from 'drizzle-orm/better-sqlite3';
import { createEngine, defineEffect, defineLifecycle, Field, SYSTEM_ACTOR } from 'writegate';
import { guardSqlite, kyselyDialect } from 'writegate/drivers';
import { onEachDatabase, tempPath } from '../support/databases.js';
import { addInvoice, invoice, line, script } from '../support/invoicing.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { createTables } from '../support/layers/index.js';
import { layers } from '../support/layers/on-better-sqlite3.js';
import { examplesOf, outputOf } from '../support/manual.js';
import {
  brokenRules,
  codeOf,
  failure,
  fakeClock,
  gate,
  pathOf,
  pick,
  range,
  refusal,
} from '../support/outcomes.js';

const card = ({ fields, validations = [], ...more } = {}) => ({
  name: 'card',
  systemFields: false,
  fields: { status: Field.text(), title: Field.text(), ...fields },
  validations: [invoice().validations[0], invoice().validations[3], ...validations],
  ...more,
});
const CARDS = "create table card (id integer primary key, status text default 'draft', title text unique)";
const noticed = defineEffect({ name: 'noticed', on: { object: 'card', events: ['update'] }, run() {} });
const move = (status, id = 1) => `update card set status = '${status}' where id = ${id}`;
const flowOf = (more) =>
  defineLifecycle({
    name: 'cards',
    object: 'card',
    initial: 'draft',
    states: ['draft', 'sent', 'paid'],
    transitions: { send: { from: 'draft', to: 'sent' }, pay: { from: 'sent', to: 'paid' } },
    ...more,
  });

onEachDatabase(
  'A guarded database',
  (db) => {
    let engine;
    let app;
    const closings = [];
    const connect = (options) => {
      const database = new Database(db.url, options);
      closings.push(() => database.close());
      return database;
    };
    async function open({ ddl = CARDS, objects = [card()], ...options } = {}) {
      connect().exec(ddl);
      engine = await db.engine(objects, options);
      app = guardSqlite(engine, connect());
    }
    async function openWithCard(options) {
      await open(options);
      app.exec("insert into card (id, title) values (1, 'a')");
    }
    async function openLayer(name) {
      const layer = await layers[name](db.url, engine);
      closings.push(() => layer.close());
      return layer;
    }
    const exec = (sql) => () => app.exec(sql);
    const writers = {
      'the driver': (sql, values = []) => app.prepare(sql).run(values),
      "knex's raw SQL": (sql, values = []) => engine.guard().raw(sql, values),
    };
    const statuses = () => db.knex('card').orderBy('id').pluck('status');
    afterEach(async () => {
      for (const close of closings.splice(0).reverse()) await close();
    });

    describe('and its methods', () => {
      const RETURNING = 'update card set status = ? where id = 1 returning status';
      const WAYS = {
        run: (status) => app.prepare(RETURNING).run(status).changes && status,
        get: (status) => app.prepare(RETURNING).pluck().get(status),
        all: (status) => app.prepare(RETURNING).raw().all([status])[0][0],
        iterate: (status) => [...app.prepare(RETURNING).iterate(status)][0].status,
        bind: (status) => app.prepare(RETURNING).bind(status).get().status,
        exec: (status) => app.exec(`; /* a; */ -- b;\n ${move(status)}`) === app && status,
        'a WITH': (status) => app.prepare(`with x as (select 1) ${RETURNING}`).get(status).status,
        "a statement's database": (status) =>
          app.prepare('select 1').database.prepare(RETURNING).get(status).status,
      };
      for (const [name, moveTo] of Object.entries(WAYS)) {
        it(`judge a write through ${name}`, async () => {
          await openWithCard();
          expect(await brokenRules(() => moveTo('paid'))).to.eql(['flow']);
          expect(moveTo('sent')).to.equal('sent');
          expect([await pathOf(engine, 'card', 1), app.inTransaction]).to.eql([
            ['>draft', 'draft>sent'],
            false,
          ]);
        });
      }

      it("judge each statement of a script by itself, and leave a trigger's whole", async () => {
        await openWithCard();
        app.exec(`create table log (text); create trigger logs after update on card begin
            insert into log values (case when 1 then '; end;' end); insert into log values (2); end;
          begin; ${move('sent')}; commit; begin; ${move('paid')}; rollback; -- the end`);
        expect(await brokenRules(exec(`${move('draft')}; ${move('paid')}; ${move('sent')}`))).to.eql([
          'flow',
        ]);
        expect([await pathOf(engine, 'card', 1), await db.count('log')]).to.eql([
          ['>draft', 'draft>sent', 'sent>draft'],
          4,
        ]);
      });

      it("give writes of one text that each have the driver's whole API, and settings of their own", async () => {
        await openWithCard();
        const sql = 'update card set title = ? returning id';
        const [plain, bound] = [app.prepare(sql), app.prepare(sql)];
        expect([bound.bind('b').pluck().get(), plain.get('c')]).to.eql([1, { id: 1 }]);
        expect(app.defaultSafeIntegers().prepare(sql).get('d')).to.eql({ id: 1n });
        const listNames = (statement) => {
          const names = [];
          for (const name in statement) names.push(name);
          return names;
        };
        expect(listNames(plain)).to.have.members(listNames(connect().prepare(sql)));
      });

      it('give the counters that they give with no guard', async () => {
        await open({ effects: [noticed] });
        const play = (database) =>
          [
            "insert into card (id, title) values (9007199254740991, 'a')",
            "insert into card (id, title) values (7, 'b'), (8, 'c'), (5, 'd')",
            "update card set status = 'sent' where id = 7",
            "update card set status = 'sent' where id = 6",
            'delete from card',
          ].map((sql) => [
            database.prepare(sql).safeIntegers().run(),
            database.prepare('select last_insert_rowid(), changes()').raw().get(),
          ]);
        expect(play(app)).to.eql(play(new Database(':memory:').exec(CARDS)));
      });

      it('leave nothing of a statement that the database fails, and give its error', async () => {
        await openWithCard();
        const clash = (way) => exec(`insert or ${way} into card (id, title) values (2, 'b'), (3, 'a')`);
        for (const way of ['abort', 'fail', 'rollback'])
          expect(await codeOf(clash(way))).to.equal('SQLITE_CONSTRAINT_UNIQUE');
        app.exec(`begin; ${move('sent')}`);
        await failure(clash('fail'));
        expect(app.inTransaction).to.equal(true);
        await failure(clash('rollback'));
        expect([app.inTransaction, await statuses(), await db.count('writegate_history')]).to.eql([
          false,
          ['draft'],
          1,
        ]);
      });

      it('roll back a write whose commit a deferred foreign key fails', async () => {
        await open({
          ddl: `${CARDS}; alter table card add above references card deferrable initially deferred`,
        });
        expect(await codeOf(exec('insert into card (above) values (9)'))).to.equal(
          'SQLITE_CONSTRAINT_FOREIGNKEY',
        );
        expect([app.inTransaction, await db.count('writegate_history')]).to.eql([false, 0]);
      });

      it('run what is not a write as they would', async () => {
        await openWithCard();
        app.exec('vacuum; analyze; pragma foreign_keys = off; pragma temp_store = memory; select 1');
        expect(app.prepare('explain query plan delete from card where id = 1').all()).to.have.length(1);
        expect([app.pragma('foreign_keys', { simple: true }), await brokenRules(exec(move('paid')))]).to.eql([
          0,
          ['flow'],
        ]);
        expect(
          [await failure(() => app.exec(1)), await failure(() => app.prepare(1))].map(({ name }) => name),
        ).to.eql(['TypeError', 'TypeError']);
      });

      it('refuse a statement from before the guard, but not a transaction function', async () => {
        await openWithCard();
        const late = connect();
        const early = late.prepare(move('sent'));
        const inTransaction = late.transaction((sql) => late.exec(sql));
        expect(guardSqlite(engine, guardSqlite(engine, late))).to.equal(late);
        expect(await codeOf(() => early.run())).to.equal('UNSUPPORTED_WRITE');
        expect(await brokenRules(() => inTransaction(move('paid')))).to.eql(['flow']);
        inTransaction(move('sent'));
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
      });
    });

    describe('in a transaction', () => {
      let dispatched;
      beforeEach(async () => {
        dispatched = [];
        const dispatch = async (runs) => dispatched.push(...runs.map(() => app.inTransaction));
        await openWithCard({ effects: [noticed], dispatcher: { dispatch } });
      });
      const regret = (sql) =>
        app.transaction(() => {
          app.exec(sql);
          throw new Error('No.');
        });

      for (const mode of ['default', 'deferred', 'immediate', 'exclusive']) {
        it(`announces only the runs that a ${mode} function commits`, async () => {
          await failure(regret(move('sent'))[mode]);
          const work = app.transaction(function (status) {
            app.exec(move(status));
            expect(regret(move('paid'))).to.throw('No.');
            expect(exec(move('lost'))).to.throw('cannot move');
            return this;
          });
          expect([work[mode].call(db, 'sent'), work[mode].database, work.default]).to.eql([db, app, work]);
          expect([await statuses(), await db.count('writegate_runs'), dispatched]).to.eql([
            ['sent'],
            1,
            [false],
          ]);
        });
      }

      it('follows savepoints, of which the first may be the transaction', async () => {
        app.exec(`savepoint a; ${move('sent')}; savepoint b; ${move('paid')}; rollback transaction to b`);
        expect(dispatched).to.eql([]);
        app.exec('release a');
        expect([await statuses(), dispatched]).to.eql([['sent'], [false]]);
      });

      it('gives a statement with no context that of the BEGIN', async () => {
        await engine.withContext({ actor: { id: 'ann' } }, exec('begin'));
        app.exec(move('sent'));
        await engine.withContext({ actor: { id: 'bob' } }, exec(move('draft')));
        app.exec(`commit; ${move('sent')}`);
        expect((await engine.history('card', 1)).map(({ actorId }) => actorId)).to.eql([
          null,
          'ann',
          'bob',
          null,
        ]);
      });

      it("says that Drizzle's cannot be joined", async () => {
        let joining;
        drizzle(app).transaction(
          (trx) => void (joining = engine.update('card', 1, { status: 'sent' }, { trx })),
        );
        expect((await failure(joining)).message).to.include('synchronous');
      });

      it("refuses a write of Kysely's in the middle of an engine call", async () => {
        const layer = await openLayer('Kysely');
        await layer.transaction(async (tx) => {
          const [started, mayEnd] = [gate(), gate()];
          const inner = engine.withContext({ trx: tx.client }, () =>
            engine.transaction(async () => {
              await tx.raw(move('sent'));
              started.open();
              await mayEnd;
            }),
          );
          await started;
          expect(await codeOf(tx.raw(move('paid')))).to.equal('UNSUPPORTED_WRITE');
          mayEnd.open();
          await inner;
        });
        expect([await statuses(), dispatched.length]).to.eql([['sent'], 1]);
      });

      it("has the knex guard's raw SQL judged in Kysely's", async () => {
        await engine.sync({ capture: true });
        await (
          await openLayer('Kysely')
        ).transaction(async (tx) => {
          const guarded = engine.guard({ trx: tx.client });
          expect(await brokenRules(guarded.raw(move('paid')))).to.eql(['flow']);
          await guarded.raw(move('sent'));
          expect(await brokenRules(tx.raw(move('lost')))).to.eql(['flow']);
        });
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
      });
    });

    describe('and REPLACE', () => {
      const REPLACE = "replace into card (id, title) values (2, 'a')";
      const isRecursive = () => app.pragma('recursive_triggers', { simple: true });

      for (const [name, ddl, sql] of [
        ['statement', CARDS, REPLACE],
        [
          'table',
          CARDS.replace('unique', 'unique on conflict replace'),
          REPLACE.replace('replace', 'insert'),
        ],
      ]) {
        it(`judge the row that a ${name} has deleted`, async () => {
          await openWithCard({ ddl });
          await db.knex('card').update({ status: 'paid' });
          const prepared = app.prepare(sql);
          expect(await brokenRules(() => prepared.run())).to.eql(['keep_paid']);
          expect(await brokenRules(exec('insert or replace into card (id) values (1)'))).to.eql(['flow']);
          await db.knex('card').update({ status: 'sent' });
          app.exec(sql);
          expect([await db.knex('card').pluck('id'), isRecursive()]).to.eql([[2], 0]);
        });
      }

      it("are refused where that would change the user's triggers", async () => {
        await openWithCard();
        app.exec(`create table log (id primary key); create table inbox (title);
          create trigger logs after delete on card begin replace into log values (old.id); end`);
        expect(await codeOf(exec(REPLACE))).to.equal('UNSUPPORTED_WRITE');
        app.exec("replace into log values (0); update card set title = replace(title, 'x', 'y')");
        app.exec(
          'create trigger takes after insert on inbox begin replace into card (title) values (new.title); end',
        );
        expect(await codeOf(exec("insert into inbox values ('a')"))).to.equal('UNSUPPORTED_WRITE');
        app.pragma('recursive_triggers = on');
        app.exec(REPLACE);
        expect([await db.knex('log').orderBy('id').pluck('id'), isRecursive()]).to.eql([[0, 1], 1]);
      });
    });

    describe('and the triggers that hold outside SQL', () => {
      for (const [writer, write] of Object.entries(writers)) {
        it(`leave the verdict to the rules, through ${writer}`, async () => {
          await openWithCard({ triggers: true, capture: true });
          expect(await brokenRules(async () => write(move('paid')))).to.eql(['flow']);
          await engine.withContext({ skipStateMachine: true }, () => write(move('paid')));
          await write("insert into card (id, status) values (7, 'draft'), (8, 'draft')");
          await write('update card set status = null where id = 8');
          expect([await statuses(), await db.count('writegate_marks')]).to.eql([['paid', 'draft', null], 0]);
          expect((await failure(db.knex.raw(move('paid', 7)))).message).to.include('cannot make that move');
        });
      }

      it('leave no mark and the same counters, where rows are stamped under triggers of the user', async () => {
        await open({
          ddl: `${CARDS}; create table log (n); create trigger logs after update on card begin insert into log values (1); end`,
          objects: [card({ systemFields: true })],
          triggers: true,
        });
        const given = app.prepare('insert into card (id) values (7), (8)').run();
        const counters = app
          .prepare('select changes() as changes, last_insert_rowid() as lastInsertRowid')
          .get();
        const expected = { changes: 2, lastInsertRowid: 8 };
        expect([given, counters, await db.count('writegate_marks')]).to.eql([expected, expected, 0]);
      });
    });

    describe('whose schema changes', () => {
      const REBUILD = `create table next (title text, id integer primary key, status text default 'draft');
        insert into next select title, id, status from card; drop table card; alter table next rename to card`;
      const CHANGES = {
        'a rebuild': REBUILD,
        'a column that comes and goes':
          'alter table card add extra; update card set extra = 1; alter table card drop extra',
        'a rebuild that is rolled back': `begin; ${REBUILD}; rollback`,
        'a rebuild that is rolled back to a savepoint': `begin; savepoint a; ${REBUILD}; rollback to a; commit`,
      };
      for (const [name, change] of Object.entries(CHANGES)) {
        it(`still judges after ${name}, on this connection or another`, async () => {
          await openWithCard({ objects: [card({ additionalFields: true })] });
          const moveTo = app.prepare('update card set status = ?');
          for (const [database, status] of [
            [app, 'sent'],
            [connect(), 'draft'],
          ]) {
            database.exec(change);
            expect(await brokenRules(() => moveTo.run('lost'))).to.eql(['flow']);
            moveTo.run(status);
          }
          expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent', 'sent>draft']);
        });
      }

      const writersAfterDrop = {
        'a new statement': () => app.prepare(move('sent')).run(),
        'a known text with settings of its own': () => app.prepare(move('sent')).safeIntegers(true).run(),
        'an engine call that joins': (layer) =>
          layer.transaction((tx) => engine.update('card', 1, { status: 'sent' }, { trx: tx.client })),
      };
      for (const [name, write] of Object.entries(writersAfterDrop)) {
        it(`takes ${name} after another connection has dropped a column`, async () => {
          await openWithCard({
            ddl: `${CARDS}; alter table card add extra`,
            objects: [card({ additionalFields: true })],
          });
          const layer = await openLayer('Kysely');
          if (name.includes('known')) app.prepare(move('sent'));
          connect().exec('alter table card drop extra');
          // A read makes a connection load the new schema.
          app.prepare('select * from card').all();
          await layer.raw('select * from card');
          await write(layer);
          expect(await brokenRules(exec(move('lost')))).to.eql(['flow']);
          expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
        });
      }

      it('judges once its triggers have been dropped', async () => {
        await openWithCard();
        for (const name of app
          .prepare("select name from temp.sqlite_master where type = 'trigger'")
          .pluck()
          .all())
          app.exec(`drop trigger if exists ${name}`);
        expect(await brokenRules(exec(move('paid')))).to.eql(['flow']);
      });

      it('refuses only the writes to a table that does not fit, until a sync', async () => {
        engine = createEngine({ knex: db.knex, objects: [card()] });
        app = guardSqlite(engine, connect());
        app.exec(
          'create table card (id integer primary key, status text); create table other (n); insert into other values (1)',
        );
        const insert = exec("insert into card (status) values ('draft')");
        expect(await codeOf(insert)).to.equal('COLUMN_MISSING');
        await engine.sync();
        insert();
        connect().exec('alter table card drop title');
        expect(await codeOf(insert)).to.equal('COLUMN_MISSING');
        expect(await db.count('card')).to.equal(1);
      });

      it('refuses a write for as long as a TEMP table has the name of its table', async () => {
        await openWithCard();
        app.exec('create temp table card as select * from main.card');
        expect(await codeOf(exec("update main.card set status = 'sent'"))).to.equal('UNSUPPORTED_WRITE');
        app.exec(`drop table temp.card; ${move('sent')}`);
      });

      it('refuses a DROP TABLE that would cascade to a registered table', async () => {
        await open({
          ddl: `create table box (id primary key); ${CARDS}; alter table card add box references box on delete cascade`,
        });
        app.exec('insert into box values (1); insert into card (box) values (1)');
        expect([await codeOf(exec('drop table box')), await db.count('card')]).to.eql([
          'UNSUPPORTED_WRITE',
          1,
        ]);
      });

      it('reads an attached copy of its own file but cannot write it, and leaves other files alone', async () => {
        await openWithCard();
        app.prepare('attach ? as twin').run(db.url);
        app.exec(
          `attach '${tempPath('.sqlite')}' as other; create table other.card as select * from twin.card`,
        );
        app.exec("update other.card set status = 'lost'");
        expect(await codeOf(exec("update twin.card set status = 'sent'"))).to.equal('UNSUPPORTED_WRITE');
        app.exec(`detach twin; detach other; ${move('sent')}`);
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
      });
    });

    describe('and its rows', () => {
      it('read just as the engine reads them, however many columns they have', async () => {
        const seen = [];
        const effect = defineEffect({
          name: 'seen',
          on: { object: 'note' },
          run: ({ record }) => void seen.push(record),
        });
        const fields = {
          big: Field.number({ exact: true }),
          ratio: Field.number(),
          flag: Field.boolean(),
          at: Field.datetime(),
          data: Field.json(),
          twice: Field.number(),
          ...Object.fromEntries(range(130).map((i) => [`c${i}`, Field.text()])),
        };
        await open({
          ddl: `create table note (id integer primary key, big bigint, ratio real, flag boolean, at datetime, data json,
            twice real as (ratio * 2))`,
          objects: [{ name: 'note', systemFields: false, fields }],
          effects: [effect],
        });
        app.defaultSafeIntegers(true);
        app.exec(`insert into note (id, big, ratio, flag, at, data, c129)
          values (9007199254740993, 9007199254740995, '0.1', true, '2030-02-01 10:00:00', '{"n": [1]}', 5)`);
        await engine.worker().drain();
        expect(seen).to.eql(await engine.list('note'));
        expect(pick(seen[0], 'id', 'big', 'twice', 'c129')).to.eql({
          id: '9007199254740993',
          big: '9007199254740995',
          twice: 0.2,
          c129: '5',
        });
      });

      it('get their stamps, their scope and their version', async () => {
        const clock = fakeClock();
        await open({
          objects: [card({ systemFields: true, fields: { tenant_id: Field.text() } })],
          lifecycles: [flowOf()],
          scope: ({ actor }) => (actor?.isSystem ? undefined : { tenant_id: actor?.tenant }),
          clock,
          triggers: true,
        });
        const as = (id, tenant, sql) => engine.withContext({ actor: { id, tenant } }, exec(sql));
        await as('ann', 'acme', 'insert into card (id) values (1)');
        await as('bob', 'acme', "update card set title = 'x'");
        expect(await codeOf(as('eve', 'globex', 'delete from card'))).to.equal('PERMISSION_DENIED');
        const stored = await engine.get('card', 1, { actor: SYSTEM_ACTOR });
        expect(pick(stored, 'created_by', 'updated_by', 'updated_at', 'tenant_id', 'status_version')).to.eql({
          created_by: 'ann',
          updated_by: 'bob',
          updated_at: clock().toISOString(),
          tenant_id: 'acme',
          status_version: 2,
        });
      });

      describe('in a table that was empty', () => {
        const NOON = Date.UTC(2030, 0, 1, 12);
        const openEmpty = (type) =>
          open({
            ddl: `create table card (id integer primary key, status text default 'draft', due ${type}, updated_at ${type})`,
            objects: [
              card({
                systemFields: true,
                fields: { due: Field.datetime() },
                validations: [script('recent', "record.due < timestamp('2000-01-01T00:00:00Z')")],
              }),
            ],
            clock: () => NOON + 1000,
            capture: true,
          });
        const INSERT = 'insert into card (id, due, updated_at) values (1, ?, ?)';

        for (const [layer, type, noon, stamp] of [
          ['Drizzle', 'integer', NOON / 1000, NOON / 1000 + 1],
          ['Prisma', 'datetime', '2030-01-01T12:00:00.000+00:00', '2030-01-01T12:00:01.000Z'],
          ['TypeORM', 'datetime', '2030-01-01 12:00:00', '2030-01-01 12:00:01'],
        ]) {
          for (const [writer, write] of Object.entries(writers)) {
            it(`have times read and stamped as ${layer} stores them, through ${writer}`, async () => {
              await openEmpty(type);
              await write(INSERT, [noon, noon]);
              await write(move('sent'));
              expect(await db.knex('card').pluck('updated_at')).to.eql([stamp]);
              expect((await engine.get('card', 1)).due).to.equal('2030-01-01T12:00:00.000Z');
            });
          }
        }

        for (const [writer, write] of Object.entries(writers)) {
          it(`teach nothing of how times are stored if they are refused, through ${writer}`, async () => {
            await openEmpty('integer');
            expect(await brokenRules(async () => write(INSERT, [5, 5]))).to.eql(['recent']);
            await engine.insert('card', { id: 2, due: new Date(NOON) });
            await write(INSERT, [NOON, NOON]);
            expect(await db.knex('card').pluck('due')).to.eql([NOON, NOON]);
          });
        }
      });

      it('have a readonly value told from a default, however that is spelt', async () => {
        const defaults = ["'it''s now()'", '"low"', 'low', '0', '(-1 + 3)', 'false', 'null'];
        const fields = Object.fromEntries(
          [...defaults.map((_, i) => `c${i}`), 'made', 'token'].map((name) => [
            name,
            Field.text({ readonly: true }),
          ]),
        );
        await open({
          ddl: `create table note (id integer primary key, made text default current_timestamp,
            token text default (hex(randomblob(4))), ${defaults.map((value, i) => `c${i} text default ${value}`)})`,
          objects: [{ name: 'note', fields }],
        });
        app.exec('insert into note default values');
        for (const i of defaults.keys())
          expect(await refusal(exec(`insert into note (c${i}) values ('x')`))).to.eql([`c${i}:field_locked`]);
      });

      it("are judged by where they end, after the user's triggers", async () => {
        await openWithCard();
        app.exec(`create trigger corrects after update of status on card when new.status like '%?'
          begin update card set status = rtrim(new.status, '?') where id = new.id; end`);
        expect(await brokenRules(exec(move('paid?')))).to.eql(['flow']);
        app.exec(move('sent?'));
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
      });

      it("have what the user's triggers write at their stamping judged too", async () => {
        await openWithCard({
          objects: [card(), { name: 'note', fields: { title: Field.text() } }],
          capture: true,
        });
        app.exec(`create trigger moves after update of updated_at on note
          begin update card set status = new.title; end`);
        for (const [send, status] of [
          [async (sql) => app.exec(sql), 'sent'],
          [(sql) => engine.guard().raw(sql), 'draft'],
        ]) {
          expect(await brokenRules(send("insert into note (id, title) values ('a', 'lost')"))).to.eql([
            'flow',
          ]);
          await send(`insert into note (id, title) values ('${status}', '${status}')`);
        }
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent', 'sent>draft']);
      });

      it('are judged as one change, if an upsert writes them twice', async () => {
        await openWithCard();
        const upsert = (first, second) =>
          exec(
            `insert into card (id, status) values (1, '${first}'), (1, '${second}') on conflict do update set status = excluded.status`,
          );
        expect(await brokenRules(upsert('sent', 'paid'))).to.eql(['flow']);
        upsert('paid', 'sent')();
        expect(await pathOf(engine, 'card', 1)).to.eql(['>draft', 'draft>sent']);
      });

      it("are judged though a trigger of the user's cuts the others short", async () => {
        await openWithCard();
        app.exec('create trigger stops after update on card begin select raise(ignore); end');
        expect(await brokenRules(exec(move('paid')))).to.eql(['flow']);
        app.exec('create temp trigger hides after update on card begin select raise(ignore); end');
        expect(await codeOf(exec(move('paid')))).to.equal('UNSUPPORTED_WRITE');
      });

      it('need a key, though SQLite would do without', async () => {
        await open({ ddl: CARDS.replace('integer', 'text') });
        expect(await refusal(exec("insert into card (title) values ('a')"))).to.eql(['id:required']);
      });

      it('are judged with the lines that a foreign key deletes', async () => {
        await open({
          ddl: `create table invoice (id text primary key);
            create table line (id text primary key, invoice text references invoice on delete cascade)`,
          objects: [
            invoice({ validations: [script('small', 'record.total > 50', { events: ['delete'] })] }),
            line(),
          ],
        });
        await addInvoice(engine, 'large', [51]);
        await addInvoice(engine, 'small', [1]);
        expect(await brokenRules(exec('delete from invoice'))).to.eql(['small']);
        app.exec("delete from invoice where id = 'small'");
        expect(await db.knex('line').pluck('id')).to.eql(['large0']);
      });

      it('are judged among tens of thousands', async () => {
        await open();
        app.exec(
          'with recursive n(i) as (select 1 union all select i + 1 from n limit 23000) insert into card (id) select i from n',
        );
        const error = await failure(exec("update card set status = iif(id = 21500, 'paid', 'sent')"));
        expect([error.fields.map(({ recordId }) => recordId), await db.count('writegate_history')]).to.eql([
          [21500],
          23_000,
        ]);
      });

      it('can be validated by code that reads the database, and does no more', async () => {
        let later;
        const validate = ({ record: { title } }) => {
          if (title !== 'later') return void app.prepare(title).run();
          later = sleep(1).then(exec('delete from card'));
          return later;
        };
        await open({ lifecycles: [flowOf({ create: { validate } })] });
        const insert = (title) => () => app.prepare('insert into card (title) values (?)').run(title);
        insert('select count(*) from card')();
        for (const title of ['commit', 'delete from card', 'later'])
          expect(await codeOf(insert(title))).to.equal('UNSUPPORTED_WRITE');
        expect([await codeOf(later), await db.count('card')]).to.eql(['UNSUPPORTED_WRITE', 1]);
      });
    });

    describe('beside the engine', () => {
      /** A write that waited for the lock would block the engine that has it, and then fail. */
      for (const journal of ['wal', 'delete']) {
        it(`never meets a lock of a busy worker's, in ${journal} mode`, async () => {
          connect().pragma(`journal_mode = ${journal}`);
          const effect = defineEffect({
            name: 'sends',
            on: { object: 'card', events: ['insert'] },
            run: ({ record }) => engine.lifecycles.fire('cards', record.id, 'send').then(() => undefined),
          });
          const lifecycle = flowOf({
            transitions: {
              send: {
                from: 'draft',
                to: 'sent',
                guard: async ({ trx }) => (await trx('card').first()) !== undefined,
              },
              pay: { from: 'sent', to: 'paid' },
            },
            triggers: { due: { transition: 'pay', when: ['sent'], after: () => 1 } },
          });
          await open({ effects: [effect], lifecycles: [lifecycle] });
          await db.knex.raw('pragma synchronous = off');
          app.exec('pragma synchronous = off; create table log (n)');
          const worker = engine.worker({ sweepEveryMs: 5 });
          closings.push(() => worker.stop());
          worker.start();

          const countPaid = app.prepare("select count(*) from card where status = 'paid'").pluck();
          for (let turn = 0; countPaid.get() < 30; turn++) {
            if (turn < 30) app.exec('insert into card default values');
            // Each of these resumes among the worker's own promises.
            for (const n of range(30)) await app.prepare('insert into log values (?)').run(n);
            app.exec('begin; select count(*) from log');
            await nextTurn();
            app.exec('delete from log; commit');
            await sleep(3);
          }
          expect([await db.count('writegate_history'), db.logged]).to.eql([90, []]);
        });
      }

      it("fails at once while the engine holds the lock over the user's code", async () => {
        await openWithCard();
        app.pragma('busy_timeout = 600000');
        const [started, mayEnd] = [gate(), gate()];
        const holding = engine.transaction(async () => {
          started.open(await codeOf(exec(move('sent'))));
          await mayEnd;
        });
        expect(await started).to.equal('UNSUPPORTED_WRITE');
        for (const sql of [move('sent'), 'begin immediate', 'create table other (n)'])
          expect(await codeOf(exec(sql))).to.equal('CONFLICT');
        expect(await codeOf(app.transaction(exec(move('sent'))))).to.equal('CONFLICT');
        mayEnd.open();
        await holding;
        app.exec(move('sent'));
        expect([await statuses(), app.pragma('busy_timeout', { simple: true })]).to.eql([['sent'], 600_000]);
      });

      it('fails at once while another guarded connection holds it', async () => {
        await openWithCard();
        const other = guardSqlite(engine, connect({ timeout: 600_000 }));
        app.exec('begin immediate');
        expect(await codeOf(() => other.exec(move('sent')))).to.equal('CONFLICT');
      });

      it('has Prisma wait for the engine', async () => {
        await createTables(db);
        engine = await db.engine([invoice(), line()]);
        const layer = await openLayer('Prisma');
        await layer.get('invoice', 'a');
        const started = gate();
        const holding = engine.transaction(async () => {
          await engine.insert('invoice', { id: 'a' });
          started.open();
          await sleep(100);
        });
        await started;
        await layer.insert('line', [{ id: '1', invoice: 'a', price: 1 }]);
        await holding;
        expect((await engine.get('invoice', 'a')).total).to.equal('1.00');
      });

      it("ends a transaction of Prisma's whose commit it has refused", async () => {
        connect().pragma('journal_mode = delete');
        await createTables(db);
        engine = await db.engine([invoice(), line()]);
        const layer = await openLayer('Prisma');
        const reader = guardSqlite(engine, connect());
        reader.exec('begin; select * from invoice');
        await failure(layer.transaction((tx) => tx.insert('invoice', [{ id: 'a' }])));
        reader.exec('commit');
        await layer.insert('invoice', [{ id: 'b' }]);
        expect(connect({ timeout: 0 }).prepare('select id from invoice').pluck().all()).to.eql(['b']);
      });

      it('takes only a dialect in kyselyDialect', async () => {
        await open();
        expect(await codeOf(() => kyselyDialect(engine, app))).to.equal('INVALID_INPUT');
      });

      it('lets the engine read, while a write of its own waits for an open transaction', async () => {
        await openWithCard();
        app.exec(`begin; ${move('sent')}`);
        const paying = engine.update('card', 1, { status: 'paid' });
        await sleep(10);
        expect((await engine.get('card', 1)).status).to.equal('draft');
        app.exec('commit');
        expect((await paying).status).to.equal('paid');
      });

      it("must be the engine's own file, and have one engine", async () => {
        await open();
        const another = await db.engine([card()]);
        const attempts = [
          [engine, new Database(':memory:')],
          [engine, new Database(tempPath('.sqlite'))],
          [another, app],
          [engine, Database],
        ];
        const codes = await Promise.all(attempts.map((given) => codeOf(() => guardSqlite(...given))));
        expect(codes).to.eql(['INVALID_CONFIG', 'INVALID_CONFIG', 'INVALID_INPUT', 'INVALID_INPUT']);
        expect(
          await codeOf(() => guardSqlite(engine, connect({ readonly: true })).exec(move('sent'))),
        ).to.equal('SQLITE_READONLY');
      });
    });

    it("leaves knex's connection as it was, after raw SQL", async () => {
      await openWithCard({ objects: [card({ additionalFields: true })], capture: true });
      const guarded = engine.guard();
      await guarded.raw('alter table card add extra');
      await guarded.raw('insert into card (id, extra) values (7, 1)');
      expect(await guarded.raw('select last_insert_rowid() as id')).to.eql([{ id: 7 }]);
      expect(await brokenRules(guarded.raw("replace into card (id, status) values (7, 'paid')"))).to.eql([
        'flow',
      ]);
      await db.knex.raw('alter table card drop extra');
      await db.knex.raw(move('paid', 7));
      expect(await statuses()).to.eql(['draft', 'paid']);
    });

    it('prints what its page says', async () => {
      const [{ code }] = examplesOf('docs/better-sqlite3.md');
      expect(await runInApp(appFolder({}, 'sqlite'), code)).to.eql({
        code: 0,
        stdout: outputOf(code),
        stderr: '',
      });
    });
  },
  ({ name }) => name === 'better-sqlite3',
);

onEachDatabase(
  'guardSqlite',
  (db) => {
    it('refuses the engine', async () => {
      const engine = createEngine({ knex: db.knex, objects: [card()] });
      expect(await codeOf(() => guardSqlite(engine, new Database(':memory:')))).to.equal('INVALID_CONFIG');
    });

    if (db.name === 'sqlite3') {
      it('is no help to raw SQL, which can only read where capture is on', async () => {
        const engine = await db.engine([card()]);
        expect((await failure(engine.sync({ capture: true }))).message).to.include('better-sqlite3');
        await db.engine([card()], { knex: db.connect({ client: 'better-sqlite3' }), capture: true });
        expect(await codeOf(engine.guard().raw('delete from card'))).to.equal('INVALID_CONFIG');
        expect(await engine.guard().raw('select * from card')).to.eql([]);
      });
    }
  },
  ({ name }) => name !== 'better-sqlite3',
);
