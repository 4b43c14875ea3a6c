import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { chromium, launch, runInPage } from '../support/browser.js';
import { tempPath } from '../support/databases.js';
import { gate, until } from '../support/outcomes.js';
import { CLI, folder, ROOT, serving } from '../support/processes.js';

(chromium ? describe : describe.skip)('In a browser, under npm start', () => {
  let server, browser, context, faults;
  const api = async (method, path, body) =>
    (
      await fetch(`${server.url}/api/v1${path}`, {
        method,
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
      })
    ).json();
  const create = async (object, values) => (await api('POST', `/data/${object}`, values)).id;
  const newOrder = (values) =>
    create('order', { name: 'Kettle', customer: 'a@example.com', amount: 20, address: 'Here', ...values });
  async function open(hash) {
    const page = await context.newPage();
    page.on('pageerror', (error) => faults.push(error.message));
    await page.goto(`${server.url}/#${hash}`);
    return page;
  }
  const button = (on, name) => on.getByRole('button', { name, exact: true });
  const inState = (page, title) => page.getByRole('status').getByText(title, { exact: true }).waitFor();
  async function pay(page) {
    await button(page, 'Pay').click();
    await inState(page, 'Awaiting payment');
    await button(page.frameLocator('iframe'), 'Customer pays').click();
    await inState(page, 'Paid');
  }

  before(async () => {
    [server, browser] = await Promise.all([
      serving([join(ROOT, 'scripts/start.js')], { env: { WRITEGATE_DB: tempPath('.sqlite') } }),
      launch(),
    ]);
  });
  after(() => Promise.all([browser?.close(), server?.stop()]));
  beforeEach(async () => {
    [context, faults] = [await browser.newContext(), []];
    context.setDefaultTimeout(20_000);
  });
  afterEach(async () => {
    await context.close();
    expect(faults).to.eql([]);
  });

  it('an accepted and a refused write were shown', () => {
    expect(server.output()).to.match(/"submitted" is accepted[^]*"ordered" is refused: status cannot move/);
  });

  it('an order is created, paid and shipped, and its review shows among the workflows', async () => {
    const page = await open('/data/order');
    await page.getByRole('link', { name: 'New', exact: true }).click();
    for (const [label, text] of Object.entries({
      Item: 'Roaster',
      Customer: 'nobody',
      Amount: '5000',
      Address: 'Here',
    }))
      await page.getByLabel(label).fill(text);
    await page.keyboard.press('Enter');
    await page.locator('[aria-invalid=true] + .problem').getByText('must be an email address').waitFor();
    await page.getByLabel('Customer').fill('a@example.com');
    await page.keyboard.press('Enter');
    await pay(page);
    await button(page, 'Ship').press('Enter');
    await inState(page, 'Shipped');
    expect([
      await page.locator('[data-current=true]').getAttribute('data-state'),
      await page.locator('[data-taken=true]').count(),
    ]).to.eql(['shipped', 4]);

    await page.getByRole('link', { name: 'Workflows' }).click();
    await page.getByText('is-large → ticket').waitFor();
    await page.getByRole('switch', { checked: true }).click();
    await page.getByRole('switch', { checked: false }).waitFor();
  });

  it('a blocked move is greyed out with its reason, until an edit frees it', async () => {
    const id = await create('purchase_request', { name: 'Server', amount: 9000 });
    const page = await open(`/data/purchase_request/${id}`);
    await button(page, 'submitted').click();
    await page.getByText('A request over 5,000 needs a budget code').waitFor();
    expect(await button(page, 'approved').isDisabled()).to.equal(true);
    await page.getByLabel('Budget code').fill('B-1');
    await button(page, 'approved').click();
    await inState(page, 'approved');
  });

  it('an invoice shows its total, which cannot be edited, and refuses a line that is over its limit', async () => {
    const id = await create('invoice', { name: 'INV-7', customer: 'Acme', credit_limit: 100 });
    const line = await create('invoice_line', {
      invoice: id,
      description: 'Tea',
      quantity: 3,
      price: '4.10',
    });
    const page = await open(`/data/invoice_line/${line}`);
    const amount = page.getByLabel('Amount');
    expect([await amount.inputValue(), await amount.isEditable()]).to.eql(['12.30', false]);
    await page.getByLabel('Quantity').fill('30');
    await button(page, 'Save').click();
    await page.getByRole('alert').getByText('more than its credit limit').waitFor();
    await page.getByLabel('Quantity').fill('4');
    await button(page, 'Save').click();
    await until(async () => (await amount.inputValue()) === '16.40');

    await page.getByRole('link', { name: 'Invoices', exact: true }).click();
    await page.getByRole('row', { name: 'INV-7' }).getByText('16.40').waitFor();
    await page.getByRole('link', { name: 'New', exact: true }).click();
    await page.getByLabel('Number').waitFor();
    expect(await page.getByLabel('Total').count()).to.equal(0);
  });

  it('the hooks send a reason, and leave formulas and summaries out of a save', async () => {
    const id = await create('invoice', { name: 'INV-8', customer: 'Acme' });
    const orderId = await newOrder();
    const page = await open('/');
    await runInPage(
      page,
      `import { createRoot } from 'react-dom/client';
       import { createLifecycleHook, useRecord } from 'writegate/react';
       const useOrder = createLifecycleHook('orders');
       function Probe() {
         window.invoice = useRecord('invoice', ${id});
         window.order = useOrder(${JSON.stringify(orderId)});
         return null;
       }
       createRoot(document.createElement('div')).render(<Probe />);`,
    );
    await until(() => page.evaluate('Boolean(window.invoice?.record && window.order.view)'));
    const [sent] = await Promise.all([
      page.waitForRequest((request) => request.method() === 'PATCH'),
      page.evaluate(`invoice.save({ total: '5', credit_limit: 7 }, { reason: 'Größer & 大 +1' })`),
    ]);
    await page.evaluate(`order.fire('pay', {}, { reason: 'By phone' })`);
    const reasons = async (path) =>
      (await api('GET', `/data/${path}/history`)).history.flatMap(({ reason }) => reason ?? []);
    expect([sent.postDataJSON(), await reasons(`invoice/${id}`), await reasons(`order/${orderId}`)]).to.eql([
      { credit_limit: 7 },
      ['Größer & 大 +1'],
      ['By phone'],
    ]);
  });

  it('the second of two tabs is told of the conflict, and can refresh', async () => {
    const id = await newOrder();
    const [first, second] = [await open(`/data/order/${id}`), await open(`/data/order/${id}`)];
    await inState(second, 'New');
    const polls = gate();
    await second.route(`**/lifecycle/orders/${id}`, (route) => polls.then(() => route.continue()));
    await button(first, 'Cancel').click();
    await inState(first, 'Cancelled');
    await button(second, 'Pay').click();
    await second.getByRole('alert').getByText('Someone else changed this record').waitFor();
    polls.open();
    await button(second, 'Refresh').click();
    await inState(second, 'Cancelled');
    expect(await second.getByRole('alert').count()).to.equal(0);
  });

  it("a move follows the user's own save, but not an edit that the form has yet to show", async () => {
    const id = await newOrder();
    const page = await open(`/data/order/${id}`);
    await inState(page, 'New');
    const cardPolls = gate();
    await page.route(`**/lifecycle/orders/${id}`, (route) => cardPolls.then(() => route.continue()));
    await page.getByLabel('Item').fill('Grinder');
    await page.keyboard.press('Enter');
    await page.getByRole('heading', { name: 'Grinder' }).waitFor();
    await button(page, 'Cancel').click();
    await inState(page, 'Cancelled');
    cardPolls.open();

    const otherId = await newOrder();
    const other = await open(`/data/order/${otherId}`);
    await inState(other, 'New');
    const formPolls = gate();
    await other.route(`**/data/order/${otherId}`, (route) => formPolls.then(() => route.continue()));
    await api('PATCH', `/data/order/${otherId}`, { name: 'Roaster' });
    await other.waitForResponse(`**/lifecycle/orders/${otherId}`);
    await button(other, 'Pay').click();
    await other.getByRole('alert').getByText('Someone else changed this record').waitFor();
    formPolls.open();
  });

  it('an edit does not overwrite one that a poll has brought under it, until the user has been told', async () => {
    const id = await create('purchase_request', { name: 'Switch', amount: 9000 });
    const path = `/data/purchase_request/${id}`;
    const page = await open(path);
    await page.getByLabel('Budget code').fill('Mine');
    await api('PATCH', path, { name: 'Rack', budget_code: 'Theirs' });
    await page.getByRole('heading', { name: 'Rack' }).waitFor();
    await page.keyboard.press('Enter');
    await page.getByRole('alert').getByText('Someone else changed this record').waitFor();
    expect((await api('GET', path)).record.budget_code).to.equal('Theirs');
    await button(page, 'Refresh').click();
    const cardPolls = gate();
    await page.route(`**${path}/state/status`, (route) => cardPolls.then(() => route.continue()));
    await page.getByLabel('Budget code').press('Enter');
    await until(async () => (await api('GET', path)).record.budget_code === 'Mine');
    await page.locator('button.primary:disabled').waitFor();
    await button(page, 'submitted').click();
    await until(async () => (await api('GET', path)).record.status === 'submitted');
    cardPolls.open();
  });

  it('a refund that fails needs attention, and is retried', async () => {
    const page = await open(`/data/order/${await newOrder()}`);
    await pay(page);
    await button(page.frameLocator('iframe'), 'Fail the next 3 refund calls').click();
    await page.frameLocator('iframe').getByText('3 refund.').waitFor();
    await button(page, 'Refund').click();
    await inState(page, 'Needs attention');
    await page.getByText('3 attempts').waitFor();
    await button(page, 'Retry refund').click();
    await inState(page, 'Refunded');
  });

  it('markup in a record stays text, and no page is wider than a phone', async () => {
    const name = '<img src=x onerror="document.title=1"><b>bold</b>';
    const id = await newOrder({ name });
    for (const [hash, text] of [
      ['/data/order', name],
      [`/data/order/${id}`, 'Awaiting payment'],
      ['/', 'in all'],
    ]) {
      const page = await open(hash);
      await page.setViewportSize({ width: 360, height: 700 });
      await page.getByText(text).first().waitFor();
      expect(
        await page.evaluate('[document.images.length, document.title, document.documentElement.scrollWidth]'),
      ).to.eql([0, 'Writegate', 360]);
    }
  });

  it('the lifecycle hook keeps the newer view over a slow poll, and resends a fire under its requestId', async () => {
    const id = await newOrder();
    const page = await open('/');
    await runInPage(
      page,
      `import { createRoot } from 'react-dom/client';
       import { createLifecycleHook, useLegalNextStates } from 'writegate/react';
       const useOrder = createLifecycleHook('orders', { pollMs: 20, fetch: (url, init) => fetch(url.replace('elsewhere', 'api'), init), baseUrl: '/elsewhere/v1' });
       function Probe() {
         window.hook = useOrder(${JSON.stringify(id)});
         window.legal = useLegalNextStates('order', 'status', hook.view?.state).next;
         if (hook.view && window.seen.at(-1) !== hook.view.state) window.seen.push(hook.view.state);
       }
       window.seen = [];
       createRoot(document.createElement('div')).render(<Probe />);`,
    );
    await until(() => page.evaluate('window.legal?.join() === "opening,cancelled"'));
    const [polled, slow, bodies] = [gate(), gate(), []];
    await page.route(
      `**/orders/${id}`,
      async (route) => {
        const response = await route.fetch();
        polled.open();
        await slow;
        await route.fulfill({ response });
      },
      { times: 1 },
    );
    await page.route('**/fire', async (route) => {
      const response = await route.fetch();
      await (bodies.push(route.request().postDataJSON()) <= 3 ? route.abort() : route.fulfill({ response }));
    });
    await polled;
    expect([await page.evaluate('hook.fire("cancel")'), await page.evaluate('hook.fire("cancel")')]).to.eql([
      false,
      true,
    ]);
    expect(bodies).to.eql(
      [0, 1, 2, 3].map(() => ({ transition: 'cancel', requestId: bodies[0].requestId, expectVersion: 1 })),
    );
    slow.open();
    await page.waitForRequest(`**/orders/${id}`);
    expect(await page.evaluate('[seen, hook.view.version, hook.busy]')).to.eql([
      ['new', 'cancelled'],
      2,
      false,
    ]);
  });

  it('a transition asks for its input, and says what is wrong with it', async () => {
    const cwd = folder({
      'writegate.config.mjs': `import { defineLifecycle } from '${pathToFileURL(join(ROOT, 'dist/lib/index.js'))}';
        const claim = { name: 'claim', fields: { status: { type: 'text' }, days: { type: 'number' } } };
        const input = { why: { type: 'text', required: true }, days: { type: 'number' } };
        const hold = { from: 'open', to: 'held', title: 'Hold', description: 'Puts it aside.', input, accept: ['days'] };
        const claims = { name: 'claims', object: claim, initial: 'open', states: ['open', 'held'], transitions: { hold } };
        export default { objects: [claim], lifecycles: [defineLifecycle(claims)] };`,
    });
    const claims = await serving([CLI, 'serve', '--db', 'claims.sqlite'], { cwd });
    try {
      const page = await context.newPage();
      await page.goto(`${claims.url}/#/new/claim`);
      await button(page, 'Create').click();
      await button(page, 'Hold').click();
      const form = page.getByRole('region', { name: 'Hold' });
      await form.getByText('Puts it aside.').waitFor();
      await button(form, 'Confirm: Hold').click();
      await form.getByText('why is required.').waitFor();
      await form.getByLabel('why').fill('Ill');
      await form.getByLabel('days').fill('3');
      await button(form, 'Confirm: Hold').click();
      await inState(page, 'held');
      const { records } = await (await fetch(`${claims.url}/api/v1/data/claim`)).json();
      expect(records.map(({ status, days }) => [status, days])).to.eql([['held', 3]]);
    } finally {
      await claims.stop();
    }
  });

  it('a record whose states are integers is created at 0 and moved', async () => {
    const machine = { type: 'state_machine', name: 'flow', field: 'status', transitions: { 0: [1], 1: [] } };
    const card = { name: 'card', fields: { status: { type: 'number' } }, validations: [machine] };
    const cwd = folder({ 'card.json': JSON.stringify(card) });
    const cards = await serving([CLI, 'serve', '--schema', 'card.json', '--db', 'cards.sqlite'], { cwd });
    try {
      const page = await context.newPage();
      await page.goto(`${cards.url}/#/new/card`);
      await page.getByLabel('status').fill('0');
      await button(page, 'Create').click();
      await inState(page, '0');
      await runInPage(
        page,
        `import { createRoot } from 'react-dom/client';
         import { useLegalNextStates } from 'writegate/react';
         function Probe() {
           window.legal = ['card', ${JSON.stringify(card)}].map((object) => useLegalNextStates(object, 'status', 0).next);
         }
         createRoot(document.createElement('div')).render(<Probe />);`,
      );
      await until(() => page.evaluate('window.legal?.[0]'));
      expect(await page.evaluate('legal')).to.eql([[1], [1]]);
      await button(page, '1').click();
      await inState(page, '1');
      const nodes = await page
        .locator('[data-state]')
        .evaluateAll((all) => all.map(({ dataset }) => ({ ...dataset })));
      expect(nodes).to.eql([
        { state: '0', current: 'false' },
        { state: '1', current: 'true' },
      ]);
    } finally {
      await cards.stop();
    }
  });

  it('writegate/core runs in the page', async () => {
    const page = await context.newPage();
    await runInPage(
      page,
      `import { compile, Field, legalNextStates, ObjectSchema } from 'writegate/core';
       const A = ObjectSchema.create({ name: 'a', fields: { s: Field.select(['x', 'y']), j: Field.json() }, validations: [
         { type: 'state_machine', name: 'm', field: 's', transitions: { x: ['y'], y: [] } },
         { type: 'script', name: 'c', condition: 'record.s.matches("^x")' },
         { type: 'json_schema', name: 'j', field: 'j', schema: { type: 'array' } }] });
       try { compile(A).beforeUpdate({ s: 'y' }, { s: 'x', j: 1 }); }
       catch ({ fields }) { window.result = [legalNextStates(A, 's', 'x'), fields.map(({ code }) => code)]; }`,
    );
    expect(await page.evaluate('result')).to.eql([
      ['y'],
      ['invalid_transition', 'rule_violation', 'json_schema_violation'],
    ]);
  });
});
