import { expect } from 'chai';
import { defineLifecycle, Field } from 'writegate';
import { createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line, MONEY, script, summary } from '../support/invoicing.js';
import { fakeClock } from '../support/outcomes.js';

function connect(engine, authorize = () => true) {
  const handler = createHandler(engine, { authenticate: () => ({ id: 'ann' }), authorize, basePath: '/' });
  return async (method, path, sent) => {
    const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(sent) };
    const response = await handler(new Request(`http://localhost${path}`, init));
    return { status: response.status, body: await response.json() };
  };
}

const sending = defineLifecycle({
  name: 'sending',
  object: 'invoice',
  initial: 'draft',
  states: ['draft', 'sent'],
  transitions: { send: { from: 'draft', to: 'sent' } },
});

onEachDatabase('A delete over HTTP that takes other records along', (db) => {
  const remark = { name: 'remark', systemFields: false, fields: { line_id: Field.text() } };
  const countRows = async (...tables) =>
    Promise.all(tables.map(async (table) => (await db.knex(table)).length));

  it('asks about each, through lookups and foreign keys, and deletes nothing if one is refused', async () => {
    if (db.dialect === 'sqlite') await db.knex.raw('pragma foreign_keys = on');
    await db.knex.schema.createTable('line', (table) => {
      table.string('id', 40).primary();
    });
    await db.knex.schema.createTable('remark', (table) => {
      table.string('id', 40).primary();
      table.string('line_id', 40).references('line.id').onDelete('cascade');
    });
    const engine = await db.engine([invoice(), line(), remark]);
    await addInvoice(engine, 'a', [1, 2]);
    await engine.insert('remark', { id: 'r', line_id: 'a1' });

    const careful = connect(engine, ({ object }) => object.name !== 'remark');
    expect(await careful('DELETE', '/data/invoice/a')).to.eql({
      status: 403,
      body: {
        code: 'PERMISSION_DENIED',
        error: 'You may not delete all of the remark records that would go with this one.',
      },
    });
    expect(await countRows('invoice', 'line', 'remark')).to.eql([1, 2, 1]);

    const asked = [];
    const send = connect(engine, ({ action, operation, record }) => {
      asked.push(`${action} ${operation} ${record.id} ${record.total ?? record.amount}`);
      return true;
    });
    expect((await send('DELETE', '/data/invoice/a')).status).to.equal(200);
    expect(asked.sort()).to.eql([
      'write delete a 3.00',
      'write delete a0 1.00',
      'write delete a1 2.00',
      'write delete r undefined',
    ]);
    expect(await countRows('invoice', 'line', 'remark')).to.eql([0, 0, 0]);
  });

  it('asks with no transaction open, and again about what has changed or appeared since', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [1, 2]);
    const asked = [];
    const send = connect(engine, async ({ record }) => {
      asked.push(record.id);
      if (asked.length === 2) {
        await db.knex('line').where({ id: 'a1' }).update({ note: 'edited' });
        await db.knex('line').insert({ id: 'a2', invoice: 'a' });
      }
      return true;
    });
    expect((await send('DELETE', '/data/invoice/a')).status).to.equal(200);
    expect(asked.sort()).to.eql(['a', 'a', 'a0', 'a1', 'a1', 'a2']);
  });

  it('gives up, and deletes nothing, if they never stop changing', async () => {
    const engine = await db.engine([invoice(), line()]);
    await addInvoice(engine, 'a', [1]);
    const send = connect(engine, async ({ object, record }) => {
      if (object.name === 'line') await engine.update('line', 'a0', { note: `${record.note}!` });
      return true;
    });
    expect((await send('DELETE', '/data/invoice/a')).status).to.equal(409);
    expect(await countRows('invoice', 'line')).to.eql([1, 1]);
  });

  it('gives the warnings of its rules', async () => {
    const validations = [script('large', 'record.total > 5', { events: ['delete'], severity: 'warning' })];
    const engine = await db.engine([invoice({ validations }), line()]);
    await addInvoice(engine, 'a', [6]);
    const { status, body } = await connect(engine)('DELETE', '/data/invoice/a');
    expect([status, body.warnings.map(({ rule }) => rule)]).to.eql([200, ['large']]);
  });

  it('names a record that refuses to go only to one who may read it', async () => {
    const validations = [
      script('kept', 'record.note == "keep"', { events: ['delete'], message: 'A line is kept.' }),
    ];
    const engine = await db.engine([invoice(), line({ validations })]);
    await addInvoice(engine, 'a', [1]);
    await engine.update('line', 'a0', { note: 'keep' });
    const problem = { field: '_record', code: 'rule_violation', rule: 'kept', message: 'A line is kept.' };
    const blind = connect(engine, ({ action }) => action !== 'read');
    expect((await blind('DELETE', '/data/invoice/a')).body).to.eql({
      code: 'VALIDATION_FAILED',
      error: 'line: A line is kept.',
      object: 'line',
      fields: [problem],
    });
    expect((await connect(engine)('DELETE', '/data/invoice/a')).body.fields).to.eql([
      { ...problem, recordId: 'a0' },
    ]);
  });
});

