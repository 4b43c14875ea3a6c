import { expect } from 'chai';
import { defineLifecycle, defineWorkflow, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line } from '../support/invoicing.js';
import { failure, pick } from '../support/outcomes.js';

onEachDatabase('formulas and summaries in automation', (db) => {
  const fields = {
    room: Field.formula({ expression: 'record.credit_limit - record.total' }),
    due: Field.formula({ expression: 'now()' }),
  };
  const open = (send, more) =>
    db.engine([invoice({ fields }), line()], {
      lifecycles: [
        defineLifecycle({
          name: 'sending',
          object: 'invoice',
          initial: 'draft',
          states: ['draft', 'sent'],
          transitions: { send: { from: 'draft', to: 'sent', ...send } },
          ...more,
        }),
      ],
    });

  it('are in the record that create validates, and in the one that it gives', async () => {
    const seen = [];
    const engine = await open({}, { create: { validate: ({ record }) => void seen.push(record) } });
    seen.push((await engine.lifecycles.create('sending', { credit_limit: 30 })).record);
    expect(seen.map((record) => pick(record, 'total', 'room'))).to.eql(
      Array(2).fill({ total: '0.00', room: '30.00' }),
    );
  });

  it('cannot be accepted, or be a deadline', async () => {
    const triggers = { late: { transition: 'send', when: ['draft'], at: 'due' } };
    const { problems } = await failure(() => open({ accept: ['total'] }, { triggers }));
    expect(problems.map(({ message }) => message)).to.eql([
      '"total" is not a field that input can set. It is a summary, and this needs a field that is stored.',
      '"due" is not a date or datetime field of invoice. It is a formula, and this needs a field that is stored.',
    ]);
  });

  it('are dropped from what set gives, with a warning', async () => {
    const engine = await open({ set: () => ({ total: 9 }) });
    await addInvoice(engine, 'a', [1]);
    const warnings = [];
    const onWarning = ({ field, code }) => warnings.push(`${field}:${code}`);
    const { record } = await engine.lifecycles.fire('sending', 'a', 'send', { onWarning });
    expect([record.total, warnings]).to.eql(['1.00', ['total:readonly_dropped']]);
  });

  it("are decimals in a workflow's condition", async () => {
    const workflow = defineWorkflow({
      key: 'review',
      on: { object: 'invoice', events: ['update'], input: ({ total, room }) => ({ total, room }) },
      nodes: [
        { key: 'adds-up', type: 'condition', config: { condition: 'input.total + input.room == 0.3' } },
      ],
    });
    const engine = await db.engine([invoice({ fields }), line()], { workflows: [workflow] });
    await addInvoice(engine, 'a', ['0.10']);
    await engine.update('invoice', 'a', { credit_limit: '0.30' });
    await engine.worker().drain();
    expect((await engine.runs.list()).map(({ status, result }) => [status, result])).to.eql([
      ['succeeded', true],
    ]);
  });
});
