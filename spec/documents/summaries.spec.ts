import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line, MONEY, script, summary } from '../support/invoicing.js';
import { brokenRules, codeOf, failure, fakeClock, pick, range } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

onEachDatabase('reading summaries', (db) => {
  it('gives them, and formulas, with every record that a call returns', async () => {
    const engine = await db.engine([invoice(), line()]);
    const created = await engine.insert('invoice', { id: 'a' });
    expect(created).to.eql({
      id: 'a',
      status: 'draft',
      credit_limit: '100.00',
      total: '0.00',
      line_count: 0,
    });
    const lines = [
      await engine.insert('line', { id: '1', invoice: 'a', quantity: 3, price: '0.10' }),
      ...(await engine.insertMany('line', [{ id: '2', invoice: 'a', price: '0.20' }])),
      ...(await engine.upsert('line', [{ id: '3', invoice: 'a' }], { on: ['id'] })),
    ];
    expect(lines.map(({ amount }) => amount)).to.eql(['0.30', '0.20', null]);

    const whole = { ...created, total: '0.50', line_count: 3 };
    expect(await engine.get('invoice', 'a')).to.eql(whole);
    expect(await engine.list('invoice')).to.eql([whole]);
    expect(await engine.update('invoice', 'a', {})).to.eql(whole);
    expect(await engine.delete('invoice', 'a')).to.eql(whole);
  });

  it('counts, sums, averages and compares the children that pass a filter', async () => {
    const fields = {
      large: summary('line', 'sum', 'amount', { filter: { amount: { $gte: 10 } } }),
      noted: summary('line', 'count', undefined, { filter: { note: { $ne: null }, quantity: 1 } }),
      mean: summary('line', 'avg', 'price'),
      rounded: { ...summary('line', 'avg', 'price'), scale: 1 },
      least: summary('line', 'min', 'price'),
      most: summary('line', 'max', 'price'),
      last: summary('line', 'max', 'day'),
      weight: summary('line', 'sum', 'weight'),
    };
    const child = line({ fields: { day: Field.date(), weight: Field.number() } });
    const engine = await db.engine([invoice({ fields }), child]);
    await engine.insertMany('invoice', [{ id: 'a' }, { id: 'b' }]);
    await engine.insertMany('line', [
      { invoice: 'a', price: '9.00', note: 'x', day: '2030-02-01', weight: 0.1 },
      { invoice: 'a', price: '10.00', day: '2030-10-01', weight: 0.2 },
      { invoice: 'a', price: '11.50', quantity: 2, note: 'y' },
      { invoice: 'a' },
    ]);
    expect((await engine.list('invoice')).map((record) => pick(record, ...Object.keys(fields)))).to.eql([
      {
        large: '33.00',
        noted: 1,
        mean: `10.1${'6'.repeat(28)}7`,
        rounded: '10.2',
        least: '9.00',
        most: '11.50',
        last: '2030-10-01',
        weight: 0.3,
      },
      { large: '0.00', noted: 0, mean: null, rounded: null, least: null, most: null, last: null, weight: 0 },
    ]);
  });

  it('counts each of many children that are alike, and tells their options apart by case', async () => {
    const filter = { kind: 'a' };
    const fields = {
      low: summary('line', 'count', undefined, { filter }),
      mean: summary('line', 'avg', 'price'),
    };
    await db.knex.schema.createTable('line', (table) => {
      table.string('id').primary();
      table.string('kind');
    });
    const engine = await db.engine([
      invoice({ fields }),
      line({ fields: { kind: Field.select(['a', 'A']) } }),
    ]);
    await engine.insert('invoice', { id: 'a' });
    const rows = [
      ['a', 1],
      ['a', 1],
      ['A', 1],
      ['A', 1],
      ['A', 6],
    ];
    await engine.insertMany(
      'line',
      rows.map(([kind, price]) => ({ invoice: 'a', kind, price })),
    );
    const record = await engine.get('invoice', 'a');
    expect(pick(record, 'total', 'line_count', 'low', 'mean')).to.eql({
      total: '10.00',
      line_count: 5,
      low: 2,
      mean: '2.00',
    });
  });

  it('counts children that are a view, which sync gives no index', async () => {
    await db.knex.raw('create table stored_item (id varchar(40) primary key, box varchar(40))');
    await db.knex.raw('create view item as select id, box from stored_item');
    const engine = await db.engine([
      { name: 'box', fields: { item_count: summary('item', 'count') } },
      { name: 'item', systemFields: false, fields: { box: Field.lookup('box') } },
    ]);
    await db.knex('stored_item').insert({ id: 'i', box: 'b' });
    expect((await engine.insert('box', { id: 'b' })).item_count).to.equal(1);
  });

  it('keeps every digit of a sum', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', ['12345678901234567.89', '0.02'], { credit_limit: '12345678901234567.91' });
    expect((await engine.get('invoice', 'a')).total).to.equal('12345678901234567.91');
    expect(await brokenRules(engine.insert('line', { invoice: 'a', price: '0.01' }))).to.eql([
      'within_limit',
    ]);
  });

  it('follows the lookup that relationshipField names, with keys that the database makes', async () => {
    const side = (relationshipField) => summary('transfer', 'sum', 'amount', { relationshipField });
    const balance = Field.formula({ expression: 'record.received - record.sent' });
    const engine = await db.engine([
      {
        name: 'account',
        idType: 'increments',
        fields: { sent: side('payer'), received: side('payee'), balance },
        validations: [script('overdrawn', 'record.balance < -10')],
      },
      {
        name: 'transfer',
        idType: 'increments',
        fields: {
          payer: Field.lookup('account'),
          payee: Field.lookup('account'),
          amount: Field.currency(MONEY),
        },
      },
    ]);
    await engine.insertMany('account', [{}, {}]);
    await engine.insert('transfer', { payer: 1, payee: '2', amount: 7 });
    expect((await engine.list('account')).map((account) => account.balance)).to.eql(['-7.00', '7.00']);
    const more = { payer: 1, payee: 2, amount: 4 };
    expect(await brokenRules(engine.insert('transfer', more))).to.eql(['overdrawn']);
    expect((await engine.check('transfer', null, more)).fields.map(({ rule }) => rule)).to.eql(['overdrawn']);
  });

  it('takes as many queries for a long page as for a short one', async () => {
    const { knex, verbsOf } = watched(db);
    const engine = await db.engine([invoice(), line()], { knex });
    for (const i of range(30)) await addInvoice(engine, `i${i}-`, [1, 2]);
    expect(await verbsOf(() => engine.list('invoice', { limit: 2 }))).to.eql(['select', 'select']);
    expect(await verbsOf(() => engine.list('invoice'))).to.eql(['select', 'select']);
  });

  it('says why a list cannot be filtered by one', async () => {
    const engine = await db.engine([invoice(), line()]);
    const { message } = await failure(engine.list('invoice', { where: { total: 1 } }));
    expect(message).to.include('total, which is computed, and so has no column');
  });

  it('lets a record be saved again as it was read, and warns only of a computed value that differs', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [5]);
    const record = await engine.get('invoice', 'a');
    await engine.update('invoice', 'a', record);
    await engine.update('line', 'a0', await engine.get('line', 'a0'));
    expect(db.logged).to.eql([]);
    expect((await engine.update('invoice', 'a', { ...record, total: '1.00' })).total).to.equal('5.00');
    expect(db.logged).to.eql(['invoice: total is readonly, so its value was dropped.']);
  });

  it('does not warn of a formula that time has changed since it was read', async () => {
    const clock = fakeClock();
    const fields = { seen: Field.formula({ expression: 'now()' }) };
    const engine = await db.engine([{ name: 'note', systemFields: false, fields }], { clock });
    const { id, seen } = await engine.insert('note', {});
    clock.advance(1000);
    const warnings = [];
    await engine.update('note', id, { seen }, { onWarning: (warning) => warnings.push(warning) });
    expect(warnings).to.eql([]);
  });

  it('holds a write to the computed values that it expects', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [5]);
    expect(await codeOf(engine.update('invoice', 'a', {}, { expect: { total: 6 } }))).to.equal('CONFLICT');
    expect(await codeOf(engine.delete('line', 'a0', { expect: { amount: 6 } }))).to.equal('CONFLICT');
    const sent = await engine.update('invoice', 'a', { status: 'sent' }, { expect: { total: 5 } });
    expect(sent.status).to.equal('sent');
  });

  it('blocks in a view a transition that takes values, by the rules that those cannot sway', async () => {
    const send = { from: 'draft', to: 'sent' };
    const transitions = {
      stamp: { ...send, set: () => ({ note: 'Sent' }) },
      explain: { ...send, accept: ['note'] },
      raise: { ...send, accept: ['credit_limit'] },
    };
    const lifecycle = {
      name: 'billing',
      object: 'invoice',
      initial: 'draft',
      states: ['draft', 'sent'],
      transitions,
    };
    const validations = [script('has_note', 'record.status == "sent" && record.note == null')];
    const engine = await db.engine([invoice({ fields: { note: Field.text() }, validations }), line()], {
      lifecycles: [defineLifecycle(lifecycle)],
    });
    const findBlockers = async () =>
      (await engine.lifecycles.view('billing', 'a')).available.map(({ blockers }) =>
        blockers.map(({ rule }) => rule),
      );
    await engine.insert('invoice', { id: 'a' });
    expect(await findBlockers()).to.eql([['has_lines'], ['has_lines'], ['has_lines', 'has_note']]);
    await engine.insert('line', { invoice: 'a', price: 1 });
    expect(await findBlockers()).to.eql([[], [], ['has_note']]);
  });

  it('shows them to guards, views and effects', async () => {
    const seen = [];
    const lifecycle = defineLifecycle({
      name: 'billing',
      object: 'invoice',
      initial: 'draft',
      states: ['draft', 'sent', 'paid'],
      transitions: {
        send: { from: 'draft', to: 'sent', guard: ({ record }) => Number(record.total) > 5 || 'Too small.' },
        pay: { from: 'sent', to: 'paid' },
      },
    });
    const effect = defineEffect({
      name: 'notice',
      on: { object: 'invoice', when: 'event == "delete" || record.total > 5' },
      run: ({ record }) => void seen.push(record.total),
    });
    const engine = await db.engine([invoice(), line({ validations: [] })], {
      lifecycles: [lifecycle],
      effects: [effect],
    });
    await addInvoice(engine, 'a', [5]);
    const view = await engine.lifecycles.view('billing', 'a');
    expect([view.record.total, view.available[0].allowed]).to.eql(['5.00', false]);
    await engine.insert('line', { invoice: 'a', price: 1 });
    expect(
      await codeOf(engine.lifecycles.fire('billing', 'a', 'send', { expect: { values: { total: 5 } } })),
    ).to.equal('CONFLICT');
    expect((await engine.lifecycles.fire('billing', 'a', 'send')).record.total).to.equal('6.00');
    await engine.delete('invoice', 'a');
    await engine.worker().drain();
    expect(seen).to.eql(['6.00', '6.00']);
  });
});

