// The application of the spec of order under kills. Run as a program, it is a worker, until it is killed.
import knex from 'knex';
import { createEngine, defineEffect, Field, ObjectSchema } from 'writegate';

export const Counter = ObjectSchema.create({
  name: 'counter',
  fields: { n: Field.number(), failures: Field.number(), pause: Field.number() },
});

/** Each write says how often its run is to fail, and how long each try is to take. */
export const mirror = defineEffect({
  name: 'mirror',
  on: { object: 'counter' },
  retry: { attempts: 100, backoffMs: 5, factor: 1 },
  async run({ record, attempt, services }) {
    await new Promise((resolve) => setTimeout(resolve, record.pause));
    if (attempt <= record.failures) throw new Error('not yet');
    await services.db('mirrored').insert({ counter: record.id, n: record.n });
  },
});

if (process.argv[2] === 'worker') {
  const db = knex({ ...JSON.parse(process.argv[3]), pool: { min: 0, max: 3 } });
  const engine = createEngine({
    knex: db,
    objects: [Counter],
    effects: [mirror],
    services: { db },
    logger: { warn() {} },
  });
  process.on('disconnect', () => process.exit());
  // A worker that stalls for longer than its lease is overtaken, so this one is long enough for a busy machine.
  await engine.worker({ concurrency: 4, leaseMs: 3000, sweepEveryMs: 30 }).start();
  process.send('ready');
}