onEachDatabase('Formulas and summaries over HTTP', (db) => {
  it('name the parent that refuses or warns only to one who may read it', async () => {
    const validations = [script('large', 'record.total > 50', { severity: 'warning' })];
    const engine = await db.engine([invoice({ validations }), line()]);
    await addInvoice(engine, 'a', [1]);
    const constraintsFor = async (send) => [
      (await send('POST', '/data/line', { invoice: 'a', price: 200 })).body.fields[0].constraint,
      (await send('PATCH', '/data/line/a0', { price: 200 })).body.fields[0].constraint,
      (await send('POST', '/data/line', { invoice: 'a', price: 1 })).body.warnings[0].constraint,
    ];
    await engine.update('line', 'a0', { price: 60 });
    expect(await constraintsFor(connect(engine))).to.eql(Array(3).fill({ object: 'invoice', id: 'a' }));
    const linesOnly = connect(engine, ({ object }) => object.name === 'line');
    expect(await constraintsFor(linesOnly)).to.eql(Array(3).fill(undefined));
  });

  for (const [method, path, body] of [
    ['PATCH', '/data/invoice/a', { credit_limit: 90 }],
    ['DELETE', '/data/invoice/a'],
    ['POST', '/lifecycle/sending/a/fire', { transition: 'send' }],
  ]) {
    it(`are held as authorize saw them in a ${method}, but for those that read the clock`, async () => {
      const time = fakeClock();
      const clock = () => {
        time.advance(1000);
        return time();
      };
      const fields = { seen: Field.formula({ expression: 'now()' }) };
      const objects = [
        invoice({ fields: { ...fields, last: summary('line', 'max', 'seen') } }),
        line({ fields }),
      ];
      const engine = await db.engine(objects, { clock, lifecycles: [sending] });
      await addInvoice(engine, 'a', [1]);
      const totals = [];
      const send = connect(engine, async ({ action, object, record }) => {
        if (object.name !== 'invoice' || !['write', 'fire'].includes(action)) return true;
        if (totals.push(record.total) === 1) await engine.update('line', 'a0', { price: 2 });
        return true;
      });
      expect([(await send(method, path, body)).status, totals]).to.eql([200, ['1.00', '2.00']]);
    });
  }

  it('come with a record that has undeclared columns, can be expected, and cannot filter a list', async () => {
    const engine = await db.engine([invoice({ additionalFields: true }), line()]);
    await addInvoice(engine, 'a', ['1.50']);
    const send = connect(engine);
    expect((await send('GET', '/data/invoice/a')).body).to.eql({
      object: 'invoice',
      id: 'a',
      record: { id: 'a', status: 'draft', credit_limit: '100.00', total: '1.50', line_count: 1 },
      computed: ['total', 'line_count'],
      etag: '"53d39ce23993954da5e58dd5c898bcc9"',
    });
    const statuses = [];
    for (const query of ['total=1.50', 'total=1.5', 'line_count=1', 'total=1.51', 'total=', 'total=x'])
      statuses.push((await send('PATCH', `/data/invoice/a?expect.${query}`, {})).status);
    expect(statuses).to.eql([200, 200, 200, 409, 409, 409]);
    expect(await send('GET', '/data/invoice?total=1.50')).to.eql({
      status: 400,
      body: {
        code: 'INVALID_INPUT',
        error: 'Records cannot be filtered by total: it is a summary, and is not stored.',
      },
    });
  });

  it('can be expected by a transition, whose request still replays', async () => {
    const engine = await db.engine([invoice(), line()], { lifecycles: [sending] });
    await addInvoice(engine, 'a', [1, 90]);
    const send = async (query) => {
      const sent = { transition: 'send', requestId: 'r' };
      const { status, body } = await connect(engine)('POST', `/lifecycle/sending/a/fire?${query}`, sent);
      return [status, body.error ?? body.data.replayed];
    };
    expect(await send('expect.total=1')).to.eql([
      409,
      'total has changed since the record was read. Read it again.',
    ]);
    expect(await send('expect.total=91&expect.status=draft')).to.eql([200, false]);
    expect(await send('expect.total=91&expect.status=draft')).to.eql([200, true]);
  });

  it('reach authorize as they are stored, and never as they are sent', async () => {
    const engine = await db.engine([invoice({ fields: { name: Field.text() } }), line()]);
    await addInvoice(engine, 'a', [5], { name: 'First' });
    const asked = [];
    const send = connect(engine, ({ action, object, record, changes }) => {
      if (object.name === 'invoice' && record) asked.push([action, record.total, changes?.total]);
      return true;
    });
    await send('POST', '/data/invoice', { total: 1 });
    await send('PATCH', '/data/invoice/a', { total: 1 });
    await send('POST', '/data/invoice/import', {
      rows: [{ id: 'a', total: 1 }],
      writeMode: 'update',
      matchFields: ['id'],
    });
    await send('POST', '/data/line/import', { rows: [{ invoice: 'First' }] });
    expect(asked.map((each) => each.join())).to.eql([
      'write,,',
      'read,0.00,',
      'write,5.00,',
      'read,5.00,',
      'import,5.00,',
      'write,5.00,',
      'read,5.00,',
    ]);
  });
});

