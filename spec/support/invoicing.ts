import { cel, Field } from 'writegate';

export const MONEY = { exact: true, scale: 2 };

export const summary = (object, operation, field, more) =>
  Field.summary({ summaryOperations: { object, function: operation, field, ...more } });

export const script = (name, condition, more) => ({ type: 'script', name, condition, ...more });

export const EVERY_EVENT = { events: ['insert', 'update', 'delete'] };

export const invoice = ({ fields, validations = [], ...more } = {}) => ({
  name: 'invoice',
  systemFields: false,
  fields: {
    status: Field.select(['draft', 'sent', 'paid'], { defaultValue: 'draft' }),
    credit_limit: Field.currency({ ...MONEY, defaultValue: '100' }),
    total: summary('line', 'sum', 'amount'),
    line_count: summary('line', 'count'),
    ...fields,
  },
  validations: [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      initialStates: ['draft'],
      transitions: { draft: ['sent'], sent: ['paid', 'draft'], paid: [] },
    },
    script('within_limit', 'record.total > record.credit_limit'),
    script('has_lines', 'record.status != "draft" && record.line_count == 0'),
    script('keep_paid', 'record.status == "paid"', { events: ['delete'] }),
    ...validations,
  ],
  ...more,
});

export const line = ({ fields, ...more } = {}) => ({
  name: 'line',
  systemFields: false,
  fields: {
    invoice: Field.masterDetail('invoice', { required: true, deleteBehavior: 'cascade' }),
    quantity: Field.number({ defaultValue: 1 }),
    price: Field.currency(MONEY),
    note: Field.text(),
    amount: Field.formula({ expression: cel`record.quantity * record.price` }),
    ...fields,
  },
  validations: [script('frozen', 'parent.status != "draft"', EVERY_EVENT)],
  ...more,
});

/** An invoice with a line at each of these prices. A line's id is its invoice's and its place, such as `a0`. */
export async function addInvoice(engine, id, prices, values) {
  await engine.insert('invoice', { id, ...values });
  await engine.insertMany(
    'line',
    prices.map((price, i) => ({ id: `${id}${i}`, invoice: id, price })),
  );
}

export const payment = (more) => ({
  name: 'payment',
  systemFields: false,
  fields: {
    invoice: Field.masterDetail('invoice', { required: true, deleteBehavior: 'cascade' }),
    amount: Field.currency(MONEY),
  },
  ...more,
});

/** The fields that an invoice needs for its payments. */
export const PAYABLE = {
  paid: summary('payment', 'sum', 'amount'),
  balance: Field.formula({ expression: cel`record.total - record.paid` }),
};

/** What a write comes to: `ok`, the rules that refuse it, or its error's code. */
export const verdictOf = (writing) =>
  Promise.resolve(writing).then(
    () => 'ok',
    (error) => error.fields?.map(({ rule, code }) => rule ?? code).join() ?? error.code ?? error.message,
  );
