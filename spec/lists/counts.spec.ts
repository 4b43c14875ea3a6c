import { expect } from 'chai';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { allowUsers } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock, range } from '../support/outcomes.js';
import { getterFor, ownersOnly } from './support.js';

const fields = { title: Field.text(), owner: Field.text(), tenant: Field.text() };
const define = (open = 'open') =>
  ObjectSchema.create({
    name: 'task',
    idType: 'increments',
    fields: { ...fields, status: Field.select([open, 'done'], { defaultValue: open }) },
    validations: [
      {
        type: 'state_machine',
        name: 'flow',
        field: 'status',
        transitions: { [open]: ['done'], done: [open] },
      },
    ],
  });

const START = Date.parse('2030-01-15T12:00:00.000Z');
const waiting = (id, sinceMs, waitedMs) => ({ id, since: new Date(START + sinceMs).toISOString(), waitedMs });
const NO_STAYS = { stays: 0, medianMs: null, p90Ms: null };

onEachDatabase('Counts over HTTP', (db) => {
  it('take filters, and leave out what the scope or authorize hides', async () => {
    const engine = await db.engine([define()], { scope: ({ actor }) => actor && { tenant: 'ours' } });
    const ours = [{ title: 'Acme' }, { title: 'acme', status: 'done' }, { title: 'Acme', owner: 'bob' }, {}];
    await engine.insertMany('task', [
      ...ours.map((row) => ({ ...row, tenant: 'ours' })),
      { title: 'Acme', tenant: 'theirs' },
    ]);
    const count = async (authorize, query = 'q=acme') => {
      const { total, complete, states } = await getterFor(engine, authorize)(`/counts/task?${query}`);
      return [total, complete, ...states.status.map(({ state, count }) => `${state} ${count}`)];
    };
    const looksLate = (asked) => Promise.resolve().then(() => ownersOnly({ ...asked }));
    expect([
      await count(allowUsers),
      await count(allowUsers, 'status.ne=done'),
      await count(allowUsers, 'q=nothing'),
      await count(ownersOnly),
      await count(looksLate),
      await count(() => false),
      await count(() => 'yes'),
    ]).to.eql([
      [3, true, 'open 2', 'done 1'],
      [3, true, 'open 3'],
      [0, true],
      [2, true, 'done 1', 'open 1'],
      [2, true, 'done 1', 'open 1'],
      [0, true],
      [0, true],
    ]);
  });
});

onEachDatabase('State statistics', (db) => {
  it('give the count, the stays and the longest waiting, of the records that the actor may read', async () => {
    const clock = fakeClock();
    const engine = await db.engine([define()], { clock });
    await engine.insertMany('task', [{}, {}, { owner: 'bob' }, {}]);
    for (const [id, ms] of [
      [3, 1000],
      [2, 1000],
      [1, 8000],
    ]) {
      clock.advance(ms);
      await engine.update('task', id, { status: 'done' });
    }
    const open = { state: 'open', count: 1, longestWaiting: [waiting(4, 0, 10_000)] };
    const done = { state: 'done', ...NO_STAYS };
    const states = [
      { ...open, stays: 3, medianMs: 2000, p90Ms: 8400 },
      { ...done, count: 3, longestWaiting: [waiting(3, 1000, 9000), waiting(2, 2000, 8000)] },
    ];
    const path = '/stats/task/status?longest=2';
    expect(await engine.stateStats('task', 'status', { longest: 2 })).to.eql(states);
    expect(await getterFor(engine)(path)).to.eql({ object: 'task', field: 'status', complete: true, states });
    const visible = [
      { ...open, stays: 2, medianMs: 6000, p90Ms: 9200 },
      { ...done, count: 2, longestWaiting: [waiting(2, 2000, 8000), waiting(1, 10_000, 0)] },
    ];
    expect((await getterFor(engine, ownersOnly)(path)).states).to.eql(visible);
    expect((await getterFor(engine)(`${path}&owner=`)).states).to.eql(visible);
    expect([
      await codeOf(engine.stateStats('task', 'title')),
      await codeOf(engine.stateStats('task', 'nothing')),
      await codeOf(engine.stateStats('task', 'status', { longest: 101 })),
    ]).to.eql(['INVALID_INPUT', 'FIELD_NOT_FOUND', 'INVALID_INPUT']);
  });

  it('end no stay at a rename, and know nothing of an earlier record with the same key', async () => {
    const clock = fakeClock();
    const before = await db.engine([define()], { clock });
    await before.insertMany('task', [{}, {}, {}]);
    clock.advance(1000);
    await before.update('task', 3, { status: 'done' });
    await before.delete('task', 3);
    const engine = await db.engine([define('new')], { clock });
    await engine.renameState('task', 'status', 'open', 'new');
    await engine.insert('task', { id: 3 });
    clock.advance(1000);
    await engine.update('task', 1, { status: 'done' });
    expect(await engine.stateStats('task', 'status')).to.eql([
      {
        state: 'new',
        count: 2,
        stays: 1,
        medianMs: 2000,
        p90Ms: 2000,
        longestWaiting: [waiting(2, 0, 2000), waiting(3, 1000, 1000)],
      },
      { state: 'done', count: 1, ...NO_STAYS, longestWaiting: [waiting(1, 2000, 0)] },
    ]);
  });

  it('end no stay at a transition from a state to itself', async () => {
    const clock = fakeClock();
    const object = ObjectSchema.create({
      name: 'task',
      idType: 'increments',
      fields: { status: Field.select(['open']) },
    });
    const transitions = { touch: { from: 'open', to: 'open' } };
    const lifecycles = [
      defineLifecycle({ name: 'tasks', object, initial: 'open', states: ['open'], transitions }),
    ];
    const engine = await db.engine([object], { clock, lifecycles });
    await engine.insert('task', {});
    clock.advance(1000);
    await engine.lifecycles.fire('tasks', 1, 'touch');
    expect(await engine.stateStats('task', 'status')).to.eql([
      { state: 'open', count: 1, ...NO_STAYS, longestWaiting: [waiting(1, 0, 1000)] },
    ]);
  });

  it('round the stays once there are too many lengths to keep, over many pages', async () => {
    const engine = await db.engine([define()]);
    await engine.insertMany(
      'task',
      range(2500).map(() => ({})),
    );
    await db.knex('writegate_history').del();
    // The first record's stays in open last 1 to 21,001 ms.
    const entry = (from, to, atMs) => `('1', 'task', 'status', '${from}', '${to}', ${atMs}, 'write')`;
    const entries = range(21_001).flatMap((i) => [
      entry('done', 'open', i * 30_000),
      entry('open', 'done', i * 30_001 + 1),
    ]);
    await db.knex.raw(
      `insert into writegate_history (record_id, object, field, from_state, to_state, at_ms, source) values ${entries.join()}`,
    );
    expect((await engine.stateStats('task', 'status'))[0]).to.eql({
      state: 'open',
      count: 2500,
      stays: 21_001,
      medianMs: 10_500,
      p90Ms: 18_900,
      longestWaiting: [],
    });
  });
});
