import { expect } from 'chai';
import { createEngine, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { failure, fakeClock, inZone, range } from '../support/outcomes.js';

const HOUR = 3_600_000;

const Bill = ObjectSchema.create({
  name: 'bill',
  fields: {
    status: Field.select(['sent', 'overdue']),
    due_on: Field.date(),
    due_at: Field.datetime(),
    note: Field.text(),
  },
});

const bills = (triggers, remind = {}) =>
  defineLifecycle({
    name: 'bills',
    object: Bill,
    initial: 'sent',
    states: ['sent', 'overdue'],
    transitions: { lapse: { from: 'sent', to: 'overdue' }, remind: { from: 'sent', to: 'sent', ...remind } },
    triggers,
  });

const timer = (transition, when) => ({ transition, when: ['sent'], ...when });

onEachDatabase("A timer at a record's own deadline", (db) => {
  const countFired = async () => (await db.knex('writegate_runs').where({ status: 'fired' })).length;

  /** The clock starts at noon on 2030-01-15. */
  async function setUp(triggers, values, remind) {
    const clock = fakeClock();
    const engine = await db.engine([], { lifecycles: [bills(triggers, remind)], clock });
    await engine.insert('bill', { id: 'b', ...values });
    /** Lets time pass and two workers do what is due, and gives the transitions so far. */
    const after = async (ms) => {
      clock.advance(ms);
      await Promise.all(range(2).map(() => engine.worker().drain()));
      return (await engine.history('bill', 'b'))
        .slice(1)
        .map(({ transition }) => transition)
        .join(' ');
    };
    return { engine, after, edit: (patch) => engine.update('bill', 'b', patch) };
  }

  it('fires at a datetime, and follows edits to it', async () => {
    const { after, edit } = await setUp(
      { late: timer('lapse', { at: 'due_at' }) },
      { due_at: '2030-01-15T13:00:00Z' },
    );
    await edit({ due_at: null });
    expect(await after(2 * HOUR)).to.equal('');
    await edit({ due_at: '2030-01-15T16:00:00+01:00' });
    expect([await after(HOUR - 1), await after(1)]).to.eql(['', 'lapse']);
  });

  it("fires once a date's day is over in UTC, whatever the host's zone", () =>
    inZone('Pacific/Auckland', async () => {
      const { after } = await setUp({ late: timer('lapse', { at: 'due_on' }) }, { due_on: '2030-01-15' });
      expect([await after(12 * HOUR - 1), await after(1)]).to.eql(['', 'lapse']);
    }));

  it('fires at once for a deadline that had passed already, but for historical rows only when armed', async () => {
    const { engine, after } = await setUp(
      { late: timer('lapse', { at: 'due_on' }) },
      { due_on: '2001-01-01' },
    );
    await engine.insert('bill', { id: 'old', due_on: '2001-01-01' }, { ...EXEMPT, preserveAudit: true });
    expect([await after(0), (await engine.get('bill', 'old')).status]).to.eql(['lapse', 'sent']);
    await engine.lifecycles.armTimers('bills');
    await after(0);
    expect((await engine.get('bill', 'old')).status).to.equal('overdue');
  });

  it('fires once for each deadline if it leaves the record in its state, and restarts no wait', async () => {
    const triggers = {
      nudge: timer('remind', { at: 'due_at' }),
      late: timer('lapse', { after: () => 5 * HOUR }),
    };
    const { after, edit } = await setUp(triggers, { due_at: '2030-01-01T00:00:00Z' });
    expect([await after(0), await after(HOUR)]).to.eql(['remind', 'remind']);
    await edit({ note: 'seen' });
    expect(await after(0)).to.equal('remind');
    await edit({ due_at: '2030-01-15T14:00:00Z' });
    expect([await after(0), await after(HOUR)]).to.eql(['remind', 'remind remind']);
    expect([await after(3 * HOUR), await countFired()]).to.eql(['remind remind lapse', 0]);
  });

  it('recurs if its transition moves the deadline on', async () => {
    const set = ({ record }) => ({ due_at: new Date(Date.parse(record.due_at) + HOUR) });
    const { after } = await setUp(
      { nudge: timer('remind', { at: 'due_at' }) },
      { due_at: '2030-01-15T13:00:00Z' },
      { set },
    );
    expect([await after(HOUR), await after(HOUR - 1), await after(1)]).to.eql([
      'remind',
      'remind',
      'remind remind',
    ]);
  });

  it('fires anew for a record that has the key and the deadline of one that was deleted', async () => {
    const values = { due_at: '2030-01-01T00:00:00Z' };
    const { engine, after } = await setUp({ nudge: timer('remind', { at: 'due_at' }) }, values);
    await after(0);
    await engine.delete('bill', 'b');
    await engine.insert('bill', { id: 'b', ...values });
    expect([await after(0), await countFired(), await engine.runs.list()]).to.eql(['remind', 1, []]);
  });

  it('is shown by view, soonest first, for as long as it is pending', async () => {
    const triggers = {
      late: timer('lapse', { at: 'due_on' }),
      stale: timer('lapse', { after: () => 5 * HOUR }),
      nudge: timer('remind', { at: 'due_at' }),
    };
    const { engine, after, edit } = await setUp(triggers, { due_on: '2030-01-20' });
    const pending = async () => (await engine.lifecycles.view('bills', 'b')).timers;
    const waits = [
      { name: 'stale', transition: 'lapse', dueAt: '2030-01-15T17:00:00.000Z' },
      { name: 'late', transition: 'lapse', dueAt: '2030-01-21T00:00:00.000Z' },
    ];
    expect(await pending()).to.eql(waits);
    await edit({ due_at: '2030-01-15T13:00:00Z' });
    expect(await pending()).to.eql([
      { name: 'nudge', transition: 'remind', dueAt: '2030-01-15T13:00:00.000Z' },
      ...waits,
    ]);
    await after(HOUR);
    expect(await pending()).to.eql(waits);
    await after(4 * HOUR);
    expect(await pending()).to.eql([]);
  });

  it('is refused at load unless it names just a date or a datetime field', async () => {
    const problemOf = async (when) => {
      const load = () =>
        createEngine({ knex: db.knex, objects: [], lifecycles: [bills({ t: timer('lapse', when) })] });
      return (await failure(load)).problems.map(({ path, message }) => `${path} ${message}`);
    };
    const either = ['triggers.t must have either after, for a wait, or at, for a deadline.'];
    expect([await problemOf({}), await problemOf({ at: 'due_at', after: () => 1 })]).to.eql([either, either]);
    expect(await problemOf({ at: 'note' })).to.eql([
      'triggers.t.at "note" is not a date or datetime field of bill.',
    ]);
  });
});
