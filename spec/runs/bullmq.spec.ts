import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { expect } from 'chai';
import { defineEffect } from 'writegate';
import { dispatcher, processor } from 'writegate/bullmq';
import { onEachDatabase } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { failure, range, until } from '../support/outcomes.js';

const url = process.env.WRITEGATE_TEST_REDIS;

onEachDatabase('The BullMQ dispatcher', (db) => {
  (url ? it : it.skip)(
    'hands over committed runs and their retries, and a sweep recovers what Redis loses',
    async () => {
      const { hostname: host, port } = new URL(url);
      const [name, connection] = [`writegate-spec-${process.pid}`, { host, port: Number(port || 6379) }];
      const queue = new Queue(name, { connection });
      const seen = [];
      const run = ({ record, attempt }) => {
        seen.push(`${record.title} ${attempt}`);
        if (record.title === 'flaky' && attempt === 1) throw new Error('no');
      };
      const effects = [defineEffect({ name: 'e', on: { object: 'request' }, retry: { backoffMs: 20 }, run })];
      const engine = await db.engine([Request], { effects, dispatcher: dispatcher(queue) });
      const worker = engine.worker({ sweepEveryMs: 50 });
      let bull;
      try {
        await failure(
          engine.transaction(() =>
            engine.insert('request', { title: 'rolled back' }).then(() => Promise.reject(new Error('no'))),
          ),
        );
        await engine.insert('request', { title: 'lost' });
        await until(async () => (await queue.getWaitingCount()) === 1);
        await queue.drain();

        bull = new Worker(name, processor(worker), { connection });
        await engine.insert('request', { title: 'flaky' });
        await until(() => seen.length === 2);
        await worker.start();
        await until(async () => (await engine.runs.list({ status: 'succeeded' })).length === 2);
        expect(seen).to.eql(['flaky 1', 'flaky 2', 'lost 1']);
      } finally {
        await Promise.all([worker.stop(), bull?.close()]);
        await queue.obliterate({ force: true });
        await queue.close();
      }
    },
  );

  (url ? it : it.skip)("keeps each record's runs in order, with no sweep", async () => {
    const { hostname: host, port } = new URL(url);
    const name = `writegate-spec-${process.pid}`;
    const connection = { host, port: Number(port || 6379) };
    const queue = new Queue(name, { connection });
    const seen = [];
    const run = async ({ record, attempt }) => {
      await sleep(record.title === '0' ? 100 : 5);
      if (record.title === '2' && attempt === 1) throw new Error('no');
      seen.push(record.title);
    };
    const effects = [defineEffect({ name: 'e', on: { object: 'request' }, retry: { backoffMs: 20 }, run })];
    const engine = await db.engine([Request], { effects, dispatcher: dispatcher(queue) });
    const titles = range(8).map(String);
    await engine.insert('request', { id: 'r', title: '0' });
    for (const title of titles.slice(1)) await engine.update('request', 'r', { title });
    const bulls = range(2).map(
      () => new Worker(name, processor(engine.worker()), { connection, concurrency: 5 }),
    );
    try {
      await until(() => seen.length === titles.length);
      expect(seen).to.eql(titles);
    } finally {
      await Promise.all(bulls.map((bull) => bull.close()));
      await queue.obliterate({ force: true });
      await queue.close();
    }
  });
});
