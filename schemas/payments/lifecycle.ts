import { defineLifecycle } from 'writegate';
import { closeCheckout, openCheckout, refundPayment } from './effects.js';
import { checkoutKey, Order } from './order.js';

const UNPAID = ['opening', 'awaiting_payment', 'declined', 'checkout_failed'] as const;

export const orders = defineLifecycle({
  name: 'orders',
  object: Order,
  initial: 'new',
  states: [
    { name: 'new', title: 'New' },
    { name: 'opening', title: 'Opening checkout' },
    { name: 'awaiting_payment', title: 'Awaiting payment' },
    { name: 'declined', title: 'Declined' },
    { name: 'checkout_failed', title: 'Checkout failed' },
    { name: 'paid', title: 'Paid' },
    { name: 'shipped', title: 'Shipped', final: true },
    { name: 'cancelled', title: 'Cancelled' },
    { name: 'expired', title: 'Expired' },
    { name: 'refunding', title: 'Refunding' },
    { name: 'needs_attention', title: 'Needs attention' },
    { name: 'refunded', title: 'Refunded', final: true },
  ],
  parameters: { paymentWaitMinutes: 30 },
  create: {
    validate: ({ record }) => [
      record.amount <= 0 && { field: 'amount', message: 'The amount must be above zero.' },
      record.customer.endsWith('.invalid') && {
        field: 'customer',
        message: 'No mail can reach this customer.',
      },
    ],
  },
  transitions: {
    pay: {
      title: 'Pay',
      from: ['new', 'declined', 'checkout_failed'],
      to: 'opening',
      set: ({ record }) => ({ round: (record.round ?? 0) + 1, checkout_id: null, reason: null }),
    },
    checkoutOpened: { from: 'opening', to: 'awaiting_payment', accept: ['checkout_id'] },
    checkoutFailed: {
      from: 'opening',
      to: 'checkout_failed',
      set: ({ input }) => ({ reason: String(input.error) }),
    },
    // The webhook may come before the checkout's own result is stored, or after the order was given up.
    paymentSucceeded: { from: UNPAID, to: 'paid', manual: false, accept: ['payment_id'] },
    paidTooLate: { from: ['cancelled', 'expired'], to: 'refunding', manual: false, accept: ['payment_id'] },
    paymentDeclined: {
      from: ['opening', 'awaiting_payment'],
      to: 'declined',
      manual: false,
      guard: ({ record, input }) => input.checkoutKey === checkoutKey(record) || 'That was an earlier round.',
    },
    ship: {
      title: 'Ship',
      from: 'paid',
      to: 'shipped',
      guard: ({ record }) => Boolean(record.address) || 'The order has no address.',
    },
    cancel: { title: 'Cancel', from: ['new', ...UNPAID], to: 'cancelled' },
    expire: {
      from: 'awaiting_payment',
      to: 'expired',
      set: ({ parameters }) => ({ reason: `Not paid within ${parameters.paymentWaitMinutes} minutes.` }),
    },
    refund: { title: 'Refund', from: 'paid', to: 'refunding' },
    refundSucceeded: { from: 'refunding', to: 'refunded', accept: ['refund_id'] },
    refundFailed: {
      from: 'refunding',
      to: 'needs_attention',
      set: ({ input }) => ({ reason: String(input.error) }),
    },
    retryRefund: {
      title: 'Retry refund',
      from: 'needs_attention',
      to: 'refunding',
      set: () => ({ reason: null }),
    },
  },
  onEnter: {
    opening: [openCheckout],
    checkout_failed: [closeCheckout],
    cancelled: [closeCheckout],
    expired: [closeCheckout],
    refunding: [refundPayment],
  },
  triggers: {
    expiry: {
      transition: 'expire',
      when: ['awaiting_payment'],
      after: (parameters) => parameters.paymentWaitMinutes * 60_000,
    },
  },
});
