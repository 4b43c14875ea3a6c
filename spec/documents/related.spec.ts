import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line, MONEY, script, summary } from '../support/invoicing.js';
import { brokenRules, pick, refusal } from '../support/outcomes.js';

onEachDatabase('a rule that reads the parent', (db) => {
  let engine;
  const open = async (child) => {
    engine = await db.engine([invoice(), line(child)]);
    await addInvoice(engine, 'draft', [1, 2]);
    await addInvoice(engine, 'sent', [3, 4]);
    await engine.update('invoice', 'sent', { status: 'sent' });
  };

  it('holds on insert, update and delete, through every way of writing', async () => {
    await open();
    const knex = engine.guard();
    const writes = [
      () => engine.insert('line', { invoice: 'sent' }),
      () => engine.insertMany('line', [{ invoice: 'draft' }, { invoice: 'sent' }]),
      () => engine.update('line', 'sent0', { note: 'x' }),
      () => engine.updateMany('line', { price: 3 }, { note: 'x' }),
      () => engine.upsert('line', [{ id: 'sent0', note: 'x' }], { on: ['id'] }),
      () => engine.delete('line', 'sent0'),
      () => engine.seed([{ object: 'line', externalId: 'id', records: [{ id: 'x', invoice: 'sent' }] }]),
      () => knex('line').insert({ invoice: knex.raw("lower('SENT')") }),
      () => knex('line').where({ id: 'sent0' }).del(),
      () => knex('line').whereNull('note').whereNot('id', 'sent1').del(),
    ];
    for (const write of writes) expect(await brokenRules(write), String(write)).to.eql(['frozen']);
    expect(await db.count('line')).to.equal(4);
    expect((await engine.update('line', 'draft0', { note: 'x' })).note).to.equal('x');
  });

  it('is put to both parents of a row that moves', async () => {
    await open();
    const knex = engine.guard();
    expect(await brokenRules(engine.update('line', 'draft0', { invoice: 'sent' }))).to.eql(['frozen']);
    expect(await brokenRules(engine.update('line', 'sent0', { invoice: 'draft' }))).to.eql(['frozen']);
    const computed = { invoice: knex.raw("lower('DRAFT')") };
    expect(await brokenRules(knex('line').where({ id: 'sent0' }).update(computed))).to.eql(['frozen']);
    expect((await engine.check('line', 'sent0', { invoice: 'draft' })).ok).to.equal(false);
    await engine.insert('invoice', { id: 'other' });
    expect((await engine.update('line', 'draft0', { invoice: 'other' })).invoice).to.equal('other');
  });

  it('adds nothing to the refusal of a parent that is missing', async () => {
    await open();
    expect(await refusal(engine.insert('line', { invoice: 'nope' }))).to.eql(['invoice:reference_not_found']);
    expect(await refusal(engine.insert('line', {}))).to.eql(['invoice:required']);
  });

  it('serves requiredWhen and readonlyWhen', async () => {
    const fields = {
      price: Field.currency({ ...MONEY, readonlyWhen: 'parent.status != "draft"' }),
      note: Field.text({ requiredWhen: 'parent.status == "sent" && event == "insert"' }),
    };
    await open({ fields, validations: [] });
    expect(await refusal(engine.insert('line', { invoice: 'sent' }))).to.eql(['note:required']);
    for (const [id, to] of [
      ['sent0', 'sent'],
      ['sent0', 'draft'],
      ['draft0', 'sent'],
    ]) {
      expect(await refusal(engine.update('line', id, { invoice: to, price: 9 }))).to.eql([
        'price:field_locked',
      ]);
    }
    expect((await engine.update('line', 'sent0', { invoice: 'draft' })).invoice).to.equal('draft');
  });

  it('does not make audit refuse the lines that it has frozen', async () => {
    await open();
    expect(pick(await engine.audit('line'), 'rows', 'refused')).to.eql({ rows: 4, refused: 0 });
  });

  it('is what audit goes by', async () => {
    await open({ validations: [script('cheap', 'record.price * 20 > parent.credit_limit')] });
    await engine.update('invoice', 'sent', { credit_limit: 70 });
    expect((await engine.audit('line')).problems.map(({ recordId }) => recordId)).to.eql(['sent1']);
  });
});

