import { expect } from 'chai';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { fakeClock, range } from '../support/outcomes.js';

const flow = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  initialStates: ['open'],
  transitions: { open: ['working'], working: ['open'] },
};
const fields = { status: Field.select(['open', 'working']), size: Field.number() };
const Ticket = ObjectSchema.create({ name: 'ticket', systemFields: false, fields, validations: [flow] });
const byId = { writeMode: 'upsert', matchFields: ['id'] };

const outcome = ({ deleted, restored, kept }) => ({
  deleted,
  restored,
  kept: kept.map(({ id, reason }) => `${id} ${reason}`),
});

onEachDatabase('Undo of rows that look as the import left them', (db) => {
  let engine;
  let clock;

  async function start(object = Ticket, options = {}) {
    clock = fakeClock();
    engine = await db.engine([object], { clock, ...options });
  }

  const load = async (...rows) => (await engine.imports.run('ticket', { rows, ...byId })).jobId;
  const undo = async (jobId) => outcome(await engine.imports.undo(jobId));

  async function move(id, ...states) {
    for (const status of states) await engine.update('ticket', id, { status });
  }

  /** Leaves of the stored jobs only what format 1 stored. */
  async function toFormat1() {
    await db.knex('writegate_imports').update({ table_schema: null });
    for (const { content, ...key } of await db.knex('writegate_import_steps')) {
      const old = JSON.stringify({ ...JSON.parse(content), historyId: undefined });
      await db.knex('writegate_import_steps').where(key).update({ content: old });
    }
  }

  for (const [format, age] of Object.entries({ 'a new job': () => {}, 'a job of format 1': toFormat1 })) {
    describe(`for ${format}, with no stamps and a frozen clock,`, () => {
      beforeEach(() => start());

      it('keeps those that have moved away and back, and takes back the rest', async () => {
        await engine.insertMany('ticket', [
          { id: 'c', status: 'open' },
          { id: 'd', status: 'open' },
        ]);
        await move('d', 'working', 'open');
        const jobId = await load(
          { id: 'a', status: 'open' },
          { id: 'b', status: 'open' },
          { id: 'c', status: 'working' },
          { id: 'd', status: 'working' },
        );
        await age();
        await move('a', 'working', 'open');
        await move('c', 'open', 'working');
        expect(await undo(jobId)).to.eql({ deleted: 1, restored: 1, kept: ['c changed', 'a changed'] });
        expect((await engine.list('ticket')).map(({ id, status }) => `${id} ${status}`)).to.eql([
          'a open',
          'c working',
          'd open',
        ]);
      });

      it('keeps one that was deleted and made anew, but not one whose key was used before', async () => {
        await engine.insert('ticket', { id: 'used', status: 'open' });
        await engine.delete('ticket', 'used');
        const jobId = await load(...['a', 'raw', 'used'].map((id) => ({ id, status: 'open' })));
        await age();
        await engine.delete('ticket', 'a');
        await db.knex('ticket').where({ id: 'raw' }).del();
        for (const id of ['a', 'raw']) await engine.insert('ticket', { id, status: 'open' });
        const message = 'It has been deleted since the import, and made anew.';
        expect(await engine.imports.undo(jobId)).to.eql({
          jobId,
          deleted: 1,
          restored: 0,
          skipped: 2,
          kept: ['a', 'raw'].map((id) => ({ id, reason: 'changed', message })),
        });
      });

      it('takes back a row that it wrote several times, after a later import has been undone', async () => {
        const first = await load(...['open', 'working', 'open'].map((status) => ({ id: 'a', status })));
        const second = await load({ id: 'a', status: 'working' });
        await age();
        expect(await undo(second)).to.eql({ deleted: 0, restored: 1, kept: [] });
        expect(await undo(first)).to.eql({ deleted: 1, restored: 2, kept: [] });
      });

      it('keeps a row that moved and came back before a later import that has been undone', async () => {
        const first = await load({ id: 'a', status: 'open' });
        await move('a', 'working', 'open');
        const second = await load({ id: 'a', status: 'working' });
        await age();
        expect(await undo(second)).to.eql({ deleted: 0, restored: 1, kept: [] });
        expect(await undo(first)).to.eql({ deleted: 0, restored: 0, kept: ['a changed'] });
      });
    });
  }

  for (const [format, age] of Object.entries({
    'a new job, in the same instant': () => {},
    'a job of format 1, by the time': () => toFormat1().then(() => clock.advance(1)),
  })) {
    it(`keeps a row whose state the import left alone, or that another import has touched, for ${format}`, async () => {
      await start();
      await engine.insertMany('ticket', [
        { id: 'a', status: 'open' },
        { id: 'b', status: 'open' },
      ]);
      const jobId = await load(
        { id: 'a', size: 1 },
        { id: 'b', size: 1 },
        { id: 'c', status: 'open' },
        { id: 'd', status: 'open' },
      );
      await age();
      await move('a', 'working', 'open');
      await engine.delete('ticket', 'd');
      await load({ id: 'c', status: 'working' }, { id: 'c', status: 'open' }, { id: 'd', status: 'open' });
      expect(await undo(jobId)).to.eql({
        deleted: 0,
        restored: 1,
        kept: ['a changed', 'c changed', 'd changed'],
      });
    });
  }

  it('removes every row of a large import in mixed states, some under keys that had a history', async () => {
    await start();
    await engine.insertMany('ticket', [
      { id: 'k1', status: 'open' },
      { id: 'k98', status: 'open' },
    ]);
    await db.knex('ticket').del();
    const rows = range(100).map((i) => ({ id: `k${i}`, status: ['open', 'working', null][i % 3] }));
    const { jobId } = await engine.imports.run('ticket', { rows, treatAsHistorical: true });
    expect(await undo(jobId)).to.eql({ deleted: 100, restored: 0, kept: [] });
  });

  it('keeps a record that has made a transition to the state that it was in', async () => {
    const transitions = { remind: { from: 'open', to: 'open' }, work: { from: 'open', to: 'working' } };
    const lifecycle = defineLifecycle({
      name: 'flow',
      object: 'ticket',
      initial: 'open',
      states: ['open', 'working'],
      transitions,
    });
    await start(ObjectSchema.create({ name: 'ticket', fields }), { lifecycles: [lifecycle] });
    const jobId = await load({ id: 'a' }, { id: 'b' });
    await engine.lifecycles.fire('flow', 'a', 'remind');
    expect(await undo(jobId)).to.eql({ deleted: 1, restored: 0, kept: ['a changed'] });
  });

  it('goes by the stamps where there is no history, but not by those that an undo has set', async () => {
    await start(ObjectSchema.create({ name: 'ticket', fields }));
    const edited = await load({ id: 'a', size: 1 }, { id: 'b', size: 1 }, { id: 'b', size: 2 });
    clock.advance(1000);
    for (const size of [2, 1]) await engine.update('ticket', 'a', { size });
    expect(await undo(edited)).to.eql({ deleted: 1, restored: 1, kept: ['a changed'] });

    const first = await load({ id: 'c', size: 1 });
    clock.advance(1000);
    await undo(await load({ id: 'c', size: 2 }));
    expect(await undo(first)).to.eql({ deleted: 1, restored: 0, kept: [] });
  });

  if (db.dialect !== 'mysql') {
    it('does not count a row that a trigger has kept as deleted', async () => {
      await start();
      const jobId = await load({ id: 'a' }, { id: 'b' });
      await db.knex.raw(
        db.dialect === 'sqlite'
          ? "create trigger keep before delete on ticket when old.id = 'a' begin select raise(ignore); end"
          : `create function veto() returns trigger language plpgsql as 'begin return null; end';
            create trigger keep before delete on ticket for each row when (old.id = 'a') execute function veto()`,
      );
      expect(await undo(jobId)).to.eql({ deleted: 1, restored: 0, kept: ['a refused'] });
    });
  }
});
