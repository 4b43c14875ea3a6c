import { expect } from 'chai';
import { SandboxProvider } from '../../schemas/payments/sandbox-provider.js';
import { handleWebhook } from '../../schemas/payments/webhook.js';
import config from '../../schemas/writegate.config.js';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock, range, refusal } from '../support/outcomes.js';

const VALUES = { name: 'Kettle', customer: 'a@example.com', amount: 20, address: 'Here' };

onEachDatabase('The order example', (db) => {
  let engine, payments, clock, id;
  const fire = (transition, more) =>
    engine.lifecycles.fire('orders', id, transition, { actor: { id: 'u1' }, ...more });
  /** Runs all that is due, retries included, and gives the order's state. */
  async function settle() {
    for (const ms of range(3).map(() => 1000)) {
      await engine.worker().drain();
      clock.advance(ms);
    }
    return (await engine.get('order', id)).status;
  }
  const pay = () => fire('pay').then(settle);

  beforeEach(async () => {
    [payments, clock] = [new SandboxProvider(), fakeClock()];
    const { objects, lifecycles, workflows, instructions } = config;
    engine = await db.engine(objects, {
      lifecycles,
      workflows,
      instructions,
      clock,
      services: { payments },
      triggers: true,
    });
    payments.send = (body, signature) =>
      handleWebhook(
        engine,
        payments,
        new Request('http://localhost/', {
          method: 'POST',
          body,
          headers: { 'sandbox-signature': signature },
        }),
      );
    ({ id } = (await engine.lifecycles.create('orders', VALUES)).record);
  });

  it('validates a new order', async () => {
    expect(await refusal(engine.lifecycles.create('orders', { ...VALUES, name: ' ', customer: 'x' }))).to.eql(
      ['customer:invalid_email', 'name:required'],
    );
    expect(await refusal(engine.lifecycles.create('orders', { ...VALUES, amount: 0 }))).to.eql([
      'amount:rule_violation',
    ]);
  });

  it('pays and ships, and has a large order reviewed', async () => {
    await engine.update('order', id, { amount: 5000 });
    expect(await pay()).to.equal('awaiting_payment');
    await payments.complete(id, 'paid');
    await fire('ship');
    expect([await settle(), (await engine.list('ticket')).map(({ title }) => title)]).to.eql([
      'shipped',
      [`Review order ${id}`],
    ]);
  });

  it('opens a checkout on the third attempt, under one idempotency key', async () => {
    payments.failures.checkout = 2;
    expect(await pay()).to.equal('awaiting_payment');
    expect([
      payments.calls.length,
      new Set(payments.calls.map(({ idempotencyKey }) => idempotencyKey)).size,
      payments.checkouts.size,
    ]).to.eql([3, 1, 1]);
  });

  it('opens a new round, with a new business key, after a decline or when the retries run out', async () => {
    payments.failures.checkout = 3;
    expect([await pay(), await pay()]).to.eql(['checkout_failed', 'awaiting_payment']);
    await payments.complete(id, 'declined');
    expect([await settle(), await pay()]).to.eql(['declined', 'awaiting_payment']);
    expect([...payments.checkouts].map(([key, { status }]) => `${key.slice(-1)} ${status}`)).to.eql([
      '1 closed',
      '2 declined',
      '3 open',
    ]);
  });

  it('expires, stores why, and closes the checkout', async () => {
    await pay();
    clock.advance(30 * 60_000);
    expect([
      await settle(),
      (await engine.get('order', id)).reason,
      payments.checkouts.get(`${id}/1`).status,
    ]).to.eql(['expired', 'Not paid within 30 minutes.', 'closed']);
  });

  it('refunds a payment whose webhook comes after a cancel, and replays it when it is resent', async () => {
    await pay();
    payments.holding = true;
    await payments.complete(id, 'paid');
    await fire('cancel');
    expect(await (await payments.deliver(id))[0].json()).to.eql({ replayed: false });
    expect(await settle()).to.equal('refunded');
    expect([
      await (await payments.deliver(id, true))[0].json(),
      await settle(),
      payments.refunds.size,
    ]).to.eql([{ replayed: true }, 'refunded', 1]);
  });

  it('needs attention after three refund failures, and a retry completes without paying twice', async () => {
    await pay();
    await payments.complete(id, 'paid');
    payments.failures.refund = 3;
    expect([
      await fire('refund').then(settle),
      await fire('retryRefund').then(settle),
      payments.refunds.size,
    ]).to.eql(['needs_attention', 'refunded', 1]);
  });

  it("takes a webhook that comes before the checkout's result is stored", async () => {
    payments.failures.checkout = 1;
    await fire('pay');
    await engine.worker().drain();
    await payments.complete(id, 'paid');
    expect(await settle()).to.equal('paid');
    expect((await engine.runs.list({ name: 'openCheckout' }))[0].continuation.state).to.equal('superseded');
  });

  it('refuses a forged webhook, a user who says that they paid, and a stale version', async () => {
    await pay();
    const body = JSON.stringify({ id: 'e', type: 'payment.succeeded', orderId: id, paymentId: 'p' });
    expect(
      await Promise.all(
        ['', '00'.repeat(32)].map(async (signature) => (await payments.send(body, signature)).status),
      ),
    ).to.eql([401, 401]);
    expect([
      await codeOf(fire('paymentSucceeded')),
      await codeOf(fire('cancel', { expect: { version: 2 } })),
      await settle(),
    ]).to.eql(['NOT_MANUAL', 'CONFLICT', 'awaiting_payment']);
  });
});
