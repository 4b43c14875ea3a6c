// `node scripts/with-own-servers.js COMMAND…` runs a command beside a throwaway PostgreSQL, MariaDB and PgBouncer.
// Specs that create roles use these, since a role belongs to a whole server and not to one database.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import knex from 'knex';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const PATIENCE_MS = 60_000;

const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
const PATH = [
  process.env.PATH,
  '/usr/sbin',
  ...versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
];
const folder = mkdtempSync(join(tmpdir(), 'writegate-servers-'));

// These servers refuse to run as root.
const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody']));
const user = process.getuid() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : {};
if (user.uid) chownSync(folder, user.uid, user.gid);
const OPTIONS = { ...user, cwd: folder, env: { PATH: PATH.join(delimiter), LANG: 'C.UTF-8' } };

const started = [];

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a server, and gives its URL once it answers there. */
async function serve(program, args, client, url) {
  const server = spawn(program, args, { ...OPTIONS, stdio: 'ignore' });
  await once(server, 'spawn');
  started.push({ server, exited: once(server, 'exit') });
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end && server.exitCode === null; await sleep(100)) {
    const db = knex({ client, connection: url, log: { warn() {} } });
    const answers = await db.raw('select 1').then(Boolean, () => false);
    await db.destroy();
    if (answers) return url;
  }
  throw new Error(`${program} did not start.`);
}

async function startPostgres() {
  const port = await freePort();
  execFileSync('initdb', ['--username=postgres', '--auth=trust', '--no-sync', 'postgres'], OPTIONS);
  const rules = ['host all tokenuser 127.0.0.1/32 scram-sha-256', 'host all all 127.0.0.1/32 trust'];
  writeFileSync(join(folder, 'postgres/pg_hba.conf'), `${rules.join('\n')}\n`);
  const args = ['-D', 'postgres', '-F', '-h', '127.0.0.1', '-p', port, '-k', ''];
  args.push('--wal_level=logical', '--max_prepared_transactions=2');
  return serve('postgres', args, 'pg', `postgres://postgres@127.0.0.1:${port}/postgres`);
}

async function startPgBouncer(postgresUrl) {
  const port = await freePort();
  const settings = [
    '[databases]',
    `* = host=127.0.0.1 port=${new URL(postgresUrl).port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), `${settings.join('\n')}\n`);
  return serve('pgbouncer', ['pgbouncer.ini'], 'pg', `postgres://postgres@127.0.0.1:${port}/postgres`);
}

async function startMariaDb() {
  const port = await freePort();
  const common = ['--no-defaults', `--datadir=${join(folder, 'mariadb')}`];
  execFileSync(
    'mariadb-install-db',
    [...common, '--auth-root-authentication-method=normal', '--skip-test-db'],
    OPTIONS,
  );
  const args = [
    ...common,
    '--bind-address=127.0.0.1',
    `--port=${port}`,
    `--socket=${join(folder, 'mariadb.sock')}`,
    '--skip-name-resolve',
    '--character-set-server=utf8mb4',
    '--innodb-flush-log-at-trx-commit=0',
  ];
  return serve('mariadbd', args, 'mysql2', `mysql://root@127.0.0.1:${port}/mysql`);
}

try {
  const postgres = await startPostgres();
  const env = {
    ...process.env,
    WRITEGATE_TEST_OWN_PG: postgres,
    WRITEGATE_TEST_PGBOUNCER: await startPgBouncer(postgres),
    WRITEGATE_TEST_OWN_MYSQL: await startMariaDb(),
  };
  const [program, ...args] = process.argv.slice(2);
  const command = spawn(program, args, { env, stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => command.kill(signal));
  const [code] = await once(command, 'exit');
  process.exitCode = code ?? 1;
} finally {
  for (const { server, exited } of started.toReversed()) {
    // To PostgreSQL, SIGTERM would mean waiting for its clients.
    server.kill(server.spawnfile === 'postgres' ? 'SIGINT' : 'SIGTERM');
    await exited;
  }
  rmSync(folder, { recursive: true, force: true });
}
