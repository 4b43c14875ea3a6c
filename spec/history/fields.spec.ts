import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Account, changesOf, EVERY_ROW, TRACKED } from '../support/history.js';
import { FLOW, request } from '../support/objects.js';
import { codeOf, failure, fakeClock, range, refusal } from '../support/outcomes.js';

const RAISE_CREDIT = {
  sqlite: [
    `create trigger raise_credit after update of name on account
      begin update account set credit = credit + 1 where id = new.id; end`,
  ],
  postgres: [
    `create function raise_credit() returns trigger language plpgsql
      as $$ begin new.credit = new.credit + 1; return new; end $$`,
    'create trigger raise_credit before update on account for each row execute function raise_credit()',
  ],
  mysql: [
    'create trigger raise_credit before update on account for each row set new.credit = new.credit + 1',
  ],
};

onEachDatabase('A tracked field', (db) => {
  it('has an entry for each change, and none for a write that leaves it as it is', async () => {
    const clock = fakeClock();
    const engine = await db.engine([Account], { clock });
    await engine.insert('account', { id: 'a', name: 'Ada', credit: 100 }, { actor: { id: 7 } });
    clock.advance(1000);
    await engine.update('account', 'a', { name: 'Ada L.', credit: 100, note: null });
    await engine.update('account', 'a', { credit: null });
    expect(await engine.history('account', 'a')).to.eql([
      { field: 'credit', from: null, to: 100, actorId: '7', at: '2030-01-15T12:00:00.000Z', source: 'write' },
      {
        field: 'credit',
        from: 100,
        to: null,
        actorId: null,
        at: '2030-01-15T12:00:01.000Z',
        source: 'write',
      },
    ]);
  });

  it('gives each kind of value just as a record holds it', async () => {
    const kinds = {
      number: [Field.number(TRACKED), 0, -1.5],
      exact: [Field.currency({ ...TRACKED, exact: true, scale: 2 }), 5, '1234567890123456.78'],
      flag: [Field.boolean(TRACKED), false, true],
      day: [Field.date(TRACKED), '2030-01-01', '2030-02-28'],
      moment: [Field.datetime(TRACKED), new Date(0), '2030-01-01T10:00:00+02:00'],
      hour: [Field.time(TRACKED), '09:30', '23:59:59'],
      tags: [Field.tags(TRACKED), ['a'], ['b', 'a']],
      data: [Field.json(TRACKED), { a: 1, requestId: 'r', version: [null] }, 'null'],
      text: [Field.textarea(TRACKED), '', `"\\u0000 ? $1 😀\n`.repeat(20_000)],
    };
    const column = (i) => Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, kind[i]]));
    const engine = await db.engine([ObjectSchema.create({ name: 'thing', fields: column(0) })]);
    const { id } = await engine.insert('thing', column(1));
    const first = await engine.get('thing', id);
    await engine.update('thing', id, column(1));
    await engine.update('thing', id, column(2));
    const second = await engine.get('thing', id);
    await engine.update('thing', id, column(2));
    expect([first.exact, first.text, first.flag]).to.eql(['5.00', '', false]);
    expect(await changesOf(engine, 'thing', id)).to.eql([
      ...Object.keys(kinds).map((name) => [name, null, first[name]]),
      ...Object.keys(kinds).map((name) => [name, first[name], second[name]]),
    ]);
  });

  it('is recorded under a key that the database makes, with a default that it fills in', async () => {
    await db.knex.schema.createTable('account', (table) => {
      table.increments('id');
      table.string('name');
      table.integer('credit').defaultTo(50);
      table.text('note');
    });
    const engine = await db.engine([{ ...Account, idType: 'increments', systemFields: false }]);
    await engine.insert('account', { credit: 1, note: 'n' });
    await engine.insertMany('account', [{}, { credit: 3 }]);
    expect(await Promise.all([1, 2, 3].map((id) => changesOf(engine, 'account', id)))).to.eql([
      [
        ['credit', null, 1],
        ['note', null, 'n'],
      ],
      [['credit', null, 50]],
      [['credit', null, 3]],
    ]);
  });

  it('is recorded by batches and upserts, for just the rows in which it changes', async () => {
    const engine = await db.engine([Account]);
    await engine.insertMany(
      'account',
      range(40).map((i) => ({ id: `a${i}`, name: `n${i}`, credit: i % 2 })),
    );
    await engine.updateMany('account', EVERY_ROW, { credit: 1 });
    const rows = [
      { name: 'n0', credit: 2 },
      { name: 'n1', credit: 1 },
      { id: 'b', name: 'new', credit: 9 },
    ];
    await engine.upsert('account', rows, { on: ['name'] });
    expect(await Promise.all(['a0', 'a1', 'b'].map((id) => changesOf(engine, 'account', id)))).to.eql([
      [
        ['credit', null, 0],
        ['credit', 0, 1],
        ['credit', 1, 2],
      ],
      [['credit', null, 1]],
      [['credit', null, 9]],
    ]);
  });

  it('is recorded by guarded writes, with what the database has computed', async () => {
    const engine = await db.engine([Account]);
    const guarded = engine.guard();
    await guarded('account').insert({ id: 'a', name: 'Ada', credit: guarded.raw('1 + 1'), note: 'kept' });
    await guarded('account').where({ id: 'a' }).increment('credit', 3);
    await guarded('account').update({ credit: guarded.raw('credit * 2') });
    await guarded('account').update({ name: guarded.raw('upper(name)') });
    await guarded('account').insert({ id: 'a', credit: 11 }).onConflict('id').merge(['credit']);
    expect(await changesOf(engine, 'account', 'a')).to.eql([
      ['credit', null, 2],
      ['note', null, 'kept'],
      ['credit', 2, 5],
      ['credit', 5, 10],
      ['credit', 10, 11],
    ]);
  });

  it("is recorded when the table's own trigger changes it", async () => {
    await db.engine([Account]);
    for (const sql of RAISE_CREDIT[db.dialect]) await db.knex.raw(sql);
    const engine = await db.engine([Account]);
    await engine.insert('account', { id: 'a', credit: 1 });
    await engine.updateMany('account', EVERY_ROW, { name: 'Ada' });
    expect(await changesOf(engine, 'account', 'a')).to.eql([
      ['credit', null, 1],
      ['credit', 1, 2],
    ]);
  });

  it('is recorded when a foreign key or a lookup clears it', async () => {
    const engine = await db.engine([Account]);
    await engine.insert('account', { id: 'a' });
    await db.knex.schema.createTable('team', (table) => table.string('id').primary());
    await db.knex.schema.createTable('member', (table) => {
      table.string('id').primary();
      table.string('team').references('team.id').onDelete('set null');
      table.string('account');
    });
    if (db.dialect === 'sqlite') await db.knex.raw('pragma foreign_keys = on');
    const account = Field.lookup('account', { ...TRACKED, deleteBehavior: 'set_null' });
    const Member = { name: 'member', systemFields: false, fields: { team: Field.text(TRACKED), account } };
    const both = await db.engine([Account, Member]);
    await db.knex('team').insert({ id: 't' });
    await both.insert('member', { id: 'm', team: 't', account: 'a' });
    await both.guard({ reason: 'Disbanded' })('team').del();
    await both.delete('account', 'a', { reason: 'Closed' });
    expect((await changesOf(both, 'member', 'm')).slice(2)).to.eql([
      ['team', 't', null, 'Disbanded'],
      ['account', 'a', null, 'Closed'],
    ]);
  });

  it('is recorded by seeds, imports and undo, each as its source', async () => {
    const engine = await db.engine([Account]);
    await engine.seed([
      { object: 'account', externalId: 'id', records: [{ id: 'a', name: 'Ada', credit: 1 }] },
    ]);
    const rows = [
      { name: 'Ada', credit: '2' },
      { id: 'b', name: 'Bob', credit: '3' },
    ];
    const { jobId } = await engine.imports.run('account', {
      rows,
      writeMode: 'upsert',
      matchFields: ['name'],
    });
    expect(await engine.imports.undo(jobId)).to.include({ restored: 1, deleted: 1, skipped: 0 });
    expect((await engine.history('account', 'a')).map(({ to, source }) => [to, source])).to.eql([
      [1, 'seed'],
      [2, 'import'],
      [1, 'undo'],
    ]);
  });

  it('keeps a row from being undone once it has been changed and changed back', async () => {
    const clock = fakeClock();
    const engine = await db.engine([{ ...Account, systemFields: false }], { clock });
    const { jobId } = await engine.imports.run('account', {
      rows: [
        { id: 'a', credit: 1 },
        { id: 'b', credit: 1 },
      ],
    });
    clock.advance(1000);
    await engine.update('account', 'a', { credit: 2 });
    await engine.update('account', 'a', { credit: 1 });
    const { deleted, kept } = await engine.imports.undo(jobId);
    const message = 'It has been changed since the import, and changed back: credit.';
    expect({ deleted, kept }).to.eql({ deleted: 1, kept: [{ id: 'a', reason: 'changed', message }] });
  });

  it("does not make an import's own entries look like later ones", async () => {
    const engine = await db.engine([request({ fields: { amount: Field.number(TRACKED) } })]);
    const rows = range(40).map((i) => ({ status: 'draft', amount: i < 39 ? i : null }));
    const { jobId } = await engine.imports.run('request', { rows });
    expect(await engine.imports.undo(jobId)).to.include({ deleted: 40, skipped: 0 });
  });

  it('leaves no entry for a write that is refused, only checked or rolled back', async () => {
    const engine = await db.engine([Account]);
    await engine.insertMany('account', [{ id: 'a' }, { id: 'b', name: 'Bob' }]);
    await failure(engine.update('account', 'a', { credit: 1, name: 'Bob' }));
    await engine.check('account', 'a', { credit: 2 });
    await failure(
      engine.transaction(async () => {
        await engine.update('account', 'a', { credit: 3 });
        throw new Error('No.');
      }),
    );
    expect(await engine.history('account', 'a')).to.eql([]);
  });

  it('has entries that follow on from each other when writes race', async () => {
    const engine = await db.engine([Account]);
    await engine.insert('account', { id: 'a' });
    await Promise.all(range(12).map((credit) => engine.update('account', 'a', { credit })));
    const entries = await engine.history('account', 'a');
    const { credit } = await engine.get('account', 'a');
    expect(entries).to.have.length(12);
    expect([...entries.map(({ from }) => from), credit]).to.eql([null, ...entries.map(({ to }) => to)]);
  });

  it('outlives a delete, and starts afresh when its key is used again', async () => {
    const engine = await db.engine([Account]);
    await engine.insert('account', { id: 'a', credit: 1 });
    await engine.delete('account', 'a');
    expect(await changesOf(engine, 'account', 'a')).to.eql([['credit', null, 1]]);
    await db.knex('account').insert({ id: 'a' });
    expect(await changesOf(engine, 'account', 'a')).to.eql([]);

    await engine.update('account', 'a', { credit: 2 });
    await db.knex('account').del();
    await engine.insert('account', { id: 'a', credit: 3 });
    expect(await changesOf(engine, 'account', 'a')).to.eql([['credit', null, 3]]);
    await db.knex('account').del();
    await engine.insertMany('account', [{ id: 'a', credit: 4 }, { id: 'b' }]);
    expect(await changesOf(engine, 'account', 'a')).to.eql([['credit', null, 4]]);
  });

  it('has one entry for each move if it is a state too', async () => {
    const engine = await db.engine([request({ fields: { status: Field.text(TRACKED) } })]);
    await engine.insert('request', { id: 'a', status: 'draft' });
    await engine.update('request', 'a', { status: 'pending' });
    expect(await changesOf(engine, 'request', 'a')).to.eql([
      ['status', null, 'draft'],
      ['status', 'draft', 'pending'],
    ]);
  });

  it('gives no last state to a machine that it gains later, in the engine or in a trigger', async () => {
    const Plain = { name: 'request', fields: { status: Field.text(TRACKED) } };
    const before = await db.engine([Plain]);
    await before.insertMany(
      'request',
      ['a', 'b'].map((id) => ({ id, status: 'pending' })),
    );
    await before.updateMany('request', EVERY_ROW, { status: null });
    const engine = await db.engine([{ ...Plain, validations: [FLOW] }], { triggers: true });
    expect(await refusal(engine.update('request', 'a', { status: 'approved' }))).to.eql([
      'status:invalid_initial_state',
    ]);
    await failure(db.knex('request').where({ id: 'b' }).update({ status: 'approved' }));
    await engine.update('request', 'a', { status: 'draft' });
    await db.knex('request').where({ id: 'b' }).update({ status: 'draft' });
    expect(await db.knex('request').pluck('status')).to.eql(['draft', 'draft']);
  });

  it('does not hide the last state of a field beside it', async () => {
    const engine = await db.engine([request({ fields: { amount: Field.number(TRACKED) } })]);
    await engine.insert('request', { id: 'a', status: 'draft' });
    await engine.update('request', 'a', { status: null });
    for (const amount of range(10)) await engine.update('request', 'a', { amount });
    expect(await codeOf(engine.update('request', 'a', { status: 'approved' }))).to.equal('VALIDATION_FAILED');
    expect(await engine.update('request', 'a', { status: 'pending' })).to.include({ status: 'pending' });
  });
});
