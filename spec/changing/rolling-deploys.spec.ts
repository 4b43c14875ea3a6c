import { expect } from 'chai';
import { createEngine, defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, failure, range, until } from '../support/outcomes.js';
import { folder, remoteEngine, writegate } from '../support/processes.js';
import { claims, newTicket, oldTicket, ticket } from '../support/tickets.js';

const STATES = ['open', 'review', 'closed'];
const Stricter = ticket(STATES, { open: ['review'], review: ['closed'], closed: [] });

onEachDatabase('A rolling deploy', (db) => {
  /** Whether outside SQL may make the move that `Stricter` has removed. */
  async function mayReopen() {
    await db.knex('ticket').delete();
    await db.knex('ticket').insert({ id: 'a', status: 'open' });
    await db.knex('ticket').update({ status: 'review' });
    return db
      .knex('ticket')
      .update({ status: 'open' })
      .then(Boolean, ({ message }) => {
        expect(message).to.include('cannot make that move');
        return false;
      });
  }

  it('keeps the newer triggers when an old process starts again, whatever it asks for', async () => {
    const old = await db.engine([oldTicket()], { triggers: true });
    await db.engine([Stricter]);
    for (const triggers of [undefined, true, false]) expect(await old.sync({ triggers })).to.eql([]);
    expect([await mayReopen(), db.logged.length]).to.eql([false, 3]);
    expect(db.logged[0]).to.include('ticket: its triggers were made from newer definitions');
    expect(await codeOf(old.update('ticket', 'a', { status: 'open' }))).to.equal('CONSTRAINT_VIOLATION');
  });

  it('keeps triggers that came with the newer definitions, and keeps away those that they dropped', async () => {
    const old = await db.engine([oldTicket()]);
    await db.engine([Stricter], { triggers: true });
    await old.sync();
    expect(await mayReopen()).to.equal(false);

    await db.engine([{ ...Stricter, validations: [] }]);
    await db.engine([Stricter], { triggers: true });
    expect(await mayReopen()).to.equal(true);
  });

  it('keeps triggers off once newer definitions have switched them off', async () => {
    const old = await db.engine([Stricter], { triggers: true });
    await db.engine([oldTicket()], { triggers: false });
    expect(await old.sync({ triggers: true })).to.eql([]);
    expect([await mayReopen(), db.logged.length]).to.eql([true, 1]);
  });

  it('goes back with migrate, which says so', async () => {
    await db.engine([oldTicket()], { triggers: true });
    const newer = await db.engine([Stricter]);
    const config = { database: db.config, objects: [oldTicket()] };
    const cwd = folder({ 'writegate.config.mjs': `export default ${JSON.stringify(config)};` });
    const { code, stderr } = await writegate(['migrate'], { cwd });
    expect(stderr).to.include(
      'ticket: its triggers were made from newer definitions than these, and this replaces them.',
    );
    await newer.sync();
    expect([code, await mayReopen()]).to.eql([0, true]);
  });

  it('gets the same triggers from a printed migration, whatever the states are called', async () => {
    const odd = ['sure?', "it's", 'a\\?"'];
    const objects = [ticket(['open', ...odd], { open: odd })];
    const statements = await createEngine({ knex: db.knex, objects }).sync({ triggers: true, dryRun: true });
    for (const sql of statements) await db.knex.raw(sql);
    for (const status of odd) {
      await db.knex('ticket').insert({ id: status, status: 'open' });
      await db.knex('ticket').where({ id: status }).update({ status });
    }
    expect(await db.knex('ticket').pluck('status')).to.have.members(odd);
  });

  it('lets earlier definitions switch triggers on, and make a dropped table again', async () => {
    await db.engine([Stricter]);
    await db.engine([oldTicket()]);
    await db.engine([Stricter], { triggers: true });
    expect(await mayReopen()).to.equal(false);

    await db.knex.schema.dropTable('ticket');
    await db.engine([oldTicket()]);
    expect([await mayReopen(), db.logged]).to.eql([true, []]);
    await failure(db.knex('ticket').update({ status: 'closed' }));
  });

  if (db.dialect !== 'sqlite') {
    it('keeps the capture triggers that report a newer field, and says so', async () => {
      const old = await db.engine([oldTicket()], { capture: true });
      const newer = await db.engine([oldTicket({ fields: { size: Field.number() } })]);
      expect([await old.sync({ capture: true }), await newer.sync()]).to.eql([[], []]);
      expect(db.logged).to.have.length(1);
      expect(db.logged[0]).to.include('ticket: its triggers were made from newer definitions');
    });
  }

  if (db.dialect === 'postgres') {
    afterEach(() => db.knex.raw('drop schema if exists acme cascade'));

    it('lets a transaction that has read the table write it while the triggers wait to be replaced', async () => {
      const old = await db.engine([oldTicket()], { triggers: true });
      const { id } = await old.insert('ticket', { status: 'open' });
      const trx = await db.connect().transaction();
      await trx('ticket').select();
      const syncing = db.engine([Stricter]);
      const locks = () =>
        db
          .knex('pg_locks')
          .whereRaw("relation = 'ticket'::regclass")
          .whereNot('mode', 'AccessShareLock')
          .pluck('mode');
      await until(async () => (await locks()).includes('AccessExclusiveLock'));
      const whileWaiting = await locks();
      await old.update('ticket', id, { status: 'review' }, { trx });
      await trx.commit();
      await syncing;
      expect(whileWaiting).to.eql(['AccessExclusiveLock']);
    });

    it("takes each tenant's schema by itself", async () => {
      await db.engine([oldTicket()], { triggers: true });
      await db.engine([Stricter]);
      await db.knex.raw('create schema acme; create table acme.ticket (id text primary key)');
      db.knex = db.connect({ searchPath: ['acme', 'public'] });
      await db.engine([oldTicket()]);
      expect([await mayReopen(), db.logged]).to.eql([true, []]);
      await failure(db.knex('ticket').update({ status: 'closed' }));
    });
  }

  it('lets an old process create records in an initial state that has been retired', async () => {
    const create = { validate: () => true };
    const old = await db.engine([], { lifecycles: [claims(['review'], { create })], triggers: true });
    await old.insert('claim', {});
    const { states, transitions, ...rest } = claims(['review']);
    const renamed = defineLifecycle({
      ...rest,
      initial: 'new',
      states: ['new', { name: 'open', retired: true }, ...states.slice(1)],
      transitions: { ...transitions, submit: { from: ['new', 'open'], to: 'review' } },
    });
    await db.engine([], { lifecycles: [renamed] });
    await old.insert('claim', {});
    await old.insertMany('claim', [{}, {}]);
    await failure(db.knex('claim').insert({ id: 'a', status: 'open' }));
    expect(await db.count('claim')).to.equal(4);
  });

  it('fails no legal write and moves no timer, while old and new processes write throughout a rename', async () => {
    const definitions = {
      old: { objects: [oldTicket()], lifecycles: [claims(['review'])] },
      new: { objects: [newTicket()], lifecycles: [claims(['review', 'in_review'])] },
    };
    const first = createEngine({ knex: db.knex, ...definitions.old });
    await first.sync({ triggers: true });
    const waiting = range(60).map((i) => ({ id: `waiting ${i}`, status: 'review' }));
    for (const object of ['ticket', 'claim']) await first.insertMany(object, waiting, EXEMPT);
    const listTimers = (engine) =>
      Promise.all(waiting.map(async ({ id }) => (await engine.lifecycles.view('claims', id)).timers));
    const timers = await listTimers(first);

    const rounds = { old: 0, new: 0 };
    let isDone = false;
    async function keepWriting(age, state, waitingStates) {
      // A timer is a function, which cannot be sent to another process. These processes run no worker.
      const lifecycles = [claims(waitingStates, { triggers: {} })];
      const remote = await remoteEngine(db.config, definitions[age].objects, lifecycles);
      try {
        for (; !isDone; rounds[age]++) {
          const { id } = await remote.call('insert', 'ticket', { status: 'open' });
          await remote.callInTransaction('update', 'ticket', id, { status: state });
          await remote.call('update', 'ticket', id, { status: 'closed' });
          const claim = await remote.call('insert', 'claim', {});
          await remote.call('lifecycles.fire', 'claims', claim.id, 'submit');
          for (const object of ['ticket', 'claim']) {
            await remote.call('update', object, `waiting ${rounds[age] % 60}`, { title: age });
          }
          if (rounds[age] % 3 === 0) await remote.call('sync', { triggers: true });
        }
      } finally {
        isDone = true;
        await remote.stop();
      }
    }
    const afterRounds = (age, count) => {
      const wanted = rounds[age] + count;
      return until(() => isDone || rounds[age] >= wanted);
    };

    const engine = createEngine({ knex: db.knex, ...definitions.new });
    const writers = [];
    const start = (...args) => writers.push(Promise.allSettled([keepWriting(...args)]));
    const rename = async (options) => {
      const reports = [];
      for (const object of ['ticket', 'claim']) {
        reports.push(await engine.renameState(object, 'status', 'review', 'in_review', options));
      }
      return reports.map(({ remaining }) => remaining);
    };
    try {
      start('old', 'review', ['review']);
      await afterRounds('old', 2);
      await engine.sync();
      start('new', 'in_review', ['review', 'in_review']);
      await afterRounds('new', 2);
      await rename({ batchSize: 20, onProgress: () => afterRounds('old', 1) });
      await afterRounds('old', 4);
    } finally {
      isDone = true;
    }
    expect((await Promise.all(writers)).flat()).to.eql(
      Array(2).fill({ status: 'fulfilled', value: undefined }),
    );

    expect(await rename()).to.eql([0, 0]);
    expect(timers.flat()).to.have.length(60);
    expect(await listTimers(engine)).to.eql(timers);
    expect((await engine.audit('ticket')).triggers).to.eql({ missing: [], stale: [] });
  });
});
