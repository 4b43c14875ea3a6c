import { once } from 'node:events';
import { expect } from 'chai';
import express from 'express';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { allowUsers, createHandler, toNodeListener } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';

const Bill = ObjectSchema.create({
  name: 'bill',
  fields: {
    amount: Field.number({ exact: true }),
    cents: Field.currency({ exact: true, scale: 2 }),
    price: Field.currency(),
    weight: Field.number(),
    owner: Field.user(),
  },
});
const payments = defineLifecycle({
  name: 'payments',
  object: { name: 'payment', fields: { status: Field.text() } },
  initial: 'due',
  states: ['due', 'paid'],
  transitions: { pay: { from: 'due', to: 'paid', input: { sum: Field.number({ exact: true }) } } },
});
const keepAs = (convert) =>
  express.json({ verify: (request, _, bytes) => Object.assign(request, { rawBody: convert(bytes) }) });

onEachDatabase('The HTTP listener behind a body parser', (db) => {
  let server;
  afterEach(() => {
    server.closeAllConnections();
    server.close();
  });

  async function setUp(parser) {
    const engine = await db.engine([Bill], { lifecycles: [payments] });
    const handler = createHandler(engine, { authenticate: () => ({ id: 'u' }), authorize: allowUsers });
    server = express().use(parser).use(toNodeListener(handler)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return async (body, path = '', method = 'POST', base = '/data/bill') => {
      const url = `http://127.0.0.1:${server.address().port}/api/v1${base}${path}`;
      return (await fetch(url, { method, headers: { 'content-type': 'application/json' }, body })).json();
    };
  }

  for (const [name, parser] of Object.entries({
    'rawBody as bytes': keepAs((bytes) => bytes),
    'rawBody as text': keepAs(String),
    'the body as bytes': express.raw({ type: '*/*' }),
    'the body as text': express.text({ type: '*/*' }),
  })) {
    it(`keeps every digit if the parser leaves ${name}`, async () => {
      const send = await setUp(parser);
      expect((await send('{"amount":12345678901234567.89}')).record.amount).to.equal('12345678901234567.89');
    });
  }

  it('refuses a number that may have lost digits, and stores nothing', async () => {
    const send = await setUp(express.json());
    const { id } = await send('{}');
    expect(await send('{"amount":12345678901234567.89}')).to.eql({
      code: 'INVALID_INPUT',
      error:
        'amount may have lost digits: a body parser read it as 12345678901234568 before Writegate could. ' +
        'Send it as a string, or mount Writegate before the body parser.',
    });
    for (const request of [
      ['{"amount":1.000000000000000001}'],
      ['{"amount":0.12345678901234567891}', `/${id}`, 'PATCH'],
      ['{"cents":99999999999999.99}'],
      ['{"price":0.12345678901234567891}'],
      ['{"price":99999999999999.99}'],
      ['{"owner":9007199254740993}'],
      ['{"weight":1e999}'],
      ['{"rows":[{"Sum":0.12345678901234567891}],"mapping":{"Sum":"amount"}}', '/import'],
    ]) {
      expect((await send(...request)).error, request[0]).to.include('may have lost digits');
    }
    expect((await send(undefined, '', 'GET')).records.map(({ amount }) => amount)).to.eql([null]);
  });

  it("refuses such a number in a transition's input", async () => {
    const send = await setUp(express.json());
    const post = (body, path) => send(body, path, 'POST', '/lifecycle/payments');
    const { id } = (await post('{}')).data;
    const pay = (sum) => post(`{"transition":"pay","input":{"sum":${sum}}}`, `/${id}/fire`);
    expect((await pay('1.000000000000000001')).error).to.include('sum may have lost digits');
    expect((await pay('19.99')).data.state).to.equal('paid');
  });

  it('takes strings, and numbers that arrive whole', async () => {
    const send = await setUp(express.json());
    const compact = await send('{"amount":19.99,"price":0.30000000000000004,"weight":1e300}');
    expect(compact.record).to.include({ amount: '19.99', price: 0.1 + 0.2, weight: 1e300 });
    const values = { amount: '12345678901234567.89', cents: 19.99, price: 4.2, weight: 1 / 3 };
    expect((await send(JSON.stringify(values, null, 4))).record).to.include({ ...values, cents: '19.99' });
  });
});
