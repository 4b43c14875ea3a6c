import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock, gate, pick, range, until } from '../support/outcomes.js';
import { asAcme, asRival, asSystem, byTenant, hidingDeleted, openShop, requestsAs } from './support.js';

const namesOf = (runs) => runs.map(({ name }) => name);

onEachDatabase('jobs and runs under a scope', (db) => {
  it("give a tenant its own behind many of another's, and those that the system queued for its records", async () => {
    const engine = await openShop(db);
    await engine.insert('invoice', { tenant_id: 'acme' }, asSystem);
    await engine.workflows.trigger('review', {}, asAcme);
    const { jobId } = await engine.imports.run('customer', { rows: [{}] }, asAcme);
    await engine.insertMany(
      'invoice',
      range(200).map(() => ({})),
      asRival,
    );
    await engine.imports.run('customer', { rows: [{}] }, asRival);

    expect(namesOf(await engine.runs.list({ limit: 2 }, asAcme))).to.eql(['review', 'mirror']);
    expect((await engine.runs.stats(asAcme)).map(({ queued }) => queued)).to.eql([0, 1, 0, 1]);
    expect((await engine.imports.list({ limit: 1 }, asAcme)).map((job) => job.jobId)).to.eql([jobId]);
    expect((await engine.imports.undo(jobId, asAcme)).deleted).to.equal(1);
  });

  it('let a tenant recover its own runs', async () => {
    const engine = await openShop(db);
    const { record } = await engine.lifecycles.create('orders', { note: 'secret' }, asAcme);
    await engine.lifecycles.fire('orders', record.id, 'pay', asAcme);
    const [{ id }] = await engine.runs.list({}, asAcme);
    expect((await engine.runs.cancel(id, asAcme)).status).to.equal('cancelled');
    expect((await engine.runs.retry(id, {}, asAcme)).status).to.equal('queued');
    await engine.worker().drain();
    await engine.update('order', record.id, { note: 'open' }, asAcme);
    expect((await engine.runs.continue(id, asAcme)).continuation.state).to.equal('applied');
  });

  it("keep out of a record's view the runs that the tenant could not list", async () => {
    const engine = await openShop(db);
    const { record } = await engine.lifecycles.create('orders', {}, asAcme);
    await engine.lifecycles.fire('orders', record.id, 'pay', asAcme);
    const seenBy = async ({ actor }) =>
      namesOf((await engine.lifecycles.view('orders', record.id, actor)).history.effectRuns);
    expect(await seenBy(asAcme)).to.eql(['charge']);
    // So it is with a run that was queued before the engine had a scope.
    await db.knex('writegate_runs').update({ scope_marks: null });
    expect([await seenBy(asAcme), await seenBy(asSystem)]).to.eql([[], ['charge']]);
  });

  it("fire timers and continuations for every tenant, but not for what the system's own scope hides", async () => {
    const clock = fakeClock();
    const scope = (call) => ({
      ...byTenant(call),
      ...(call.object.fields.deleted_at && { deleted_at: null }),
    });
    const engine = await openShop(db, { clock, scope });
    for (const ctx of [asAcme, asRival, asRival]) await engine.insert('order', {}, ctx);
    await engine.insert('order', { deleted_at: clock() }, asAcme);
    await engine.lifecycles.fire('orders', 3, 'pay', asRival);
    clock.advance(2000);
    await engine.worker().drain();
    expect(await db.knex('orders').orderBy('id').pluck('status')).to.eql([
      'lapsed',
      'lapsed',
      'paid',
      'open',
    ]);
    expect(db.logged).to.eql([]);
  });

  it('keep the calls that reach every tenant for the system', async () => {
    const engine = await openShop(db);
    const calls = [
      () => engine.seed([{ object: 'customer', records: [{ tenant_id: 'ACME', name: 'Seeded' }] }]),
      () => engine.runs.prune({ olderThan: 0 }),
      () => engine.imports.prune({ olderThan: 0 }),
      () => engine.workflows.configure('review', { enabled: false }),
    ];
    for (const call of calls) {
      expect(await codeOf(engine.withContext(asAcme, call))).to.equal('PERMISSION_DENIED');
      await engine.withContext(asSystem, call);
    }
  });

  it('count an event key once for each tenant', async () => {
    const engine = await openShop(db);
    for (const ctx of [asAcme, asRival, asAcme])
      await engine.workflows.trigger('review', {}, { ...ctx, eventKey: 'k' });
    const keysFor = async (ctx) =>
      (await engine.runs.list({ eventKey: 'k' }, ctx)).map(({ eventKey }) => eventKey);
    expect([await keysFor(asAcme), await keysFor(asSystem)]).to.eql([['k'], ['k', 'k']]);
  });

  it('give nothing of a deleted record to the tenant that takes its id', async () => {
    const engine = await openShop(db);
    await engine.insert('invoice', { id: 'a', status: 'sent' }, asRival);
    await engine.delete('invoice', 'a', asRival);
    await engine.insert('invoice', { id: 'a' }, { ...asAcme, skipAutomations: true });
    expect(await engine.runs.list({}, asAcme)).to.eql([]);
    expect((await engine.history('invoice', 'a', asAcme)).map(({ to }) => to)).to.eql(['draft']);
    await engine.worker().drain();
    expect((await engine.runs.list({}, asSystem)).map(({ status }) => status)).to.eql(['failed', 'failed']);
  });

  it('that were stored with no scope are found only by a caller who has none', async () => {
    const before = await openShop(db, { scope: undefined });
    await before.imports.run('invoice', { rows: [{ tenant_id: 'acme' }] }, asAcme);
    await before.workflows.trigger('review', {}, asAcme);
    const engine = await openShop(db);
    const countFor = async (ctx) => [
      (await engine.imports.list({}, ctx)).length,
      (await engine.runs.list({}, ctx)).length,
    ];
    expect([await countFor(asAcme), await countFor(asSystem)]).to.eql([
      [0, 0],
      [1, 2],
    ]);
  });

  it('show a job to a wider scope, and not to a narrower one', async () => {
    const scope = ({ actor }) => ({
      tenant_id: actor.tenant,
      ...(actor.id !== 'boss' && { created_by: actor.id }),
    });
    const engine = await openShop(db, { scope });
    const asBoss = { actor: { id: 'boss', tenant: 'acme' } };
    for (const ctx of [asAcme, asBoss]) await engine.imports.run('customer', { rows: [{}] }, ctx);
    const ownersFor = async (ctx) => (await engine.imports.list({}, ctx)).map(({ actorId }) => actorId);
    expect([await ownersFor(asAcme), await ownersFor(asBoss)]).to.eql([['ann'], ['boss', 'ann']]);
  });

  it('let no other tenant stop an import that is running in this process', async () => {
    const engine = await openShop(db);
    const more = gate();
    async function* rows() {
      yield* range(2500).map(() => ({}));
      await more;
      yield {};
    }
    const { jobId } = await engine.imports.start('customer', { rows: rows() }, asAcme);
    expect(await codeOf(engine.imports.cancel(jobId, asRival))).to.equal('JOB_NOT_FOUND');
    more.open();
    await until(async () => (await engine.imports.get(jobId, asAcme)).status !== 'running');
    expect(await engine.imports.get(jobId, asAcme)).to.include({ status: 'succeeded', created: 2501 });
  });

  it("match an import's rows by a stamp that the file lacks, and link them to the tenant's own namesake", async () => {
    const engine = await openShop(db);
    await engine.insert('customer', { name: 'Twin' }, asRival);
    const { id } = await engine.insert('customer', { name: 'Twin' }, asAcme);
    const options = { writeMode: 'upsert', matchFields: ['tenant_id', 'number'] };
    for (const total of [1, 2]) {
      await engine.imports.run(
        'invoice',
        { ...options, csv: `number,total,customer\nA,${total},Twin` },
        asAcme,
      );
    }
    const stored = await engine.list('invoice', {}, asAcme);
    expect(stored.map((row) => pick(row, 'total', 'customer'))).to.eql([{ total: 2, customer: id }]);
  });

  it("never merge into another tenant's record by its id", async () => {
    const engine = await openShop(db);
    const theirs = await engine.insert('invoice', { total: 1 }, asRival);
    const rows = [{ id: theirs.id, total: 2 }];
    expect(await codeOf(engine.upsert('invoice', rows, { on: ['id'] }, asAcme))).to.equal('UNIQUE_VIOLATION');
    const { results } = await engine.imports.run(
      'invoice',
      { rows, writeMode: 'upsert', matchFields: ['id'] },
      asAcme,
    );
    expect(results.map(({ code }) => code)).to.eql(['unique_violation']);
    expect(await engine.list('invoice', {}, asSystem)).to.eql([theirs]);
  });

  it('answer a transition that hides its own record as a success', async () => {
    const engine = await openShop(db, { scope: hidingDeleted });
    const send = requestsAs(engine, asAcme);
    const { id } = (await send('POST', '/lifecycle/orders', {})).body.data;
    expect(await send('POST', `/lifecycle/orders/${id}/fire`, { transition: 'discard' })).to.eql({
      status: 200,
      body: { data: { version: 2, replayed: false, warnings: [] } },
    });
  });
});
