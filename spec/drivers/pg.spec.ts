import { once } from 'node:events';
import { expect } from 'chai';
import pg from 'pg';
import { createEngine, Field } from 'writegate';
import { guardPg } from 'writegate/drivers';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { capturingEngine, isPostgres, withGuardedClient } from '../support/layers/index.js';
import { brokenRules, codeOf, failure, pathOf, range } from '../support/outcomes.js';

const machine = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  transitions: { a: ['b'], b: ['c'], c: [] },
};
const card = (fields) => ({
  name: 'card',
  systemFields: false,
  fields: { status: Field.text(), ...fields },
  validations: [machine],
});
const move = (to) => `update card set status = '${to}'`;

onEachDatabase(
  'A guarded pg client',
  (db) => {
    const site = withGuardedClient(db);
    const { query } = site;
    const path = () => pathOf(site.engine, 'card', '1');
    const status = async () => (await db.knex('card').first()).status;
    beforeEach(async () => {
      await site.open({ objects: [card()] });
      await query("insert into card values ('1', 'a')");
      await db.knex
        .raw(`create function move(state text) returns text language sql as 'update card set status = state returning status';
        create table other (n integer)`);
    });

    it('takes each form of call that pg does, and keeps reports from listeners', async () => {
      const heard = [];
      site.client.on('notice', ({ message }) => heard.push(message));
      const named = {
        name: 'move',
        text: 'update card set status = $1 returning status -- a comment',
        rowMode: 'array',
      };
      expect((await query(named, ['b'])).rows).to.eql([['b']]);
      const [error] = await new Promise((resolve) =>
        query({ name: 'move', values: ['a'] }, (...given) => resolve(given)),
      );
      expect(error.code).to.equal('VALIDATION_FAILED');
      await query("do $$ begin raise notice 'hello'; end $$");
      expect([heard, await path(), site.client instanceof pg.Client]).to.eql([
        ['hello'],
        ['>a', 'a>b'],
        true,
      ]);
    });

    for (const options of [{ binary: true }, { types: { getTypeParser: () => String } }]) {
      it(`judges writes whatever its option ${Object.keys(options)} does to results`, async () => {
        const engine = createEngine({ knex: db.knex, objects: [card()] });
        const client = new (guardPg(engine, pg).Client)({ connectionString: db.url, ...options });
        const unguarded = new pg.Client({ connectionString: db.url, ...options });
        const moveTo = (to) => client.query('update card set status = $1 returning true as done', [to]);
        try {
          await Promise.all([client.connect(), unguarded.connect()]);
          expect(await brokenRules(moveTo('c'))).to.eql(['flow']);
          const expected = await unguarded.query('select $1::boolean as done', [true]);
          expect([(await moveTo('b')).rows, await path()]).to.eql([expected.rows, ['>a', 'a>b']]);
        } finally {
          await Promise.all([client.end(), unguarded.end()]);
        }
      });
    }

    it('runs statements in the order that they were given, with none inside another', async () => {
      const outcomes = await Promise.allSettled([
        query(move('c')),
        query('insert into other values (1)'),
        query(move('b')),
        query('select status from card'),
      ]);
      expect(outcomes.map(({ reason, value }) => reason?.code ?? value.rows)).to.eql([
        'VALIDATION_FAILED',
        [],
        [],
        [{ status: 'b' }],
      ]);
      expect(await db.count('other')).to.equal(1);
    });

    it('judges a write that hides in a select', async () => {
      const hidden = [
        (to) => `select move('${to}')`,
        (to) => `select move('${to}') from (values (1)) one`,
        (to) => `with m as (${move(to)}) select 1`,
      ];
      for (const select of hidden) expect(await brokenRules(query(select('c')))).to.eql(['flow']);
      expect((await query(hidden[0]('b'))).rows).to.eql([{ move: 'b' }]);
      await query('begin');
      expect(await brokenRules(query("select move('a')"))).to.eql(['flow']);
      await query("select move('c') from (values (2)) one");
      await query('commit');
      expect(await path()).to.eql(['>a', 'a>b', 'b>c']);
    });

    it('fails the transaction if a refused write looked like a plain read', async () => {
      await query('begin');
      expect(await brokenRules(query("select move('c') from (values (3)) one"))).to.eql(['flow']);
      expect([(await query('commit')).command, await status()]).to.eql(['ROLLBACK', 'a']);
    });

    it("leaves the database's own errors, and what they do to a transaction, as they are", async () => {
      await query('begin isolation level repeatable read');
      await query(move('b'));
      await query('savepoint mine');
      expect(await failure(query("insert into card values ('1', 'a')"))).to.be.instanceOf(pg.DatabaseError);
      expect(await codeOf(query(move('c')))).to.equal('25P02');
      await query('rollback to mine');
      expect(await brokenRules(query(move('a')))).to.eql(['flow']);
      expect([(await query('commit')).command, await path()]).to.eql(['COMMIT', ['>a', 'a>b']]);
    });

    const slowly = `${move('c')} where pg_sleep(0.3) is not null`;
    const unreadable = { getTypeParser: () => () => expect.fail('unreadable') };
    const GIVEN_UP = {
      'times out': { text: slowly, query_timeout: 50 },
      'gives a row that cannot be parsed': { text: `${move('c')} returning id`, types: unreadable },
      'looks like a read and times out': {
        text: "select move('c'), pg_sleep(0.3) from card",
        query_timeout: 50,
      },
      'looks like a read and cannot be parsed': { text: "select move('c') from card", types: unreadable },
    };
    for (const [what, config] of Object.entries(GIVEN_UP)) {
      for (const begin of ['begin', 'select']) {
        it(`commits nothing of a write that ${what}, after a ${begin}`, async () => {
          await query(begin);
          await failure(query(config));
          await Promise.allSettled([query('insert into other values (1)'), query('commit')]);
          const [{ status: stored }] = await db.knex('card').forUpdate();
          expect([stored, await path()]).to.eql(['a', ['>a']]);
        });
      }
    }

    it("commits nothing if the server cannot read the actor's id", async () => {
      const actor = { id: 'a\0b' };
      await failure(site.engine.withContext({ actor }, () => query('insert into other values (1)')));
      expect(await db.count('other')).to.equal(0);
    });

    it('records nothing of what an EXCEPTION block took back', async () => {
      const undone = `begin ${move('c')}; raise exception 'no'; exception when others then null; end;`;
      await query(`do $$ begin ${undone} ${move('b')}; end $$`);
      await query(`do $$ begin ${undone} end $$`);
      expect(await path()).to.eql(['>a', 'a>b']);
    });

    it('refuses the writes that it cannot judge before they commit', async () => {
      await db.knex
        .raw(`create function late() returns trigger language plpgsql as $$ begin perform move('c'); return null; end $$;
        create constraint trigger late after insert on other initially deferred for each row execute function late()`);
      const streamed = async () =>
        Promise.reject((await once(query(new pg.Query(move('c'))), 'end').catch((error) => [error]))[0]);
      const inTransaction = (work) =>
        query('begin')
          .then(work)
          .finally(() => query('rollback'));
      const calls = [
        () => query('truncate card'),
        () => query('insert into other values (1)'),
        () => query(`begin; ${move('c')}; commit`).finally(() => query('rollback')),
        () => inTransaction(() => query(`${move('c')}; commit`)),
        () => inTransaction(() => query('insert into other values (1)').then(() => query('commit'))),
      ];
      for (const call of calls) expect(await codeOf(call), String(call)).to.equal('UNSUPPORTED_WRITE');
      expect([await codeOf(streamed), await codeOf(inTransaction(streamed))]).to.eql(['WG001', 'WG001']);
      expect(await status()).to.equal('a');
    });

    const itIfLarge = process.env.WRITEGATE_TEST_LARGE ? it : it.skip;
    itIfLarge('refuses a write whose report is longer than a string can be', async () => {
      await site.client.end();
      await site.open({ objects: [card({ body: Field.textarea() })] });
      // JSON has six characters for each of these.
      await db.knex.raw(
        'insert into card (id, body) select i, repeat(chr(1), 100000) from generate_series(2, 500) i',
      );
      expect(await codeOf(query(move('b')))).to.equal('UNSUPPORTED_WRITE');
      await query(`${move('b')} where id = '1'`);
    });

    it('runs a migration, and follows a transaction that a script leaves open', async () => {
      await query('begin; alter table card add column extra text; insert into other values (1); commit');
      await query('create index concurrently on other (n)');
      await query('begin; insert into other values (2)');
      await query(move('b'));
      await query('alter table card drop column extra');
      await query('rollback');
      expect([await status(), await db.count('other')]).to.eql(['a', 1]);
    });

    it('refuses a write while the triggers are missing, disabled or made for other fields', async () => {
      const complaint = async (sql = move('b')) => {
        const { code, message } = await failure(query(sql));
        return `${code}: ${message.split(',')[0]}`;
      };
      const missing = 'MIGRATION_MISSING: The capture triggers of "card" are missing or disabled';
      await db.knex.raw('alter table card disable trigger writegate_capture_on_update');
      expect(await complaint()).to.equal(missing);
      await site.engine.sync({ capture: false });
      expect(await complaint()).to.equal(missing);
      expect((await query('select status from card')).rows).to.eql([{ status: 'a' }]);

      await site.client.end();
      await site.open({ objects: [card({ size: Field.number() })] });
      await site.engine.sync({ capture: false });
      await db.engine([card()], { capture: true });
      expect(await complaint()).to.equal(
        'MIGRATION_MISSING: The capture triggers of card were made for other fields',
      );
      await site.engine.sync();
      await db.knex.raw('alter table card rename column size to length');
      expect(await complaint()).to.equal('MIGRATION_MISSING: The capture triggers no longer fit their table');
      expect(await status()).to.equal('a');
    });

    it('writes other tables while a registered one is missing, or is off the search path', async () => {
      await query('create schema if not exists elsewhere; set search_path = elsewhere');
      await query('insert into public.other values (1)');
      await query('reset search_path; drop schema elsewhere; drop table card');
      await query('insert into other values (2)');
      expect(await db.count('other')).to.equal(2);
    });

    it("refuses a write to the table of one tenant's schema from another's", async () => {
      await query('create schema elsewhere; create table elsewhere.card (like card including all)');
      await query('set search_path = elsewhere, public');
      const code = await codeOf(query("update public.card set status = 'b'"));
      await query('reset search_path; drop schema elsewhere cascade');
      expect([code, await status()]).to.eql(['UNSUPPORTED_WRITE', 'a']);
    });

    it('refuses a write under a search path that is gone by the time it is judged', async () => {
      await db.knex.raw('create schema other');
      const tenant = await db.engine([card()], {
        knex: db.connect({ searchPath: ['other'] }),
        capture: true,
      });
      await tenant.insert('card', { id: '1', status: 'a' });
      await db.knex.raw(`alter function move set search_path = other;
        create function move_here() returns void language sql set search_path = '' as $$ update public.card set status = 'b' $$`);
      for (const sql of [`set search_path = other; ${move('b')}; reset search_path`, "select move('b')"])
        expect(await codeOf(query(sql)), sql).to.equal('UNSUPPORTED_WRITE');
      await query('select move_here()');
      expect([(await tenant.get('card', '1')).status, await path()]).to.eql(['a', ['>a', 'a>b']]);
    });

    it('refuses to capture a table that can be written through its parent', async () => {
      await db.knex.raw('create table base (status text); alter table card inherit base');
      expect(await codeOf(query("update base set status = 'c'"))).to.equal('MIGRATION_MISSING');
      expect([await codeOf(site.engine.sync()), await status()]).to.eql(['INVALID_CONFIG', 'a']);
    });

    it('goes on while a newer release adds a field, and has nothing to sync twice', async () => {
      const newer = await db.engine([card({ size: Field.number() })]);
      expect([await newer.sync(), await newer.sync({ capture: true, dryRun: true })]).to.eql([[], []]);
      await query(move('b'));
      expect(await path()).to.eql(['>a', 'a>b']);
    });

    it('leaves other connections, and the engine, as they were', async () => {
      await db.knex.raw(move('c'));
      await db.knex.raw('truncate card');
      await site.engine.insert('card', { id: '2', status: 'a' });
      expect(await pathOf(site.engine, 'card', '2')).to.eql(['>a']);
    });

    it('is needed by a transaction that an engine call is to join', async () => {
      const trx = { $queryRawUnsafe: (sql) => db.knex.raw(sql) };
      expect(await codeOf(site.engine.get('card', '1', { trx }))).to.equal('INVALID_INPUT');
      expect(await codeOf(site.engine.get('card', '1', { trx: { $queryRawUnsafe: query } }))).to.equal(
        'TRANSACTION_CLOSED',
      );
    });
  },
  isPostgres,
);

