import { expect } from 'chai';
import { compile, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure, fakeClock, pick, refusal } from '../support/outcomes.js';

const Team = {
  name: 'team',
  systemFields: false,
  idType: 'increments',
  fields: {
    id: Field.number({ column: 'teamId' }),
    points: Field.summary({ summaryOperations: { object: 'task', function: 'sum', field: 'size' } }),
  },
};

const Task = {
  name: 'task',
  table: 'Task',
  fields: {
    id: Field.text({ column: 'taskId' }),
    title: Field.text({ column: 'shortTitle', unique: true, maxLength: 5, trackHistory: true }),
    size: Field.number({ column: 'story points', min: 0 }),
    tenant: Field.text({ column: 'tenantId' }),
    team: Field.masterDetail('team', { column: 'teamId', deleteBehavior: 'cascade' }),
    status: Field.select(['open', 'done'], { column: 'currentState', defaultValue: 'open' }),
    created_at: Field.datetime({ column: 'createdAt' }),
  },
  indexes: [{ fields: ['tenant', 'size'] }],
  validations: [
    { type: 'state_machine', name: 'flow', field: 'status', transitions: { open: ['done'], done: [] } },
  ],
};

onEachDatabase('Fields whose columns have other names', (db) => {
  async function setUp(options = {}, task = Task) {
    const engine = await db.engine([Team, task], options);
    const { id: team } = await engine.insert('team', {});
    await engine.insert('task', { id: 'a', title: 'one', size: 1, tenant: 't', team });
    return { engine, team, guarded: engine.guard() };
  }

  it('are synced once, and are written, read, filtered, summed and audited by their own names', async () => {
    const { engine, team } = await setUp({ clock: fakeClock() });
    await engine.insertMany('task', [{ id: 'b', title: 'two', size: 2, team }]);
    await engine.upsert('task', [{ title: 'two', size: 3, team }], { on: ['title'] });
    await engine.updateMany('task', { size: 1 }, { status: 'done' });
    await engine.updateMany('task', (query) => query.where('shortTitle', 'two'), { tenant: 'u' });
    await engine.update('task', 'a', { title: 'uno', created_at: new Date(0) });

    const now = '2030-01-15T12:00:00.000Z';
    const stamps = { created_at: now, created_by: null, updated_at: now, updated_by: null };
    expect(await engine.list('task', { where: { status: 'done' } })).to.eql([
      { id: 'a', title: 'uno', size: 1, tenant: 't', team, status: 'done', ...stamps },
    ]);
    expect(await db.knex('Task').select('taskId', 'story points', 'tenantId').orderBy('taskId')).to.eql([
      { taskId: 'a', 'story points': 1, tenantId: 't' },
      { taskId: 'b', 'story points': 3, tenantId: 'u' },
    ]);
    expect(await engine.get('team', team)).to.eql({ id: team, points: 4 });
    expect(await engine.countBy('task', 'team')).to.eql([{ value: String(team), count: 2 }]);
    const history = await engine.history('task', 'a');
    expect(history.map(({ field, to }) => `${field} ${to}`).slice(-2)).to.eql(['status done', 'title uno']);
    expect(await engine.sync()).to.eql([]);

    await db.knex('Task').where({ taskId: 'b' }).update({ 'story points': -1 });
    expect(JSON.stringify(await engine.audit('task'))).to.include('"field":"size"');
    await engine.delete('team', team);
    expect(await db.count('Task')).to.equal(0);
  });

  it('are named in a unique violation', async () => {
    const { engine, team } = await setUp();
    const { code, details } = await failure(engine.insert('task', { title: 'one', team }));
    expect([code, details.fields]).to.eql(['UNIQUE_VIOLATION', ['title']]);
  });

  it('are judged when a guarded builder names their columns', async () => {
    const { engine, guarded, team } = await setUp();
    const row = { taskId: 'b', shortTitle: 'one', 'story points': 5, teamId: team };
    await guarded('Task').insert(row).onConflict('shortTitle').merge(['story points']);
    await guarded('Task').where({ taskId: 'a' }).increment('story points', 2);
    const moved = await guarded('Task')
      .where({ shortTitle: 'one' })
      .update({ currentState: 'done' }, db.dialect === 'mysql' ? undefined : ['taskId', 'currentState']);
    expect(moved).to.eql(db.dialect === 'mysql' ? 1 : [{ taskId: 'a', currentState: 'done' }]);
    expect(pick(await engine.get('task', 'a'), 'size', 'status')).to.eql({ size: 7, status: 'done' });
    expect(await refusal(guarded('Task').update({ currentState: 'open', shortTitle: 'too long' }))).to.eql([
      'title:max_length',
      'status:invalid_transition',
    ]);
    expect(await guarded('Task').where({ taskId: 'a' }).del()).to.equal(1);
  });

  it('cannot be named by a guarded builder, as they could not by plain knex', async () => {
    const { guarded } = await setUp();
    const writes = [
      guarded('Task').update({ title: 'x' }),
      guarded('Task').increment('size'),
      guarded('Task').insert({ shortTitle: 'one' }).onConflict('shortTitle').merge(['size']),
    ];
    for (const write of writes) expect(await codeOf(write)).to.equal('UNSUPPORTED_WRITE');
  });

  for (const lax of [{ additionalFields: true }, { enforce: 'report' }]) {
    it(`cannot be written through their columns with ${Object.keys(lax)}`, async () => {
      const { engine } = await setUp({}, { ...Task, ...lax });
      for (const name of ['shortTitle', 'SHORTTITLE']) {
        expect(await refusal(engine.update('task', 'a', { [name]: 'x' }))).to.eql([`${name}:unknown_field`]);
      }
      expect(await db.knex('Task').pluck('shortTitle')).to.eql(['one']);
    });
  }

  it("are kept apart from each other's columns, and from an undeclared one of their name", async () => {
    await db.knex.schema.createTable('pair', (table) => {
      table.string('id').primary();
      for (const name of ['a', 'b', 'c']) table.string(name);
    });
    const fields = { a: Field.text({ column: 'b' }), b: Field.text({ column: 'c' }) };
    const engine = await db.engine([{ name: 'pair', fields, systemFields: false, additionalFields: true }]);
    await engine.guard()('pair').insert({ id: '1', a: 'A', b: 'B', c: 'C' });
    expect(await engine.list('pair')).to.eql([{ id: '1', a: 'B', b: 'C', 'pair.a': 'A' }]);
  });

  it('are held to their machine by database triggers', async () => {
    const { engine } = await setUp({ triggers: true });
    await db.knex('Task').update({ currentState: 'done' });
    const { message } = await failure(db.knex('Task').update({ currentState: 'open' }));
    expect(message).to.include('writegate: task.status cannot make that move');
    expect(await engine.sync()).to.eql([]);
  });

  it('can hold the scope', async () => {
    const engine = await db.engine(
      [{ ...Task, fields: pick(Task.fields, 'id', 'tenant', 'size', 'status') }],
      {
        scope: ({ actor }) => ({ tenant: actor.id }),
      },
    );
    for (const id of ['t', 'u']) await engine.guard({ actor: { id } })('Task').insert({ taskId: id });
    const seen = await engine.list('task', {}, { actor: { id: 'u' } });
    expect(seen.map((task) => pick(task, 'id', 'tenant'))).to.eql([{ id: 'u', tenant: 'u' }]);
  });

  it("are followed through a foreign key's action", async () => {
    const knex = db.dialect === 'sqlite' ? db.connect({ pool: { afterCreate: enableForeignKeys } }) : db.knex;
    await knex.schema.createTable('board', (table) => table.string('id').primary());
    await knex.schema.createTable('card', (table) => {
      table.string('cardId').primary();
      table.string('boardId').references('board.id').onDelete('set null');
    });
    const fields = {
      id: Field.text({ column: 'cardId' }),
      board: Field.text({ column: 'boardId', required: true }),
    };
    const engine = await db.engine([{ name: 'card', fields }], { knex });
    await knex('board').insert({ id: 'b' });
    await engine.insert('card', { board: 'b' });
    expect(await refusal(engine.guard()('board').del())).to.eql(['board:required']);
  });

  it("include a lifecycle's own two, which its timers go by", async () => {
    const clock = fakeClock();
    const lifecycle = defineLifecycle({
      name: 'tasks',
      object: 'task',
      columns: { changedAt: 'movedAt', version: 'moveCount' },
      initial: 'open',
      states: ['open', 'done'],
      transitions: { finish: { from: 'open', to: 'done' } },
      triggers: { late: { transition: 'finish', when: ['open'], after: () => 1000 } },
    });
    const { engine } = await setUp({ lifecycles: [lifecycle], clock, triggers: true });
    clock.advance(1000);
    await engine.worker().drain();
    const task = await engine.get('task', 'a');
    expect(pick(task, 'status', 'status_changed_at')).to.eql({
      status: 'done',
      status_changed_at: '2030-01-15T12:00:01.000Z',
    });
    const stored = await db.knex('Task').whereNotNull('movedAt').pluck('moveCount');
    expect(stored).to.eql([task.status_version]);
  });

  it("are refused if knex's mapping puts two on one column", async () => {
    const knex = db.connect({ wrapIdentifier: (name, wrap) => wrap(name.replace('B', '_b')) });
    await db.engine([{ name: 'pair', fields: { a_b: Field.text() } }]);
    const fields = { a_b: Field.text(), other: Field.text({ column: 'aB' }) };
    const writing = db
      .engine([{ name: 'pair', fields }], { knex })
      .then((engine) => engine.insert('pair', {}));
    expect(await codeOf(writing)).to.equal('INVALID_CONFIG');
  });
});

