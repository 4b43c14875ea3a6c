import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import {
  defineEffect,
  defineLifecycle,
  defineWorkflow,
  Field,
  ObjectSchema,
  RunInstruction,
} from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { fakeClock, gate, range, until } from '../support/outcomes.js';

const Item = ObjectSchema.create({ name: 'item', fields: { n: Field.number(), status: Field.text() } });

onEachDatabase("A record's runs", (db) => {
  /** An engine whose effect notes each `n` that it starts on, and then does as `act` says. */
  async function setUp(act = () => {}, more = {}, options = {}) {
    const seen = [];
    const clock = fakeClock();
    const run = (context) => {
      seen.push(context.record.n);
      return act(context.record.n, context);
    };
    const effects = [defineEffect({ name: 'mirror', on: { object: 'item' }, run, ...more })];
    const engine = await db.engine([Item], { effects, clock, ...options });
    const write = async (id, ...values) => {
      await engine.insert('item', { id, n: values[0] });
      for (const n of values.slice(1)) await engine.update('item', id, { n });
    };
    const idsOf = async (recordId) => (await engine.runs.list({ recordId })).map(({ id }) => id).reverse();
    return { engine, seen, clock, write, idsOf, drain: () => engine.worker().drain() };
  }

  const failing =
    (...bad) =>
    (n) => {
      if (bad.includes(n)) throw new Error('no');
    };

  it('go one at a time while those of other records go on', async () => {
    const slow = gate();
    const { seen, write, drain } = await setUp((n) => n === 1 && slow);
    await write('a', 1, 2, 3);
    await write('b', 11, 12);
    const draining = drain();
    await until(() => seen.includes(12));
    expect(seen.toSorted()).to.eql([1, 11, 12]);
    slow.open();
    await draining;
    expect(seen.slice(3)).to.eql([2, 3]);
  });

  it('go in the order of their writes, whatever the clocks of the writers said', async () => {
    const { seen, write, idsOf, drain } = await setUp();
    await write('a', 1, 2, 3);
    for (const [i, id] of (await idsOf('a')).entries()) {
      await db
        .knex('writegate_runs')
        .where({ id })
        .update({ id: `run-${9 - i}`, due_ms: 9 - i });
    }
    await drain();
    expect(seen).to.eql([1, 2, 3]);
  });

  it('wait behind one that waits for a retry, however long, and not behind one that has failed for good', async () => {
    const { seen, clock, write, drain } = await setUp(failing(1), {
      retry: { attempts: 2, backoffMs: 900_000 },
    });
    await write('a', 1, 2, 3);
    await drain();
    clock.advance(899_999);
    await drain();
    expect(seen).to.eql([1]);
    clock.advance(1);
    await drain();
    expect(seen).to.eql([1, 1, 2, 3]);
  });

  it('go on when the one that they wait for is cancelled, or loses its worker on its last try', async () => {
    const { engine, seen, write, idsOf, drain } = await setUp(failing(1, 2));
    await write('a', 1, 2, 3);
    const [first, second] = await idsOf('a');
    await drain();
    await engine.runs.cancel(first);
    await drain();
    await db
      .knex('writegate_runs')
      .where({ id: second })
      .update({ status: 'running', attempt: 3, due_ms: 0 });
    await drain();
    expect(seen).to.eql([1, 2, 3]);
  });

  if (db.dialect !== 'sqlite') {
    it('go on after a cancel in a transaction that began before they were held', async () => {
      const { engine, seen, write, idsOf, drain } = await setUp(failing(1));
      await write('a', 1);
      await drain();
      const trx = await db.knex.transaction();
      await trx('writegate_runs');
      await engine.update('item', 'a', { n: 2 });
      await drain();
      const [first] = await idsOf('a');
      await engine.withContext({ trx }, () => engine.runs.cancel(first));
      await trx.commit();
      await drain();
      expect(seen).to.eql([1, 2]);
    });
  }

  it('all finish when workers store many unlike outcomes together', async () => {
    const { engine, seen, write, drain } = await setUp((n) => sleep(n % 3, n));
    for (const id of range(12)) await write(`r${id}`, ...range(15).map((i) => id * 100 + i));
    await Promise.all(range(3).map(drain));
    expect([seen.length, await engine.runs.list({ status: 'queued' })]).to.eql([180, []]);
  });

  for (const [what, stop] of Object.entries({
    cancelled: (engine, runId) => engine.runs.cancel(runId),
    erased: (engine) => engine.erase('item', 'a'),
  })) {
    it(`wait for the handler of one that is ${what} while it runs`, async () => {
      const slow = gate();
      const { engine, seen, write, idsOf, drain } = await setUp((n) => n === 1 && slow);
      await write('a', 1);
      const draining = drain();
      await until(() => seen.length === 1);
      await stop(engine, (await idsOf('a'))[0]);
      await engine.update('item', 'a', { n: 2 });
      await drain();
      expect(seen).to.eql([1]);
      slow.open();
      await draining;
      expect(seen).to.eql([1, 2]);
    });
  }

  it('go on once a cancelled handler has been told to stop, or its dead worker has lost its lease', async () => {
    const { engine, seen, write, idsOf, drain } = await setUp((n) => (n === 1 ? gate() : failing(2)(n)));
    await write('a', 1, 2, 3);
    const [first, second] = await idsOf('a');
    const draining = engine.worker({ leaseMs: 900 }).drain();
    await until(() => seen.length === 1);
    await engine.runs.cancel(first);
    await draining;
    expect(seen).to.eql([1, 2]);
    await db.knex('writegate_runs').where({ id: second }).update({ status: 'running', due_ms: 0 });
    await engine.runs.cancel(second);
    await drain();
    expect(seen).to.eql([1, 2, 3]);
  });

  it('go on after five minutes if a release that knows no order ends the one before', async () => {
    const { seen, clock, write, idsOf, drain } = await setUp(failing(1));
    await write('a', 1, 2, 3);
    await drain();
    const [first] = await idsOf('a');
    await db.knex('writegate_runs').where({ id: first }).update({ status: 'succeeded', due_ms: null });
    clock.advance(300_000);
    await drain();
    expect(seen).to.eql([1, 2, 3]);
  });

  it('take a run that is retried by hand before those that wait, but after one that is running', async () => {
    const slow = gate();
    const act = (n) => (n === 2 ? slow : seen.length === 1 && failing(1)(n));
    const { engine, seen, write, idsOf, drain } = await setUp(act, { retry: { attempts: 1 } });
    await write('a', 1, 2, 3);
    const draining = drain();
    await until(() => seen.includes(2));
    await engine.runs.retry((await idsOf('a'))[0]);
    await drain();
    expect(seen).to.eql([1, 2]);
    slow.open();
    await draining;
    expect(seen).to.eql([1, 2, 1, 3]);
  });

  it('take a run that is retried by hand before a later one that has not begun', async () => {
    const { engine, seen, write, idsOf, drain } = await setUp();
    await write('a', 1, 2);
    const [first] = await idsOf('a');
    await engine.runs.cancel(first);
    await engine.runs.retry(first);
    await drain();
    expect(seen).to.eql([1, 2]);
  });

  it('stay in order through a delete, and for a new record with the same key', async () => {
    const lifecycles = [
      defineLifecycle({ name: 'l', object: Item, initial: 'new', states: ['new'], transitions: {} }),
    ];
    const act = (n, { attempt }) => attempt === 1 && failing(1)(n);
    const { engine, seen, clock, write, drain } = await setUp(act, {}, { lifecycles });
    await write('a', 1, 2);
    await engine.delete('item', 'a');
    await write('a', 3);
    await drain();
    clock.advance(1000);
    await drain();
    expect(seen).to.eql([1, 1, 2, 2, 3]);
  });

  it('that version 0.1.0 queued keep their order through the migration, and come before new ones', async () => {
    await loadFrozen(db, 1);
    await db.knex('writegate_runs').delete();
    const ofRecord = { handler: 'effect mirror', object: 'item', record_id: 'a', status: 'queued' };
    for (const n of [1, 2, 3]) {
      const payload = JSON.stringify({ record: { id: 'a', n }, previous: null, input: {} });
      await db
        .knex('writegate_runs')
        .insert({ ...ofRecord, id: `old-${n}`, payload, attempt: 0, depth: 1, created_ms: n, due_ms: 0 });
    }
    await db.knex('writegate_runs').where({ id: 'old-1' }).update({ attempt: 1, due_ms: 5 });
    const { seen, write, drain } = await setUp();
    await write('a', 4);
    await drain();
    expect(seen).to.eql([1, 2, 3, 4]);
  });

  it('overlap with ordered: false', async () => {
    const { seen, write, drain } = await setUp(failing(1), { ordered: false });
    await write('a', 1, 2, 3);
    await drain();
    expect(seen.toSorted()).to.eql([1, 2, 3]);
  });

  it('of a workflow keep their order too, unless it says otherwise, and wait for no other handler', async () => {
    const started = { ordered: [], free: [] };
    const workflow = (key, ordered) => {
      const run = ({ input }) => {
        started[key].push(input.n);
        failing(1)(input.n);
      };
      const nodes = [RunInstruction.create({ key: 'n', config: { run } })];
      return defineWorkflow({ key, ordered, on: { object: 'item', input: ({ n }) => ({ n }) }, nodes });
    };
    const workflows = [workflow('ordered', undefined), workflow('free', false)];
    const { seen, write, drain } = await setUp(undefined, {}, { workflows });
    await write('a', 1, 2);
    await drain();
    expect([started.ordered, started.free.toSorted(), seen]).to.eql([[1], [1, 2], [1, 2]]);
  });

  it('are read by no later claim once they have been found to wait', async () => {
    const { engine, seen, write, drain, clock } = await setUp(failing(0));
    await engine.transaction(() => write('a', ...range(1200)));
    await write('b', 5000);
    await drain();
    const due = await db.knex('writegate_runs').where('due_ms', '<=', clock().getTime());
    expect([seen, due]).to.eql([[0, 5000], []]);
  });
});
