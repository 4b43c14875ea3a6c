import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { request } from '../support/objects.js';
import { codeOf, pathOf, refusal } from '../support/outcomes.js';

const Line = { name: 'line', fields: { request: Field.lookup('request', { deleteBehavior: 'cascade' }) } };

onEachDatabase(
  'A delete that a trigger vetoes',
  (db) => {
    /** Keeps the rows of a table whose id is `kept`, and runs a statement instead. */
    async function veto(table, instead = '') {
      const when = "old.id = 'kept'";
      if (db.dialect === 'sqlite') {
        return db.knex.raw(
          `create trigger keep before delete on ${table} when ${when} begin ${instead} select raise(ignore); end`,
        );
      }
      return db.knex
        .raw(`create function keep() returns trigger language plpgsql as $$ begin ${instead} return null; end $$;
        create trigger keep before delete on ${table} for each row when (${when}) execute function keep()`);
    }

    async function setUp(table, instead) {
      const effects = [
        defineEffect({ name: 'purge', on: { object: 'request', events: ['delete'] }, run() {} }),
      ];
      const engine = await db.engine([request(), Line], { effects });
      await engine.insertMany(
        'request',
        ['gone', 'kept'].map((id) => ({ id, status: 'draft' })),
      );
      await engine.insertMany(
        'line',
        ['gone', 'kept'].map((id) => ({ id, request: id })),
      );
      await veto(table, instead);
      await engine.sync();
      return engine;
    }

    const left = async (engine) => ({
      requests: await db.knex('request').orderBy('id').pluck('id'),
      lines: await db.knex('line').orderBy('id').pluck('id'),
      purged: (await engine.runs.list()).map(({ recordId }) => recordId),
    });
    const UNTOUCHED = { requests: ['gone', 'kept'], lines: ['gone', 'kept'], purged: [] };

    it('fails, and leaves the record its children and its history', async () => {
      const engine = await setUp('request');
      expect(await codeOf(engine.delete('request', 'kept'))).to.equal('PERMISSION_DENIED');
      expect([await left(engine), await pathOf(engine, 'request', 'kept')]).to.eql([UNTOUCHED, ['>draft']]);
    });

    it('is left out of what the guard counts and records', async () => {
      const engine = await setUp('request');
      expect(await engine.guard()('request').del()).to.equal(1);
      expect(await left(engine)).to.eql({ requests: ['kept'], lines: ['kept'], purged: ['gone'] });
    });

    it('is recorded as the update that the trigger made instead', async () => {
      const engine = await setUp('request', "update request set status = 'pending' where id = old.id;");
      await engine.delete('request', 'kept');
      expect([await left(engine), await pathOf(engine, 'request', 'kept')]).to.eql([
        UNTOUCHED,
        ['>draft', 'draft>pending'],
      ]);
    });

    it('is refused if that update is an illegal move', async () => {
      const engine = await setUp('request', "update request set status = 'approved' where id = old.id;");
      expect(await refusal(engine.delete('request', 'kept'))).to.eql(['status:invalid_transition']);
      expect((await engine.get('request', 'kept')).status).to.equal('draft');
    });

    it('keeps the parent of a child that would be left dangling', async () => {
      const engine = await setUp('line');
      expect(await codeOf(engine.delete('request', 'kept'))).to.equal('DELETE_RESTRICTED');
      expect(await left(engine)).to.eql(UNTOUCHED);
    });

    if (db.dialect === 'postgres') {
      it('is noticed when a row-level policy vetoes it', async () => {
        const engine = await db.engine([request()]);
        await engine.insert('request', { id: 'kept', status: 'draft' });
        await db.knex.raw(`alter table request enable row level security;
          create policy anything on request using (true);
          create policy no_deletes on request as restrictive for delete using (false)`);
        await engine.transaction(async (trx) => {
          // A role that every server has, and that policies apply to.
          await trx.raw(
            'grant usage on schema public to pg_monitor; grant all on all tables in schema public to pg_monitor',
          );
          await trx.raw('set local role pg_monitor');
          expect(await codeOf(engine.delete('request', 'kept'))).to.equal('PERMISSION_DENIED');
          expect(await trx('request').del()).to.equal(0);
        });
        expect(await pathOf(engine, 'request', 'kept')).to.eql(['>draft']);
      });
    }
  },
  // A MySQL trigger can stop a delete only by an error.
  ({ dialect }) => dialect !== 'mysql',
);

