import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { FLOW } from '../support/objects.js';
import { codeOf, failure, range, refusal } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

const object = (more = {}) =>
  ObjectSchema.create({
    name: 'request',
    systemFields: false,
    fields: { status: Field.text() },
    validations: [FLOW],
    ...more,
  });

const APPROVED = { status: 'approved' };
const COLUMNS = '(id integer primary key, status varchar(20))';
const isPostgres = ({ dialect }) => dialect === 'postgres';

async function run(knex, ...statements) {
  for (const sql of statements) await knex.raw(sql);
}

async function createTables(knex) {
  await run(knex, `create table request ${COLUMNS}`, `create table note ${COLUMNS}`);
  for (const table of ['request', 'note']) await knex(table).insert({ id: 1, status: 'draft' });
}

/** Makes a view through which a table can be written. SQLite's need triggers for that. */
async function createView(db, view, table, where = '1 = 1') {
  await run(db.knex, `create view ${view} as select id, status from ${table} where ${where}`);
  if (db.dialect !== 'sqlite') return;
  const instead = (event, sql) =>
    `create trigger ${view}_${event} instead of ${event} on ${view} begin ${sql}; end`;
  await run(
    db.knex,
    instead('insert', `insert into ${table} values (new.id, new.status)`),
    instead('update', `update or abort [${table}] set status = new.status where id = old.id and ${where}`),
    instead('delete', `delete from "${table}" where id = old.id`),
  );
}

async function expectRefused(db, writes, table = 'request') {
  const before = await db.knex(table).orderBy('id');
  for (const write of writes) expect(await codeOf(write), String(write)).to.equal('UNSUPPORTED_WRITE');
  expect(await db.knex(table).orderBy('id')).to.eql(before);
}

const everyWrite = (k, table) => [
  () => k(table).where({ id: 1 }).update(APPROVED),
  () => k(table).insert({ id: 2, ...APPROVED }),
  () => k(table).del(),
];

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onEachDatabase(`A guarded write of ${version} to a view`, (db) => {
    async function setUp() {
      await createTables(db.knex);
      await createView(db, 'shown', 'request');
      return (await db.engine([object()], { knex: db.connect({}, factory) })).guard();
    }

    it('is refused if the view is over a registered table, and names that table', async () => {
      const k = await setUp();
      await createView(db, 'shown_again', 'shown');
      await expectRefused(db, [...everyWrite(k, 'shown'), ...everyWrite(k, 'shown_again')]);
      expect((await failure(k('shown_again').del())).message).to.equal(
        'request: this write cannot be checked, because a write to shown_again can change the rows of request. ' +
          'Write to request itself.',
      );
      expect(await k('shown_again').pluck('status')).to.eql(['draft']);
    });

    it('is refused however the statement names the view, and however it is run', async () => {
      const k = await setUp();
      const schema = { sqlite: 'main', postgres: 'public' }[db.dialect] ?? new URL(db.url).pathname.slice(1);
      const owner = db.connect({}, factory).client;
      const connection = await owner.acquireConnection();
      const writes = [
        () => k('shown as s').update(APPROVED),
        () => k.withSchema(schema).table('shown').update(APPROVED),
        () => k(k.raw('/* the view */ shown')).update(APPROVED),
        () => k.transaction((trx) => trx('shown').update(APPROVED)),
        () => k('shown').update(APPROVED).connection(connection),
        () => k.raw('?', [k.raw(':write', { write: k('shown').update(APPROVED) })]),
        () => k('shown').update(APPROVED).stream().toArray(),
      ];
      if (db.dialect === 'postgres') {
        writes.push(
          () => k(k.raw('only SHOWN')).update(APPROVED),
          () => k.with('moved', k('shown').update(APPROVED)).from('note'),
        );
      }
      if (db.dialect === 'mysql') {
        const joined = (table) => k('note').join(`${table} as j`, 'j.id', 'note.id');
        writes.push(
          () => joined('shown').update({ 'j.status': 'approved' }),
          () => joined('request').update({ 'j.status ': 'approved' }),
          () => joined('request').update({ 'note.status': k.raw("'x', j.status = 'approved'") }),
          () => k(k.raw('note, shown')).update({ 'shown.status': 'approved' }),
        );
        expect(await joined('shown').update({ 'note.status': k.raw('upper(j.status)') })).to.equal(1);
      }
      await expectRefused(db, writes).finally(() => owner.releaseConnection(connection));
    });

    it('passes if the view only reads a registered table', async () => {
      const k = await setUp();
      await createView(db, 'noted', 'note', 'id in (select id from request)');
      await k('noted').update(APPROVED);
      expect(await db.knex('note').pluck('status')).to.eql(['approved']);
    });

    it('is refused though a write to its name failed before the view was made', async () => {
      const k = await setUp();
      expect((await failure(k('later').update(APPROVED))).message).to.match(
        /no such table|not exist|doesn't exist/,
      );
      await createView(db, 'later', 'request');
      await expectRefused(db, everyWrite(k, 'later'));
    });

    if (db.dialect === 'postgres') {
      it('is refused in a raw WITH clause, as is one to the table itself', async () => {
        const k = await setUp();
        const withRaw = (sql) => k.with('part', k.raw(sql));
        await expectRefused(db, [
          () =>
            withRaw("update request set status = 'approved'").from('request').update({ status: 'pending' }),
          () => withRaw('delete from only public.request').from('request').where({ id: 2 }).del(),
          () => withRaw("insert into shown values (2, 'approved')").from('note').update(APPROVED),
          () => withRaw("select 1), more as (update Request set status = 'approved'").from('note'),
        ]);
        await withRaw('insert into note select 2, status from request for update')
          .from('request')
          .update({ status: 'pending' });
        expect([await db.knex('request').pluck('status'), await db.count('note')]).to.eql([['pending'], 2]);
      });
    }
  });
}

