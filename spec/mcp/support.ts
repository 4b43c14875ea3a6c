import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { defineLifecycle, Field, ObjectSchema } from 'writegate';
import { createMcpHandler } from 'writegate/mcp';

export const Ticket = ObjectSchema.create({
  name: 'ticket',
  fields: {
    title: Field.text({ searchable: true, trackHistory: true }),
    body: Field.textarea(),
    extra: Field.json(),
    price: Field.currency({ exact: true, scale: 2 }),
    score: Field.number({ readonly: true }),
    status: Field.select(['open', 'working', 'done'], { defaultValue: 'open' }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['working'], working: ['open', 'done'], done: [] },
    },
  ],
});

export const Order = ObjectSchema.create({
  name: 'purchase',
  fields: { status: Field.select(['new', 'paid', 'expired']) },
});

export const orders = defineLifecycle({
  name: 'orders',
  object: Order,
  initial: 'new',
  states: ['new', 'paid', 'expired'],
  transitions: {
    pay: { from: 'new', to: 'paid', input: { method: Field.select(['card', 'cash'], { required: true }) } },
    expire: { from: 'new', to: 'expired', manual: false },
  },
});

/** The official client, talking to a handler with no socket between them. */
export async function connect(engine, { actor = { id: 'ann' }, mode = 'legacy', ...options } = {}) {
  const handler = createMcpHandler(engine, { authenticate: () => actor, authorize: () => true, ...options });
  const client = new Client({ name: 'spec', version: '1.0.0' }, { versionNegotiation: { mode } });
  const fetch = (url, init) => handler(new Request(url, init));
  await client.connect(new StreamableHTTPClientTransport(new URL('http://localhost/mcp'), { fetch }));
  const call = async (name, args) => {
    const { isError, content } = await client.callTool({ name, arguments: args });
    return { ...JSON.parse(content[0].text), ...(isError && { isError }) };
  };
  return { client, call };
}
