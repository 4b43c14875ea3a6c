// The application of the crash spec. Run as a program, it is a writer or a worker, until it is killed.
import knex from 'knex';
import { createEngine, defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';

export const Job = ObjectSchema.create({
  name: 'job',
  idType: 'increments',
  fields: { status: Field.select(['idle', 'busy']) },
});

const work = defineEffect({
  name: 'work',
  retry: { attempts: 100, backoffMs: 0 },
  onSuccess: 'finish',
  async run({ record, idempotencyKey, services }) {
    await services.db('done').insert({ job: record.id, version: record.status_version, run: idempotencyKey });
    return { run: idempotencyKey };
  },
});

export const jobs = defineLifecycle({
  name: 'jobs',
  object: Job,
  initial: 'idle',
  states: ['idle', 'busy'],
  transitions: { start: { from: 'idle', to: 'busy', effects: [work] }, finish: { from: 'busy', to: 'idle' } },
});

if (process.argv[2] === 'worker' || process.argv[2] === 'writer') {
  const db = knex({ ...JSON.parse(process.argv[3]), pool: { min: 0, max: 3 } });
  const engine = createEngine({
    knex: db,
    objects: [Job],
    lifecycles: [jobs],
    services: { db },
    logger: { warn() {} },
  });
  process.on('disconnect', () => process.exit());
  if (process.argv[2] === 'worker')
    await engine.worker({ concurrency: 4, leaseMs: 500, sweepEveryMs: 50 }).start();
  process.send('ready');
  while (process.argv[2] === 'writer') {
    for (const { id } of await engine.list('job', { where: { status: 'idle' }, limit: 20 })) {
      const start = async () => {
        await engine.lifecycles.fire('jobs', id, 'start');
        if (Math.random() < 0.2) throw new Error('rolled back');
      };
      await engine.transaction(start).catch(() => {});
    }
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}