onEachDatabase('A guarded write to an unregistered table', (db) => {
  it('looks at the catalog once, and again after a sync', async () => {
    await createTables(db.knex);
    const { knex, verbsOf } = watched(db);
    const engine = await db.engine([object()], { knex });
    const k = engine.guard();
    await run(knex, `create temporary table scratch ${COLUMNS}`);
    for (const table of ['note', 'scratch']) {
      await k(table).update(APPROVED);
      expect(await verbsOf(() => k(table).update(APPROVED)), table).to.eql(['update']);
    }

    await run(knex, 'drop table note');
    await createView(db, 'note', 'request');
    await engine.sync();
    await expectRefused(db, everyWrite(k, 'note'));
  });

  it('keeps its place among the statements that a transaction starts together', async () => {
    await createTables(db.knex);
    const engine = await db.engine([object()]);
    for (const [i, owner] of [engine.guard(), engine].entries()) {
      await run(db.knex, `create table fresh_${i} ${COLUMNS}`);
      await engine.guard()('note').del();
      const results = await owner.transaction((trx) =>
        Promise.all([
          trx('note').insert({ id: 1, status: 'first' }),
          trx(`fresh_${i}`).insert({ id: 1, status: trx('note').select('status') }),
          trx('note').update({ status: 'second' }),
          trx(`fresh_${i}`).pluck('status'),
        ]),
      );
      expect(results.at(-1)).to.eql(['first']);
    }
  });

  it('waits for other writers when it is the first statement of its transaction', async () => {
    await createTables(db.knex);
    await db.engine([object()]);
    const guards = range(3).map(() => createEngine({ knex: db.connect(), objects: [object()] }).guard());
    await Promise.all(guards.map((k, i) => k.transaction((trx) => trx('note').insert({ id: i + 2 }))));
    expect(await db.count('note')).to.equal(4);
  });
});