onEachDatabase(
  'Capture',
  (db) => {
    it('refuses guardPg', async () => {
      const engine = createEngine({ knex: db.knex, objects: [card()] });
      expect(await codeOf(() => guardPg(engine, pg))).to.equal('INVALID_CONFIG');
    });
  },
  (database) => !isPostgres(database),
);

onOwnServers(
  'A guarded pool behind PgBouncer',
  (db) => {
    it('judges its own writes, and not those of an unguarded client that shares its sessions', async () => {
      const engine = await capturingEngine(db, { objects: [card()] });
      const unguarded = db.connectThroughPgBouncer();
      const url = Object.assign(new URL(process.env.WRITEGATE_TEST_PGBOUNCER), {
        pathname: new URL(db.url).pathname,
      });
      const pool = new (guardPg(engine, pg).Pool)({ connectionString: url.href });
      const play = async (id) => {
        await pool.query("insert into card values ($1, 'a')", [id]);
        const rules = await brokenRules(pool.query("update card set status = 'c' where id = $1", [id]));
        await unguarded('card').where({ id }).update({ status: 'c' });
        return rules;
      };
      const outcomes = await Promise.all(range(30).map(play)).finally(() => pool.end());
      expect([outcomes, await db.count('writegate_history')]).to.eql([range(30).map(() => ['flow']), 30]);
    });
  },
  isPostgres,
);