onEachDatabase("a rule that reads the parent's summary", (db) => {
  let engine;
  beforeEach(async () => {
    const balance = Field.formula({ expression: 'record.total - record.paid' });
    const payment = {
      name: 'payment',
      fields: { invoice: Field.masterDetail('invoice'), amount: Field.number() },
      validations: [script('overpaid', 'record.amount - coalesce(previous.amount, 0) > parent.balance')],
    };
    const lastLine = script('last_line', 'parent.line_count == 1', { events: ['delete'] });
    const parent = invoice({ fields: { paid: summary('payment', 'sum', 'amount'), balance } });
    engine = await db.engine([parent, line({ validations: [lastLine] }), payment]);
    await addInvoice(engine, 'a', [4, 3, 3]);
  });
  const pay = (...amounts) => amounts.map((amount) => ({ invoice: 'a', amount }));

  it('sees it as the rows before it in the batch have left it', async () => {
    expect(await brokenRules(engine.insertMany('payment', pay(6, 6)))).to.eql(['overpaid']);
    await engine.insertMany('payment', pay(3, 3));
    const increment = (by) => engine.guard()('payment').where({ invoice: 'a' }).increment('amount', by);
    expect(await brokenRules(increment(3))).to.eql(['overpaid']);
    await increment(2);
    expect((await engine.get('invoice', 'a')).balance).to.equal('0.00');
  });

  it('sees each kind of summary move on, as rows leave and join their parents', async () => {
    const names = ['min', 'max', 'sum', 'avg', 'count'];
    const fields = Object.fromEntries(names.map((name) => [`${name}_size`, summary('item', name, 'size')]));
    const shown = names.map((name) => `string(coalesce(related.box.${name}_size, -1))`).join(' + " " + ');
    const item = {
      name: 'item',
      fields: { box: Field.lookup('box'), size: Field.number(), seen: Field.text() },
      validations: [script('as_seen', `record.seen != ${shown}`, { events: ['update'] })],
    };
    engine = await db.engine([{ name: 'box', fields }, item]);
    await engine.insertMany('box', [{ id: 'a' }, { id: 'b' }]);
    await engine.insertMany(
      'item',
      [1, 4, 4, 7].map((size, i) => ({ id: `i${i}`, box: 'a', size })),
    );
    const rows = [
      { id: 'i3', box: 'b', seen: '-1 -1 0 -1 0' },
      { id: 'i1', size: 1, seen: '1 4 9 3 3' },
      { id: 'i2', size: 10, seen: '1 4 6 2 3' },
      { id: 'i0', size: 4, seen: '1 10 12 4 3' },
    ];
    await engine.upsert('item', rows, { on: ['id'] });
    expect((await engine.get('box', 'a')).sum_size).to.equal(15);
  });

  it('does so in an import', async () => {
    const { results } = await engine.imports.run('payment', { rows: pay(6, 6, 4, 1) });
    expect(results.filter(({ ok }) => !ok).map(({ row }) => row)).to.eql([2, 4]);
  });

  it('does so in a delete of many', async () => {
    expect(await brokenRules(engine.guard()('line').where({ invoice: 'a' }).del())).to.eql(['last_line']);
    expect(await engine.guard()('line').whereIn('id', ['a0', 'a1']).del()).to.equal(2);
  });
});

onEachDatabase('a rule that reads the target of a lookup', (db) => {
  const person = {
    name: 'person',
    fields: {
      isActive: Field.boolean({ defaultValue: true }),
      since: Field.date(),
      boss: Field.lookup('person'),
    },
    validations: [script('active_boss', 'related.boss != null && !related.boss.isActive')],
  };
  const task = {
    name: 'task',
    fields: { owner: Field.lookup('person'), due: Field.date() },
    validations: [script('joined', 'related.owner != null && addDays(related.owner.since, 1) > record.due')],
  };

  it('sees its typed values, or null, and is put only to the new target', async () => {
    const engine = await db.engine([person, task]);
    await engine.insertMany('person', [
      { id: 'old', since: '2020-01-01' },
      { id: 'new', since: '2031-01-01' },
    ]);
    await engine.insert('task', { id: 't', due: '2030-01-01' });
    expect(await brokenRules(engine.update('task', 't', { owner: 'new' }))).to.eql(['joined']);
    await db.knex('task').update({ owner: 'new' });
    expect((await engine.update('task', 't', { owner: 'old' })).owner).to.equal('old');
  });

  it('waits for a target that the same call inserts', async () => {
    const engine = await db.engine([person]);
    const team = (isActive) => [
      { id: 'worker', boss: 'chief' },
      { id: 'chief', isActive },
    ];
    const own = { id: 'solo', boss: 'solo', isActive: false };
    expect(await brokenRules(engine.insertMany('person', team(false)))).to.eql(['active_boss']);
    expect(
      await brokenRules(engine.seed([{ object: 'person', externalId: 'id', records: team(false) }])),
    ).to.eql(['active_boss']);
    expect(await brokenRules(engine.insert('person', own))).to.eql(['active_boss']);
    expect((await engine.check('person', null, own)).ok).to.equal(false);
    const { results } = await engine.imports.run('person', { rows: team(false), dryRun: true });
    expect(results.filter(({ ok }) => !ok).map(({ row }) => row)).to.eql([1]);
    expect(await engine.insertMany('person', team(true))).to.have.length(2);
  });
});
