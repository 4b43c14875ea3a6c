import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import knex from 'knex';
import { createEngine, defineEffect } from 'writegate';
import { Request } from '../support/objects.js';
import { codeOf, gate, until } from '../support/outcomes.js';

const DEBIAN = '/usr/lib/postgresql';
const folders = [
  ...process.env.PATH.split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []),
];
const bin = process.env.WRITEGATE_TEST_PG && folders.find((folder) => existsSync(join(folder, 'initdb')));

describe('A worker whose PostgreSQL server is restarted', () => {
  (bin ? it : it.skip)('stores the outcome that it held, and takes new runs', async () => {
    const home = mkdtempSync(join(tmpdir(), 'writegate-postgres-'));
    chmodSync(home, 0o777);
    const probe = createServer().listen(0, '127.0.0.1');
    await once(probe, 'listening');
    const { port } = probe.address();
    probe.close();
    // The server refuses to run as root.
    const user = process.getuid() === 0 ? { uid: Number(execFileSync('id', ['-u', 'nobody'])) } : {};
    const tool = (name, ...args) =>
      execFileSync(join(bin, name), ['-D', join(home, 'data'), ...args], {
        ...user,
        cwd: home,
        stdio: 'ignore',
      });
    const start = () => tool('pg_ctl', '-w', '-o', `-h 127.0.0.1 -p ${port} -k ${home}`, 'start');
    tool('initdb', '-U', 'postgres', '-A', 'trust', '--no-sync');
    start();

    const db = knex({
      client: 'pg',
      connection: `postgres://postgres@127.0.0.1:${port}/postgres`,
      log: { warn() {}, error() {} },
    });
    const [held, seen, logged] = [gate(), [], []];
    const effects = [
      defineEffect({
        name: 'e',
        on: { object: 'request' },
        run: ({ record }) => seen.push(record.title) && held,
      }),
    ];
    const engine = createEngine({
      knex: db,
      objects: [Request],
      effects,
      logger: { warn: (line) => logged.push(line) },
    });
    const worker = engine.worker({ sweepEveryMs: 50 });
    try {
      await engine.sync();
      await worker.start();
      await engine.insert('request', { title: 'before' });
      await until(() => seen.length === 1);
      tool('pg_ctl', '-w', '-m', 'immediate', 'stop');
      held.open();
      expect(await codeOf(engine.insert('request', { title: 'during' }))).to.equal('DATABASE_UNAVAILABLE');
      await until(() => logged.some((line) => line.includes('The database is not available')));
      start();
      await until(() => engine.insert('request', { title: 'after' }).catch(() => false));
      await until(async () => (await engine.runs.list({ status: 'succeeded' })).length === 2);
      expect(seen).to.eql(['before', 'after']);
      await until(
        async () => (await db('pg_stat_activity').where({ query: 'listen writegate_runs' })).length === 1,
      );
    } finally {
      await worker.stop();
      await db.destroy();
      tool('pg_ctl', '-w', '-m', 'immediate', 'stop');
      rmSync(home, { recursive: true });
    }
  });
});
