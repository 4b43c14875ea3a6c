import { expect } from 'chai';
import knex from 'knex';
import { createEngine, SYSTEM_ACTOR, wrap } from 'writegate';
import {
  compile,
  defineLifecycle,
  Field,
  legalNextStates,
  ObjectSchema,
  toMermaid,
  withLifecycle,
} from 'writegate/core';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, failure, fakeClock, pathOf, refusal } from '../support/outcomes.js';

const Doc = ObjectSchema.create({
  name: 'doc',
  systemFields: false,
  fields: { status: Field.select(['draft', 'review', 'live']), note: Field.text() },
});
const docs = defineLifecycle({
  name: 'docs',
  object: Doc,
  initial: 'draft',
  states: ['draft', 'review', 'live'],
  transitions: {
    submit: { from: 'draft', to: 'review' },
    rush: { from: 'draft', to: 'live', guard: () => 'Not today.' },
    publish: { from: 'review', to: 'live' },
  },
});
const Governed = withLifecycle(Doc, docs);
const NOW = '2030-01-15T12:00:00.000Z';

describe('withLifecycle', () => {
  const load = (objects, lifecycles) => createEngine({ knex: knex({ client: 'pg' }), objects, lifecycles });
  const { beforeInsert, beforeUpdate } = compile(Governed);
  const stored = { status: 'draft', status_version: 3 };
  const now = new Date(NOW);

  it('gives the object that the engine has, which may be registered in its place', () => {
    expect(load([Doc], [docs]).objects).to.eql([Governed]);
    expect(load([Governed], [docs]).objects).to.eql([Governed]);
  });

  it("gives the lifecycle's machine to legalNextStates and toMermaid", () => {
    expect(legalNextStates(Governed, 'status', 'draft')).to.eql(['review', 'live']);
    expect(toMermaid(Governed.validations[0]).split('\n')).to.include('  review --> live');
  });

  it('starts a record in the initial state, at version 1', async () => {
    expect(beforeInsert({}, { now }).values).to.eql({
      status: 'draft',
      status_version: 1,
      status_changed_at: NOW,
    });
    expect(await refusal(() => beforeInsert({ status: 'review' }))).to.eql(['status:invalid_initial_state']);
  });

  it('refuses a plain move, even a legal one by the system, and passes a write that stays', async () => {
    for (const status of ['review', null]) {
      expect(await refusal(() => beforeUpdate(stored, { status }, { actor: SYSTEM_ACTOR }))).to.eql([
        'status:transition_required',
      ]);
    }
    expect(beforeUpdate(stored, { status: 'draft', note: 'n' }).values).to.eql({
      status: 'draft',
      note: 'n',
      status_version: 4,
    });
  });

  it('counts an exempt move, and starts no timer for a historical one', () => {
    const moved = { status: 'live', status_version: 4 };
    expect(beforeUpdate(stored, { status: 'live' }, { ...EXEMPT, now }).values).to.eql({
      ...moved,
      status_changed_at: NOW,
    });
    expect(beforeUpdate(stored, { status: 'live' }, { ...EXEMPT, preserveAudit: true }).values).to.eql({
      ...moved,
      status_changed_at: null,
    });
  });

  it('lets wrap refuse a plain move, and has an exempt one expect the version that it read', async () => {
    const writes = [];
    const layer = { get: () => stored, update: (id, values, expected) => writes.push({ values, expected }) };
    const wrapped = wrap(Governed, layer, { clock: fakeClock(NOW) });
    expect(await refusal(wrapped.update('a', { status: 'review' }))).to.eql(['status:transition_required']);
    await wrapped.update('a', { status: 'review' }, EXEMPT);
    expect(writes).to.eql([
      { values: { status: 'review', status_version: 4, status_changed_at: NOW }, expected: stored },
    ]);
  });

  for (const [title, work, message] of [
    ['another object', () => withLifecycle({ ...Doc, name: 'memo' }, docs), 'object: is "doc", not "memo".'],
    ['an engine without the lifecycle', () => load([Governed], []), '"docs" is not a registered lifecycle.'],
    [
      'a lifecycle key that was set by hand',
      () => compile({ name: 'doc', fields: { status: { type: 'text', lifecycle: 'docs' } } }),
      'Use withLifecycle(object, lifecycle).',
    ],
  ]) {
    it(`refuses ${title}`, async () => expect((await failure(work)).message).to.include(message));
  }

  it("takes none of the engine's own keys in ctx, and no unknown key or wrong type", async () => {
    for (const ctx of [
      { firing: { field: 'status' } },
      { trusted: ['status_version'] },
      { isUndo: true },
      { skipStatemachine: true },
      { skipStateMachine: 'yes' },
      { now: NOW },
    ]) {
      expect(await codeOf(() => beforeInsert({}, ctx))).to.equal('INVALID_INPUT');
      expect(await codeOf(() => beforeUpdate(stored, { status: 'review' }, ctx))).to.equal('INVALID_INPUT');
    }
  });
});