function enableForeignKeys(connection, done) {
  if (connection.pragma) done(null, connection.pragma('foreign_keys = on') && connection);
  else connection.run('pragma foreign_keys = on', (error) => done(error, connection));
}

describe("A field's column", () => {
  async function problemsOf(fields) {
    const { problems } = await failure(Promise.try(() => ObjectSchema.create({ name: 'thing', fields })));
    return problems.map(({ path, message }) => `${path} ${message}`);
  }

  it("cannot be another field's, the key's or an audit field's, in any case", async () => {
    const on = (column) => Field.text({ column });
    expect(await problemsOf({ a: Field.text(), b: on('A'), c: on('id'), d: on('created_by') })).to.eql([
      'fields.b.column is the column of a too.',
      'fields.c.column is the column of id too.',
      'fields.d.column is the column of created_by too.',
    ]);
  });

  it('cannot be given for a formula or a summary, or with its table', async () => {
    const fields = {
      a: Field.formula({ expression: '1', column: 'x' }),
      b: Field.summary({ summaryOperations: { object: 'part', function: 'count' }, column: 'y' }),
      c: Field.text({ column: 'thing.c' }),
    };
    expect(await problemsOf(fields)).to.eql([
      'fields.a.column has no effect on a formula field.',
      'fields.b.column has no effect on a summary field.',
      'fields.c.column must be the name of a column, with no dot, question mark or quote, not "thing.c".',
    ]);
  });
});

describe('A field that names its column', () => {
  it('cannot be written under that name through the pure hooks', async () => {
    const fields = { state: Field.select(['open'], { column: 'ticketState' }) };
    const hooks = compile({ name: 'ticket', additionalFields: true, fields });
    const { fields: problems } = await failure(async () => hooks.beforeInsert({ TicketState: 'gone' }));
    expect(problems.map(({ field, code }) => [field, code])).to.eql([['TicketState', 'unknown_field']]);
  });
});
