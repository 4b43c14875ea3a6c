import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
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
