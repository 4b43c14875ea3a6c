// The config of the application that try-mcp.js drives.
import { writeSync } from 'node:fs';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';

// None of this may reach the client.
console.log('Loading the shop');
writeSync(1, 'A line as pino would write it\n');

const Ticket = ObjectSchema.create({
  name: 'ticket',
  fields: {
    tenant: Field.text(),
    title: Field.text({ required: true }),
    status: Field.select(['open', 'working', 'done'], { defaultValue: 'open' }),
    outcome: Field.select(['fixed', 'declined'], { requiredWhen: 'record.status == "done"' }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['working'], working: ['done'], done: [] },
    },
  ],
});

const Order = ObjectSchema.create({
  name: 'order',
  fields: {
    tenant: Field.text(),
    title: Field.text({ required: true }),
    status: Field.select(['new', 'paid', 'shipped', 'expired']),
  },
});

const orders = defineLifecycle({
  name: 'orders',
  object: Order,
  initial: 'new',
  states: ['new', 'paid', { name: 'shipped', final: true }, { name: 'expired', final: true }],
  transitions: {
    pay: { from: 'new', to: 'paid', guard: () => console.log('Asking the guard') },
    ship: {
      from: 'paid',
      to: 'shipped',
      input: { carrier: Field.select(['post', 'courier'], { required: true }) },
    },
    expire: { from: 'new', to: 'expired', manual: false },
  },
});

export default {
  database: 'shop.db',
  objects: [Ticket, Order],
  lifecycles: [orders],
  scope: ({ actor }) => (actor?.isSystem ? undefined : { tenant: actor?.tenant }),
};
