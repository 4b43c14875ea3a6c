import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { script, summary, verdictOf } from '../support/invoicing.js';

onEachDatabase('a batch that holds both a parent and its child', (db) => {
  let engine;
  async function open(...validations) {
    const fields = {
      above: Field.masterDetail('node', { required: false }),
      status: Field.text({ defaultValue: 'open' }),
      cost: Field.number({ defaultValue: 0 }),
      cap: Field.number({ defaultValue: 100 }),
      spent: summary('node', 'sum', 'cost'),
    };
    engine = await db.engine([{ name: 'node', fields, validations }]);
    await engine.insertMany('node', [{ id: 'parent' }, { id: 'child', above: 'parent', cost: 50 }]);
  }
  const save = (...rows) => verdictOf(engine.upsert('node', rows, { on: ['id'] }));
  const [parent, child] = ['parent', 'child'].map((id) => (values) => ({ id, ...values }));

  it('shows each row its parent as the rows before it have left it', async () => {
    await open(script('frozen', 'parent != null && parent.status == "closed"'));
    expect(await save(parent({ status: 'closed' }), child({ cost: 1 }))).to.equal('frozen');
    expect(await save(child({ cost: 2 }), parent({ status: 'closed' }))).to.equal('ok');
    expect(await save(child({ cost: 3 }), parent({ status: 'open' }))).to.equal('frozen');
    expect(await save(parent({ status: 'open' }), child({ cost: 4 }))).to.equal('ok');
    expect(await save(parent({ status: 'closed' }), child({ above: null }))).to.equal('frozen');

    const rows = [parent({ status: 'closed' }), child({ cost: 5 })];
    const { results } = await engine.imports.run('node', { rows, writeMode: 'upsert', matchFields: ['id'] });
    expect(results.filter(({ ok }) => !ok).map(({ row }) => row)).to.eql([2]);
  });

  it("judges the parent's summaries by the result", async () => {
    await open(
      script('over', 'record.spent > record.cap'),
      script('idle', 'record.above == null && record.spent == 0'),
    );
    expect(await save(parent({ cap: 20 }), child({ cost: 30 }))).to.equal('over');
    expect(await save(parent({ cap: 20 }), child({ cost: 10 }))).to.equal('ok');
    expect(await save(parent({ cap: 5 }))).to.equal('over');
    expect(await save({ id: 'alone' })).to.equal('idle');
    expect((await engine.check('node', 'parent', { cap: 5 })).ok).to.equal(false);
  });

  it('does not lose a move when the same call writes the parent again', async () => {
    const closes = 'previous.status == "open" && record.status == "closed" && record.spent > 0';
    await open(script('busy', closes, { events: ['update'] }));
    expect(await save(parent({ status: 'closed' }), parent({ cap: 60 }))).to.equal('busy');
  });
});
