import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line, script } from '../support/invoicing.js';
import { isPostgres, note, withGuardedClient } from '../support/layers/index.js';
import {
  brokenRules,
  codeOf,
  failure,
  fakeClock,
  pathOf,
  pick,
  range,
  refusal,
} from '../support/outcomes.js';

const ann = { actor: { id: 'ann', tenant: 'acme' } };

onEachDatabase(
  'A captured row',
  (db) => {
    const site = withGuardedClient(db);
    const { query } = site;
    /** For what only PostgreSQL has. Each other driver's own spec has its counterpart. */
    const onPostgres = isPostgres(db) ? it : () => undefined;
    const isMysql = db.dialect === 'mysql';
    const time = (iso) => `'${isMysql ? iso.slice(0, -1) : iso}'`;
    const as = (ctx, sql) => site.engine.withContext(ctx, () => query(sql));

    onPostgres('reads just as the engine reads it, whatever its types and the session', async () => {
      await db.knex
        .raw(`create table note (id uuid primary key, big bigint, exact numeric, cash money, single real, flag boolean, day date,
        at timestamptz, wall timestamp, clock time, data jsonb, tags text[], total text, page integer)`);
      const fields = {
        big: Field.number({ exact: true }),
        exact: Field.number({ exact: true }),
        cash: Field.currency(),
        single: Field.number(),
        flag: Field.boolean(),
        day: Field.date(),
        at: Field.datetime(),
        wall: Field.datetime(),
        clock: Field.time(),
        data: Field.json(),
        tags: Field.tags(),
        total: Field.text(),
        page: Field.number(),
      };
      const seen = [];
      const effect = defineEffect({
        name: 'seen',
        on: { object: 'note' },
        run: ({ record }) => void seen.push(record),
      });
      await site.open({ objects: [{ name: 'note', systemFields: false, fields }], effects: [effect] });
      await query(
        "set datestyle = 'SQL, DMY'; set timezone = 'Asia/Kolkata'; set client_min_messages = error",
      );
      await query(`insert into note values (gen_random_uuid(), 9007199254740993, 0.123456789012345678901, 1234.5, 0.1, true, '2030-02-01',
        '2030-02-01 10:00:00.123456+00', '2030-02-01 10:00', '10:30', '{"n": [1, "x"]}', '{a,"b c"}', E'a\\n"b"', 7)`);
      await site.engine.worker().drain();
      expect(seen).to.eql(await site.engine.list('note'));
      expect(pick(seen[0], 'big', 'exact')).to.eql({
        big: '9007199254740993',
        exact: '0.123456789012345678901',
      });
    });

    it('is put to the field checks as it stands, with no default filled in', async () => {
      await site.open({
        objects: [
          note({
            size: Field.number({ max: 5, defaultValue: 1 }),
            kind: Field.text({ required: true, defaultValue: 'x' }),
          }),
        ],
      });
      expect(await refusal(query("insert into note (id, size) values ('a', 6)"))).to.eql([
        'size:max_value',
        'kind:required',
      ]);
      await query("insert into note (id, kind) values ('a', 'y')");
      expect((await site.engine.get('note', 'a')).size).to.equal(null);
      expect(await refusal(query('update note set kind = null'))).to.eql(['kind:required']);
    });

    it("gets the stamps that the layer left alone, and keeps the layer's own times", async () => {
      const clock = fakeClock();
      await site.open({ objects: [note()], clock });
      const stamps = async () =>
        Object.values(
          pick(await site.engine.get('note', 'a'), 'created_at', 'created_by', 'updated_at', 'updated_by'),
        );
      const [created, own] = ['2020-01-01T00:00:00.000Z', '2021-01-01T00:00:00.000Z'];
      await as(ann, `insert into note (id, created_at) values ('a', ${time(created)})`);
      expect(await stamps()).to.eql([created, 'ann', clock().toISOString(), 'ann']);
      await as({ actor: { id: 'bob' } }, `update note set title = 'x', updated_at = ${time(own)}`);
      expect(await stamps()).to.eql([created, 'ann', own, 'bob']);
      await as(ann, 'update note set title = title');
      expect(await stamps()).to.eql([created, 'ann', own, 'bob']);
      await query("update note set title = 'y'");
      expect(await stamps()).to.eql([created, 'ann', clock().toISOString(), null]);
    });

    describe('in a table that was empty', () => {
      const NOON = Date.UTC(2030, 0, 1, 12);
      const insert = (due) => query(`insert into note (id, due, updated_at) values ('a', ${due}, ${due})`);
      beforeEach(async () => {
        await db.knex.raw('create table note (id varchar(9) primary key, due bigint, updated_at bigint)');
        const validations = [script('recent', "record.due < timestamp('2000-01-01T00:00:00Z')")];
        await site.open({
          objects: [note({ due: Field.datetime() }, { validations })],
          clock: () => NOON + 1000,
        });
        await site.engine.list('note');
      });

      it('shows that its times are in seconds', async () => {
        await insert(NOON / 1000);
        await query("update note set title = 'x'");
        expect((await db.knex('note').pluck('updated_at')).map(Number)).to.eql([NOON / 1000 + 1]);
        expect((await site.engine.get('note', 'a')).due).to.equal('2030-01-01T12:00:00.000Z');
      });

      it('shows nothing of its times if it is refused', async () => {
        expect(await brokenRules(insert(5))).to.eql(['recent']);
        await site.engine.insert('note', { id: 'b', due: new Date(NOON) });
        expect((await db.knex('note').pluck('due')).map(Number)).to.eql([NOON]);
      });
    });

    onPostgres('has its stamps shortened, not rounded up, by a column of whole seconds', async () => {
      await db.knex.raw('create table note (id text primary key, created_at timestamptz(0))');
      await site.open({ objects: [note()], clock: fakeClock('2030-01-15T12:00:00.900Z') });
      await query("insert into note (id) values ('a')");
      expect((await site.engine.get('note', 'a')).created_at).to.equal('2030-01-15T12:00:00.000Z');
    });

    onPostgres('is stamped in a statement that lists thousands, which takes no connection long', async () => {
      await site.open({ objects: [note()] });
      const insert = (prefix) =>
        `insert into note (id, title) values ${range(10_000).map((i) => `('${prefix}${i}', '${'x'.repeat(100)}')`)} returning created_by`;
      const writers = ({ rows }) => [...new Set(rows.map((row) => row.created_by))];
      // To search the text once for each row would take minutes.
      await query("set statement_timeout = '20s'");
      expect(writers(await as(ann, insert('a')))).to.eql(['ann']);
      const unguarded = await db.knex.raw(insert('b')).timeout(20_000, { cancel: true });
      expect(writers(unguarded)).to.eql([null]);
    });

    it('is refused for a readonly value, unless that is a default', async () => {
      const random = { postgres: 'gen_random_uuid()', mysql: '(uuid())', sqlite: '(hex(randomblob(16)))' }[
        db.dialect
      ];
      await db.knex.raw(
        `create table note (id varchar(9) primary key, approved boolean default false, level varchar(9) default 'it''s low', token ${isMysql ? 'char(36)' : 'uuid'} default ${random},
        fee decimal(8, 2) default 1, made timestamp default current_timestamp)`,
      );
      const readonly = { readonly: true };
      const fields = {
        approved: Field.boolean(readonly),
        level: Field.text(readonly),
        token: Field.text(readonly),
        fee: Field.currency(readonly),
        made: Field.datetime(readonly),
        score: Field.number({ system: true }),
      };
      await site.open({ objects: [note(fields)] });
      await query("insert into note (id) values ('a')");
      const changes = {
        approved: 'true',
        level: "'high'",
        fee: '2',
        score: '1',
        created_by: "'eve'",
        updated_by: "'eve'",
      };
      for (const [name, value] of Object.entries(changes)) {
        expect(await refusal(query(`insert into note (id, ${name}) values ('b', ${value})`))).to.eql([
          `${name}:field_locked`,
        ]);
        expect(await refusal(query(`update note set ${name} = ${value}`))).to.eql([`${name}:field_locked`]);
      }
      expect(await refusal(as({ actor: SYSTEM_ACTOR }, "update note set id = 'b'"))).to.eql([
        'id:field_locked',
      ]);
      await as({ actor: SYSTEM_ACTOR }, 'update note set approved = true, score = 1');
      expect(pick(await site.engine.get('note', 'a'), 'approved', 'score')).to.eql({
        approved: true,
        score: 1,
      });
    });

    onPostgres('tells a readonly value from a constant default, however that is spelt', async () => {
      const readonly = { readonly: true };
      const columns = [
        ['varchar(20) default null', Field.text(readonly), "'x'"],
        ["varchar(20) default 'now()'::varchar(9)", Field.text(readonly), "'x'"],
        ["text[] default array['a']::text[]", Field.tags(readonly), "'{admin}'"],
        ['numeric(8, 2) default 0::numeric', Field.currency({ ...readonly, exact: true }), '9'],
        ['integer default (-1 + 3)', Field.number(readonly), '9'],
        [`jsonb default '{"a": 1}'`, Field.json(readonly), "'{}'"],
        ["timestamptz default '2020-01-01'", Field.datetime(readonly), 'now()'],
      ];
      const declared = columns.map(([type], i) => `c${i} ${type}`);
      await db.knex.raw(
        `create table note (id text primary key, made date default current_date, ${declared})`,
      );
      const fields = Object.fromEntries(columns.map(([, field], i) => [`c${i}`, field]));
      await site.open({ objects: [note({ ...fields, made: Field.date(readonly) })] });
      await query("insert into note (id) values ('a')");
      for (const [i, [, , value]] of columns.entries()) {
        const inserting = query(`insert into note (id, c${i}) values ('b', ${value})`);
        expect(await refusal(inserting)).to.eql([`c${i}:field_locked`]);
      }
    });

    it("has a lifecycle's bookkeeping done for it", async () => {
      const lifecycle = defineLifecycle({
        name: 'notes',
        object: 'note',
        initial: 'new',
        states: ['new', 'done'],
        transitions: { finish: { from: 'new', to: 'done' } },
        create: { validate: ({ input }) => input.title !== 'bad' || 'No.' },
      });
      await site.open({ objects: [note({ status: Field.text() })], lifecycles: [lifecycle] });
      expect(await refusal(query("insert into note (id, status, title) values ('a', 'new', 'bad')"))).to.eql([
        '_record:rule_violation',
      ]);
      await query("insert into note (id, status, status_version) values ('a', 'new', 7), ('b', 'new', 7)");
      await query("update note set title = 'x' where id = 'a'");
      expect(
        (await site.engine.list('note')).map((each) => [
          each.status_version,
          each.status_changed_at !== null,
        ]),
      ).to.eql([
        [2, true],
        [1, true],
      ]);
      expect(await refusal(query("update note set status = 'done' where id = 'a'"))).to.eql([
        'status:transition_required',
      ]);
      expect(await refusal(query("update note set status_version = 9 where id = 'a'"))).to.eql([
        'status_version:field_locked',
      ]);
    });

    onPostgres("is not committed by a callback's statement on its own connection", async () => {
      await db.knex.raw('create table other (n integer)');
      const validate = async ({ record }) => void (await query(record.title));
      const lifecycle = {
        name: 'notes',
        object: 'note',
        initial: 'new',
        states: ['new'],
        transitions: {},
        create: { validate },
      };
      await site.open({
        objects: [note({ status: Field.text() })],
        lifecycles: [defineLifecycle(lifecycle)],
      });
      const insert = (id, sql) =>
        query("insert into note (id, status, title) values ($1, 'new', $2)", [id, sql]);
      for (const sql of ['insert into other values (1)', 'commit']) {
        expect(await codeOf(insert('a', sql))).to.equal('UNSUPPORTED_WRITE');
      }
      await query('begin');
      await insert('b', 'select now()');
      await query('commit');
      expect([await db.knex('note').pluck('id'), await db.count('other')]).to.eql([['b'], 0]);
    });

    it('keeps to its scope', async () => {
      const scope = ({ actor }) => (actor?.isSystem ? undefined : { tenant_id: actor?.tenant });
      await site.open({ objects: [note({ tenant_id: Field.text(), above: Field.lookup('note') })], scope });
      await as({ actor: { id: 'bob', tenant: 'globex' } }, "insert into note (id) values ('theirs')");
      await as(ann, "insert into note (id) values ('ours')");
      const before = await db.knex('note').orderBy('id');
      expect(before.map((row) => row.tenant_id)).to.eql(['acme', 'globex']);
      for (const sql of [
        "update note set title = 'x'",
        'update note set title = title',
        'delete from note',
        `insert into note (id) values ('theirs') on ${isMysql ? 'duplicate key update' : 'conflict (id) do update set'} title = 'x'`,
      ])
        expect(await codeOf(as(ann, sql)), sql).to.equal('PERMISSION_DENIED');
      expect(await refusal(as(ann, "insert into note (id, tenant_id) values ('x', 'globex')"))).to.eql([
        'tenant_id:field_locked',
      ]);
      expect(await refusal(as(ann, "update note set tenant_id = 'globex' where id = 'ours'"))).to.eql([
        'tenant_id:field_locked',
      ]);
      expect(await refusal(as(ann, "update note set above = 'theirs' where id = 'ours'"))).to.eql([
        'above:reference_not_found',
      ]);
      expect(await db.knex('note').orderBy('id')).to.eql(before);
    });

    it('may point to another new row of its tenant, which has yet to be stamped', async () => {
      await site.open({
        objects: [note({ tenant_id: Field.text(), above: Field.lookup('note') })],
        scope: ({ actor }) => ({ tenant_id: actor.tenant }),
      });
      await as(ann, "insert into note (id, above) values ('leaf', 'root'), ('root', null)");
      expect(await db.knex('note').pluck('tenant_id')).to.eql(['acme', 'acme']);
    });

    it('takes exemptions, reasons and onWarning from the context', async () => {
      await site.open({
        objects: [
          invoice({ validations: [script('low', 'record.credit_limit < 10', { severity: 'warning' })] }),
          line(),
        ],
      });
      await addInvoice(site.engine, 'a', [1]);
      const warnings = [];
      await as(
        { skipStateMachine: true, reason: 'Old.', onWarning: ({ rule }) => warnings.push(rule) },
        "update invoice set status = 'paid', credit_limit = 5",
      );
      expect([warnings, pick((await site.engine.history('invoice', 'a'))[1], 'to', 'reason')]).to.eql([
        ['low'],
        { to: 'paid', reason: 'Old.' },
      ]);
    });

    for (const hasForeignKey of [false, true]) {
      it(`is judged with its lines when it is deleted, ${hasForeignKey ? 'by a foreign key' : 'by their lookup'}`, async () => {
        const small = script('small', 'record.total > 50', { events: ['delete'] });
        await site.open({ objects: [invoice({ validations: [small] }), line()] });
        if (hasForeignKey)
          await db.knex.schema.alterTable('line', (table) =>
            table.foreign('invoice').references('invoice.id').onDelete('cascade'),
          );
        // MySQL's triggers must know of each foreign key that has an action.
        if (isMysql) await site.engine.sync();
        for (const [id, price] of [
          ['draft', 1],
          ['sent', 1],
          ['large', 51],
        ])
          await addInvoice(site.engine, id, [price]);
        await site.engine.update('invoice', 'sent', { status: 'sent' });
        expect(await brokenRules(query("delete from invoice where id = 'sent'"))).to.eql(['frozen']);
        expect(await brokenRules(query("delete from invoice where id = 'large'"))).to.eql(['small']);
        await query("delete from invoice where id = 'draft'");
        expect((await db.knex('line').pluck('id')).sort()).to.eql(['large0', 'sent0']);
      });
    }

    describe('that a foreign key lets go of', () => {
      async function open({ team = {}, member = {}, lookup = {}, action = 'set null', scope }) {
        await db.knex.raw('create table team (id varchar(9) primary key)');
        await db.knex.raw(
          `create table member (id varchar(9) primary key, team varchar(9), foreign key (team) references team (id) on delete ${action})`,
        );
        const shared = { tenant_id: Field.text(), deleted_at: Field.datetime() };
        const link = Field.masterDetail('team', { required: false, deleteBehavior: 'set_null', ...lookup });
        const size = Field.summary({ summaryOperations: { object: 'member', function: 'count' } });
        const objects = [
          { name: 'team', systemFields: false, fields: { ...shared, size }, ...team },
          { name: 'member', systemFields: false, fields: { ...shared, team: link }, ...member },
        ];
        await site.open({ objects, scope });
        await db.knex('team').insert(['t', 'u'].map((id) => ({ id, tenant_id: 'acme' })));
        await db.knex('member').insert({ id: 'm', team: 't', tenant_id: 'acme', deleted_at: new Date() });
      }
      const DELETE = "delete from team where id = 't'";

      it('still counts for the rules of the parent that goes', async () => {
        await open({
          team: { validations: [script('not_empty', 'record.size > 0', { events: ['delete'] })] },
        });
        expect(await brokenRules(query(DELETE))).to.eql(['not_empty']);
      });

      it('is judged against the parent that it leaves', async () => {
        await open({ member: { validations: [script('frozen', 'parent != null && parent.id == "t"')] } });
        const moving = `with moved as (update member set team = 'u') ${DELETE}`;
        for (const sql of isPostgres(db) ? [DELETE, moving] : [DELETE]) {
          expect(await brokenRules(query(sql))).to.eql(['frozen']);
        }
      });

      for (const action of ['set null', 'cascade']) {
        it(`may be readonly, and hidden by the scope, for ${action}`, async () => {
          const scope = ({ actor }) => ({ tenant_id: actor.tenant, deleted_at: null });
          await open({ lookup: { readonly: true }, action, scope });
          expect(await codeOf(as(ann, 'update member set team = null'))).to.equal('PERMISSION_DENIED');
          await as(ann, DELETE);
          expect(await db.knex('member').pluck('team')).to.eql(action === 'cascade' ? [] : [null]);
        });
      }
    });

    it('is restricted by the records that point to it', async () => {
      await site.open({ objects: [note({ above: Field.lookup('note') })] });
      await query("insert into note (id, above) values ('b', 'a'), ('a', null)");
      expect(await codeOf(query("delete from note where id = 'a'"))).to.equal('DELETE_RESTRICTED');
      expect((await query('delete from note')).rowCount).to.equal(2);
    });

    onPostgres('is judged by where it ends, if one statement writes it several times', async () => {
      await site.open();
      await addInvoice(site.engine, 'a', [1]);
      await query("update invoice set status = 'paid'; update invoice set status = 'sent'");
      await query(
        "insert into invoice (id, status) values ('b', 'paid'); delete from invoice where id = 'b'",
      );
      expect([await pathOf(site.engine, 'invoice', 'a'), await pathOf(site.engine, 'invoice', 'b')]).to.eql([
        ['>draft', 'draft>sent'],
        [],
      ]);
    });

    describe('of many', () => {
      const open = () =>
        site.open({
          objects: [
            {
              ...invoice(),
              fields: { status: Field.text() },
              validations: invoice().validations.slice(0, 1),
            },
          ],
        });
      const insertDrafts = (count) =>
        query(`insert into invoice (id, status) values ${range(count).map((i) => `(${i}, 'draft')`)}`);

      // PostgreSQL reports up to 500 rows in one message.
      for (const count of [500, 501, 2500]) {
        it(`is judged and recorded among ${count}`, async () => {
          await db.knex.raw('create table invoice (id integer primary key, status text)');
          await open();
          await insertDrafts(count);
          const error = await failure(
            query(`update invoice set status = case when id = ${count - 1} then 'paid' else 'sent' end`),
          );
          expect(error.fields.map(({ recordId }) => recordId)).to.eql([count - 1]);
          await query("update invoice set status = 'sent'");
          expect(await db.count('writegate_history')).to.equal(2 * count);
        });
      }

      onPostgres('is judged in a partition, whichever table the statement names', async () => {
        await db.knex.raw(`create table invoice (id integer primary key, status text) partition by range (id);
          create table low partition of invoice for values from (0) to (300); create table high partition of invoice default`);
        await open();
        await insertDrafts(600);
        for (const table of ['invoice', 'high'])
          expect(await brokenRules(query(`update ${table} set status = 'paid' where id = 400`))).to.eql([
            'flow',
          ]);
        await query("update invoice set status = 'sent'");
        expect(await db.count('writegate_history')).to.equal(1200);
      });
    });
  },
  ({ name, dialect }) => dialect === 'mysql' || ['PostgreSQL', 'better-sqlite3'].includes(name),
);