onEachDatabase("a parent's rule on a summary", (db) => {
  let engine;
  const totals = async () => (await engine.list('invoice')).map(({ total }) => total);
  const open = async (parent, child) => {
    engine = await db.engine([invoice(parent), line({ validations: [], ...child })]);
    await addInvoice(engine, 'a', [60, 30]);
    await addInvoice(engine, 'b', [50]);
  };

  it("refuses a child's insert, update, move and delete, and names the parent", async () => {
    await open();
    const error = await failure(engine.insert('line', { invoice: 'a', price: '10.01' }));
    expect([error.object, error.fields]).to.eql([
      'line',
      [
        {
          field: '_record',
          code: 'rule_violation',
          rule: 'within_limit',
          message: 'The record is refused because record.total > record.credit_limit.',
          constraint: { object: 'invoice', id: 'a' },
        },
      ],
    ]);
    expect(await brokenRules(engine.update('line', 'a1', { quantity: 2 }))).to.eql(['within_limit']);
    expect(await brokenRules(engine.update('line', 'a0', { invoice: 'b' }))).to.eql(['within_limit']);
    await engine.update('invoice', 'b', { status: 'sent' });
    await engine.update('invoice', 'a', { credit_limit: 500 });
    expect(await brokenRules(engine.update('line', 'b0', { invoice: 'a' }))).to.eql(['has_lines']);
    expect(await brokenRules(engine.delete('line', 'b0'))).to.eql(['has_lines']);
    expect(await totals()).to.eql(['90.00', '50.00']);
  });

  it("refuses the parent's own write", async () => {
    await open();
    expect(await brokenRules(engine.update('invoice', 'a', { credit_limit: 89 }))).to.eql(['within_limit']);
    const error = await failure(engine.updateMany('invoice', { status: 'draft' }, { credit_limit: 60 }));
    expect(error.fields.map(({ recordId }) => recordId)).to.eql(['a']);
  });

  it('holds through every way of writing', async () => {
    await open();
    const knex = engine.guard();
    const over = { id: 'x', invoice: 'a', price: 11 };
    const writes = [
      () =>
        engine.insertMany('line', [
          { invoice: 'a', price: 6 },
          { invoice: 'a', price: 6 },
        ]),
      () => engine.updateMany('line', { invoice: 'a' }, { price: 51 }),
      () => engine.upsert('line', [over], { on: ['id'] }),
      () => engine.seed([{ object: 'line', externalId: 'id', records: [over] }]),
      () => knex('line').insert(over),
      () =>
        knex('line')
          .insert({ ...over, id: 'a1', price: 41 })
          .onConflict('id')
          .merge(),
      () => knex('line').where({ id: 'a1' }).increment('quantity', 1),
      () =>
        knex('line')
          .where({ id: 'b0' })
          .update({ invoice: knex.raw("lower('A')") }),
      () =>
        knex('line')
          .whereIn('id', knex('invoice').select(knex.raw("'a0'")))
          .update({ quantity: 3 }),
    ];
    for (const write of writes) expect(await brokenRules(write), String(write)).to.eql(['within_limit']);
    expect(await totals()).to.eql(['90.00', '50.00']);
  });

  it('judges a batch by its result', async () => {
    await open();
    const swap = [
      { id: 'a1', price: 70 },
      { id: 'a0', price: 20 },
      { id: 'a2', invoice: 'a', price: 10 },
    ];
    await engine.upsert('line', swap, { on: ['id'] });
    const many = range(2500).map((i) => ({ invoice: 'b', price: i < 2000 ? 1 : -4 }));
    await engine.insertMany('line', many);
    expect(await totals()).to.eql(['100.00', '50.00']);
    const error = await failure(
      engine.insertMany('line', [
        { invoice: 'a', price: 1 },
        { invoice: 'b', price: 1 },
      ]),
    );
    expect(error.fields.map(({ index, constraint }) => [index, constraint.id])).to.eql([[0, 'a']]);
  });

  it('lets an import keep the rows that fit, and undo keep those that a rule needs', async () => {
    await open();
    const rows = [20, 5, 6, 4].map((price) => ({ invoice: 'a', price }));
    await engine.insert('invoice', { id: 'c' });
    const report = await engine.imports.run('line', {
      rows: [...rows, { id: 'c0', invoice: 'c', price: 1 }],
    });
    expect(report.results.filter(({ ok }) => !ok).map(({ row }) => row)).to.eql([1, 3]);
    await engine.update('invoice', 'c', { status: 'sent' });
    const { deleted, kept } = await engine.imports.undo(report.jobId);
    expect([deleted, kept.map(({ id, reason }) => [id, reason])]).to.eql([2, [['c0', 'refused']]]);
    expect(await totals()).to.eql(['90.00', '50.00', '1.00']);
  });

  it('takes as many statements for an import of many rows that do not fit as for one of few', async () => {
    const { knex, verbsOf } = watched(db);
    engine = await db.engine([invoice(), line()], { knex });
    const load = async (id, count) => {
      await engine.insert('invoice', { id });
      const rows = [...range(count).map(() => 60), 40].map((price) => ({ invoice: id, price }));
      const verbs = await verbsOf(() => engine.imports.run('line', { rows }));
      expect(pick(await engine.get('invoice', id), 'total', 'line_count')).to.eql({
        total: '100.00',
        line_count: 2,
      });
      return verbs.length;
    };
    await load('first', 3);
    expect(await load('many', 60)).to.equal(await load('few', 3));
  });

  it("judges an import's updates and inserts by their result, or else in the file's order", async () => {
    engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [90]);
    const load = (...rows) => engine.imports.run('line', { rows, writeMode: 'upsert', matchFields: ['id'] });
    const refusedBy = ({ results }) => results.filter(({ ok }) => !ok).map(({ row }) => row);
    const added = (price) => ({ id: 'new', invoice: 'a', price });

    const swap = await load(added(80), { id: 'a0', price: 10 });
    expect([refusedBy(swap), (await engine.imports.undo(swap.jobId)).kept]).to.eql([[], []]);
    expect(refusedBy(await load({ id: 'a0', price: 100 }, added(10)))).to.eql([2]);
    expect(refusedBy(await load({ id: 'a0', price: 5 }, added(95), { invoice: 'a', price: 1 }))).to.eql([3]);
    expect((await engine.get('invoice', 'a')).total).to.equal('100.00');
  });

  it('judges seeds once the children of their records are there', async () => {
    engine = await db.engine([invoice(), line({ validations: [] })]);
    const parents = { object: 'invoice', externalId: 'id', records: [{ id: 'a', status: 'sent' }] };
    const children = { object: 'line', externalId: 'id', records: [{ id: 'a0', invoice: 'a', price: 5 }] };
    const error = await failure(engine.seed([parents]));
    expect([error.object, error.fields.map(({ rule, index }) => [rule, index])]).to.eql([
      'invoice',
      [['has_lines', 0]],
    ]);
    expect(await brokenRules(engine.seed([parents], { dryRun: true }))).to.eql(['has_lines']);
    expect((await engine.seed([children, parents])).created).to.equal(2);
  });

  it('does not stand in the way of a write that leaves the summary as it is', async () => {
    await open();
    await db.knex('invoice').where({ id: 'a' }).update({ credit_limit: '1' });
    await engine.update('line', 'a0', { note: 'x' });
    await engine.update('line', 'a0', { quantity: 2, price: 30 });
    expect(await brokenRules(engine.update('line', 'a0', { price: 29 }))).to.eql(['within_limit']);
    const { problems } = await engine.audit('invoice');
    expect(problems.map(({ recordId, rule }) => [recordId, rule])).to.eql([['a', 'within_limit']]);
  });

  it('shows the summary before the write as previous', async () => {
    await open({ validations: [script('only_grows', 'event == "update" && record.total < previous.total')] });
    await engine.update('line', 'a1', { price: 31 });
    expect(await brokenRules(engine.update('line', 'a1', { price: 30 }))).to.eql(['only_grows']);
    expect(await brokenRules(engine.guard()('line').where({ invoice: 'a' }).del())).to.eql(['only_grows']);
    expect((await engine.check('line', 'a1', { price: 30 })).ok).to.equal(false);
  });

  it('only warns if the rule does, or if the parent only reports', async () => {
    await open({
      enforce: 'report',
      validations: [script('large', 'record.total > 95', { severity: 'warning' })],
    });
    const warnings = [];
    await engine.insert(
      'line',
      { invoice: 'a', price: 20 },
      { onWarning: ({ rule }) => warnings.push(rule) },
    );
    expect([warnings, await totals()]).to.eql([
      ['large', 'within_limit'],
      ['110.00', '50.00'],
    ]);
  });

  it('agrees with check and nextStates, which write nothing', async () => {
    const machine = {
      type: 'state_machine',
      name: 'm',
      field: 'state',
      transitions: { on: ['off'], off: ['on', 'gone'] },
    };
    await open(
      { fields: { total: summary('line', 'sum', 'amount', { filter: { state: 'on' } }) } },
      {
        fields: { state: Field.select(['on', 'off', 'gone'], { defaultValue: 'on' }) },
        validations: [machine],
      },
    );
    await engine.insert('line', { id: 'spare', invoice: 'a', price: 11, state: 'off' });
    const moves = await engine.nextStates('line', 'spare', 'state');
    expect(moves.map(({ to, blockers }) => [to, blockers.map(({ rule }) => rule)])).to.eql([
      ['on', ['within_limit']],
      ['gone', []],
    ]);
    const over = { invoice: 'a', price: 11 };
    expect((await engine.check('line', null, over)).fields).to.eql(
      (await failure(engine.insert('line', over))).fields,
    );
    expect((await engine.check('line', 'a0', { price: 70 })).ok).to.equal(true);
    await engine.insert('invoice', { id: 'c' });
    expect((await engine.nextStates('invoice', 'c', 'status'))[0].blockers.map(({ rule }) => rule)).to.eql([
      'has_lines',
    ]);
    expect(await totals()).to.eql(['90.00', '50.00', '0.00']);
  });

  it("reaches a grandparent, through a summary of its children's summaries", async () => {
    const customer = {
      name: 'customer',
      fields: { owed: summary('invoice', 'sum', 'total', { filter: { status: { $ne: 'paid' } } }) },
      validations: [script('exposure', 'record.owed > 120')],
    };
    engine = await db.engine([customer, invoice({ fields: { customer: Field.lookup('customer') } }), line()]);
    await engine.insert('customer', { id: 'c' });
    await addInvoice(engine, 'a', [60], { customer: 'c' });
    await addInvoice(engine, 'b', [50], { customer: 'c' });
    await addInvoice(engine, 'loose', [11]);
    expect(await brokenRules(engine.update('line', 'b0', { price: 61 }))).to.eql(['exposure']);
    expect((await engine.check('line', 'b0', { price: 61 })).fields.map(({ rule }) => rule)).to.eql([
      'exposure',
    ]);
    expect(await brokenRules(engine.update('invoice', 'loose', { customer: 'c' }))).to.eql(['exposure']);
    await engine.delete('invoice', 'a');
    await engine.update('invoice', 'loose', { customer: 'c' });
    expect((await engine.get('customer', 'c')).owed).to.equal('61.00');
  });

  it('holds in a tree, whose records count their own kind', async () => {
    engine = await db.engine([
      {
        name: 'node',
        fields: { above: Field.lookup('node'), below: summary('node', 'count') },
        validations: [script('binary', 'record.below > 2')],
      },
    ]);
    const tree = await engine.insertMany('node', [
      { id: 'l', above: 'top' },
      { id: 'top' },
      { id: 'r', above: 'top' },
    ]);
    expect(tree.map(({ below }) => below)).to.eql([0, 2, 0]);
    expect(await brokenRules(engine.update('node', 'top', { above: 'top' }))).to.eql(['binary']);
    expect((await engine.update('node', 'l', { above: 'l' })).below).to.equal(1);
  });
});

onEachDatabase(
  'a summary over keys that ignore case',
  (db) => {
    it("counts a child that outside SQL has given another spelling of its parent's key", async () => {
      const key = db.dialect === 'sqlite' ? 'text collate nocase' : 'varchar(40)';
      await db.knex.raw(`create table invoice (id ${key} primary key)`);
      await db.knex.raw(`create table line (id varchar(40) primary key, invoice ${key})`);
      const engine = await db.engine([invoice(), line()]);
      await addInvoice(engine, 'abc', [1, 2]);
      await addInvoice(engine, 'other', [4]);
      await db.knex('line').where({ id: 'abc0' }).update({ invoice: 'ABC' });

      expect((await engine.list('invoice')).map(({ total }) => total)).to.eql(['3.00', '4.00']);
      expect(await brokenRules(engine.update('line', 'abc0', { price: 99 }))).to.eql(['within_limit']);
    });
  },
  ({ dialect }) => dialect !== 'postgres',
);