onEachDatabase('A reason over HTTP', (db) => {
  it('is stored by every kind of write, whatever its script', async () => {
    const fields = {
      credit_limit: Field.currency({ ...MONEY, trackHistory: true }),
      reason: Field.text(),
      replaces: Field.lookup('invoice', { deleteBehavior: 'set_null', trackHistory: true }),
    };
    const engine = await db.engine([invoice({ fields }), line()], { lifecycles: [sending] });
    await engine.insert('invoice', { id: 'old', credit_limit: 1, reason: 'late' });
    const send = connect(engine);
    const because = (text) => `?reason=${encodeURIComponent(text)}`;
    const text = 'Größer, 大きい & 100% + 🙂\n';
    const rows = [{ id: 'a', credit_limit: 7 }];
    await send('POST', `/data/invoice${because('made')}`, { id: 'a', credit_limit: 5, replaces: 'old' });
    await send('PATCH', `/data/invoice/a${because(text)}`, { credit_limit: 6 });
    const job = await send('POST', `/data/invoice/import${because('imported')}`, {
      rows,
      writeMode: 'update',
      matchFields: ['id'],
    });
    await send('POST', `/data/import/jobs/${job.body.jobId}/undo${because('undone')}`);
    expect((await send('GET', '/data/invoice?reason=late')).body.records).to.have.length(1);
    await send('DELETE', `/data/invoice/old${because('deleted')}`);
    await engine.insert('line', { invoice: 'a', price: 1 });
    await send('POST', `/lifecycle/sending/a/fire${because('fired')}`, { transition: 'send' });

    const reasons = new Set((await engine.history('invoice', 'a')).map(({ reason }) => reason));
    expect([...reasons]).to.eql(['made', text, 'imported', 'undone', 'deleted', 'fired']);
    for (const query of [because('x'.repeat(2001)), '?reason=a&reason=b'])
      expect((await send('PATCH', `/data/invoice/a${query}`, {})).body.code).to.equal('INVALID_INPUT');
  });
});
