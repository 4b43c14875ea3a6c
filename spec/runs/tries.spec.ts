import { expect } from 'chai';
import {
  defineEffect,
  defineLifecycle,
  defineWorkflow,
  Field,
  ObjectSchema,
  RunInstruction,
  TerminateInstruction,
} from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure, fakeClock, gate, pick, range } from '../support/outcomes.js';

const Order = ObjectSchema.create({
  name: 'order',
  fields: { n: Field.number(), status: Field.select(['new', 'paid']) },
});

const orders = (pay = {}, more = {}) =>
  defineLifecycle({
    name: 'orders',
    object: Order,
    initial: 'new',
    states: ['new', 'paid'],
    transitions: { pay: { from: 'new', to: 'paid', ...pay } },
    ...more,
  });

const onInsert = (name, more) => defineEffect({ name, on: { object: 'order', events: ['insert'] }, ...more });
const node = (key, run, retry = { attempts: 1 }) => RunInstruction.create({ key, config: { run, retry } });
const fail = (message) => Promise.reject(new Error(message));

onEachDatabase('What happened to a run', (db) => {
  async function setUp(options) {
    const clock = fakeClock();
    const engine = await db.engine([Order], { clock, ...options });
    const after = async (ms) => {
      clock.advance(ms);
      await engine.worker().drain();
      return (await engine.runs.list())[0];
    };
    return { engine, clock, after };
  }

  it('is kept for each try, through a manual retry and a later success', async () => {
    let calls = 0;
    const run = () => (++calls < 3 ? fail(`no ${calls}`) : undefined);
    const { engine, after } = await setUp({ effects: [onInsert('e', { run, retry: { attempts: 2 } })] });
    await engine.insert('order', {});
    await after(0);
    await engine.runs.retry((await after(1000)).id);
    const { status, error, tries } = await after(5000);
    expect([status, error]).to.eql(['succeeded', null]);
    expect(tries.map((each) => ({ ...each, durationMs: typeof each.durationMs }))).to.eql([
      { startedAt: '2030-01-15T12:00:00.000Z', durationMs: 'number', error: 'no 1' },
      { startedAt: '2030-01-15T12:00:01.000Z', durationMs: 'number', error: 'no 2' },
      { startedAt: '2030-01-15T12:00:06.000Z', durationMs: 'number', error: null },
    ]);
  });

  it('is kept apart for runs whose outcomes are stored together', async () => {
    const run = ({ record, attempt }) => attempt === 1 && fail(`no ${record.id}`);
    const { engine, after } = await setUp({ effects: [onInsert('e', { run })] });
    await engine.insertMany(
      'order',
      range(5).map((id) => ({ id: `${id}` })),
    );
    await after(0);
    await after(1000);
    const runs = (await engine.runs.list()).reverse();
    expect(runs.map(({ tries }) => tries.map(({ error }) => error))).to.eql(
      range(5).map((i) => [`no ${i}`, null]),
    );
  });

  it('is kept for a try that lost its worker, and for one that was cancelled', async () => {
    const started = [gate(), gate()];
    const end = gate();
    const run = ({ attempt }) => (started[attempt - 1].open(), end);
    const { engine } = await setUp({ effects: [onInsert('e', { run })] });
    await engine.insert('order', {});
    const draining = [engine.worker().drain()];
    await started[0];
    await db.knex('writegate_runs').update({ due_ms: 0 });
    draining.push(engine.worker().drain());
    await started[1];
    await engine.runs.cancel((await engine.runs.list())[0].id);
    end.open();
    await Promise.all(draining);
    const startedAt = '2030-01-15T12:00:00.000Z';
    expect((await engine.runs.list())[0].tries).to.eql([
      { startedAt, durationMs: null, error: 'Its worker stopped, or lost its lease.' },
      { startedAt, durationMs: null, error: 'It was cancelled.' },
    ]);
  });

  it('is kept for the latest 25 tries, and a failure outlasts the nodes that succeed after it', async () => {
    const flaky = node('flaky', ({ attempt }) => attempt < 3 && fail('no'), { attempts: 3, backoffMs: 0 });
    const workflows = [
      defineWorkflow({ key: 'w', nodes: [flaky, ...range(30).map((i) => node(`n${i}`, () => i))] }),
    ];
    const effects = [
      onInsert('e', { run: ({ attempt }) => fail(`${attempt}`), retry: { attempts: 30, backoffMs: 0 } }),
    ];
    const { engine, after } = await setUp({ workflows, effects });
    await engine.insert('order', {});
    expect((await after(0)).tries.map(({ error }) => error)).to.eql(range(25).map((i) => `${i + 6}`));
    await engine.workflows.trigger('w', {});
    expect((await after(0)).tries.map((each) => each.node)).to.eql([
      'flaky',
      'flaky',
      ...range(23).map((i) => `n${i + 7}`),
    ]);
  });

  it('names the node that failed a workflow, whether it threw or terminated', async () => {
    const stop = TerminateInstruction.create({
      key: 'stop',
      config: { outcome: 'failure', message: 'Too large.' },
    });
    const nodes = [node('load', () => 1), node('post', ({ input }) => input.throws && fail('Down.')), stop];
    const { engine, after } = await setUp({ workflows: [defineWorkflow({ key: 'w', nodes })] });
    const outcomes = [];
    for (const throws of [true, false]) {
      await engine.workflows.trigger('w', { throws });
      outcomes.push(pick(await after(0), 'failedNode', 'error'));
    }
    expect(outcomes).to.eql([
      { failedNode: 'post', error: 'Down.' },
      { failedNode: 'stop', error: 'Too large.' },
    ]);
    expect(db.logged.map((line) => line.replace(/ \(run .*\)/, ''))).to.eql([
      'The workflow w failed at its node post: Down.',
      'The workflow w failed at its node stop: Too large.',
    ]);
  });

  it('began with an actor and a transition, which its handler is given', async () => {
    const seen = [];
    const note =
      (name) =>
      ({ actor, transition }) =>
        void seen.push([name, actor, transition]);
    const { engine, after } = await setUp({
      lifecycles: [orders({ effects: [defineEffect({ name: 'receipt', run: note('receipt') })] })],
      effects: [onInsert('made', { run: note('made') })],
      workflows: [
        defineWorkflow({
          key: 'w',
          on: { object: 'order', events: ['update'] },
          nodes: [node('n', note('w'))],
        }),
      ],
    });
    const ann = { id: 7, roles: ['clerk'] };
    const circular = { id: 'bob', self: [] };
    circular.self.push(circular);
    for (const act of [
      () => engine.insert('order', { id: 'a' }),
      () => engine.lifecycles.fire('orders', 'a', 'pay', { actor: ann }),
      () => engine.guard({ actor: circular })('order').update({ n: 1 }),
      () => engine.workflows.trigger('w', {}, { actor: { id: 'cy', photo: 'x'.repeat(5000) } }),
    ]) {
      await act();
      await engine.worker({ concurrency: 1 }).drain();
    }
    expect(seen).to.eql([
      ['made', undefined, undefined],
      ['receipt', ann, 'pay'],
      ['w', ann, 'pay'],
      ['w', { id: 'bob' }, undefined],
      ['w', { id: 'cy' }, undefined],
    ]);
    expect(JSON.stringify(await after(0))).not.to.include('"cy"');
  });

  it('cannot happen again once its values have been erased', async () => {
    const { engine, after } = await setUp({ effects: [onInsert('e', { run() {} })] });
    await engine.insert('order', { id: 'a' });
    await engine.erase('order', 'a');
    const { id, status, erased } = await after(0);
    expect([
      status,
      erased,
      pick(await failure(engine.runs.retry(id, { force: true })), 'code', 'message'),
    ]).to.eql([
      'cancelled',
      true,
      { code: 'INVALID_STATE', message: `The run ${id} is cancelled, and its values have been erased.` },
    ]);
  });

  it('is counted by name', async () => {
    const triggers = { late: { transition: 'pay', when: ['new'], after: () => 0 } };
    const { engine, after, clock } = await setUp({
      lifecycles: [orders({ guard: () => false }, { triggers })],
      effects: [
        onInsert('broken', { run: () => fail('no'), retry: { attempts: 1 } }),
        onInsert('flaky', { run: () => fail('no'), retry: { backoffMs: 60_000 } }),
        onInsert('paying', { run() {}, onSuccess: 'pay' }),
      ],
      workflows: [defineWorkflow({ key: 'idle', nodes: [] })],
    });
    await engine.insert('order', {});
    clock.advance(300);
    await engine.insert('order', {});
    await after(200);
    const none = { queued: 0, running: 0, failed: 0, blocked: 0, oldestWaitMs: null };
    expect(await engine.runs.stats()).to.eql([
      { kind: 'effect', name: 'broken', ...none, failed: 2 },
      { kind: 'effect', name: 'flaky', ...none, queued: 2, oldestWaitMs: 500 },
      { kind: 'effect', name: 'paying', ...none, blocked: 2 },
      { kind: 'timer', name: 'order.status late', ...none, blocked: 2 },
      { kind: 'workflow', name: 'idle', ...none },
    ]);
  });
});
