import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock, gate, range, until } from '../support/outcomes.js';

const fields = { kind: Field.text(), status: Field.select(['a', 'b']) };
const Job = ObjectSchema.create({ name: 'job', fields });
const Task = ObjectSchema.create({ name: 'task', fields });
const never = () => new Promise(() => {});

const timed = (object, transition = {}, after = () => 0) =>
  defineLifecycle({
    name: `${object.name}s`,
    object,
    initial: 'a',
    states: ['a', 'b'],
    transitions: { go: { from: 'a', to: 'b', ...transition } },
    triggers: { late: { transition: 'go', when: ['a'], after } },
  });

onEachDatabase('A worker', (db) => {
  const statusOf = async (engine, object, id) => (await engine.get(object, id)).status;

  it('fires other timers, takes over lapsed runs and stops, while guards hang', async () => {
    const guard = ({ record }) => (record.kind === 'hangs' ? never() : true);
    let sent = 0;
    const effects = [
      defineEffect({ name: 'send', on: { object: 'task', events: ['insert'] }, run: () => void sent++ }),
    ];
    const engine = await db.engine([], { lifecycles: [timed(Job, { guard }), timed(Task)], effects });
    await engine.insert('job', { id: 'hung', kind: 'hangs' });
    await engine.insert('job', { id: 'sound' });
    await engine.insert('task', { id: 'other' });
    await db.knex('writegate_runs').update({ status: 'running', lease: 'dead', attempt: 1, due_ms: 0 });

    const worker = engine.worker({
      sweepEveryMs: 20,
      transitionTimeoutMs: db.dialect === 'sqlite' ? 1100 : 3_600_000,
    });
    await worker.start();
    await until(async () => sent === 1 && (await statusOf(engine, 'task', 'other')) === 'b');
    await until(async () => (await statusOf(engine, 'job', 'sound')) === 'b');
    await sleep(100);
    await worker.stop();
    await engine.update('job', 'hung', { kind: 'is not locked' });
    expect(await statusOf(engine, 'job', 'hung')).to.equal('a');
  });

  it('is held up neither in that timer nor in a slow one by many guards that hang, and loses no connection', async () => {
    const lost = [];
    const knex = db.connect({ log: { warn: (line) => lost.push(line) } });
    const hanging = timed(Job, { guard: ({ record }) => (record.kind === 'hangs' ? never() : true) });
    const engine = await db.engine([], {
      knex,
      lifecycles: [hanging, timed(Task, { guard: () => sleep(1100) })],
    });
    await engine.insertMany(
      'job',
      range(12).map(() => ({ kind: 'hangs' })),
    );
    await engine.insert('job', { id: 'sound' });
    const isShared = db.dialect !== 'sqlite';
    const worker = engine.worker({ sweepEveryMs: 20, transitionTimeoutMs: isShared ? 3_600_000 : 100 });
    await worker.start();
    await until(async () => (await statusOf(engine, 'job', 'sound')) === 'b');
    if (isShared) {
      await engine.insert('task', { id: 'slow' });
      await until(async () => (await statusOf(engine, 'task', 'slow')) === 'b');
    }
    await worker.stop();
    expect(lost).to.eql([]);
  });

  it('rolls back a transition that runs out of time, and lets its callback write nothing afterwards', async () => {
    const answer = gate();
    const late = gate();
    const guard = async ({ trx }) => {
      await trx('task').insert({ id: 'early' });
      await answer;
      late.open(codeOf(engine.insert('task', { id: 'late' })));
    };
    const engine = await db.engine([Task], { lifecycles: [timed(Job, { guard })], clock: fakeClock() });
    await engine.insert('job', { id: 'j' });
    await engine.worker({ transitionTimeoutMs: 300 }).drain();
    answer.open();
    expect([await late, await db.count('task'), await statusOf(engine, 'job', 'j')]).to.eql([
      'TRANSACTION_CLOSED',
      0,
      'a',
    ]);
    expect(db.logged).to.eql([
      "The timer late of jobs is blocked, and will be tried again: It took more than 300 ms, which is the worker's transitionTimeoutMs.",
    ]);
  });

  it('gives more time to a guard that is only slow', async () => {
    const lifecycles = [timed(Job, { guard: () => sleep(1200) })];
    const engine = await db.engine([], { lifecycles, clock: fakeClock() });
    await engine.insert('job', { id: 'j' });
    await engine.worker({ transitionTimeoutMs: 30_000 }).drain();
    expect([await statusOf(engine, 'job', 'j'), db.logged, await db.count('writegate_runs')]).to.eql([
      'b',
      [],
      0,
    ]);
  });

  it('frees the slot of a run whose onSuccess hangs, and keeps that pending', async () => {
    const effect = defineEffect({
      name: 'e',
      on: { object: 'job', events: ['insert'] },
      onSuccess: 'go',
      run() {},
    });
    const lifecycles = [{ ...timed(Job, { set: never }), triggers: {} }];
    const engine = await db.engine([], { lifecycles, effects: [effect], clock: fakeClock() });
    await engine.insertMany('job', [{}, {}]);
    await engine.worker({ concurrency: 1, transitionTimeoutMs: 200 }).drain();
    const runs = await engine.runs.list();
    expect(runs.map(({ status, continuation }) => `${status} ${continuation.state}`)).to.eql(
      range(2).map(() => 'succeeded pending'),
    );
  });

  if (db.dialect !== 'sqlite') {
    it("cancels a callback's statement that runs out of time, which frees the record", async () => {
      const guard = ({ trx }) =>
        trx.raw(db.dialect === 'postgres' ? 'select pg_sleep(600)' : 'select sleep(600)').then(() => true);
      const engine = await db.engine([], { lifecycles: [timed(Job, { guard })], clock: fakeClock() });
      await engine.insert('job', { id: 'j' });
      await engine.worker({ transitionTimeoutMs: 300 }).drain();
      expect((await engine.update('job', 'j', { kind: 'free' })).status).to.equal('a');
    });
  }

  for (const [fault, after, reason] of [
    ['throws', () => JSON.parse(''), 'Unexpected end of JSON input'],
    ['gives NaN', () => NaN, 'Its after must give milliseconds, not NaN.'],
  ]) {
    it(`says once that an after ${fault}, and fires the other timers`, async () => {
      let isBroken = false;
      const lifecycles = [timed(Job, {}, () => (isBroken ? after() : 0)), timed(Task)];
      const engine = await db.engine([], { lifecycles });
      isBroken = true;
      await engine.insert('job', { id: 'j' });
      await engine.insert('task', { id: 't' });
      for (const worker of range(3).map(() => engine.worker())) await worker.drain();
      expect([await statusOf(engine, 'job', 'j'), await statusOf(engine, 'task', 't')]).to.eql(['a', 'b']);
      expect(db.logged).to.eql([`The timer late of jobs cannot fire: ${reason}`]);
    });
  }

  it('fires the other timers before drain fails for one whose table is gone', async () => {
    const engine = await db.engine([], { lifecycles: [timed(Job), timed(Task)] });
    await engine.insert('task', { id: 't' });
    await db.knex.schema.dropTable('job');
    expect([await codeOf(engine.worker().drain()), await statusOf(engine, 'task', 't')]).to.eql([
      'TABLE_MISSING',
      'b',
    ]);
  });

  it('gets past many blocked timers, tries each once, and logs few of them', async () => {
    const clock = fakeClock();
    let asked = 0;
    const guard = ({ record }) => ++asked > 0 && record.kind === 'sound';
    const engine = await db.engine([], { lifecycles: [timed(Job, { guard })], clock });
    await engine.insertMany(
      'job',
      range(700).map(() => ({})),
    );
    clock.advance(1);
    await engine.insert('job', { id: 'last', kind: 'sound' });
    await engine.worker().drain();
    expect([await statusOf(engine, 'job', 'last'), asked, db.logged.length]).to.eql(['b', 701, 5]);
    expect(db.logged.at(-1)).to.match(/More like this are not logged for a minute\.$/);
  });

  it("ends a loop that passes through a transition's callback", async () => {
    const set = async ({ record, trx }) =>
      void (await trx('job')
        .where({ id: record.id })
        .update({ kind: `${record.kind}+` }));
    const on = { object: 'job', events: ['update'], when: 'record.kind != previous.kind' };
    const transitions = { go: { from: 'a', to: 'b' }, again: { from: 'a', to: 'a', set } };
    const engine = await db.engine([], {
      lifecycles: [{ ...timed(Job), transitions, triggers: {} }],
      effects: [defineEffect({ name: 'e', on, onSuccess: 'again', run() {} })],
    });
    await engine.insert('job', { id: 'j' });
    await engine.update('job', 'j', { kind: '' });
    await engine.worker().drain();
    expect((await engine.runs.list()).map(({ status }) => status)).to.eql([
      'failed',
      ...range(16).map(() => 'succeeded'),
    ]);
  });

  it('claims no more than twice its concurrency from a backlog, and lets the event loop turn', async () => {
    let mostRunning = 0;
    let calls = 0;
    let callsAtLastTurn = 0;
    let mostInOneTurn = 0;
    const run = async () => {
      mostInOneTurn = Math.max(mostInOneTurn, ++calls - callsAtLastTurn);
      mostRunning = Math.max(
        mostRunning,
        (await db.knex('writegate_runs').where({ status: 'running' })).length,
      );
    };
    const engine = await db.engine([Job], {
      effects: [defineEffect({ name: 'e', on: { object: 'job' }, run })],
    });
    await engine.insertMany(
      'job',
      range(300).map(() => ({})),
    );
    const worker = engine.worker({ concurrency: 5 });
    await worker.start();
    for (; calls < 300; callsAtLastTurn = calls) await new Promise(setImmediate);
    await worker.stop();
    expect(mostRunning).to.be.within(5, 10);
    expect(mostInOneTurn).to.be.at.most(15);
  });
});