onEachDatabase("An object whose table is a view over another object's", (db) => {
  it('can be read, and not written', async () => {
    await createTables(db.knex);
    await createView(db, 'shown', 'request');
    await db.engine([object()]);
    const engine = createEngine({
      knex: db.knex,
      objects: [object(), object({ name: 'shown', validations: [] })],
    });
    await expectRefused(db, [
      () => engine.insert('shown', { id: 2, ...APPROVED }),
      () => engine.update('shown', 1, APPROVED),
      () => engine.delete('shown', 1),
      ...everyWrite(engine.guard(), 'shown'),
    ]);
    expect((await failure(engine.delete('shown', 1))).message).to.equal(
      'shown: this write cannot be checked, because a write to its table can change the rows of request, ' +
        'whose rules would not see it. Write to request instead.',
    );
    await engine.update('request', 1, { status: 'pending' });
    expect(await engine.list('shown')).to.eql([{ id: 1, status: 'pending' }]);
  });
});

onEachDatabase(
  'A guarded write',
  (db) => {
    it('is refused where a rule or an INSTEAD OF trigger passes it to a registered table', async () => {
      await createTables(db.knex);
      await run(
        db.knex,
        `create table inbox ${COLUMNS}; create table logged ${COLUMNS};
         create rule pass as on insert to inbox do instead insert into request values (new.id, new.status);
         create rule log as on insert to logged do also update note set status = (select status from request);
         create function approve() returns trigger language plpgsql as
           $$ begin update request set status = new.status; return new; end $$;
         create function run_sql() returns trigger language plpgsql as
           $$ begin execute format('update request set status = %L', new.status); return new; end $$;
         create view form as select 1 as id, 'draft' as status;
         create trigger approve instead of update on form for each row execute function approve();
         create view summary as select * from (select id, status from request) everything;
         create trigger run_sql instead of update on summary for each row execute function run_sql()`,
      );
      const k = (await db.engine([object()])).guard();
      await expectRefused(db, [
        () => k('inbox').insert({ id: 2, ...APPROVED }),
        () => k('form').update(APPROVED),
        () => k('summary').update(APPROVED),
      ]);
      await k('logged').insert({ id: 1 });
      expect(await db.count('logged')).to.equal(1);
    });

    it("is refused to a registered table's partitions, children and parents, and passes to its siblings", async () => {
      await run(
        db.knex,
        `create table whole ${COLUMNS} partition by range (id);
         create table request partition of whole for values from (0) to (10) partition by range (id);
         create table part partition of request default;
         create table sibling partition of whole default;
         create table parent ${COLUMNS}; create table heir (primary key (id)) inherits (parent);
         create table child () inherits (heir); create view over_part as select * from part;
         insert into request values (1, 'draft'); insert into child values (1, 'draft')`,
      );
      const k = (await db.engine([object(), object({ name: 'heir' })])).guard();
      await expectRefused(
        db,
        ['whole', 'part', 'over_part'].flatMap((table) => everyWrite(k, table)),
      );
      await expectRefused(db, [...everyWrite(k, 'parent'), ...everyWrite(k, 'child')], 'heir');
      await k('sibling').insert({ id: 10, ...APPROVED });
      await k('request').update({ status: 'pending' });
      expect(await db.knex('whole').orderBy('id').pluck('status')).to.eql(['pending', 'approved']);

      const both = createEngine({
        knex: db.knex,
        objects: [object(), object({ name: 'whole', validations: [] })],
      });
      expect((await failure(both.update('whole', 1, APPROVED))).message).to.contain(
        'Register only one of the two.',
      );
    });

    describe('under a search path', () => {
      async function setUp(more) {
        await createTables(db.knex);
        await run(
          db.knex,
          `create schema other; create table other.request ${COLUMNS}; insert into other.request values (1, 'draft');
           create view other.note as select * from public.request`,
        );
        const k = (await db.engine([object(more)])).guard();
        const inOther = (write) =>
          k.transaction(async (trx) => {
            await trx.raw('set local search_path = other, public');
            return write(trx);
          });
        return { k, inOther };
      }
      const statuses = async () => [
        ...(await db.knex('public.request').pluck('status')),
        ...(await db.knex('other.request').pluck('status')),
      ];

      it('is checked only where its schema is the one that the path finds', async () => {
        const { k, inOther } = await setUp();
        await k('public.request').update({ status: 'pending' });
        expect([
          await codeOf(inOther((trx) => trx('public.request').update({ status: 'pending' }))),
          await codeOf(inOther((trx) => trx('other.request').update(APPROVED))),
          await codeOf(k('other.request').update({ status: 'pending' })),
        ]).to.eql(['UNSUPPORTED_WRITE', 'VALIDATION_FAILED', 'UNSUPPORTED_WRITE']);
        expect(await statuses()).to.eql(['pending', 'draft']);
      });

      it("is checked only where its bare name finds the object's table", async () => {
        const { k, inOther } = await setUp({ table: 'public.request' });
        for (const status of ['approved', 'rejected']) {
          await inOther((trx) => trx('request').update({ status }));
          expect(await refusal(k('request').update({ status }))).to.eql(['status:invalid_transition']);
          expect(await statuses()).to.eql(['draft', status]);
        }
      });

      it('is refused where its name finds a view, though it has found a table before', async () => {
        const { k, inOther } = await setUp();
        expect(await k('note').update(APPROVED)).to.equal(1);
        await expectRefused(db, [() => inOther((trx) => trx('note').update(APPROVED))]);
      });
    });
  },
  isPostgres,
);

