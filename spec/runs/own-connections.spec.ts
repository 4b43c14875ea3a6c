import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import mysql from 'mysql2';
import pg from 'pg';
import { defineEffect } from 'writegate';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { gate, until } from '../support/outcomes.js';

const NEVER = 2 ** 30;
const isServer = ({ dialect }) => dialect !== 'sqlite';

/** Runs a handler that waits until its lease has been renewed, and tells how that run ended. */
async function outlastLease(db, knex, { holdsPool = true, onStart = () => {} } = {}) {
  const started = gate();
  const renewed = gate();
  const wait = () => {
    started.open();
    return renewed;
  };
  const run = ({ engine }) => (holdsPool ? engine.transaction(wait) : wait());
  const effects = [defineEffect({ name: 'slow', on: { object: 'request' }, run })];
  const engine = await db.engine([Request], { knex, effects });
  await engine.insert('request', {});
  const draining = engine.worker({ leaseMs: 300 }).drain();
  try {
    await started;
    await onStart();
    const stored = async () => JSON.stringify(await db.knex('writegate_runs'));
    const before = await stored();
    await until(async () => (await stored()) !== before, 10_000);
  } finally {
    renewed.open();
    await draining;
  }
  const [{ status, attempt }] = await engine.runs.list();
  return { status, attempt, warnings: db.logged.length };
}

const RAN_ONCE = { status: 'succeeded', attempt: 1, warnings: 0 };

onEachDatabase(
  'A worker whose knex has a connectionPool',
  (db) => {
    const closers = [];
    afterEach(() => Promise.all(closers.splice(0).map((close) => close())));
    const connectTo = (connectionPool) => db.connect({ connection: undefined, connectionPool });

    function driversPool(onConnection = () => {}) {
      const isPg = db.dialect === 'postgres';
      const pool = isPg
        ? new pg.Pool({ connectionString: db.url, max: 1 })
        : mysql.createPool({ uri: db.url, connectionLimit: 1 }).promise();
      closers.push(() => pool.end());
      return pool.on(isPg ? 'connect' : 'connection', onConnection);
    }

    it("renews leases while the driver's pool is full, on connections that the pool's listeners set up", async () => {
      const setUp = new Set();
      const knex = connectTo(driversPool((connection) => setUp.add(connection)));
      expect(await outlastLease(db, knex)).to.eql(RAN_ONCE);
      expect(setUp.size).to.be.above(1);
    });

    it('renews leases while a tarn pool is full', async () => {
      const { pool } = db.connect({ pool: { min: 0, max: 1 } }).client;
      expect(await outlastLease(db, connectTo(pool))).to.eql(RAN_ONCE);
    });

    it('renews leases through a pool of an unknown kind, and warns once', async () => {
      const pool = driversPool();
      const wrapper = {
        connect: () => pool.connect(),
        getConnection: (done) => pool.pool.getConnection(done),
      };
      const outcome = await outlastLease(db, connectTo(wrapper), { holdsPool: false });
      expect(outcome).to.eql({ ...RAN_ONCE, warnings: 1 });
    });

    if (db.dialect === 'postgres') {
      it("hears of another engine's runs, and closes that connection when it stops", async () => {
        const heard = gate();
        const effects = [defineEffect({ name: 'e', on: { object: 'request' }, run: () => heard.open() })];
        const other = await db.engine([Request], { effects });
        const engine = await db.engine([Request], { effects, knex: connectTo(driversPool()) });
        const listeners = () =>
          db.knex('pg_stat_activity').whereRaw("datname = current_database() and query like 'listen %'");
        const worker = engine.worker({ sweepEveryMs: NEVER });
        await worker.start();
        try {
          expect(await listeners()).to.have.length(1);
          await other.insert('request', {});
          await heard;
        } finally {
          await worker.stop();
        }
        await until(async () => (await listeners()).length === 0);
      });
    }
  },
  isServer,
);

const ACCOUNTS = {
  postgres: {
    create: ['drop role if exists tokenuser', 'create role tokenuser superuser login'],
    setPassword: (password) => `alter role tokenuser password '${password}'`,
    drop: ['drop owned by tokenuser cascade', 'drop role tokenuser'],
  },
  mysql: {
    create: ["create user if not exists tokenuser@'127.0.0.1'", "grant all on *.* to tokenuser@'127.0.0.1'"],
    setPassword: (password) => `alter user tokenuser@'127.0.0.1' identified by '${password}'`,
    drop: ["drop user tokenuser@'127.0.0.1'"],
  },
};

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onOwnServers(`A worker on ${version} whose password rotates`, (db) => {
    it('renews leases with the new password while the pool is full', async () => {
      const account = ACCOUNTS[db.dialect];
      let present;
      const rotate = async (password) => {
        await db.knex.raw(account.setPassword(password));
        present = password;
      };
      const connection = () => {
        const { hostname: host, port, pathname } = new URL(db.url);
        const password = present;
        const expirationChecker = () => password !== present;
        return { host, port, database: pathname.slice(1), user: 'tokenuser', password, expirationChecker };
      };
      for (const sql of account.create) await db.knex.raw(sql);
      await rotate('first');
      const knex = db.connect({ connection, pool: { min: 0, max: 1 } }, factory);
      try {
        const { status, attempt } = await outlastLease(db, knex, { onStart: () => rotate('second') });
        expect({ status, attempt }).to.eql({ status: 'succeeded', attempt: 1 });
      } finally {
        await knex.destroy();
        for (const sql of account.drop) await db.knex.raw(sql);
      }
    });
  });
}
