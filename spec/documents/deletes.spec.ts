import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line, script } from '../support/invoicing.js';
import { brokenRules, codeOf, failure } from '../support/outcomes.js';

const onDelete = (name, condition, more) => script(name, condition, { events: ['delete'], ...more });

onEachDatabase('a rule on delete', (db) => {
  const note = (validations, more) => ({
    name: 'note',
    fields: { isKept: Field.boolean() },
    validations,
    ...more,
  });
  const keep = onDelete('keep', 'record.isKept && previous.isKept && event == "delete" && !actor.isSystem');

  it('sees the row, and has no say in other writes', async () => {
    const engine = await db.engine([note([keep])]);
    await engine.insertMany('note', [
      { id: 'a', isKept: true },
      { id: 'b', isKept: false },
    ]);
    await engine.update('note', 'a', { isKept: true });
    const error = await failure(engine.delete('note', 'a'));
    expect([error.code, error.message.slice(0, 8), error.fields[0].rule]).to.eql([
      'VALIDATION_FAILED',
      'note a: ',
      'keep',
    ]);
    const many = await failure(engine.guard()('note').del());
    expect(many.fields.map(({ recordId }) => recordId)).to.eql(['a']);
    expect(await db.count('note')).to.equal(2);
    await engine.delete('note', 'a', { actor: { id: 'job', isSystem: true } });
    expect(await engine.guard()('note').del()).to.equal(1);
  });

  it('only warns if it is a warning', async () => {
    const engine = await db.engine([note([{ ...keep, severity: 'warning', message: 'It was kept.' }])]);
    await engine.insert('note', { id: 'a', isKept: true });
    expect((await engine.check('note', 'a', 'delete')).warnings.map(({ rule }) => rule)).to.eql(['keep']);
    expect(db.logged).to.eql([]);
    await engine.delete('note', 'a');
    expect(db.logged).to.eql(['note: It was kept. (rule keep)']);
  });

  it('keeps a row from undo, and with it the rows that it points to', async () => {
    const fields = { isKept: Field.boolean(), above: Field.lookup('note') };
    const engine = await db.engine([note([keep], { fields })]);
    const rows = [
      { id: 'a', isKept: false },
      { id: 'b', isKept: true, above: 'a' },
      { id: 'c', isKept: false },
    ];
    const { deleted, kept } = await engine.imports.undo((await engine.imports.run('note', { rows })).jobId);
    expect([deleted, kept.map(({ id, reason }) => `${id} ${reason}`).sort()]).to.eql([
      1,
      ['a referenced', 'b refused'],
    ]);
  });

  it('judges the rows that a lookup cascades to, against the parent that they still have', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'draft', [1, 2]);
    await addInvoice(engine, 'sent', [3]);
    await engine.update('invoice', 'sent', { status: 'sent' });
    const error = await failure(engine.delete('invoice', 'sent'));
    expect([error.object, error.fields.map(({ recordId, rule }) => [recordId, rule])]).to.eql([
      'line',
      [['sent0', 'frozen']],
    ]);
    await engine.update('invoice', 'sent', { status: 'paid' });
    expect(await brokenRules(engine.delete('invoice', 'sent'))).to.eql(['keep_paid']);
    await engine.delete('invoice', 'draft');
    expect(await db.knex('line').pluck('id')).to.eql(['sent0']);
  });

  it('judges the rows that a foreign key deletes, from a table that is registered or not', async () => {
    if (db.dialect === 'sqlite') await db.knex.raw('pragma foreign_keys = on');
    await db.knex.schema.createTable('folder', (table) => table.string('id').primary());
    await db.knex.schema.createTable('note', (table) => {
      table.string('id').primary();
      table.string('folder').references('folder.id').onDelete('cascade');
    });
    const child = note([keep], { fields: { isKept: Field.boolean(), folder: Field.text() } });
    for (const objects of [[child], [child, { name: 'folder', systemFields: false, fields: {} }]]) {
      const engine = await db.engine(objects);
      await db.knex('folder').del();
      await db.knex('folder').insert([{ id: 'f' }, { id: 'g' }]);
      await engine.insertMany('note', [
        { id: 'a', folder: 'f', isKept: true },
        { id: 'b', folder: 'g', isKept: false },
      ]);
      expect(await brokenRules(engine.guard()('folder').del())).to.eql(['keep']);
      await engine.guard()('folder').where({ id: 'g' }).del();
      expect(await db.knex('note').pluck('id')).to.eql(['a']);
    }
  });

  it('can be asked about, with all that would follow', async () => {
    const payment = { name: 'payment', fields: { invoice: Field.lookup('invoice') } };
    const engine = await db.engine([invoice(), line(), payment]);
    for (const id of ['draft', 'sent', 'held']) await addInvoice(engine, id, [1]);
    await engine.update('invoice', 'sent', { status: 'sent' });
    await engine.insert('payment', { invoice: 'held' });
    const ask = async (id) => (await engine.check('invoice', id, 'delete')).fields.map(({ code }) => code);
    expect(await engine.check('invoice', 'draft', 'delete')).to.eql({ ok: true, fields: [], warnings: [] });
    expect([await ask('sent'), await ask('held')]).to.eql([['rule_violation'], ['delete_restricted']]);
    expect(await codeOf(ask('nope'))).to.equal('RECORD_NOT_FOUND');
    expect([await db.count('invoice'), await db.count('line')]).to.eql([3, 3]);
  });

  it('tells onCascade of the other records, and deletes nothing if that throws', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [1, 2]);
    const objection = new Error('No.');
    expect(
      await failure(engine.delete('invoice', 'a', { onCascade: () => Promise.reject(objection) })),
    ).to.equal(objection);
    const told = [];
    await engine.delete('invoice', 'a', { onCascade: (records) => told.push(...records) });
    expect(told.map(({ object, record }) => [object, record.id, record.amount])).to.eql([
      ['line', 'a0', '1.00'],
      ['line', 'a1', '2.00'],
    ]);
  });
});
