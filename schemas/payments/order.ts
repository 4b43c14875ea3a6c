import { Field, ObjectSchema, type RecordOf } from 'writegate';

export const Order = ObjectSchema.create({
  name: 'order',
  table: 'orders',
  label: 'Order',
  pluralLabel: 'Orders',
  fields: {
    name: Field.text({ label: 'Item', required: true, maxLength: 120 }),
    customer: Field.email({ label: 'Customer', required: true }),
    amount: Field.currency({
      label: 'Amount',
      required: true,
      scale: 2,
      readonlyWhen: 'record.status != "new"',
    }),
    address: Field.text({ label: 'Address' }),
    status: Field.select({
      label: 'Status',
      required: true,
      options: [
        ...([
          'new',
          'opening',
          'awaiting_payment',
          'declined',
          'checkout_failed',
          'paid',
          'shipped',
        ] as const),
        ...(['cancelled', 'expired', 'refunding', 'needs_attention', 'refunded'] as const),
      ],
    }),
    round: Field.number({ label: 'Payment round', readonly: true, defaultValue: 0 }),
    checkout_id: Field.text({ label: 'Checkout', readonly: true }),
    payment_id: Field.text({ label: 'Payment', readonly: true }),
    refund_id: Field.text({ label: 'Refund', readonly: true }),
    reason: Field.text({ label: 'Reason', readonly: true }),
  },
});

export type OrderRecord = RecordOf<typeof Order>;

/** The business key of a checkout. A run's idempotency key would differ if the same round were ever run twice. */
export const checkoutKey = ({ id, round }: OrderRecord): string => `${id}/${round}`;
