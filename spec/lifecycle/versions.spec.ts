import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock, pick, range } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

const Team = ObjectSchema.create({ name: 'team', fields: { title: Field.text() } });
const Claim = ObjectSchema.create({
  name: 'claim',
  fields: {
    status: Field.select(['open', 'held', 'approved']),
    audit: Field.select(['unchecked', 'checked']),
    amount: Field.number(),
    note: Field.text(),
    team_id: Field.text(),
  },
});

const claims = (approve = {}, more = {}) =>
  defineLifecycle({
    name: 'claims',
    object: Claim,
    initial: 'open',
    states: ['open', 'held', 'approved'],
    transitions: {
      approve: { from: 'open', to: 'approved', manual: true, ...approve },
      comment: { from: 'open', to: 'open' },
      hold: { from: 'open', to: 'held' },
      release: { from: 'held', to: 'open' },
    },
    ...more,
  });

const audits = defineLifecycle({
  name: 'audits',
  object: Claim,
  field: 'audit',
  initial: 'unchecked',
  states: ['unchecked', 'checked'],
  transitions: { check: { from: 'unchecked', to: 'checked' } },
});

const id = 'c1';
const importAmount = (engine, amount) =>
  engine.imports.run('claim', { rows: [{ id, amount }], writeMode: 'update', matchFields: ['id'] });

