import { defineEffect } from 'writegate';
import { checkoutKey, type OrderRecord } from './order.js';
import type { SandboxProvider } from './sandbox-provider.js';

declare module 'writegate' {
  interface Services {
    readonly payments?: SandboxProvider;
  }
}

const retry = { attempts: 3, backoffMs: 300 };

export const openCheckout = defineEffect<OrderRecord>({
  name: 'openCheckout',
  retry,
  run: ({ record, services, idempotencyKey }) => ({
    checkout_id: services.payments!.openCheckout(checkoutKey(record), record.id, idempotencyKey).id,
  }),
  onSuccess: 'checkoutOpened',
  onFailure: 'checkoutFailed',
});

export const closeCheckout = defineEffect<OrderRecord>({
  name: 'closeCheckout',
  retry,
  run: ({ record, services }) => services.payments!.closeCheckout(checkoutKey(record), record.id),
});

export const refundPayment = defineEffect<OrderRecord>({
  name: 'refundPayment',
  retry,
  // Retrying by hand makes a new run, so the key is the payment's own. That is why it never pays twice.
  run: ({ record, services, idempotencyKey }) => ({
    refund_id: services.payments!.refund(`refund/${record.payment_id}`, record.payment_id!, idempotencyKey)
      .id,
  }),
  onSuccess: 'refundSucceeded',
  onFailure: 'refundFailed',
});
