import { expect } from 'chai';
import { drizzle } from 'drizzle-orm/mysql2';
import callbacks from 'mysql2';
import promised from 'mysql2/promise';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createEngine, defineEffect, Field } from 'writegate';
import { guardMysql } from 'writegate/drivers';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { addInvoice, script } from '../support/invoicing.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { capturingEngine, note, suiting } from '../support/layers/index.js';
import { examplesOf, outputOf } from '../support/manual.js';
import { brokenRules, codeOf, failure, pathOf, pick, refusal } from '../support/outcomes.js';

const move = (status) => `update invoice set status = '${status}' where id = 'a'`;

onEachDatabase(
  'A guarded mysql2',
  (db) => {
    let engine;
    let client;
    let opened;
    const query = async (...args) => (await client.query(...args))[0];
    const as = (id, sql) => engine.withContext({ actor: { id } }, () => query(sql));
    const status = async () => (await db.knex('invoice').where({ id: 'a' }).first()).status;
    const migrate = async (...statements) => {
      for (const sql of statements) await db.knex.raw(sql);
    };
    async function connect(settings) {
      const connection = await guardMysql(engine, promised).createConnection({ uri: db.url, ...settings });
      opened.push(connection);
      return connection;
    }
    async function open(options, settings) {
      engine = await capturingEngine(db, options);
      client = await connect(settings);
      if (!options?.objects) await addInvoice(engine, 'a', [60]);
    }
    beforeEach(() => (opened = []));
    afterEach(() => Promise.all(opened.map((each) => each.end())));

    describe('sends', () => {
      it('through every method of a connection and a pool', async () => {
        await open();
        const mysql = guardMysql(engine, callbacks);
        const pool = mysql.createPool(db.url);
        const built = new mysql.Connection({ config: new mysql.ConnectionConfig(db.url) });
        const leased = await pool.promise().getConnection();
        opened.push(pool.promise(), built.promise());
        const sql = 'update invoice set status = ?';
        const statement = await client.prepare(sql);
        const ways = [
          ...[client, pool.promise(), leased, built.promise()].flatMap((each) => [
            () => each.query(sql, ['paid']),
            () => each.execute(sql, ['paid']),
            () =>
              each.execute(
                { sql: 'update invoice set status = :to', namedPlaceholders: true },
                { to: 'paid' },
              ),
          ]),
          () => statement.execute(['paid']),
          () => pool.query(sql, ['paid']).stream().toArray(),
          () => once(built.query(sql, ['paid']), 'end'),
          () => once(built.execute(sql, ['paid']), 'end'),
        ];
        for (const way of ways) expect(await brokenRules(way()), String(way)).to.eql(['flow']);
        expect((await statement.execute(['sent']))[0].affectedRows).to.equal(1);
        expect(await pool.query('select status from invoice').stream().toArray()).to.eql([
          { status: 'sent' },
        ]);
        expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>sent']);
        expect((await failure(client.execute('update nowhere set a = 1'))).code).to.equal('ER_NO_SUCH_TABLE');
        expect(() => mysql.createPoolCluster()).to.throw('cannot be guarded');
      });

      it('in order, and before it ends', async () => {
        await open();
        const connection = guardMysql(engine, callbacks).createConnection(db.url);
        connection.query("set sql_mode = 'NO_BACKSLASH_ESCAPES'");
        connection.beginTransaction();
        connection.query("insert into invoice (id, status, credit_limit) values (?, 'draft', 1)", ["b\\'"]);
        connection.execute(move('sent'));
        connection.commit();
        await connection.promise().end();
        expect(await db.knex('invoice').orderBy('id').pluck('id')).to.eql(['a', "b\\'"]);
        expect(await status()).to.equal('sent');
      });

      it('under guard after a reset or a change of user, which end its transaction', async () => {
        await open();
        for (const start of [() => client.reset(), () => client.changeUser({})]) {
          await client.beginTransaction();
          await query(move('sent'));
          await start();
          expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
        }
        await query(move('sent'));
        expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>sent']);
      });

      it('several statements as one, unless some may commit', async () => {
        await open({}, { multipleStatements: true });
        expect(await brokenRules(query(`select 1; ${move('paid')}`))).to.eql(['flow']);
        for (const last of ['commit', 'create table other (n int)', 'set autocommit = 1'])
          expect(await codeOf(query(`${move('sent')}; ${last}`))).to.equal('UNSUPPORTED_WRITE');
        expect(await query(`${move('paid')}; ${move('sent')}`)).to.have.length(2);
        expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>sent']);
      });
    });

    it("judges each of MySQL's own ways to write", async () => {
      await open({}, { infileStreamFactory: () => Readable.from([Buffer.from('x\ta\t50\n')]) });
      await migrate(
        'create view lines_view as select * from line',
        `create function raise_price() returns int deterministic begin update line set price = 101; return 1; end`,
      );
      const [{ allowed }] = await query('select @@local_infile as allowed');
      const statements = [
        "replace into line (id, invoice, quantity, price) values ('a0', 'a', 1, 101)",
        "insert ignore into line (id, invoice, quantity, price) values ('a0', 'a', 1, 1), ('x', 'a', 1, 50)",
        "insert into line (id, invoice) values ('a0', 'a') on duplicate key update price = 101",
        'update ignore line join invoice on invoice.id = line.invoice set price = 80, credit_limit = 70',
        'update lines_view set price = 101',
        'select raise_price()',
        'set @done = raise_price()',
        ...(allowed
          ? ["load data local infile 'lines' into table line (id, invoice, price) set quantity = 1"]
          : []),
      ];
      for (const sql of statements) expect(await brokenRules(query(sql)), sql).to.include('within_limit');
      expect((await engine.list('line')).map(({ price }) => Number(price))).to.eql([60]);
    });

    it('lets nothing by a function that swallows errors', async () => {
      await open();
      await migrate(
        'create table other (n int)',
        `create function pay() returns int deterministic begin
        declare continue handler for sqlexception begin end; ${move('paid')}; return 1; end`,
      );
      await query('select pay()');
      expect(await brokenRules(query('insert into other values (pay())'))).to.eql(['flow']);
      expect(await status()).to.equal('draft');
    });

    it("judges a row that a function has kept, though the table's own trigger failed", async () => {
      await migrate(
        'create table note (id varchar(9) primary key, size int)',
        'create table other (n int)',
        "create trigger fails after insert on note for each row signal sqlstate '45000'",
        `create function add_note() returns int deterministic begin
        declare continue handler for sqlexception begin end; insert into note (id, size) values ('a', 6); return 1; end`,
      );
      await open({ objects: [note({ size: Field.number({ max: 5 }) })] });
      expect(await refusal(query('insert into other values (add_note())'))).to.eql(['size:max_value']);
      expect(await db.count('note')).to.equal(0);
    });

    it('refuses a write that could commit before it is judged, or that shows no rows', async () => {
      await open();
      await migrate(
        `create procedure send_it() begin ${move('sent')}; commit; end`,
        'create procedure look() select 1 as one',
      );
      await query(`prepare sending from "${move('sent')}"`);
      for (const sql of [
        'call send_it()',
        'execute sending',
        'truncate table `line`',
        `/*! ${move('sent')} */`,
      ])
        expect(await codeOf(query(sql)), sql).to.equal('UNSUPPORTED_WRITE');
      expect([await status(), await db.count('line'), (await query('call look()'))[0]]).to.eql([
        'draft',
        1,
        [{ one: 1 }],
      ]);
    });

    describe('follows a transaction', () => {
      const WAYS = {
        'with autocommit off': ['set autocommit = 0', 'rollback'],
        'of XA': ["xa start 'writegate'", "xa end 'writegate'", "xa rollback 'writegate'"],
      };
      for (const [name, [begin, ...endings]] of Object.entries(WAYS)) {
        it(name, async () => {
          await open();
          // MySQL allows a temporary table in an XA transaction only so. MariaDB has no such setting.
          if ((await query("show variables like 'xa_detach_on_prepare'")).length > 0)
            await query('set xa_detach_on_prepare = off');
          await query(begin);
          expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
          await query(move('sent'));
          for (const sql of endings) await query(sql);
          expect([await status(), await pathOf(engine, 'invoice', 'a')]).to.eql(['draft', ['>draft']]);
        });
      }

      it('that DDL has committed', async () => {
        await open();
        await query('begin');
        await query('create table other (n int)');
        expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
        expect(await status()).to.equal('draft');
      });

      it('that a deadlock has rolled back', async () => {
        await open({ objects: [note({ size: Field.number({ max: 5 }) })] });
        await query("insert into note (id) values ('a'), ('b')");
        const sides = [client, await connect()];
        const write = (side, id, size = 1) => side.query('update note set size = ? where id = ?', [size, id]);
        for (const side of sides) await side.beginTransaction();
        await Promise.all([write(sides[0], 'a'), write(sides[1], 'b')]);
        const outcomes = await Promise.allSettled([write(sides[0], 'b'), write(sides[1], 'a')]);
        const lost = outcomes.findIndex(({ reason }) => reason?.code === 'ER_LOCK_DEADLOCK');
        await sides[1 - lost].commit();
        expect(await refusal(write(sides[lost], 'a', 6))).to.eql(['size:max_value']);
        await write(sides[lost], 'a', 2);
        expect(await db.knex('note').orderBy('id').pluck('size')).to.eql([2, 1]);
      });

      it('whose snapshot is older than the rows that its rules read', async () => {
        await open();
        await client.beginTransaction();
        await query('select * from line');
        await engine.insert('line', { id: 'later', invoice: 'a', price: 30 });
        const adding = query("insert into line (id, invoice, quantity, price) values ('x', 'a', 1, 30)");
        expect(await brokenRules(adding)).to.eql(['within_limit']);
      });
    });

    it('outlives a refusal, whatever its completion_type', async () => {
      await open();
      await query("set completion_type = 'RELEASE'");
      expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
      await query(move('sent'));
      expect(await status()).to.equal('sent');
    });

    it('keeps tables locked, and writes nothing without its history', async () => {
      await open();
      await query('lock tables invoice write');
      expect((await failure(query(move('sent')))).message).to.include('LOCK TABLES');
      await query('unlock tables');
      expect(await status()).to.equal('draft');
    });

    it("leaves the insert's id, its count and its warnings as they are unguarded", async () => {
      await migrate(
        'create table note (id integer auto_increment primary key, title varchar(9) unique) auto_increment = 70',
      );
      const effect = defineEffect({ name: 'seen', on: { object: 'note' }, run() {} });
      await open({ objects: [note()], effects: [effect] });
      const result = await query("insert into note (title) values ('a'), ('b')");
      expect(pick(result, 'insertId', 'affectedRows')).to.eql({ insertId: 70, affectedRows: 2 });
      expect(await query('select last_insert_id() as id, row_count() as n')).to.eql([{ id: 70, n: 2 }]);
      await query("insert ignore into note (title) values ('a'), ('c')");
      expect((await query('show warnings')).map(({ Code }) => Code)).to.eql([1062]);
      expect(await db.count('writegate_runs')).to.equal(3);
    });

    describe("is judged and recorded whatever the session's", () => {
      const SETTINGS =
        'select @@sql_select_limit, @@character_set_client, @@character_set_results, @@collation_connection limit 1';
      const actors = async (id) => (await engine.history('invoice', id)).map(({ actorId }) => actorId);
      const SESSIONS = {
        'character set': [{ charset: 'latin1' }, 'do 0'],
        'SET NAMES': [{}, 'set names utf8mb3'],
        'sql_select_limit of 0': [{}, 'set sql_select_limit = 0'],
        'sql_select_limit of 1': [{}, 'set sql_select_limit = 1'],
      };
      for (const [name, [settings, setUp]] of Object.entries(SESSIONS)) {
        it(`${name}, which stays as it is`, async () => {
          await open({}, settings);
          await addInvoice(engine, '李😀', [40, 40]);
          await query(setUp);
          const before = await query(SETTINGS);
          expect(await brokenRules(query('update line set price = 51'))).to.eql(['within_limit']);
          await as('Łucja😀', "update invoice set status = 'sent'");
          await drizzle(client).transaction(async (trx) => {
            const paid = await engine.update(
              'invoice',
              '李😀',
              { status: 'paid' },
              { trx, actor: { id: '李' } },
            );
            expect([paid.id, paid.total, await query(SETTINGS)]).to.eql(['李😀', '80.00', before]);
          });
          await query("insert into invoice (id, status, credit_limit) values ('é', 'draft', 1)");
          expect([await actors('李😀'), await actors('é')]).to.eql([[null, 'Łucja😀', '李'], [null]]);
          expect(await query(SETTINGS)).to.eql(before);
        });
      }
    });

    describe('fails closed', () => {
      it('within a second, once a table cannot roll back', async () => {
        await migrate('create table note (id varchar(9) primary key)');
        await open({ objects: [note({ size: Field.number({ max: 5 }) })] });
        await query("insert into note (id, size) values ('a', 1)");
        await migrate('alter table note engine = MyISAM');
        await sleep(1050);
        expect((await failure(query('update note set size = 6'))).message).to.include('MyISAM');
        expect(await db.knex('note').pluck('size')).to.eql([1]);
        await query('alter table note engine = InnoDB');
        expect(await refusal(query('update note set size = 6'))).to.eql(['size:max_value']);
      });

      const listTriggers = async (table) =>
        (await db.knex.raw('show triggers like ?', [table]))[0].map((each) => each.Trigger);

      it('with a trigger missing, until a sync', async () => {
        await open();
        await migrate(
          `drop trigger ${(await listTriggers('invoice')).find((name) => name.includes('after_update'))}`,
        );
        expect(await codeOf(query(move('paid')))).to.equal('MIGRATION_MISSING');
        await engine.sync();
        expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
        expect(await engine.sync({ dryRun: true })).to.eql([]);
        await engine.sync({ capture: false });
        expect(await listTriggers('invoice')).to.eql([]);
      });

      it('once a column is renamed, while unguarded writes go on', async () => {
        await open();
        await migrate('alter table invoice rename column credit_limit to ceiling');
        expect(await codeOf(query(move('sent')))).to.equal('MIGRATION_MISSING');
        await migrate(
          move('paid'),
          "insert into invoice (id) values ('b')",
          "delete from invoice where id = 'b'",
        );
        expect(await status()).to.equal('paid');
      });

      it('once a column is renamed, though a function swallows the error', async () => {
        await open();
        await migrate(
          'create table other (n int)',
          `create function raise_price() returns int deterministic begin
          declare continue handler for sqlexception begin end; update line set price = 101; return 1; end`,
          'alter table line rename column note to remark',
        );
        expect(await codeOf(query('insert into other values (raise_price())'))).to.equal('UNSUPPORTED_WRITE');
        expect((await db.knex('line').pluck('price')).map(Number)).to.eql([60]);
      });

      it('once a copy has taken the place of a table, until a sync', async () => {
        await open();
        await migrate(
          'create table copy like invoice',
          'insert into copy select * from invoice',
          'rename table invoice to retired, copy to invoice',
        );
        expect(await codeOf(query(move('paid')))).to.equal('MIGRATION_MISSING');
        await engine.sync({ capture: true });
        expect(await brokenRules(query(move('paid')))).to.eql(['flow']);
        expect(await listTriggers('retired')).to.eql([]);
      });

      it('from another database', async () => {
        await open();
        const [{ home }] = await query('select database() as home');
        await query('use mysql');
        expect(await codeOf(query(`update ${home}.invoice set status = 'paid'`))).to.equal(
          'UNSUPPORTED_WRITE',
        );
      });
    });

    describe("judges what a foreign key's action does", () => {
      const rule = script('keep', 'record.title == "kept"', { events: ['delete'] });

      it('from a table that is not registered, through another', async () => {
        await migrate(
          'create table shelf (id binary(2) primary key)',
          'create table box (id bigint primary key, shelf binary(2), foreign key (shelf) references shelf (id) on delete cascade)',
          'create table note (id varchar(9) primary key, box bigint, foreign key (box) references box (id) on delete cascade on update cascade)',
          "insert into shelf values (x'ff01'), (x'ff02')",
          "insert into box values (1, x'ff01'), (2, x'ff02')",
        );
        const effect = defineEffect({
          name: 'seen',
          on: { object: 'note', events: ['update', 'delete'] },
          run() {},
        });
        await open({
          objects: [note({ box: Field.number({ max: 5 }) }, { validations: [rule] })],
          effects: [effect],
        });
        await query("insert into note (id, box, title) values ('a', 1, 'kept'), ('b', 2, 'other')");
        expect(await brokenRules(query("delete from shelf where id = x'ff01'"))).to.eql(['keep']);
        // MySQL 9.6 sets off no action for this, and so nothing is refused there.
        await Promise.allSettled([query("replace into box values (1, x'ff01')")]);
        expect(await db.count('note')).to.equal(2);
        expect(await refusal(query('update box set id = 6 where id = 1'))).to.eql(['box:max_value']);
        await query('update box set id = 5 where id = 1');
        await query("delete from shelf where id = x'ff02'");
        expect([await db.knex('note').pluck('box'), await db.count('writegate_runs')]).to.eql([[5], 2]);
      });

      it('within one table, once for each row', async () => {
        await migrate(
          'create table note (id varchar(9) primary key, above varchar(9), foreign key (above) references note (id) on delete cascade)',
        );
        const effect = defineEffect({ name: 'seen', on: { object: 'note', events: ['delete'] }, run() {} });
        await open({ objects: [note({ above: Field.text() }, { validations: [rule] })], effects: [effect] });
        await query(
          "insert into note (id, above, title) values ('c', null, ''), ('b', 'c', ''), ('a', 'b', 'kept')",
        );
        await client.beginTransaction();
        expect(await brokenRules(query("delete from note where id = 'c'"))).to.eql(['keep']);
        await query("update note set title = ''");
        await query("delete from note where id > 'a'");
        await client.commit();
        expect([await db.count('note'), await db.count('writegate_runs')]).to.eql([0, 3]);
      });

      it('to a row that the same statement has put in its way', async () => {
        await migrate(
          'create table box (id int primary key)',
          'create table note (id varchar(9) primary key, box int, foreign key (box) references box (id) on delete cascade)',
          'insert into box values (1), (2)',
        );
        const effect = defineEffect({ name: 'seen', on: { object: 'note' }, run() {} });
        await open(
          { objects: [note({ box: Field.number() }, { validations: [rule] })], effects: [effect] },
          { multipleStatements: true },
        );
        await query("insert into note (id, box, title) values ('a', 1, 'kept')");
        const emptying = 'delete from box where id = 2';
        expect(await brokenRules(query(`update note set box = 2; ${emptying}`))).to.eql(['keep']);
        await query(`insert into note (id, box) values ('gone', 2), ('b', 1); ${emptying}`);
        expect(await db.knex('note').orderBy('id').pluck('id')).to.eql(['a', 'b']);
        expect(await db.count('writegate_runs')).to.equal(2);
      });

      it('through a row that the same text has moved, by refusing', async () => {
        await migrate(
          'create table shelf (id int primary key)',
          'create table box (id int primary key, shelf int, foreign key (shelf) references shelf (id) on delete cascade)',
          'create table note (id varchar(9) primary key, box int, foreign key (box) references box (id) on delete cascade)',
          'insert into shelf values (1), (2)',
          'insert into box values (1, 1)',
        );
        await open(
          { objects: [note({ box: Field.number() }, { validations: [rule] })] },
          { multipleStatements: true },
        );
        await query("insert into note (id, box, title) values ('a', 1, 'kept')");
        const [moving, deleting] = ['update box set shelf = 2', 'delete from shelf where id = 2'];
        expect(await codeOf(query(`${moving}; ${deleting}`))).to.equal('UNSUPPORTED_WRITE');
        await query(moving);
        expect(await brokenRules(query(deleting))).to.eql(['keep']);
      });

      it('from a table that has been renamed, by refusing until a sync', async () => {
        await migrate(
          'create table box (id int primary key)',
          'create table note (id varchar(9) primary key, box int, foreign key (box) references box (id) on delete cascade)',
          'insert into box values (1)',
        );
        await open(
          { objects: [note({ box: Field.number() }, { validations: [rule] })] },
          { multipleStatements: true },
        );
        await query("insert into note (id, box, title) values ('a', 1, 'kept')");
        await migrate('rename table box to crate');
        for (const sql of ["insert into note (id) values ('b'); delete from crate", 'delete from crate'])
          expect(await codeOf(query(sql)), sql).to.equal('MIGRATION_MISSING');
        await engine.sync();
        expect(await brokenRules(query('delete from crate'))).to.eql(['keep']);
      });

      it('that is newer than the triggers, by refusing until a sync', async () => {
        await migrate(
          'create table box (id int primary key)',
          'create table note (id varchar(9) primary key, box int)',
        );
        await open({ objects: [note({ box: Field.number() }, { validations: [rule] })] });
        await migrate('insert into box values (1)');
        await query("insert into note (id, box, title) values ('a', 1, 'kept')");
        await migrate('alter table note add foreign key (box) references box (id) on delete cascade');
        expect(await codeOf(query('delete from box'))).to.equal('MIGRATION_MISSING');
        await engine.sync();
        expect(await brokenRules(query('delete from box'))).to.eql(['keep']);
      });
    });

    it('prints what its page says', async () => {
      const [{ code }] = examplesOf('docs/mysql2.md');
      expect(await runInApp(appFolder(), code, db.url)).to.eql({
        code: 0,
        stdout: outputOf(code),
        stderr: '',
      });
    });

    describe('captures a row', () => {
      for (const dateStrings of [false, true]) {
        it(`without teaching the engine its connection's zone, with dateStrings ${dateStrings}`, async () => {
          await migrate('create table note (id varchar(9) primary key, title text, due datetime)');
          const knex = db.connect({ connection: `${db.url}?timezone=-02:00` });
          const objects = [note({ due: Field.datetime() })];
          await capturingEngine(db, { objects });
          engine = createEngine({ knex, objects });
          client = await connect({ timezone: '+05:00', dateStrings });
          await query("insert into note (id, due) values ('a', '2030-01-01 10:00:00')");
          expect((await engine.get('note', 'a')).due).to.equal('2030-01-01T12:00:00.000Z');
        });
      }

      it('just as the engine reads it', async () => {
        await migrate(`create table note (id bigint primary key, exact decimal(30, 21), price decimal(8, 2), single float, flag bit(1), day date,
          at timestamp(3) null, wall datetime(6), clock time, data json, old varchar(9) character set latin1, size enum('s', 'm'))`);
        const fields = {
          exact: Field.number({ exact: true }),
          price: Field.currency(),
          single: Field.number(),
          flag: Field.boolean(),
          day: Field.date(),
          at: Field.datetime(),
          wall: Field.datetime(),
          clock: Field.time(),
          data: Field.json(),
          old: Field.text(),
          size: Field.text(),
        };
        const seen = [];
        const effect = defineEffect({
          name: 'seen',
          on: { object: 'note' },
          run: ({ record }) => void seen.push(record),
        });
        await open(
          { objects: [note(fields, { systemFields: false })], effects: [effect] },
          { typeCast: () => 'odd' },
        );
        await query(
          `insert into note (id, exact, price, single, flag, day, at, wall, clock, data, old, size, title) values (9007199254740993, 0.123456789012345678901,
           1.5, 0.1, 1, '2030-02-01', '2030-02-01 10:00:00.123', '2030-02-01 10:00', '10:30', '{"n": [1, "x"]}', 'é', 'm', ?)`,
          ['a\n\t"😀"'],
        );
        await engine.worker().drain();
        expect(seen).to.eql(await engine.list('note'));
      });

      it("with its stamps, and without firing the table's own triggers twice", async () => {
        await open({ objects: [note()] });
        await migrate(
          'create table log (n int)',
          'create trigger logs after update on note for each row insert into log values (1)',
        );
        await query("insert into note (id) values ('a')");
        await as('bób', "update note set title = 'x'");
        expect([(await engine.get('note', 'a')).updated_by, await db.count('log')]).to.eql(['bób', 1]);
      });
    });
  },
  suiting('mysql2'),
);

onOwnServers(
  'A guarded mysql2',
  (db) => {
    it('takes the writes of a user only once that user can see that the triggers are there', async () => {
      const engine = await capturingEngine(db);
      const app = await db.connectAsApp();
      const url = Object.assign(new URL(db.url), { username: 'app' });
      const grant = (privilege) =>
        db.knex.raw(`grant ${privilege} on ${url.pathname.slice(1)}.* to app@'127.0.0.1'`);
      async function insert() {
        await using client = await guardMysql(engine, promised).createConnection(url.href);
        await client.query("insert into invoice (id, status, credit_limit) values ('a', 'draft', 1)");
      }
      await grant('create temporary tables');
      // MariaDB lists a table's triggers to anyone who may write it, and MySQL does not.
      const [[{ version }]] = await app.raw('select version() as version');
      if (!version.includes('MariaDB')) {
        expect((await failure(insert())).message).to.include('TRIGGER privilege');
        await grant('trigger');
      }
      expect(
        await (
          await db.connectAsApp()
        )('information_schema.triggers').where({ event_object_table: 'invoice' }),
      ).to.have.length(6);
      await insert();
      expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft']);
    });
  },
  ({ dialect }) => dialect === 'mysql',
);