onEachDatabase('A table of the registered name in another schema', (db) => {
  const other = db.dialect === 'mysql' ? `other_writegate_spec_${process.pid}` : 'other';
  const namesake = `${other}.request`;

  beforeEach(async () => {
    await createTables(db.knex);
    const create = db.dialect === 'sqlite' ? "attach ':memory:' as other" : `create schema ${other}`;
    await run(db.knex, create, `create table ${namesake} ${COLUMNS}`);
    await db.knex(namesake).insert({ id: 1, status: 'draft' });
  });
  afterEach(() => db.dialect === 'mysql' && run(db.knex, `drop schema ${other}`));

  it('is refused, with the setting that says which is meant', async () => {
    const k = (await db.engine([object()])).guard();
    await expectRefused(db, everyWrite(k, namesake), namesake);
    expect((await failure(k.withSchema(other).table('request').del())).message).to.equal(
      `request: this write cannot be checked, because ${namesake} is not in the schema where request is found, and ` +
        `may be another copy of it. Say which table the object means, with table: '${namesake}' to check this one, ` +
        "or with table: 'schema.request' to leave it alone.",
    );
  });

  it('is checked if the object names that schema, and then the first is left alone', async () => {
    const k = (await db.engine([object({ table: namesake })])).guard();
    expect(await refusal(k(namesake).update(APPROVED))).to.eql(['status:invalid_transition']);
    expect(await k('request').update(APPROVED)).to.equal(1);
  });

  if (db.dialect === 'sqlite') {
    it('is checked under its bare name if SQLite finds no other', async () => {
      await run(db.knex, 'drop table request');
      const k = (await db.engine([object({ table: namesake })])).guard();
      expect(await refusal(k('request').update(APPROVED))).to.eql(['status:invalid_transition']);
    });
  }
});

onEachDatabase(
  'A view whose definition is hidden from the user',
  (db) => {
    it('is not written, and the refusal names the privilege', async () => {
      await createTables(db.knex);
      await createView(db, 'noted', 'note');
      // This is what the server answers to a user without SHOW VIEW.
      const afterCreate = (connection, done) => {
        const query = connection.query.bind(connection);
        connection.query = (options, ...rest) => {
          const sql = options.sql?.replace('select view_definition', "select ''");
          return query(sql ? { ...options, sql } : options, ...rest);
        };
        done(null, connection);
      };
      const engine = await db.engine([object()], { knex: db.connect({ pool: { afterCreate } }) });
      const error = await failure(engine.guard()('noted').update(APPROVED));
      expect(error.code).to.equal('UNSUPPORTED_WRITE');
      expect(error.message).to.contain('Grant this user SHOW VIEW');
    });
  },
  ({ dialect }) => dialect === 'mysql',
);
