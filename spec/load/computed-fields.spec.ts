import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line } from '../support/invoicing.js';
import { failure } from '../support/outcomes.js';

onEachDatabase('loading an export that has formulas and summaries', (db) => {
  let engine;
  beforeEach(async () => {
    engine = await db.engine([invoice(), line()]);
  });
  const totals = async () => (await engine.list('invoice')).map(({ total }) => total);

  it('imports the stored columns, with no warning', async () => {
    await engine.imports.run('invoice', { csv: 'id,Total,Line count\na,"9,999.00",#REF!' });
    const rows = [{ id: '1', invoice: 'a', price: 2, amount: 77 }];
    await engine.imports.run('line', { rows });
    const { errors } = await engine.imports.run('line', { rows, writeMode: 'upsert', matchFields: ['id'] });
    expect([errors, await totals(), db.logged]).to.eql([0, ['2.00'], []]);
  });

  it('seeds the stored fields, and takes a new total for no change', async () => {
    const seed = (total) => engine.seed([{ object: 'invoice', records: [{ id: 'a', total }] }]);
    const counts = [(await seed(5)).created, (await seed(6)).skipped];
    expect([counts, await totals(), db.logged]).to.eql([[1, 1], ['0.00'], []]);
  });

  it('refuses to find records by one', async () => {
    const options = { rows: [], writeMode: 'update', matchFields: ['total'] };
    expect((await failure(engine.imports.run('invoice', options))).message).to.equal(
      'Rows cannot be matched by total: it is a summary, and is not stored.',
    );
    const { problems } = await failure(engine.seed([{ object: 'line', externalId: 'amount', records: [] }]));
    expect(problems).to.eql([{ path: '[0].externalId', message: '"amount" is not a stored field of line.' }]);
  });
});
