import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure, pick, refusal } from '../support/outcomes.js';
import { asAcme, asRival, asSystem, customer, hidingDeleted, invoice } from './support.js';

onEachDatabase('guarded knex under a scope', (db) => {
  let engine;
  let invoices;
  const stored = () => db.knex('invoice').select('id', 'tenant_id', 'total').orderBy('id');

  beforeEach(async () => {
    engine = await db.engine([customer, { ...invoice, enforce: 'report' }], { scope: hidingDeleted });
    invoices = (name = 'invoice') => engine.guard(asAcme)(name);
    await engine.insert('invoice', { id: 'own', total: 1 }, asAcme);
    await engine.insert('invoice', { id: 'theirs', total: 1 }, asRival);
  });

  it("refuses a write that touches another tenant's row, and tells nothing of it", async () => {
    await engine.insert('invoice', { id: 'nobodys', total: 1 }, asSystem);
    const before = await stored();
    const choices = [
      () => invoices().where({ id: 'theirs' }),
      () => invoices().where({ id: 'nobodys', total: 1 }),
      () => invoices().where({ id: 'own' }).orWhere({ id: 'theirs' }),
      () => invoices('invoice as i').whereIn('i.id', ['own', 'theirs']),
      () => invoices(),
    ];
    const writes = [
      ...choices.flatMap((choose) => [choose().update({ status: 'nonsense' }), choose().del()]),
      invoices().insert({ id: 'theirs', total: 2 }).onConflict('id').merge(),
    ];
    for (const write of writes) {
      expect(pick(await failure(write), 'code', 'message', 'details')).to.eql({
        code: 'PERMISSION_DENIED',
        message: "invoice: this write touches a record that is outside its actor's scope.",
        details: { object: 'invoice' },
      });
    }
    await invoices().insert({ id: 'theirs', total: 2 }).onConflict('id').ignore();
    expect(await stored()).to.eql(before);
  });

  it('refuses another value for a stamp, also from raw SQL', async () => {
    const before = await stored();
    for (const tenant_id of ['ACME', db.knex.raw('?', ['ACME']), db.knex.raw("upper('acme')")]) {
      const writes = [
        invoices().insert({ tenant_id }),
        invoices().where({ id: 'own' }).update({ tenant_id }),
        invoices().whereIn('id', ['own']).update({ tenant_id }),
        invoices().insert({ id: 'own' }).onConflict('id').merge({ tenant_id }),
      ];
      for (const write of writes) expect(await refusal(write)).to.eql(['tenant_id:field_locked']);
    }
    expect(await stored()).to.eql(before);
  });

  it("stamps, merges, updates and deletes the tenant's own rows", async () => {
    for (const total of [2, 3]) {
      await invoices().insert({ number: 'A', total }).onConflict(['tenant_id', 'number']).merge();
    }
    expect(await invoices('invoice as i').where('i.number', 'A').increment('total')).to.equal(1);
    expect(await invoices().whereIn('id', ['own', 'none']).del()).to.equal(1);
    const own = await engine.list('invoice', {}, asAcme);
    expect(own.map((row) => pick(row, 'tenant_id', 'total'))).to.eql([{ tenant_id: 'acme', total: 4 }]);
  });

  it('passes over its own rows that a null hides', async () => {
    expect(await invoices().where({ id: 'own' }).update({ deleted_at: new Date() })).to.equal(1);
    const choices = [
      () => invoices().where({ id: 'own' }),
      () => invoices().whereIn('id', ['own']),
      () => invoices('invoice as i').where('i.id', 'own'),
    ];
    for (const choose of choices) {
      expect([await choose().update({ total: 2 }), await choose().del()]).to.eql([0, 0]);
    }
    const merge = invoices().insert({ id: 'own', total: 2 }).onConflict('id').merge();
    expect(await codeOf(merge)).to.equal('PERMISSION_DENIED');
  });
});
