import assert from 'node:assert/strict';
import { connect, countOf } from '../support/databases.js';
import { median, millisecondsOf, range, serveSide } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const CONCURRENCY = 10;

async function writegate(config, handle) {
  const { createEngine, defineEffect } = await import('../../dist/lib/index.js');
  const definitions = {
    objects: [ticket()],
    effects: [defineEffect({ name: 'e', on: { object: 'ticket' }, run: handle })],
  };
  const db = await connect(config);
  // Two engines, so that the worker hears of a commit as another process would.
  const [writer, engine] = [
    createEngine({ knex: db, ...definitions }),
    createEngine({ knex: await connect(config), ...definitions }),
  ];
  await writer.sync();
  const worker = engine.worker({ concurrency: CONCURRENCY });
  return {
    add: (count) =>
      writer.insertMany(
        'ticket',
        range(count).map((i) => rowOf(i)),
      ),
    start: () => worker.start().then(() => () => worker.stop()),
    left: () => countOf(db('writegate_runs').whereNot('status', 'succeeded')),
  };
}

async function graphile(config, handle, worker = {}) {
  const { Logger, makeWorkerUtils, run } = await import('graphile-worker');
  const shared = { connectionString: config.connection, logger: new Logger(() => () => {}) };
  const [db, utils] = [await connect(config), await makeWorkerUtils(shared)];
  await utils.migrate();
  return {
    add: (count) =>
      utils.addJobs(range(count).map((i) => ({ identifier: 'e', payload: { record: rowOf(i) } }))),
    start: () =>
      run({
        ...shared,
        concurrency: CONCURRENCY,
        noHandleSignals: true,
        taskList: { e: handle },
        preset: { worker },
      }).then((runner) => () => runner.stop()),
    left: () => countOf(db('graphile_worker.jobs')),
  };
}

const batched = (config, handle) =>
  graphile(config, handle, { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 });

await serveSide(async (name, config) => {
  let [awaited, reached] = [0, undefined];
  const side = await { writegate, graphile, batched }[name](
    config,
    () => void (--awaited === 0 && reached(performance.now())),
  );
  const handled = (count) => new Promise((resolve) => ([awaited, reached] = [count, resolve]));

  return async (question, count) => {
    let figure;
    if (question === 'rate') {
      await side.add(count);
      const done = handled(count);
      figure =
        count / ((await millisecondsOf(async () => (await Promise.all([side.start(), done]))[0]())) / 1000);
    } else {
      const [stop, waits] = [await side.start(), []];
      while (waits.length < count) {
        await new Promise((resolve) => setTimeout(resolve, 10));
        const [done, start] = [handled(1), performance.now()];
        await side.add(1);
        waits.push((await done) - start);
      }
      await stop();
      figure = median(waits);
    }
    // The peer may still be storing its last outcomes after it has stopped.
    for (let tries = 0; tries < 100 && (await side.left()) > 0; tries++);
    assert.deepEqual([awaited, await side.left()], [0, 0]);
    return figure;
  };
});
