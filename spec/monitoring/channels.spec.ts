import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect } from 'chai';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure, pick, range } from '../support/outcomes.js';

const Team = ObjectSchema.create({ name: 'team', idType: 'increments', fields: { name: Field.text() } });
const Task = ObjectSchema.create({
  name: 'task',
  fields: {
    title: Field.text({ unique: true, maxLength: 10 }),
    status: Field.select(['open', 'done']),
    team: Field.lookup('team', { deleteBehavior: 'cascade' }),
    parent: Field.lookup('task'),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['done'], done: [] },
    },
  ],
});
const Order = ObjectSchema.create({ name: 'order', fields: { status: Field.select(['new', 'paid']) } });
const orders = defineLifecycle({
  name: 'orders',
  object: Order,
  initial: 'new',
  states: ['new', 'paid'],
  transitions: {
    pay: { from: 'new', to: 'paid', guard: ({ services }) => services.guard() },
    waive: { from: 'new', to: 'paid', manual: false },
  },
});

const ann = { actor: { id: 'ann', email: 'ann@example.com' } };
const TOO_LONG = 'Far too long a title';

onEachDatabase('The diagnostics channels', (db) => {
  let engine;
  let services;
  let writes;
  let refusals;
  const onWrite = (message) => writes.push(message);
  const onRefusal = (message) => refusals.push(message);

  beforeEach(async () => {
    services = { guard: () => true };
    engine = await db.engine([Team, Task, Order], { lifecycles: [orders], services });
    writes = [];
    refusals = [];
    subscribe('writegate:write', onWrite);
    subscribe('writegate:refusal', onRefusal);
  });

  afterEach(() => {
    unsubscribe('writegate:write', onWrite);
    unsubscribe('writegate:refusal', onRefusal);
  });

  const takeWrites = () =>
    writes.splice(0).map(({ source, event, object, ids }) => `${source} ${event} ${object} ${ids}`);
  const takeRefusals = () =>
    refusals.splice(0).map(({ source, code, object, ids }) => `${source} ${code} ${object} ${ids}`.trim());

  it('tell of a write and its moves, and of no other value', async () => {
    await engine.insert('task', { id: 'a', title: 'Secret', status: 'open' }, ann);
    await engine.update('task', 'a', { title: 'Hidden' });
    await engine.delete('task', 'a');
    const common = { object: 'task', ids: ['a'], moves: [], source: 'write', actorId: null };
    expect(writes).to.eql([
      {
        ...common,
        event: 'insert',
        actorId: 'ann',
        moves: [{ id: 'a', field: 'status', from: null, to: 'open' }],
      },
      { ...common, event: 'update' },
      { ...common, event: 'delete' },
    ]);
  });

  it('tell of bulk writes, the guard, cascades, seeds, imports and undo', async () => {
    const guarded = engine.guard();
    await engine.insertMany('team', [{ name: 'A' }, { name: 'B' }]);
    await guarded('task').insert([
      { id: 'a', team: 1 },
      { id: 'b', team: 1 },
    ]);
    await guarded('task').update({ status: 'open' });
    await engine.delete('team', 1);
    await engine.seed([{ object: 'task', externalId: 'title', records: [{ id: 'c', title: 'C' }] }]);
    await engine.imports.undo((await engine.imports.run('task', { rows: [{ id: 'd' }] })).jobId);
    await guarded('task').del();
    expect(takeWrites()).to.eql([
      'write insert team 1,2',
      'write insert task a,b',
      'write update task a,b',
      'write delete task a,b',
      'write delete team 1',
      'seed insert task c',
      'import insert task d',
      'undo delete task d',
      'write delete task c',
    ]);
  });

  it('name a transition, and say nothing of its replay', async () => {
    await engine.insert('order', { id: 'a' });
    const pay = () => engine.lifecycles.fire('orders', 'a', 'pay', { requestId: 'r-1' });
    await pay();
    await pay();
    expect(writes.slice(1).map((write) => pick(write, 'source', 'moves'))).to.eql([
      {
        source: 'transition',
        moves: [{ id: 'a', field: 'status', from: 'new', to: 'paid', transition: 'pay' }],
      },
    ]);
  });

  it('wait for the commit, whoever opened the transaction', async () => {
    for (const [id, opener] of Object.entries({ a: engine, b: db.knex })) {
      await failure(
        opener.transaction(async (trx) => {
          await engine.insert('task', { id }, { trx });
          throw new Error('No.');
        }),
      );
      await opener.transaction(async (trx) => {
        await engine.insert('task', { id }, { trx });
        expect(writes).to.eql([]);
      });
      expect(takeWrites()).to.eql([`write insert task ${id}`]);
    }
  });

  it('say nothing of a savepoint that is rolled back', async () => {
    for (const [name, opener] of Object.entries({ engine, knex: db.knex })) {
      await opener.transaction(async (outer) => {
        const lose = (id) =>
          failure(
            outer.transaction(async (trx) => {
              await engine.insert('task', { id }, { trx });
              throw new Error('No.');
            }),
          );
        await lose('first');
        await engine.insert('task', { id: name }, { trx: outer });
        await lose('last');
        const rows = [{ id: 'imported' }, { title: TOO_LONG }];
        await engine.imports.run('task', { rows, atomic: true }, { trx: outer });
      });
      expect(takeWrites()).to.eql([`write insert task ${name}`]);
    }
  });

  it('tell of just what is stored when the caller ignores a statement that has failed', async () => {
    await db.knex.transaction(async (trx) => {
      await engine.insert('task', { id: 'a' }, { trx });
      await failure(trx('no_such_table'));
    });
    expect(writes.length).to.equal(await db.count('task'));
  });

  it('give the key that the database has made', async () => {
    await engine.insert('team', { name: 'A' });
    expect(writes.map(({ ids }) => ids)).to.eql([[1]]);
  });

  it('say nothing of dry runs', async () => {
    await engine.transaction(async () => {
      await engine.check('task', null, { title: TOO_LONG });
      await engine.imports.run('task', { rows: [{ id: 'a' }, { title: TOO_LONG }], dryRun: true });
      for (const title of ['Fine', TOO_LONG]) {
        const datasets = [{ object: 'task', externalId: 'title', records: [{ title }] }];
        await engine.seed(datasets, { dryRun: true }).catch(() => undefined);
      }
    });
    expect([writes, refusals]).to.eql([[], []]);
  });

  it('tell once of each of several writes that race', async () => {
    await engine.insert('task', { id: 'a' });
    await Promise.all(range(8).map((i) => engine.update('task', 'a', { title: `No. ${i}` })));
    expect(takeWrites().slice(1)).to.eql(Array(8).fill('write update task a'));
  });

  it('tell of a refusal with its codes and rules, and no value', async () => {
    await engine.insertMany('task', [
      { id: 'a', status: 'open' },
      { id: 'b', status: 'open' },
    ]);
    await engine.updateMany('task', { status: 'open' }, { status: 'done' });
    await failure(engine.guard(ann)('task').update({ status: 'open' }));
    const problem = { field: 'status', code: 'invalid_transition', rule: 'flow' };
    expect(refusals).to.eql([
      {
        object: 'task',
        code: 'VALIDATION_FAILED',
        problems: [problem, problem],
        count: 2,
        ids: ['a', 'b'],
        event: 'update',
        transition: null,
        source: 'write',
        actorId: 'ann',
      },
    ]);
  });

  it('tell of what the database, an expectation or a seed is refused', async () => {
    await engine.insert('task', { id: 'a', title: 'Secret' });
    await failure(engine.insert('task', { title: 'Secret' }));
    await failure(engine.update('task', 'a', { title: 'B' }, { expect: { title: 'Hidden' } }));
    await failure(engine.delete('task', 'none'));
    await failure(engine.seed([{ object: 'task', externalId: 'title', records: [{ title: TOO_LONG }] }]));
    expect(JSON.stringify(refusals)).not.to.match(/Secret|Hidden|Far too/);
    expect(takeRefusals()).to.eql([
      'write UNIQUE_VIOLATION task',
      'write CONFLICT task a',
      'write RECORD_NOT_FOUND task none',
      'seed VALIDATION_FAILED task',
    ]);
  });

  it("tell of a lifecycle's refusals", async () => {
    const fire = (name) => engine.lifecycles.fire('orders', 'a', name, ann);
    await engine.insert('order', { id: 'a' });
    services.guard = () => ({ message: 'Zelda is in debt.', code: 'in_debt' });
    await failure(fire('pay'));
    expect(refusals.splice(0)).to.eql([
      {
        object: 'order',
        code: 'GUARD_REJECTED',
        problems: [{ field: '_record', code: 'in_debt' }],
        count: 1,
        ids: ['a'],
        event: 'update',
        transition: 'pay',
        source: 'transition',
        actorId: 'ann',
      },
    ]);
    await failure(fire('waive'));
    services.guard = () => true;
    await fire('pay');
    await failure(fire('pay'));
    expect(takeRefusals()).to.eql(['transition NOT_MANUAL order a', 'transition INVALID_STATE order a']);
  });

  it("tell once of a refusal that passes from a callback's write through the transition", async () => {
    await engine.insert('order', { id: 'a' });
    services.guard = () => engine.insert('task', { title: TOO_LONG });
    await failure(engine.lifecycles.fire('orders', 'a', 'pay'));
    expect(takeRefusals()).to.eql(['write VALIDATION_FAILED task']);
  });

  for (const atomic of [true, false]) {
    it(`tell once of each row that an import refuses in the end, with atomic ${atomic}`, async () => {
      const rows = [{ id: 'a', parent: 'b' }, { id: 'b' }, { id: 'c', parent: 'none' }];
      await engine.imports.run('task', { rows, atomic });
      expect(refusals.map((refusal) => pick(refusal, 'source', 'problems'))).to.eql([
        { source: 'import', problems: [{ field: 'parent', code: 'reference_not_found' }] },
      ]);
      expect(writes.flatMap(({ ids }) => ids).sort()).to.eql(atomic ? [] : ['a', 'b']);
    });
  }

  it('tell of a row that an undo cannot restore', async () => {
    await engine.insert('task', { id: 'a', title: 'Old' });
    const options = { rows: [{ id: 'a', title: 'New' }], writeMode: 'update', matchFields: ['id'] };
    const { jobId } = await engine.imports.run('task', options);
    await engine.insert('task', { title: 'Old' });
    await engine.imports.undo(jobId);
    expect(takeRefusals()).to.eql(['undo VALIDATION_FAILED task a']);
  });
});
