import { expect } from 'chai';
import { defineWorkflow, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure, refusal } from '../support/outcomes.js';
import { asAcme, asRival, asSystem, hidingDeleted } from './support.js';

const DENIED = 'PERMISSION_DENIED';
const scope = (call) => (call.object.fields.tenant_id ? hidingDeleted(call) : undefined);
const owned = (name, fields, more = {}) => ({
  name,
  fields: { tenant_id: Field.text({ maxLength: 40 }), deleted_at: Field.datetime(), ...fields },
  ...more,
});
const sumOf = (object, field) => Field.summary({ summaryOperations: { object, field, function: 'sum' } });

onEachDatabase("a write that bears on another tenant's records", (db) => {
  async function openShared(deleteBehavior) {
    const product = { name: 'product', fields: { name: Field.text() } };
    const line = owned('line', { product: Field.lookup('product', { deleteBehavior }) });
    const engine = await db.engine([product, line], { scope });
    await engine.insert('product', { id: 'p' }, asSystem);
    await engine.insert('line', { id: 'hidden', product: 'p', deleted_at: new Date() }, asAcme);
    await engine.insert('line', { id: 'secret', product: 'p' }, asRival);
    return engine;
  }

  for (const behavior of ['cascade', 'set_null']) {
    it(`is refused where ${behavior} would reach them, and goes on to its own hidden ones`, async () => {
      const engine = await openShared(behavior);
      const error = await failure(engine.delete('product', 'p', asAcme));
      expect([error.code, error.message]).to.eql([
        DENIED,
        "This write bears on a record outside its actor's scope.",
      ]);
      const { ok, fields } = await engine.check('product', 'p', 'delete', asAcme);
      expect([ok, fields.map(({ message }) => message)]).to.eql([false, [error.message]]);
      await engine.delete('line', 'secret', asRival);
      await engine.delete('product', 'p', asAcme);
      const lines = await engine.list('line', {}, asSystem);
      expect(lines.map((line) => line.product)).to.eql(behavior === 'cascade' ? [] : [null]);
    });
  }

  it('is restricted by them, and does not count them', async () => {
    const engine = await openShared('restrict');
    const refuse = async () => (await failure(engine.delete('product', 'p', asAcme))).message;
    expect(await refuse()).to.equal(
      'product cannot be deleted while a line record points to it through product.',
    );
    await engine.delete('line', 'hidden', asSystem);
    expect(await refuse()).to.equal(
      'product cannot be deleted while other line records point to it through product.',
    );
  });

  for (const onDelete of ['cascade', 'set null']) {
    it(`is refused where an unregistered table's foreign key would ${onDelete} or update them`, async () => {
      const { knex, dialect } = db;
      if (dialect === 'sqlite') await knex.raw('pragma foreign_keys = on');
      await knex.schema.createTable('shelf', (table) => table.string('code', 20).primary());
      await knex.schema.createTable('box', (table) => {
        table.string('id', 40).primary();
        table.string('tenant_id', 40);
        table.string('shelf', 20).references('shelf.code').onDelete(onDelete).onUpdate('cascade');
      });
      const fields = { tenant_id: Field.text({ maxLength: 40 }), shelf: Field.text({ maxLength: 20 }) };
      const engine = await db.engine([{ name: 'box', fields }], { scope });
      await knex('shelf').insert({ code: 's' });
      await engine.insert('box', { id: 'b', shelf: 's' }, asRival);
      expect(await codeOf(engine.guard(asAcme)('shelf').del())).to.equal(DENIED);
      expect(await codeOf(engine.guard(asAcme)('shelf').update({ code: 't' }))).to.equal(DENIED);
      expect(await knex('box').pluck('shelf')).to.eql(['s']);
      expect(await engine.guard(asRival)('shelf').del()).to.equal(1);
    });
  }

  async function openInvoices(validations = []) {
    const objects = [
      owned('account', { owed: sumOf('invoice', 'total') }),
      owned('invoice', {
        account: Field.lookup('account'),
        status: Field.text(),
        total: sumOf('line', 'qty'),
      }),
      owned(
        'line',
        { invoice: Field.masterDetail('invoice'), qty: Field.number(), note: Field.text() },
        { validations },
      ),
    ];
    const engine = await db.engine(objects, { scope });
    await engine.insert('account', { id: 'a' }, asAcme);
    await engine.insert('invoice', { id: 'i', account: 'a', status: 'draft' }, asAcme);
    await engine.insert('line', { id: 'l', invoice: 'i', qty: 1 }, asAcme);
    return engine;
  }

  for (const [object, id] of [
    ['invoice', 'i'],
    ['account', 'a'],
  ]) {
    it(`is refused if it changes a summary of an ${object} that has been moved`, async () => {
      const engine = await openInvoices();
      await engine.update(object, id, { tenant_id: 'ACME' }, asSystem);
      expect(await codeOf(engine.update('line', 'l', { qty: 2 }, asAcme))).to.equal(DENIED);
      expect(await codeOf(engine.guard(asAcme)('line').update({ qty: 2 }))).to.equal(DENIED);
      expect(await codeOf(engine.delete('line', 'l', asAcme))).to.equal(DENIED);
      expect(await codeOf(engine.guard(asAcme)('line').del())).to.equal(DENIED);
      expect(await engine.update('line', 'l', { note: 'n' }, asAcme)).to.include({ qty: 1, note: 'n' });
    });
  }

  it('is refused if its rules read one, and is told nothing of it', async () => {
    const frozen = { type: 'script', name: 'frozen', condition: 'parent.status == "sent"', message: 'Sent.' };
    const engine = await openInvoices([frozen]);
    await engine.update('invoice', 'i', { tenant_id: 'ACME', status: 'sent' }, asSystem);
    expect(await codeOf(engine.update('line', 'l', { note: 'n' }, asAcme))).to.equal(DENIED);
    const pointAt = (invoice) => refusal(engine.insert('line', { invoice }, asAcme));
    expect(await pointAt('i')).to.eql(await pointAt('missing'));
  });

  it("does not take one object's id for another's in the scope of a triggered workflow", async () => {
    const objects = ['org', 'member'].map((name) => ({ name, fields: { name: Field.text() } }));
    const nodes = [{ key: 'end', type: 'terminate', config: { outcome: 'success' } }];
    const engine = await db.engine(objects, {
      scope: ({ actor, object }) => (actor?.[object.name] ? { id: actor[object.name] } : undefined),
      workflows: [defineWorkflow({ key: 'review', nodes })],
    });
    await engine.workflows.trigger('review', {}, { actor: { id: 'u', org: '1', member: '2' } });
    const count = async (actor) => (await engine.runs.list({}, { actor: { id: 'u', ...actor } })).length;
    expect([
      await count({ org: '2', member: '1' }),
      await count({ org: '2' }),
      await count({ org: '1' }),
    ]).to.eql([0, 0, 1]);
  });

  it('tells nothing of the summaries of a record whose id it tries to take', async () => {
    const withinLimit = (name) => ({
      validations: [{ type: 'script', name, condition: 'record.total > record.cap' }],
    });
    const cap = Field.number({ defaultValue: 1000 });
    const objects = [
      owned('account', { cap, total: sumOf('bill', 'total') }, withinLimit('account_cap')),
      owned(
        'bill',
        { cap, account: Field.lookup('account'), total: sumOf('item', 'price') },
        withinLimit('bill_cap'),
      ),
      owned('item', { bill: Field.lookup('bill'), price: Field.number() }),
    ];
    const engine = await db.engine(objects, { scope });
    await engine.insert('bill', { id: 'theirs' }, asRival);
    await engine.insert('item', { bill: 'theirs', price: 73 }, asRival);
    await engine.insert('account', { id: 'ours', cap: 5 }, asAcme);

    for (const values of [{ cap: 5 }, { cap: 100 }, { account: 'ours' }]) {
      const bill = { id: 'theirs', ...values };
      const { fields } = await engine.check('bill', null, bill, asAcme);
      expect(fields.map(({ code }) => code)).to.eql(['unique_violation']);
      expect(await codeOf(engine.insert('bill', bill, asAcme))).to.equal('UNIQUE_VIOLATION');
    }
  });
});
