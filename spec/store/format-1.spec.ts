import { expect } from 'chai';
import * as writegate from 'writegate';
import { DAY, defineApplication, FROZEN_AT } from '../../fixtures/format-1/definitions.js';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { codeOf, failure, fakeClock, pathOf, pick, refusal } from '../support/outcomes.js';

const { definitions, seeds } = defineApplication(writegate);
const ann = { actor: { id: 'ann' } };

const move = (from, to, actorId, source = 'write', detail = {}) => ({
  field: 'status',
  from,
  to,
  actorId,
  at: FROZEN_AT,
  source,
  ...detail,
});

// fixtures/format-1/populate.js shows how each record and run came to be as it is.
onEachDatabase('A database of format 1', (db) => {
  let engine;
  let clock;
  let calls;

  beforeEach(async () => {
    await loadFrozen(db, 1);
    clock = fakeClock(FROZEN_AT);
    clock.advance(DAY);
    calls = [];
    const services = { ledgerIsOpen: true, call: (name, facts) => calls.push({ name, ...facts }) };
    engine = await db.engine(definitions.objects, { ...definitions, services, clock });
  });

  const callsTo = (...names) => calls.filter(({ name }) => names.includes(name));
  const invoice = async (id) => pick(await engine.get('invoice', id), 'status', 'status_version', 'receipt');

  it('needs nothing more after one sync', async () => {
    expect(await engine.sync()).to.eql([]);
  });

  it('reads its records as they were written', async () => {
    expect(await engine.get('ticket', 'imported')).to.eql({
      id: 'imported',
      title: 'imported',
      status: 'open',
      customer: null,
      cost: '0.10',
      urgent: true,
      labels: ['new'],
      created_at: FROZEN_AT,
      created_by: 'bob',
      updated_at: FROZEN_AT,
      updated_by: 'bob',
    });
    expect((await engine.insert('customer', { name: 'Third' })).id).to.equal(3);
  });

  it('reads its history whole', async () => {
    const opened = [move(null, 'open', 'ann'), move('open', 'working', 'bob')];
    expect(await engine.history('ticket', 'cleared')).to.eql([...opened, move('working', null, 'bob')]);
    expect(await engine.history('ticket', 'deleted')).to.eql(opened);
    expect(await engine.history('ticket', 'seeded')).to.eql([move(null, 'closed', 'system', 'seed')]);
    expect(await engine.history('ticket', 'imported')).to.eql([move(null, 'open', 'bob', 'import')]);
    expect(await engine.history('invoice', 'waiting')).to.eql([
      move(null, 'draft', 'ann', 'write', { transition: '$create', version: 1 }),
      move('draft', 'sent', 'ann', 'transition', {
        transition: 'send',
        input: { address: 'Leeds' },
        requestId: 'send-1',
        version: 2,
      }),
    ]);
  });

  it('judges a cleared state by the history that it has, and adds to that history', async () => {
    expect(await refusal(engine.update('ticket', 'cleared', { status: 'open' }))).to.eql([
      'status:invalid_transition',
    ]);
    await engine.update('ticket', 'cleared', { status: 'closed' });
    expect(await pathOf(engine, 'ticket', 'cleared')).to.eql([
      '>open',
      'open>working',
      'working>',
      '>closed',
    ]);
  });

  it('gives a key that is used again none of the history of the deleted record', async () => {
    expect(await engine.history('ticket', 'reused')).to.eql([]);
    expect(await refusal(engine.update('ticket', 'reused', { status: 'closed' }))).to.eql([
      'status:invalid_initial_state',
    ]);
    await engine.insert('ticket', { id: 'deleted', title: 'Again', status: 'open' });
    expect(await pathOf(engine, 'ticket', 'deleted')).to.eql(['>open']);
  });

  it('runs its queued effects once, counting the tries that they have had', async () => {
    await engine.worker().drain();
    expect(callsTo('notify')).to.have.deep.members([
      { name: 'notify', title: 'retried', was: 'working', attempt: 2 },
      { name: 'notify', title: 'queued', was: 'working', attempt: 1 },
    ]);
    expect(await invoice('unpaid')).to.eql({
      status: 'paid',
      status_version: 4,
      receipt: 'receipt for unpaid',
    });
    expect((await engine.runs.list()).map(({ status }) => status)).to.eql(Array(6).fill('succeeded'));
    expect(db.logged).to.eql([]);
  });

  it('resumes each workflow at its first unfinished node, with the parameters that it began with', async () => {
    await engine.worker().drain();
    const assessed = { assess: 'assess done' };
    expect(callsTo('assess', 'report')).to.have.deep.members([
      { name: 'report', input: { quote: 1 }, parameters: { limit: 1000 }, results: assessed },
      { name: 'assess', input: { quote: 2 }, parameters: { limit: 250 }, results: {} },
      { name: 'report', input: { quote: 2 }, parameters: { limit: 250 }, results: assessed },
    ]);
  });

  it("keeps its workflows' settings and event keys", async () => {
    const states = await engine.workflows.list();
    expect(states.map((state) => pick(state, 'key', 'enabled', 'parameters'))).to.eql([
      { key: 'review', enabled: true, parameters: { limit: 250 } },
      { key: 'digest', enabled: false, parameters: {} },
    ]);
    await engine.workflows.trigger('review', { quote: 3 }, { eventKey: 'queued' });
    const runs = await engine.runs.list({ eventKey: 'queued' });
    expect(runs.map(({ input }) => input)).to.eql([{ quote: 2 }]);
  });

  it('applies its pending continuation without repeating the call', async () => {
    const continuation = async () => {
      const [run] = await engine.runs.list({ object: 'invoice', recordId: 'charged' });
      return pick(run.continuation, 'state', 'transition');
    };
    expect(await continuation()).to.eql({ state: 'pending', transition: 'settle' });
    await engine.worker().drain();
    expect(await continuation()).to.eql({ state: 'applied', transition: 'settle' });
    expect(await invoice('charged')).to.eql({
      status: 'paid',
      status_version: 4,
      receipt: 'receipt for charged',
    });
    expect(callsTo('charge')).to.eql([{ name: 'charge', id: 'unpaid' }]);
  });

  it('fires its timer when the wait that began before the upgrade is over', async () => {
    clock.advance(29 * DAY - 1000);
    await engine.worker().drain();
    expect(await invoice('waiting')).to.eql({ status: 'sent', status_version: 2, receipt: null });
    clock.advance(2000);
    await engine.worker().drain();
    expect(await invoice('waiting')).to.eql({ status: 'overdue', status_version: 3, receipt: null });
  });

  it('replays a request that it has applied', async () => {
    const send = (address) =>
      engine.lifecycles.fire('billing', 'waiting', 'send', {
        ...ann,
        requestId: 'send-1',
        input: { address },
      });
    expect(await send('Leeds')).to.eql({
      record: await engine.get('invoice', 'waiting'),
      version: 2,
      replayed: true,
    });
    expect(await codeOf(send('York'))).to.equal('REQUEST_REUSED');
  });

  it('undoes its import, sparing the row that was edited since', async () => {
    const [job] = await engine.imports.list();
    expect(job).to.include({ object: 'ticket', status: 'succeeded', total: 3, created: 2, updated: 1 });
    const { kept, ...counts } = await engine.imports.undo(job.jobId, ann);
    expect(counts).to.eql({ jobId: job.jobId, deleted: 1, restored: 1, skipped: 1 });
    expect(kept.map((row) => pick(row, 'id', 'reason'))).to.eql([{ id: 'edited', reason: 'changed' }]);
    expect(await engine.get('ticket', 'imported')).to.equal(null);
    expect(await engine.get('ticket', 'overwritten')).to.deep.include({
      status: 'open',
      customer: 1,
      cost: '12.50',
      urgent: true,
      labels: ["it's", 'a\\b'],
    });
  });

  it('remembers its seeds, so that a replay keeps what users have edited', async () => {
    expect(await engine.seed(seeds)).to.include({ created: 0, updated: 0, skipped: 3 });
    const customers = await engine.list('customer');
    expect(customers.map((customer) => pick(customer, 'name', 'city', 'since'))).to.eql([
      { name: 'Acme', city: 'York', since: '2025-01-05' },
      { name: 'Brontë Ltd', city: 'Haworth', since: null },
    ]);
  });

  it('refuses SQL that enters a state which a cleared record could not have moved to', async () => {
    const enter = (id, status) => db.knex('ticket').where({ id }).update({ status });
    expect((await failure(enter('cleared', 'open'))).message).to.include('writegate: ');
    expect((await failure(enter('reused', 'closed'))).message).to.include('writegate: ');
    expect([await enter('cleared', 'closed'), await enter('reused', 'open')]).to.eql([1, 1]);
  });

  it('still has triggers, which refuse illegal SQL and let an exempt write pass', async () => {
    await engine.update('ticket', 'seeded', { status: 'open' }, { skipStateMachine: true });
    const illegal = [
      "update ticket set status = 'closed' where id = 'seeded'",
      "insert into ticket (id, title, status) values ('raw', 'raw', 'closed')",
      "update invoice set status = 'paid' where id = 'waiting'",
    ];
    for (const sql of illegal) expect((await failure(db.knex.raw(sql))).message).to.include('writegate: ');
    await db.knex.raw("update ticket set status = 'working' where id = 'seeded'");
    expect((await engine.get('ticket', 'seeded')).status).to.equal('working');
  });
});

onEachDatabase('A database of format 1, in which a trigger bypass was committed', (db) => {
  it('has its triggers switched on again by a sync', async () => {
    await loadFrozen(db, 1);
    // On MySQL, a mark lets through only the connection that made it.
    const knex = db.connect({ pool: { min: 1, max: 1 } });
    const holder = db.dialect === 'mysql' ? knex.raw('connection_id()') : 'f00d';
    await knex('writegate_marks').insert({ holder, object: 'ticket' });
    const reopen = (id) => knex('ticket').where({ id }).update({ status: 'open' });
    expect(await reopen('seeded')).to.equal(1);

    await db.engine(definitions.objects, definitions);
    expect((await failure(reopen('queued'))).message).to.include('writegate: ');
    expect(await db.count('writegate_marks')).to.equal(0);
  });
});
