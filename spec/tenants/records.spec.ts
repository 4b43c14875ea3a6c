import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure, pick, range, refusal } from '../support/outcomes.js';
import {
  addMovingTrigger,
  asAcme,
  asRival,
  asSystem,
  byTenant,
  customer,
  hidingDeleted,
  invoice,
  requestsAs,
} from './support.js';

const LOCKED = ['tenant_id:field_locked'];

onEachDatabase('records under a scope', (db) => {
  const open = (scope = byTenant, changes = {}) =>
    db.engine([customer, { ...invoice, ...changes }], { scope });

  it('stamps a new record, even in a field that is required and readonly', async () => {
    const engine = await open();
    const rows = [{}, { tenant_id: null }, { tenant_id: 'acme' }];
    const stored = await engine.insertMany('customer', rows, asAcme);
    expect(stored.map((row) => row.tenant_id)).to.eql(['acme', 'acme', 'acme']);
    expect(db.logged).to.eql([]);
  });

  it('refuses another value, whatever the exemptions', async () => {
    const engine = await open(byTenant, { enforce: 'report' });
    const ctx = { ...asAcme, preserveAudit: true, skipStateMachine: true };
    for (const object of ['customer', 'invoice']) {
      const { id } = await engine.insert(object, {}, asAcme);
      for (const each of [asAcme, ctx]) {
        expect(await refusal(engine.insert(object, { tenant_id: 'ACME' }, each))).to.eql(LOCKED);
        expect(await refusal(engine.update(object, id, { tenant_id: 'ACME' }, each))).to.eql(LOCKED);
        expect(await refusal(engine.updateMany(object, { id }, { tenant_id: 'b' }, each))).to.eql(LOCKED);
        expect(await codeOf(engine.update(object, id, { tenant_id: null }, each))).to.equal(
          'VALIDATION_FAILED',
        );
      }
      await engine.update(object, id, { tenant_id: 'acme' }, asAcme);
      expect(await db.knex(object).pluck('tenant_id')).to.eql(['acme']);
    }
  });

  for (const event of ['insert', 'update']) {
    it(`refuses an ${event} that a trigger moves to another tenant`, async () => {
      await open();
      await addMovingTrigger(db, event);
      const engine = await open(byTenant, { enforce: 'report' });
      const { id } = await engine.insert('invoice', { total: 1 }, asAcme);
      const write =
        event === 'insert'
          ? engine.insert('invoice', { total: 13 }, asAcme)
          : engine.update('invoice', id, { total: 13 }, asAcme);
      expect(await refusal(write)).to.eql(LOCKED);
      expect(await db.knex('invoice').pluck('tenant_id')).to.eql(['acme']);
    });
  }

  it("lists and counts a tenant's records behind many of another's", async () => {
    const engine = await open();
    await engine.insertMany(
      'invoice',
      range(300).map(() => ({})),
      asRival,
    );
    const own = await engine.insertMany('invoice', [{}, {}], asAcme);
    expect(await engine.list('invoice', {}, asAcme)).to.eql(own);
    expect(await engine.countBy('invoice', 'status', asAcme)).to.eql([{ value: 'draft', count: 2 }]);
    expect(await engine.countBy('invoice', 'status', asSystem)).to.eql([{ value: 'draft', count: 302 }]);
  });

  it('upserts by a key that has the stamp in it', async () => {
    const engine = await open();
    const asOther = { actor: { id: 'cy', tenant: 'other' } };
    const on = { on: ['tenant_id', 'number'] };
    await engine.upsert('invoice', [{ number: 'A', total: 1 }], on, asOther);
    await engine.upsert('invoice', [{ number: 'A', total: 2 }], on, asAcme);
    await engine.upsert('invoice', [{ number: 'A', total: 3 }], on, asAcme);
    const all = await engine.list('invoice', {}, asSystem);
    expect(all.map((row) => pick(row, 'tenant_id', 'total'))).to.eql([
      { tenant_id: 'other', total: 1 },
      { tenant_id: 'acme', total: 3 },
    ]);
  });

  it('only filters by a null, so an update can hide its own record', async () => {
    const engine = await open(hidingDeleted);
    const { id } = await engine.insert('invoice', {}, asAcme);
    const deleted_at = '2030-01-01T00:00:00.000Z';
    expect(await engine.update('invoice', id, { deleted_at }, asAcme)).to.include({ id, deleted_at });
    expect(await engine.get('invoice', id, asAcme)).to.equal(null);
    expect(await engine.history('invoice', id, asAcme)).to.eql([]);
    expect(await engine.history('invoice', id, asSystem)).to.have.length(1);
  });

  it('scopes by a lookup to a table of tenants, and that table by its key', async () => {
    const org = { name: 'org', idType: 'increments', fields: { name: Field.text() } };
    const note = { name: 'note', fields: { org: Field.lookup('org', { required: true }) } };
    const scope = ({ actor, object }) => ({ [object.name === 'org' ? 'id' : 'org']: actor.org });
    const engine = await db.engine([org, note], { scope });
    const [first, second] = ['1', 2].map((id) => ({ actor: { id: 'u', org: id } }));
    for (const ctx of [first, second]) await engine.insert('org', {}, ctx);
    const stored = await engine.insert('note', {}, first);
    await engine.guard(first)('note').update({ org: 1 });
    expect((await engine.list('org', {}, second)).map(({ id }) => id)).to.eql([2]);
    expect(await engine.get('note', stored.id, first)).to.include({ org: stored.org });
    expect(await engine.list('note', {}, second)).to.eql([]);
  });

  it('asks once for each object that a call reaches', async () => {
    const asked = [];
    const engine = await open((call) => (asked.push(call.object.name), byTenant(call)));
    const { id } = await engine.insert('customer', {}, asAcme);
    asked.length = 0;
    await engine.insertMany('invoice', [{ customer: id }, { copies: [id] }], asAcme);
    expect(asked).to.eql(['invoice', 'customer']);
  });

  it('takes no faulty scope for every row', async () => {
    let given;
    const engine = await open(() => given);
    await engine.insert('invoice', {});
    const faults = [
      [{ tenant_id: undefined }, 'tenant_id is undefined'],
      [Promise.resolve({ tenant_id: 'acme' }), 'cannot be async'],
      [null, 'Give an object of values'],
      [false, 'Give an object of values'],
      [[], 'Give an object of values'],
      [{ tenant_id: ['acme'] }, 'Give one value'],
      [{ tenant_id: { $ne: null } }, 'Give one value'],
      [{ tenant_id: '' }, 'Give one value'],
      [{ tenant: 'acme' }, 'is not one of its stored fields'],
      [{ tenant_id: 0 }, 'must be text'],
      [{ copies: 'a' }, 'holds JSON'],
    ];
    for (const [scope, words] of faults) {
      given = scope;
      for (const call of [() => engine.list('invoice'), () => engine.insert('invoice', {})]) {
        const { code, message } = await failure(call);
        expect(code).to.equal('INVALID_CONFIG');
        expect(message).to.contain(words);
      }
    }
    given = {};
    expect(await engine.list('invoice')).to.have.length(1);
  });
});

onEachDatabase('the history of a field that is no longer tracked', (db) => {
  it("is not served once the field is undeclared, and does not pass to another tenant's record", async () => {
    const tracked = Field.text({ trackHistory: true });
    const open = (fields) =>
      db.engine([{ name: 'note', fields: { tenant_id: Field.text(), ...fields } }], { scope: byTenant });
    await (
      await open({ title: tracked, secret: tracked })
    ).insert('note', { id: 'n', title: 'a', secret: 'b' }, asAcme);

    const { body } = await requestsAs(await open({ title: tracked }), asAcme)('GET', '/data/note/n/history');
    expect(body.history.map(({ field }) => field)).to.eql(['title']);

    const engine = await open({});
    await engine.delete('note', 'n', asAcme);
    await engine.insert('note', { id: 'n' }, asRival);
    expect(await engine.history('note', 'n', asRival)).to.eql([]);
  });
});
