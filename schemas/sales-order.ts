import { Field, ObjectSchema } from 'writegate';

/** Three state fields, each with its own machine and its own history. */
export const SalesOrder = ObjectSchema.create({
  name: 'sales_order',
  label: 'Sales order',
  pluralLabel: 'Sales orders',
  idType: 'increments',
  fields: {
    name: Field.text({ label: 'Reference', required: true, unique: true }),
    total: Field.currency({ label: 'Total', required: true, exact: true, scale: 2, min: 0 }),
    status: Field.select({
      label: 'Status',
      required: true,
      defaultValue: 'open',
      options: ['open', 'complete', 'cancelled'],
    }),
    billing: Field.select({
      label: 'Billing',
      required: true,
      defaultValue: 'unbilled',
      options: ['unbilled', 'invoiced', 'settled'],
    }),
    delivery: Field.select({
      label: 'Delivery',
      required: true,
      defaultValue: 'waiting',
      options: ['waiting', 'packed', 'delivered'],
    }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'order_flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['complete', 'cancelled'], complete: [], cancelled: [] },
    },
    {
      type: 'state_machine',
      name: 'billing_flow',
      field: 'billing',
      initialStates: ['unbilled'],
      transitions: { unbilled: ['invoiced'], invoiced: ['settled', 'unbilled'], settled: [] },
    },
    {
      type: 'state_machine',
      name: 'delivery_flow',
      field: 'delivery',
      initialStates: ['waiting'],
      transitions: { waiting: ['packed'], packed: ['delivered', 'waiting'], delivered: [] },
    },
  ],
});
