import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, request } from '../support/objects.js';
import { failure, pathOf, range, refusal } from '../support/outcomes.js';

onEachDatabase('A key whose row outside SQL has deleted', (db) => {
  const WAYS = {
    insert: (engine, row) => engine.insert('request', row),
    insertMany: (engine, row) => engine.insertMany('request', [row, ...range(20).map(() => ({}))]),
    upsert: (engine, row) => engine.upsert('request', [row], { on: ['id'] }),
    'the guard': (engine, row) => engine.guard()('request').insert(row),
  };
  for (const [way, insert] of Object.entries(WAYS)) {
    it(`starts afresh when ${way} uses it again`, async () => {
      const engine = await db.engine([request()]);
      await engine.insertMany(
        'request',
        [
          { id: 'a', status: 'pending' },
          { id: 'b', status: 'pending' },
        ],
        EXEMPT,
      );
      await db.knex('request').del();
      await insert(engine, { id: 'a' });
      await insert(engine, { id: 'b', status: 'draft' });
      expect([await pathOf(engine, 'request', 'a'), await pathOf(engine, 'request', 'b')]).to.eql([
        [],
        ['>draft'],
      ]);
      expect(await refusal(engine.update('request', 'a', { status: 'approved' }))).to.eql([
        'status:invalid_initial_state',
      ]);
    });
  }

  it('starts afresh when the database numbers a new row with it', async () => {
    const engine = await db.engine([request({ idType: 'increments' })]);
    await engine.insert('request', { status: 'pending' }, EXEMPT);
    await db.knex.schema.dropTable('request');
    await engine.sync();
    expect((await engine.insert('request', { status: 'draft' })).id).to.equal(1);
    expect(await pathOf(engine, 'request', 1)).to.eql(['>draft']);
  });

  it("is not moved by what follows the old record's effect", async () => {
    const Job = { name: 'job', fields: { status: Field.select(['new', 'done']) } };
    const effects = [defineEffect({ name: 'work', run() {}, onSuccess: 'finish' })];
    const lifecycle = defineLifecycle({
      name: 'jobs',
      object: Job,
      initial: 'new',
      states: ['new', { name: 'done', final: true }],
      transitions: { finish: { from: 'new', to: 'done' } },
      onEnter: { new: ['work'] },
    });
    const engine = await db.engine([Job], { effects, lifecycles: [lifecycle] });
    await engine.insert('job', { id: 'a' });
    await db.knex('job').del();
    await engine.insert('job', { id: 'a' }, { skipAutomations: true });
    await engine.worker().drain();
    expect(await pathOf(engine, 'job', 'a')).to.eql(['>new']);
  });
});

onEachDatabase('A lookup that spells its key otherwise than its target', (db) => {
  const ID = '299c0f47-f126-4249-b8c0-d48d461ef432';
  const Account = { name: 'account', systemFields: false, fields: { id: Field.text() } };
  const Tag = { name: 'tag', idType: 'increments', fields: { parent: Field.lookup('tag') } };
  const Invoice = {
    name: 'invoice',
    fields: { account: Field.lookup('account'), tags: Field.lookup('tag', { multiple: true }) },
  };

  async function setUp() {
    const type = { sqlite: 'text collate nocase', postgres: 'uuid', mysql: 'varchar(40)' }[db.dialect];
    await db.knex.schema.createTable('account', (table) => table.specificType('id', type).primary());
    const engine = await db.engine([Account, Tag, Invoice]);
    await engine.insert('account', { id: ID });
    await engine.insert('tag', {});
    return engine;
  }

  it("is stored in the target's spelling, and so restricts its delete", async () => {
    const engine = await setUp();
    const { id } = await engine.insert('invoice', { account: ID.toUpperCase(), tags: ['001', '1'] });
    const { account, tags } = await engine.get('invoice', id);
    expect([account, tags]).to.eql([ID, ['1']]);
    expect((await failure(engine.delete('account', ID))).code).to.equal('DELETE_RESTRICTED');
    expect((await failure(engine.delete('tag', 1))).code).to.equal('DELETE_RESTRICTED');
  });

  it('is refused if the database computes it, and reported if it is stored', async () => {
    const engine = await setUp();
    const { id } = await engine.insert('invoice', { account: ID });
    const k = engine.guard();
    const shout = { account: k.raw('upper(account)') };
    expect(await refusal(k('invoice').where({ id }).update(shout))).to.eql(['account:reference_not_found']);
    await db.knex('invoice').update(shout);
    expect((await engine.audit('invoice')).problems.map(({ message }) => message)).to.eql([
      `account holds "${ID.toUpperCase()}", but the key of that account is spelt "${ID}".`,
    ]);
  });
});

onEachDatabase('A lookup to a later row of its batch', (db) => {
  const Node = { name: 'node', fields: { code: Field.text({ unique: true }), next: Field.lookup('node') } };
  const ROWS = [
    { id: 'a', code: 'A', next: 'b' },
    { id: 'b', code: 'taken' },
  ];

  it('is refused if that row is passed over, or meets a record with another key', async () => {
    const engine = await db.engine([Node]);
    await engine.insert('node', { id: 'old', code: 'taken' });
    const ignoring = engine.guard()('node').insert(ROWS).onConflict('code').ignore();
    expect(await refusal(ignoring)).to.eql(['next:reference_not_found']);
    expect(await refusal(engine.upsert('node', ROWS, { on: ['code'] }))).to.eql(['next:reference_not_found']);
    expect(await db.count('node')).to.equal(1);
  });
});

onEachDatabase(
  "Two tenants' tables of one name",
  (db) => {
    it('keep their histories and last states apart', async () => {
      const engine = await db.engine([request()]);
      await db.knex.raw('create schema other; create table other.request (like request including all)');
      const asOther = (work) =>
        engine.transaction(async (trx) => {
          await trx.raw('set local search_path = other, public');
          return work();
        });
      await engine.insert('request', { id: 'a', status: 'pending' }, EXEMPT);
      await asOther(() => engine.insert('request', { id: 'a' }));
      await engine.update('request', 'a', { status: null });
      const approve = () => engine.update('request', 'a', { status: 'approved' });
      expect(await refusal(asOther(approve))).to.eql(['status:invalid_initial_state']);
      await asOther(() => engine.update('request', 'a', { status: 'draft' }));
      expect(await asOther(() => pathOf(engine, 'request', 'a'))).to.eql(['>draft']);
      await asOther(() => engine.delete('request', 'a'));
      await approve();
      expect(await pathOf(engine, 'request', 'a')).to.eql(['>pending', 'pending>', '>approved']);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