onEachDatabase('wrap on a table that an engine also writes', (db) => {
  it('makes records that the lifecycle takes up, and cannot move or clear them', async () => {
    const engine = await db.engine([], { lifecycles: [docs] });
    // The table has its own form for times, which this layer leaves to the engine.
    const withoutTime = (values) => ({ ...values, status_changed_at: undefined });
    const wrapped = wrap(Governed, {
      get: (id) => db.knex('doc').where({ id }).first(),
      insert: (values) =>
        db
          .knex('doc')
          .insert(withoutTime(values))
          .then(() => values.id),
      update: (id, values, expected) =>
        db
          .knex('doc')
          .where({ id, ...expected })
          .update(withoutTime(values)),
    });
    const id = await wrapped.insert({});
    await engine.lifecycles.fire('docs', id, 'submit', { expect: { version: 1 } });
    for (const status of ['live', null]) {
      expect(await refusal(wrapped.update(id, { status }))).to.eql(['status:transition_required']);
    }
    await wrapped.update(id, { note: 'n', status: 'review' });
    await wrapped.update(id, { status: 'draft' }, EXEMPT);
    const { state, version, record } = await engine.lifecycles.view('docs', id);
    expect([state, version, record.note]).to.eql(['draft', 4, 'n']);
  });
});

onEachDatabase("A table's own trigger on a lifecycle's field", (db) => {
  const GO_LIVE = {
    sqlite: [
      `create trigger go_live after update on doc when new.note = 'go'
       begin update doc set status = 'live' where id = new.id; end`,
    ],
    postgres: [
      `create function go_live() returns trigger language plpgsql as
       $$ begin if new.note = 'go' then new.status := 'live'; end if; return new; end $$`,
      'create trigger go_live before update on doc for each row execute function go_live()',
    ],
    mysql: [
      `create trigger go_live before update on doc for each row
       set new.status = if(new.note = 'go', 'live', new.status)`,
    ],
  };

  it('cannot move it during a plain write, or divert a transition', async () => {
    const submit = { ...docs.transitions.submit, accept: ['note'] };
    const lifecycles = [{ ...docs, transitions: { ...docs.transitions, submit } }];
    await db.engine([], { lifecycles });
    for (const statement of GO_LIVE[db.dialect]) await db.knex.raw(statement);
    const engine = await db.engine([], { lifecycles });
    const { id } = await engine.insert('doc', {});

    expect(await refusal(engine.update('doc', id, { note: 'go' }))).to.eql(['status:transition_required']);
    expect(await refusal(engine.lifecycles.fire('docs', id, 'submit', { input: { note: 'go' } }))).to.eql([
      'status:transition_required',
    ]);
    await engine.lifecycles.fire('docs', id, 'submit', { input: { note: 'stay' } });
    expect(await pathOf(engine, 'doc', id)).to.eql(['>draft', 'draft>review']);
    expect((await engine.audit('doc')).problems).to.eql([]);
  });
});
