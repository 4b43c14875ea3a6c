import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { Job, jobs } from '../support/crash-app.js';
import { onEachDatabase } from '../support/databases.js';
import { Counter, mirror } from '../support/ordered-app.js';
import { range, until } from '../support/outcomes.js';
import { ROOT } from '../support/processes.js';

const kill = (child) => child.kill('SIGKILL') && once(child, 'exit');

onEachDatabase('Writers and workers that are killed at random', (db) => {
  async function startApp(app, role) {
    const child = fork(join(ROOT, `spec/support/${app}.js`), [role, JSON.stringify(db.config)], {
      execArgv: [],
    });
    await once(child, 'message');
    return child;
  }

  it("run each record's effects in the order of its writes, through retries, and lose none", async () => {
    await db.knex.schema.createTable('mirrored', (table) => {
      table.increments();
      table.string('counter');
      table.integer('n');
    });
    const engine = await db.engine([Counter], { effects: [mirror] });
    const step = fc.record({
      id: fc.constantFrom(...'abcdefgh'),
      failures: fc.constantFrom(0, 0, 0, 1, 2),
      pause: fc.nat(15),
    });
    const steps = await fc.sample(fc.noBias(step), { seed: 14, numRuns: 400 });
    const written = {};
    const children = await Promise.all(range(3).map(() => startApp('ordered-app', 'worker')));
    try {
      for (const [n, { id, ...rest }] of steps.entries()) {
        await (written[id]
          ? engine.update('counter', id, { n, ...rest })
          : engine.insert('counter', { id, n, ...rest }));
        (written[id] ??= []).push(n);
        if (n % 60 !== 59) continue;
        await kill(children.shift());
        children.push(await startApp('ordered-app', 'worker'));
      }
      await until(
        async () => (await engine.runs.list({ status: 'succeeded', limit: 1000 })).length === steps.length,
        50_000,
      );
    } finally {
      await Promise.all(children.map(kill));
    }

    const mirrored = {};
    for (const { counter, n } of await db.knex('mirrored').orderBy('id')) {
      // A run whose worker is killed before its outcome is stored is run again, but before any later one.
      if ((mirrored[counter] ??= []).at(-1) !== n) mirrored[counter].push(n);
    }
    expect(mirrored).to.eql(written);
  });

  it('lose no effect, run none for a write that rolled back, and continue each once', async () => {
    await db.knex.raw('create table done (job integer, version integer, run varchar(40))');
    const engine = await db.engine([Job], { lifecycles: [jobs], services: { db: db.knex } });
    const records = await engine.insertMany(
      'job',
      range(100).map(() => ({})),
    );
    const roles = ['writer', 'writer', 'worker', 'worker', 'worker'];
    const start = (role) => startApp('crash-app', role);
    const children = await Promise.all(roles.map(start));
    try {
      for (let kills = 0; kills < 10 || (await db.count('writegate_history')) < 3000; kills++) {
        await sleep(Math.random() * 200);
        const i = kills % roles.length;
        expect(children[i].exitCode).to.equal(null);
        await kill(children[i]);
        children[i] = await start(roles[i]);
      }
    } finally {
      await Promise.all(children.map(kill));
    }
    await until(async () => {
      await engine.worker().drain();
      return (await engine.list('job', { where: { status: 'busy' } })).length === 0;
    });

    const done = new Set((await db.knex('done')).map(({ job, version, run }) => `${job} ${version} ${run}`));
    const continued = [];
    for (const { id } of records) {
      const moves = (await engine.history('job', id)).slice(1);
      expect(moves.map(({ transition }) => transition)).to.eql(
        moves.map((_, i) => (i % 2 ? 'finish' : 'start')),
      );
      continued.push(
        ...moves.flatMap(({ input, version }, i) => (i % 2 ? [`${id} ${version - 1} ${input.run}`] : [])),
      );
    }
    expect(continued.sort()).to.eql([...done].sort());
    const runs = await engine.runs.list({ limit: 100_000 });
    expect(
      runs.filter(({ status, continuation }) => status === 'succeeded' && continuation.state === 'applied'),
    ).to.have.length(continued.length);
    expect(runs).to.have.length(continued.length);
  });
});
