import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';

export interface PaymentEvent {
  readonly id: string;
  readonly type: 'payment.succeeded' | 'payment.declined';
  readonly orderId: string;
  readonly checkoutKey: string;
  readonly paymentId?: string;
}

interface Checkout {
  readonly id: string;
  readonly key: string;
  readonly orderId: string;
  status: 'open' | 'paid' | 'declined' | 'closed';
}

type Call = 'checkout' | 'refund';

const newId = (prefix: string): string => `${prefix}_${randomBytes(6).toString('hex')}`;

/**
 * A sandbox, not a real payment provider: it moves no money, and forgets everything when the process ends.
 * It does what real ones do to their users: it fails, and it sends webhooks late or twice.
 */
export class SandboxProvider {
  readonly checkouts = new Map<string, Checkout>();
  readonly refunds = new Map<string, { id: string; paymentId: string }>();
  readonly calls: { call: Call; key: string; idempotencyKey: string }[] = [];
  readonly events: { event: PaymentEvent; delivered: boolean }[] = [];
  /** How many of the next calls of each sort will fail. */
  readonly failures: Record<Call, number> = { checkout: 0, refund: 0 };
  /** While this is set, webhooks wait for `deliver`. */
  holding = false;
  /** Sends a webhook. */
  send: (body: string, signature: string) => Promise<Response> = () =>
    Promise.reject(new Error('No webhook is set up.'));
  private readonly secret = randomBytes(32);

  /** One key has one checkout, and one order has one that can be paid. */
  openCheckout(key: string, orderId: string, idempotencyKey: string): { id: string } {
    if (!this.checkouts.has(key)) {
      const earlier = [...this.checkouts.values()].filter((checkout) => checkout.orderId === orderId);
      for (const checkout of earlier) this.closeCheckout(checkout.key, orderId);
      const status = earlier.some((checkout) => checkout.status === 'paid') ? 'closed' : 'open';
      this.checkouts.set(key, { id: newId('chk'), key, orderId, status });
    }
    return this.answer('checkout', key, idempotencyKey, this.checkouts.get(key)!);
  }

  /** Closing a checkout that has not been opened yet keeps it from ever being paid. */
  closeCheckout(key: string, orderId: string): void {
    const checkout = this.checkouts.get(key) ?? { id: newId('chk'), key, orderId, status: 'open' };
    if (checkout.status === 'open') this.checkouts.set(key, { ...checkout, status: 'closed' });
  }

  refund(key: string, paymentId: string, idempotencyKey: string): { id: string } {
    if (!this.refunds.has(key)) this.refunds.set(key, { id: newId('ref'), paymentId });
    return this.answer('refund', key, idempotencyKey, this.refunds.get(key)!);
  }

  /** What the customer does on the provider's page. */
  async complete(orderId: string, outcome: 'paid' | 'declined'): Promise<void> {
    const checkout = [...this.checkouts.values()].find(
      (each) => each.orderId === orderId && each.status === 'open',
    );
    if (!checkout) throw new Error('This order has no open checkout.');
    checkout.status = outcome;
    const detail =
      outcome === 'paid'
        ? ({ type: 'payment.succeeded', paymentId: newId('pay') } as const)
        : ({ type: 'payment.declined' } as const);
    this.events.push({
      event: { id: newId('evt'), orderId, checkoutKey: checkout.key, ...detail },
      delivered: false,
    });
    if (!this.holding) await this.deliver(orderId);
  }

  /** Sends an order's webhooks that have not been taken or, to resend, all of them. Gives the answers. */
  async deliver(orderId: string, resend = false): Promise<Response[]> {
    const answers: Response[] = [];
    for (const entry of this.events.filter(
      ({ event, delivered }) => event.orderId === orderId && (resend || !delivered),
    )) {
      const body = JSON.stringify(entry.event);
      answers.push(await this.send(body, this.sign(body).toString('hex')));
      entry.delivered ||= answers.at(-1)!.ok;
    }
    return answers;
  }

  isSigned(body: string, signature: string): boolean {
    const [given, expected] = [Buffer.from(signature, 'hex'), this.sign(body)];
    return given.length === expected.length && timingSafeEqual(given, expected);
  }

  private sign(body: string): Buffer {
    return createHmac('sha256', this.secret).update(body).digest();
  }

  /** A failure is the worst sort: the work is done, and the answer is lost. */
  private answer(call: Call, key: string, idempotencyKey: string, { id }: { id: string }): { id: string } {
    this.calls.push({ call, key, idempotencyKey });
    if (this.failures[call] === 0) return { id };
    this.failures[call]--;
    throw new Error(`The sandbox lost its answer to the ${call}.`);
  }
}
