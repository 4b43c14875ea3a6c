import { expect } from 'chai';
import { Invoice, InvoiceLine } from '../../schemas/invoice.js';
import { onEachDatabase } from '../support/databases.js';
import { failure } from '../support/outcomes.js';

const messagesOf = async (work) => (await failure(work)).fields.map(({ message }) => message);

onEachDatabase('The invoice example', (db) => {
  let engine, id;
  const addLine = (quantity, price) =>
    engine.insert('invoice_line', { invoice: id, description: 'Tea', quantity, price });
  const moveTo = (status) => engine.update('invoice', id, { status });

  beforeEach(async () => {
    engine = await db.engine([Invoice, InvoiceLine]);
    ({ id } = await engine.insert('invoice', { name: 'INV-1', customer: 'Acme', credit_limit: 100 }));
  });

  it('keeps its total within its limit, and remembers why the limit was raised', async () => {
    await addLine(3, '33.33');
    expect(await messagesOf(addLine(1, '0.02'))).to.eql([
      'The invoice would come to more than its credit limit.',
    ]);
    await engine.update('invoice', id, { credit_limit: 200 }, { reason: 'Pays on time' });
    await addLine(1, '0.02');
    const { from, to, reason } = (await engine.history('invoice', id)).at(-1);
    expect([(await engine.get('invoice', id)).total, from, to, reason]).to.eql([
      '100.01',
      '100.00',
      '200.00',
      'Pays on time',
    ]);
  });

  it('needs a line to be sent, freezes its lines then, and is kept once paid', async () => {
    expect(await messagesOf(moveTo('sent'))).to.eql(['Add a line to the invoice before you send it.']);
    const line = await addLine(1, 5);
    await moveTo('sent');
    for (const write of [
      () => addLine(1, 5),
      () => engine.update('invoice_line', line.id, { price: 6 }),
      () => engine.delete('invoice_line', line.id),
    ])
      expect(await messagesOf(write)).to.eql(['The invoice has been sent, so its lines cannot change.']);
    await moveTo('paid');
    expect(await messagesOf(engine.delete('invoice', id))).to.eql(['A paid invoice cannot be deleted.']);
  });

  it('takes its lines along when it is deleted as a draft', async () => {
    await addLine(1, 5);
    await engine.delete('invoice', id);
    expect(await engine.list('invoice_line')).to.eql([]);
  });
});
