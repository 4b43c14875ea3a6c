import { expect } from 'chai';
import { createEngine, defineEffect, defineLifecycle, Field, ObjectSchema, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { fakeClock, range, refusal } from '../support/outcomes.js';

const Offer = ObjectSchema.create({
  name: 'offer',
  fields: { status: Field.select(['open', 'lapsed']), price: Field.number() },
  validations: [{ type: 'script', name: 'positive', condition: 'record.price != null && record.price < 0' }],
});

const offers = (lapse) =>
  defineLifecycle({
    name: 'offers',
    object: Offer,
    initial: 'open',
    states: ['open', 'lapsed'],
    transitions: { lapse: { from: 'open', to: 'lapsed', ...lapse }, remind: { from: 'open', to: 'open' } },
    triggers: { late: { transition: 'lapse', when: ['open'], after: () => 60_000 } },
  });

onEachDatabase('Arming timers', (db) => {
  it('changes only the time of the wait, in any number of records, even those that break a rule', async () => {
    const clock = fakeClock();
    const effects = [defineEffect({ name: 'e', on: { object: 'offer', events: ['update'] }, run() {} })];
    const engine = await db.engine([], { lifecycles: [offers()], effects, clock, triggers: true });
    const rows = range(1100).map((i) => ({ status: i === 0 ? 'lapsed' : 'open' }));
    await engine.insertMany('offer', rows, { ...EXEMPT, actor: { id: 'ann' } });
    await db.knex('offer').update({ status_changed_at: null, price: -1 });
    const before = await engine.list('offer', { limit: 2000 });
    clock.advance(5000);

    const armed = await engine.withContext({ actor: { id: 'bob' } }, () =>
      engine.lifecycles.armTimers('offers'),
    );
    const changedAt = { open: '2030-01-15T12:00:05.000Z', lapsed: null };
    expect(await engine.list('offer', { limit: 2000 })).to.eql(
      before.map((record) => ({ ...record, status_changed_at: changedAt[record.status] })),
    );
    expect([armed, await db.count('writegate_history'), await engine.runs.list()]).to.eql([1099, 1100, []]);
  });

  if (db.dialect === 'sqlite') {
    it("is refused if a trigger of the user's moves the state with it", async () => {
      const engine = await db.engine([], { lifecycles: [offers()] });
      await db.knex('offer').insert({ id: '1', status: 'open' });
      await db.knex.raw(`create trigger mine after update of status_changed_at on offer
        begin update offer set status = 'lapsed' where id = new.id; end`);
      expect(await refusal(engine.lifecycles.armTimers('offers'))).to.eql(['status:transition_required']);
    });
  }
});

onEachDatabase('A blocked timer', (db) => {
  async function setUp() {
    const clock = fakeClock();
    const guard = { tries: 0, allows: false };
    const ask = () => {
      guard.tries++;
      return guard.allows;
    };
    const lifecycles = [offers({ guard: ask })];
    const engine = await db.engine([], { lifecycles, clock });
    const { id } = await engine.insert('offer', {});
    /** Lets time pass, has a process that has just started do what is due, and gives the tries so far. */
    const after = async (ms) => {
      clock.advance(ms);
      const logger = { warn: (message) => db.logged.push(message) };
      await createEngine({ knex: db.knex, objects: [], lifecycles, clock, logger }).worker().drain();
      return guard.tries;
    };
    await after(60_000);
    return { engine, clock, guard, id, after, state: async () => (await engine.get('offer', id)).status };
  }

  it('backs off across workers and restarts, is no run, and leaves no row once it has fired', async () => {
    const { engine, guard, after, state } = await setUp();
    const tries = [];
    for (const ms of [0, 999, 1, 1999, 1]) tries.push(await after(ms));
    expect([tries, await engine.runs.list(), await state()]).to.eql([[1, 1, 2, 2, 3], [], 'open']);
    expect(db.logged.map((line) => line.replace(/"\S+"/, 'ID'))).to.eql(
      range(3).map(
        () =>
          'The timer late of offers is blocked, and will be tried again: offer ID, lapse: This is not allowed now.',
      ),
    );
    guard.allows = true;
    await after(4000);
    expect([await state(), await db.count('writegate_runs')]).to.eql(['lapsed', 0]);
  });

  it('is tried at once after another transition of its record', async () => {
    const { engine, guard, id, after, state } = await setUp();
    await engine.lifecycles.fire('offers', id, 'remind');
    guard.allows = true;
    expect([await after(0), await state()]).to.eql([2, 'lapsed']);
    expect([await after(1000), await db.count('writegate_runs')]).to.eql([2, 0]);
  });

  it('is counted once however often its record is edited, and not once that has moved on', async () => {
    const { engine, id, after } = await setUp();
    const blocked = async () => (await engine.runs.stats())[0].blocked;
    for (const price of [1, 2, 3]) {
      await engine.update('offer', id, { price });
      await after(0);
    }
    expect(await blocked()).to.equal(1);
    await engine.update('offer', id, { status: 'lapsed' }, EXEMPT);
    await after(0);
    expect(await blocked()).to.equal(0);
  });

  it('does not cut short the wait of a new record that has the same id', async () => {
    const { engine, guard, id, after, state } = await setUp();
    await db.knex('offer').delete();
    await engine.insert('offer', { id });
    guard.allows = true;
    expect([await after(59_999), await state()]).to.eql([1, 'open']);
    expect([await after(1), await state()]).to.eql([2, 'lapsed']);
  });

  it('backs off anew for a record that has the id of one that was deleted', async () => {
    const { engine, clock, id, after } = await setUp();
    await engine.delete('offer', id);
    await engine.insert('offer', { id });
    const longAgo = new Date(clock() - 60_000);
    await engine.update('offer', id, { status_changed_at: longAgo }, { actor: SYSTEM_ACTOR });
    expect([await after(0), await after(0), await after(1000)]).to.eql([2, 2, 3]);
  });

  it('has one row, however many workers meet the refusal', async () => {
    const { after } = await setUp();
    await db.knex('writegate_runs').delete();
    await Promise.all(range(3).map(() => after(0)));
    expect(await db.count('writegate_runs')).to.equal(1);
  });

  it('is pruned, uncounted, once no worker tries it any more', async () => {
    const { engine, clock } = await setUp();
    const prune = async () => [
      await engine.runs.prune({ olderThan: 5000 }),
      await db.count('writegate_runs'),
    ];
    expect(await prune()).to.eql([0, 1]);
    clock.advance(10_000);
    expect(await prune()).to.eql([0, 0]);
  });
});
