import { expect } from 'chai';
import { createEngine, defineEffect } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request } from '../support/objects.js';
import { codeOf, failure, fakeClock, gate, pick, range, until } from '../support/outcomes.js';

const effect = (run, rest) => defineEffect({ name: 'e', on: { object: 'request' }, run, ...rest });
const statuses = async (engine) => (await engine.runs.list()).map(({ status }) => status);
const NEVER = 2 ** 30;

onEachDatabase('Effects', (db) => {
  const workers = [];
  const started = async (engine, options) => {
    workers.push(engine.worker(options));
    await workers.at(-1).start();
    return workers.at(-1);
  };
  afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.stop())));

  it('are queued by every door, once for each changed row, with the records as they were', async () => {
    const seen = [];
    const engine = await db.engine([Request], {
      effects: [
        effect(
          ({ record, previous }) => void seen.push(`${record.title} ${previous?.amount} ${record.amount}`),
        ),
      ],
    });
    const [{ id }] = await engine.insertMany('request', [
      { title: 'a', amount: 1 },
      { title: 'b', amount: 2 },
    ]);
    await engine.updateMany('request', { status: null }, { amount: 2 });
    await engine.guard()('request').where({ id }).increment('amount');
    await engine.upsert('request', [{ title: 'b', amount: 4 }], { on: ['title'] });
    await engine.imports.run('request', { rows: [{ title: 'c', amount: 5 }] });
    await engine.update('request', id, { amount: 6 }, { skipAutomations: true });
    await engine.check('request', null, { title: 'd' });
    await engine.delete('request', id);
    expect(seen).to.eql([]);
    await engine.worker({ concurrency: 1 }).drain();
    expect(seen).to.eql([
      'a undefined 1',
      'b undefined 2',
      'a 1 2',
      'a 2 3',
      'b 2 4',
      'c undefined 5',
      'a 6 6',
    ]);
  });

  it('run where `when` is true, and are stored as failed where it cannot be evaluated', async () => {
    const engine = await db.engine([Request], {
      effects: [
        effect(() => 'done', { on: { object: Request, events: ['insert'], when: 'record.amount > 1' } }),
      ],
    });
    const [{ id }] = await engine.insertMany('request', [{ amount: 1 }, { amount: 2 }, {}]);
    await engine.update('request', id, { amount: 9 });
    await engine.worker().drain();
    expect((await engine.runs.list()).map(({ status, result }) => [status, result])).to.eql([
      ['failed', null],
      ['succeeded', 'done'],
    ]);
    expect(db.logged).to.have.length(1);
  });

  it('leave nothing behind when a released savepoint is rolled back with its transaction', async () => {
    const engine = await db.engine([Request], { effects: [effect(() => {})] });
    const { id } = await engine.insert('request', { status: 'draft' }, { skipAutomations: true });
    await started(engine);
    await failure(
      db.knex.transaction(async (trx) => {
        await trx.transaction((inner) => engine.update('request', id, { status: 'pending' }, { trx: inner }));
        throw new Error('no');
      }),
    );
    expect([await engine.runs.list(), await engine.history('request', id).then((all) => all.length)]).to.eql([
      [],
      1,
    ]);
  });

  it('are queued once for two racing moves', async () => {
    const engine = await db.engine([Request], {
      effects: [effect(() => {}, { on: { object: 'request', events: ['update'] } })],
    });
    for (const { id } of await engine.insertMany(
      'request',
      range(200).map(() => ({ status: 'pending' })),
      EXEMPT,
    )) {
      await Promise.allSettled(
        ['approved', 'rejected'].map((status) => engine.update('request', id, { status })),
      );
    }
    const runs = await engine.runs.list({ limit: 500 });
    expect([runs.length, new Set(runs.map(({ recordId }) => recordId)).size]).to.eql([200, 200]);
  });

  it('are tried again with backoff under one key, then fail, and can be retried', async () => {
    const [clock, tries] = [fakeClock(), []];
    const run = ({ attempt, idempotencyKey }) => {
      if (tries.push([attempt, idempotencyKey]) < 4)
        throw Object.assign(new Error('select secret from t - it broke\0'), { code: '42P01' });
    };
    const engine = await db.engine([Request], {
      clock,
      effects: [effect(run, { retry: { attempts: 3, backoffMs: 100, factor: 10, maxMs: 500 } })],
    });
    await engine.insert('request', {});
    const counts = [];
    for (const ms of [0, 99, 1, 499, 1, 9999]) {
      clock.advance(ms);
      await engine.worker().drain();
      counts.push(tries.length);
    }
    const [failed] = await engine.runs.list({ status: 'failed', name: 'e' });
    expect([counts, failed.error, failed.attempt, db.logged.length]).to.eql([
      [1, 1, 2, 2, 3, 3],
      'it broke',
      3,
      3,
    ]);
    await engine.runs.retry(failed.id);
    await engine.worker().drain();
    expect([tries, await statuses(engine)]).to.eql([
      [1, 2, 3, 1].map((attempt) => [attempt, failed.id]),
      ['succeeded'],
    ]);
    expect([await codeOf(engine.runs.retry(failed.id)), await codeOf(engine.runs.cancel('none'))]).to.eql([
      'INVALID_STATE',
      'RUN_NOT_FOUND',
    ]);
  });

  it('are aborted when they time out', async () => {
    let signal;
    const engine = await db.engine([Request], {
      effects: [
        effect((context) => ((signal = context.signal), gate()), { timeoutMs: 20, retry: { attempts: 1 } }),
      ],
    });
    await engine.insert('request', {});
    await engine.worker().drain();
    expect([signal.aborted, (await engine.runs.list())[0].error]).to.eql([true, 'It took more than 20 ms.']);
  });

  it('start at once after the outermost commit, outside its transaction and context', async () => {
    const engine = await db.engine([Request], {
      effects: [
        effect(({ engine: own, record }) => own.update('request', record.id, { amount: 1 }), {
          on: { object: 'request', events: ['insert'] },
        }),
      ],
    });
    const { id } = await engine.withContext({ actor: { id: 'u1' }, skipStateMachine: true }, async () => {
      await started(engine, { sweepEveryMs: NEVER });
      return engine.transaction(() => engine.transaction(() => engine.insert('request', {})));
    });
    await until(async () => (await statuses(engine))[0] === 'succeeded');
    expect(pick(await engine.get('request', id), 'amount', 'updated_by')).to.eql({
      amount: 1,
      updated_by: 'system',
    });
  });

  it("reach another engine's workers, by a notice on PostgreSQL and by polling elsewhere, and run once each", async () => {
    const seen = [];
    const effects = [effect(({ record }) => void seen.push(record.amount))];
    const engine = await db.engine([Request], { effects });
    for (const knex of range(3).map(() => db.connect())) {
      await started(createEngine({ knex, objects: [Request], effects }), {
        concurrency: 4,
        sweepEveryMs: db.dialect === 'postgres' ? NEVER : 20,
      });
    }
    await engine.insertMany(
      'request',
      range(300).map((amount) => ({ amount })),
    );
    await until(async () => (await engine.runs.list({ status: 'succeeded', limit: 500 })).length === 300);
    expect(seen.sort((a, b) => a - b)).to.eql(range(300));
  });

  it('are not run twice when they outlast the lease, even beside a worker whose clock is ahead', async () => {
    let calls = 0;
    const effects = [effect(() => new Promise((resolve) => setTimeout(resolve, 1500, ++calls)))];
    const engine = await db.engine([Request], { effects });
    const worker = await started(engine, { leaseMs: 600, sweepEveryMs: 20 });
    await engine.insert('request', {});
    await until(() => calls > 0);
    await started(
      createEngine({ knex: db.connect(), objects: [Request], effects, clock: () => Date.now() + 3_600_000 }),
      { leaseMs: 600, sweepEveryMs: 20 },
    );
    await worker.stop();
    expect([calls, pick((await engine.runs.list())[0], 'status', 'attempt')]).to.eql([
      1,
      { status: 'succeeded', attempt: 1 },
    ]);
  });

  if (db.dialect !== 'sqlite')
    it('keep their leases while their handlers hold the whole pool', async () => {
      let calls = 0;
      const effects = [
        effect(({ engine: own }) =>
          own.transaction(() => new Promise((resolve) => setTimeout(resolve, 1500, ++calls))),
        ),
      ];
      const engine = await db.engine([Request], { effects, knex: db.connect({ pool: { min: 0, max: 2 } }) });
      await engine.insertMany('request', [{}, {}]);
      const draining = engine.worker({ leaseMs: 600 }).drain();
      await until(() => calls === 2);
      await started(createEngine({ knex: db.knex, objects: [Request], effects }), { sweepEveryMs: 20 });
      await draining;
      expect(calls).to.equal(2);
    });

  it('are taken no further once a draining worker is stopped', async () => {
    const engine = await db.engine([Request], { effects: [effect(() => void worker.stop())] });
    const worker = engine.worker({ concurrency: 1 });
    await engine.insertMany('request', [{}, {}]);
    await worker.drain();
    expect(await statuses(engine)).to.eql(['queued', 'succeeded']);
  });

  it('ignore a late result after a takeover, which spends an attempt', async () => {
    const slow = gate();
    const effects = [effect(({ attempt }) => (attempt === 1 ? slow : 'second'))];
    const engine = await db.engine([Request], { effects });
    await engine.insert('request', {});
    const draining = engine.worker({ leaseMs: NEVER }).drain();
    await until(async () => (await statuses(engine))[0] === 'running');
    await db.knex('writegate_runs').update({ due_ms: 0 });
    await engine.worker().drain();
    slow.open('first');
    await draining;
    expect(pick((await engine.runs.list())[0], 'result', 'attempt')).to.eql({ result: 'second', attempt: 2 });
  });

  it('can be cancelled, queued or running, and pruned', async () => {
    const [clock, signals] = [fakeClock(), []];
    const engine = await db.engine([Request], {
      clock,
      effects: [effect(({ signal }) => (signals.push(signal), gate()))],
    });
    await engine.insertMany('request', [{}, {}]);
    const [queued, running] = await engine.runs.list();
    await engine.runs.cancel(queued.id);
    const draining = engine.worker({ leaseMs: 300 }).drain();
    await until(() => signals.length > 0);
    await engine.runs.cancel(running.id);
    await draining;
    expect([signals.map(({ aborted }) => aborted), await statuses(engine)]).to.eql([
      [true],
      ['cancelled', 'cancelled'],
    ]);
    await engine.insert('request', {});
    clock.advance(2000);
    expect([
      await engine.runs.prune({ olderThan: 5000 }),
      await engine.runs.prune({ olderThan: 1000 }),
      await statuses(engine),
    ]).to.eql([0, 2, ['queued']]);
  });

  it('stay queued for a process that does not know their name', async () => {
    const engine = await db.engine([Request], { effects: [effect(() => {})] });
    await engine.insert('request', {});
    await (await db.engine([Request], { effects: [effect(() => {}, { name: 'other' })] })).worker().drain();
    expect(await statuses(engine)).to.eql(['queued']);
  });

  it('end a loop in a visible failure', async () => {
    const engine = await db.engine([Request], {
      effects: [
        effect(({ engine: own, record }) => own.update('request', record.id, { amount: record.amount + 1 })),
      ],
    });
    await engine.insert('request', { amount: 0 });
    await engine.worker().drain();
    const [last, cause, ...rest] = await engine.runs.list();
    expect([last.status, last.parentRunId, rest.length]).to.eql(['failed', cause.id, 15]);
    expect(db.logged.join()).to.include('a chain of more than 16 runs');
  });
});
