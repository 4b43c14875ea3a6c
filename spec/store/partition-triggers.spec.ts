import { expect } from 'chai';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, FLOW, request } from '../support/objects.js';
import { failure, pathOf } from '../support/outcomes.js';

const isPostgres = ({ dialect }) => dialect === 'postgres';
const isRefused = async (work, action = 'make that move') =>
  expect((await failure(work)).message).to.include(`writegate: request.status cannot ${action}`);

const COLUMNS = '(id serial, status text, shelf int not null default 0)';
const PARTITIONED = `create table request ${COLUMNS} partition by range (shelf);
  create table live partition of request for values from (0) to (1);
  create table stored partition of request for values from (1) to (10) partition by list (shelf);
  create table recent partition of stored for values in (1);
  create table ancient (shelf int not null, status text, id int not null);
  alter table stored attach partition ancient default`;

const fields = { status: request().fields.status, shelf: Field.number() };
const define = (more) =>
  ObjectSchema.create({ name: 'request', systemFields: false, fields, validations: [FLOW], ...more });

onEachDatabase(
  'Database triggers on a partitioned table',
  (db) => {
    const rows = async () =>
      (await db.knex('request').orderBy('id')).map(({ id, status, shelf }) => `${id} ${status} ${shelf}`);

    async function setUp(object = define(), options = {}) {
      await db.knex.raw(PARTITIONED);
      await db.knex('request').insert([{ status: 'draft' }, { status: 'pending' }, { status: 'approved' }]);
      return db.engine([object], { triggers: true, ...options });
    }

    it('let rows move between partitions, in any state and with a legal move', async () => {
      const engine = await setUp();
      await db.knex('request').update({ shelf: 1 });
      await db.knex('stored').where({ id: 1 }).update({ shelf: 2, status: 'pending' });
      await engine.update('request', 2, { shelf: 0, status: 'rejected' });
      await engine.guard()('request').where({ id: 3 }).update({ shelf: 5 });
      expect(await rows()).to.eql(['1 pending 2', '2 rejected 0', '3 approved 5']);
      expect(await db.count('writegate_marks')).to.equal(0);
    });

    it('refuse an illegal move, whichever table the SQL names and wherever the row goes', async () => {
      await setUp();
      await isRefused(db.knex('request').where({ id: 3 }).update({ status: 'draft' }));
      await isRefused(db.knex('live').where({ id: 3 }).update({ status: 'draft' }));
      await isRefused(db.knex('request').update({ status: 'draft', shelf: 1 }));
      await isRefused(db.knex('request').where({ id: 3 }).update({ id: 9, status: 'draft', shelf: 1 }));
      await isRefused(db.knex('request').where({ id: 3 }).update({ status: null, shelf: 1 }));
      await db.knex('request').update({ shelf: 1 });
      await isRefused(db.knex('stored').where({ id: 3 }).update({ status: 'draft', shelf: 2 }));
      expect(await rows()).to.eql(['1 draft 1', '2 pending 1', '3 approved 1']);
    });

    it('judge an insert as an insert, even straight after a move or a delete', async () => {
      await setUp();
      const insert = "insert into recent values (3, 'approved', 1)";
      for (const sql of [
        insert,
        `update request set shelf = 2; ${insert}`,
        `update request set shelf = 0; delete from request where id = 3; ${insert}`,
        'with gone as (delete from live where id = 3 returning *) insert into recent select id, status, 1 from gone',
      ]) {
        await isRefused(db.knex.raw(sql), 'start in that state');
      }
      await db.knex.raw("delete from request where id = 3; insert into request values (3, 'draft', 1)");
      expect(await rows()).to.eql(['1 draft 0', '2 pending 0', '3 draft 1']);
    });

    it("tell a move from what the table's own triggers write in the middle of it", async () => {
      await setUp();
      await db.knex.raw(`create function replace_it() returns trigger language plpgsql as
          $$ begin insert into request (status) values ('draft'); return null; end $$;
        create trigger z after delete on live for each row execute function replace_it()`);
      await db.knex('request').where({ id: 3 }).update({ shelf: 1 });
      expect(await rows()).to.eql(['1 draft 0', '2 pending 0', '3 approved 1', '4 draft 0']);
    });

    it('let exempt moves and clearings pass, and move a cleared state on from its last', async () => {
      const engine = await setUp();
      await engine.update('request', 3, { shelf: 1, status: 'pending' }, EXEMPT);
      await engine.update('request', 3, { shelf: 2, status: null });
      await db.knex('request').where({ id: 3 }).update({ shelf: 0, status: 'rejected' });
      expect(await rows()).to.eql(['1 draft 0', '2 pending 0', '3 rejected 0']);
    });

    it('let a transition move a row, and no SQL move its state', async () => {
      const object = define({ validations: [] });
      const review = defineLifecycle({
        name: 'review',
        object,
        initial: 'draft',
        states: ['draft', 'pending', { name: 'approved', final: true }],
        transitions: {
          submit: { from: 'draft', to: 'pending', set: () => ({ shelf: 1 }) },
          approve: { from: 'pending', to: 'approved' },
        },
      });
      const engine = await setUp(object, { lifecycles: [review] });
      await engine.lifecycles.fire('review', 1, 'submit');
      await db.knex('request').where({ id: 3 }).update({ shelf: 2 });
      await isRefused(db.knex('request').update({ shelf: 3, status: 'draft' }), 'move without a transition');
      expect(await rows()).to.eql(['1 pending 1', '2 pending 0', '3 approved 2']);
      expect(await pathOf(engine, 'request', 1)).to.eql(['draft>pending']);
    });

    it('cover a partition that is added later, and all go when they are switched off', async () => {
      const engine = await setUp();
      await db.knex.raw('create table later partition of request default');
      await db.knex('request').update({ shelf: 20 });
      await isRefused(db.knex('later').update({ status: 'draft' }));
      expect(await engine.sync()).to.eql([]);
      await engine.sync({ triggers: false });
      expect(await db.count('pg_trigger')).to.equal(0);
    });
  },
  isPostgres,
);

onEachDatabase(
  'Database triggers on PostgreSQL',
  (db) => {
    it('judge the rows of tables that inherit, once a sync has seen those', async () => {
      await db.knex.raw(`create table request ${COLUMNS}; create table child () inherits (request)`);
      const engine = await db.engine([define()], { triggers: true });
      await db.knex.raw('create table grandchild () inherits (child)');
      expect((await engine.audit('request')).triggers.stale).to.have.length(2);
      await engine.sync();
      await isRefused(db.knex('child').insert({ status: 'approved' }), 'start in that state');
      await db.knex('grandchild').insert({ status: 'draft' });
      await isRefused(db.knex('request').update({ status: 'approved' }));
      await engine.sync({ triggers: false });
      expect(await db.count('pg_trigger')).to.equal(0);
    });

    it('work when they were made under a search path whose first schema has none of the tables', async () => {
      await db.engine([request()]);
      await db.knex.raw('create schema other');
      const knex = db.connect({ searchPath: ['other', 'public'] });
      const engine = await db.engine([request()], { knex, triggers: true });
      await engine.insert('request', { status: 'approved' }, EXEMPT);
      await isRefused(db.knex('request').update({ status: 'draft' }));
      await isRefused(knex('request').update({ status: 'draft' }));
      expect(await engine.sync()).to.eql([]);
    });
  },
  isPostgres,
);