onEachDatabase("A lifecycle's version", (db) => {
  async function setUp(lifecycle = claims(), options = {}) {
    const clock = fakeClock();
    const engine = await db.engine([Team], { lifecycles: [lifecycle, audits], clock, ...options });
    await engine.insert('claim', { id, amount: 500 });
    return {
      engine,
      clock,
      view: () => engine.lifecycles.view('claims', id),
      fire: (name, more) => engine.lifecycles.fire('claims', id, name, more),
    };
  }

  const guarded = (engine) => engine.guard()('claim').where({ id });
  for (const [title, edit] of Object.entries({
    update: (engine) => engine.update('claim', id, { amount: 9999 }),
    updateMany: (engine) => engine.updateMany('claim', { amount: 500 }, { amount: 9999 }),
    'a merge': (engine) => engine.guard()('claim').insert({ id, amount: 9999 }).onConflict('id').merge(),
    'an increment': (engine) => guarded(engine).increment('amount', 1),
    'a raw value': (engine) => guarded(engine).update({ amount: db.knex.raw('amount * 2') }),
    'an import': (engine) => importAmount(engine, 9999),
    "another lifecycle's transition": (engine) => engine.lifecycles.fire('audits', id, 'check'),
  })) {
    it(`rises by one with ${title}, which is no move`, async () => {
      const { engine, clock, view, fire } = await setUp(claims(), { triggers: true });
      const before = await view();
      clock.advance(1000);
      await edit(engine);
      const after = await view();
      expect(await codeOf(fire('approve', { expect: { version: before.version } }))).to.equal('CONFLICT');
      expect([after.version, after.record.status_changed_at, after.history]).to.eql([
        2,
        before.record.status_changed_at,
        before.history,
      ]);
      expect((await fire('approve', { expect: { version: 2 } })).version).to.equal(3);
    });
  }

  it('stays as it is when a save changes only the stamps', async () => {
    const { engine, clock, view } = await setUp();
    clock.advance(1000);
    await engine.update('claim', id, { amount: 500, note: null, status: 'open' }, { actor: { id: 'u2' } });
    expect((await view()).version).to.equal(1);
  });

  it('goes on rising through an undo, which spares a row that was changed and changed back', async () => {
    const { engine, clock, view } = await setUp();
    await engine.imports.undo((await importAmount(engine, 9999)).jobId);
    expect(pick((await view()).record, 'amount', 'status_version')).to.eql({
      amount: 500,
      status_version: 3,
    });

    clock.advance(1000);
    const { jobId } = await importAmount(engine, 9999);
    for (const amount of [1, 9999]) await engine.update('claim', id, { amount });
    expect(pick(await engine.imports.undo(jobId), 'restored', 'skipped')).to.eql({ restored: 0, skipped: 1 });
  });

  it('rises when a trigger changes a value during a save that asks for no change', async () => {
    await setUp();
    const statements = {
      sqlite: ['create trigger t after update on claim begin update claim set amount = 9999; end'],
      mysql: ['create trigger t before update on claim for each row set new.amount = 9999'],
      postgres: [
        'create function f() returns trigger language plpgsql as $$ begin new.amount = 9999; return new; end $$',
        'create trigger t before update on claim for each row execute function f()',
      ],
    };
    for (const sql of statements[db.dialect]) await db.knex.raw(sql);
    const engine = await db.engine([], { lifecycles: [claims(), audits] });
    for (let i = 0; i < 2; i++) {
      const saved = await engine.update('claim', id, { note: null });
      expect(pick(saved, 'amount', 'status_version')).to.eql({ amount: 9999, status_version: 2 });
    }
  });

  it('rises when a foreign key clears a value', async () => {
    await db.knex.schema.createTable('team', (table) => void table.string('id').primary());
    await db.knex.schema.createTable('claim', (table) => {
      table.string('id').primary();
      table.string('team_id').references('team.id').onDelete('set null');
    });
    const knex = db.connect({ pool: { min: 1, max: 1 } });
    if (db.dialect === 'sqlite') await knex.raw('pragma foreign_keys = on');
    const { engine, view } = await setUp(claims(), { knex });
    await engine.insert('team', { id: 't1' });
    await engine.update('claim', id, { team_id: 't1' });
    await engine.delete('team', 't1');
    expect(pick((await view()).record, 'team_id', 'status_version')).to.eql({
      team_id: null,
      status_version: 3,
    });
  });

  it('rises in one statement for the rows that a bulk update changes, whatever their versions', async () => {
    const { knex, verbsOf } = watched(db);
    const { engine } = await setUp(claims(), { knex });
    const others = range(20).map((i) => ({ id: `d${10 + i}`, amount: i % 2 }));
    await engine.insertMany('claim', others);
    for (const [i, other] of others.entries())
      await db.knex('claim').where({ id: other.id }).update({ status_version: i });
    const verbs = await verbsOf(() => engine.updateMany('claim', { status: 'open' }, { amount: 0 }));
    expect(verbs.filter((verb) => verb === 'update')).to.have.length(2);
    expect((await db.knex('claim').orderBy('id').pluck('status_version')).map(Number)).to.eql([
      2,
      ...range(20).map((i) => i + (i % 2)),
    ]);
  });

  it('lets a callback edit its own record, but not fire a transition of it', async () => {
    let act;
    const { engine, fire, view } = await setUp(claims({ guard: async () => void (await act()) }));
    act = () => fire('comment');
    expect(await codeOf(fire('approve'))).to.equal('CONFLICT');
    act = () => engine.update('claim', id, { note: 'n' });
    const { version, record } = await fire('approve', { expect: { version: 1 } });
    expect([version, record.note, (await view()).version]).to.eql([3, 'n', 3]);
  });

  for (const [moves, state] of [
    [[], 'approved'],
    [range(10).map(() => 'comment'), 'approved'],
    [['hold', 'release', ...range(10).map(() => 'comment')], 'open'],
  ]) {
    it(`leaves a record ${state} if it is edited and makes ${moves.length} moves before a continuation`, async () => {
      const run = async () => {
        for (const name of moves) await fire(name, { skipAutomations: true });
        await engine.update('claim', id, { note: 'n' });
      };
      const check = defineEffect({ name: 'check', onSuccess: 'approve', run });
      const { engine, fire, view } = await setUp(claims({}, { onEnter: { open: [check] } }));
      await engine.worker().drain();
      const after = await view();
      expect([after.record.note, after.state, after.history.effectRuns.length]).to.eql(['n', state, 1]);
    });
  }
});