onEachDatabase(
  'A write that a trigger passes over',
  (db) => {
    const skip = (name, event, when) =>
      db.dialect === 'sqlite'
        ? db.knex.raw(
            `create trigger ${name} before ${event} on request when ${when} begin select raise(ignore); end`,
          )
        : db.knex.raw(`create function ${name}() returns trigger language plpgsql as
            $$ begin if ${when} then return null; end if; return new; end $$;
            create trigger ${name} before ${event} on request for each row execute function ${name}()`);

    async function setUp(name, event, when, options) {
      const engine = await db.engine(
        [request({ machine: { transitions: { draft: ['draft', 'pending'], pending: [] } } })],
        options,
      );
      await engine.insertMany(
        'request',
        ['free', 'kept'].map((id) => ({ id, status: 'draft' })),
        { actor: { id: 'first' } },
      );
      await skip(name, event, when);
      await engine.sync();
      return engine;
    }

    it('is not counted or recorded as an update, whatever the trigger is called', async () => {
      const engine = await setUp('writegate_keep', 'update', "old.id = 'kept'");
      const k = engine.guard();
      expect([
        await k('request').where({ id: 'kept' }).update({ amount: 1 }),
        await k('request').update({ amount: 2 }, ['id']),
        await engine.updateMany('request', { status: 'draft' }, { status: 'pending' }),
        await codeOf(engine.update('request', 'kept', { status: 'pending' })),
        await pathOf(engine, 'request', 'kept'),
      ]).to.eql([0, [{ id: 'free' }], 1, 'PERMISSION_DENIED', ['>draft']]);
    });

    it('keeps the record that a lookup could not be cleared of', async () => {
      const Team = { name: 'team', fields: { name: Field.text() } };
      const engine = await db.engine([
        Team,
        request({ fields: { team: Field.lookup('team', { deleteBehavior: 'set_null' }) } }),
      ]);
      await engine.insert('team', { id: 't' });
      await engine.insert('request', { team: 't' });
      await skip('keep', 'update', 'new.team is null');
      await engine.sync();
      expect(await codeOf(engine.delete('team', 't'))).to.equal('DELETE_RESTRICTED');
    });

    it('is no transition, and queues nothing', async () => {
      const lifecycle = defineLifecycle({
        name: 'flow',
        object: 'request',
        initial: 'draft',
        states: ['draft', { name: 'pending', final: true }],
        transitions: {
          remind: { from: 'draft', to: 'draft', effects: ['mail'] },
          send: { from: 'draft', to: 'pending' },
        },
      });
      const effects = [defineEffect({ name: 'mail', run() {} })];
      const engine = await setUp('keep', 'update', "old.id = 'kept'", { lifecycles: [lifecycle], effects });
      expect(await codeOf(engine.lifecycles.fire('flow', 'kept', 'remind'))).to.equal('PERMISSION_DENIED');
      expect([await pathOf(engine, 'request', 'kept'), await engine.runs.list()]).to.eql([['>draft'], []]);
    });

    it('does not take the record that has its key for a new one', async () => {
      const engine = await setUp('keep', 'insert', 'exists (select 1 from request where id = new.id)');
      const again = engine.insert('request', { id: 'kept', status: 'draft' }, { actor: { id: 'second' } });
      expect(await codeOf(again)).to.equal('UNIQUE_VIOLATION');
      expect((await engine.history('request', 'kept')).map(({ actorId }) => actorId)).to.eql(['first']);
    });
  },
  ({ dialect }) => dialect !== 'mysql',
);

onEachDatabase(
  "A table's own conflict clause",
  (db) => {
    const Item = { name: 'item', systemFields: false, fields: { name: Field.text() } };
    const ROWS = [{ name: 'before' }, { name: 'taken' }, { name: 'after' }];
    const stored = () => db.knex('item').orderBy('id');

    async function setUp(clause) {
      await db.knex.raw(`create table item (id integer primary key, name text unique on conflict ${clause})`);
      const engine = await db.engine([Item]);
      await engine.insert('item', { name: 'taken' });
      return engine;
    }

    it('passes over a guarded row as it would in knex, and gives no row the key of another', async () => {
      const engine = await setUp('ignore');
      expect(await codeOf(engine.insertMany('item', ROWS))).to.equal('UNIQUE_VIOLATION');
      const returned = await engine.guard()('item').insert(ROWS, ['id', 'name']);
      expect(returned).to.eql([
        { id: 2, name: 'before' },
        { id: 3, name: 'after' },
      ]);
      const { results } = await engine.imports.run('item', { csv: 'name\nnew\ntaken\n' });
      expect(Object.fromEntries(results.map(({ row, id, code }) => [row, id ?? code]))).to.eql({
        1: 4,
        2: 'unique_violation',
      });
    });

    it("leaves the clauses in the table's triggers as they are", async () => {
      const engine = await setUp('replace');
      await db.knex.raw('create table last (id integer primary key, name text)');
      await db.knex.raw(
        'create trigger note after insert on item begin insert or replace into last values (1, new.name); end',
      );
      await engine.sync();
      await engine.insertMany('item', [{ name: 'one' }, { name: 'two' }]);
      expect(await codeOf(engine.insert('item', { name: 'taken' }))).to.equal('UNIQUE_VIOLATION');
      expect([await db.knex('last').pluck('name'), await db.count('item')]).to.eql([['two'], 3]);
    });

    it('deletes no record', async () => {
      const engine = await setUp('replace');
      await engine.insert('item', { name: 'other' });
      const before = await stored();
      expect([
        await codeOf(engine.insert('item', { name: 'taken' })),
        await codeOf(engine.update('item', 2, { name: 'taken' })),
        await stored(),
      ]).to.eql(['UNIQUE_VIOLATION', 'UNIQUE_VIOLATION', before]);
    });
  },
  ({ dialect }) => dialect === 'sqlite',
);
