import {
  ConditionInstruction,
  defineWorkflow,
  Instruction,
  TerminateInstruction,
  type NodeOutcome,
  type SchemaProblem,
} from 'writegate';

/** A custom instruction. It upserts by title, so running it twice opens one ticket. */
export class OpenTicket extends Instruction<{ title: string }> {
  static override readonly type = 'open-ticket';
  static readonly result = { type: 'object', required: ['ticketId'] };

  static override validateConfig(config: unknown): SchemaProblem[] {
    return typeof (config as { title?: unknown }).title === 'string'
      ? []
      : [{ path: 'title', message: 'must be text.' }];
  }

  async run(): Promise<NodeOutcome> {
    const { engine, input } = this.context;
    const [ticket] = await engine.upsert(
      'ticket',
      [{ title: `${this.config.title} ${String(input.orderId)}`, priority: 'urgent' }],
      { on: ['title'] },
    );
    return { result: { ticketId: ticket!.id } };
  }
}

export const largeOrderReview = defineWorkflow({
  key: 'large-order-review',
  title: 'Review large orders',
  parameters: { threshold: 1000 },
  inputSchema: {
    type: 'object',
    required: ['orderId', 'amount'],
    properties: { orderId: { type: 'string' }, amount: { type: 'number' } },
  },
  on: {
    object: 'order',
    events: ['update'],
    when: 'record.status == "paid" && previous.status != "paid"',
    input: (record) => ({ orderId: record.id, amount: record.amount }),
  },
  nodes: [
    ConditionInstruction.create({
      key: 'is-large',
      title: 'Is it over the threshold?',
      config: { condition: 'input.amount > parameters.threshold' },
      branches: {
        no: [
          TerminateInstruction.create({
            key: 'small',
            title: 'No review is needed',
            config: { outcome: 'success' },
          }),
        ],
      },
    }),
    OpenTicket.create({ key: 'ticket', title: 'Open a ticket', config: { title: 'Review order' } }),
  ],
});
