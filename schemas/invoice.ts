import { cel, Field, ObjectSchema } from 'writegate';

/** A document with lines. Its total is always their sum, and its rules hold whichever of the two is written. */
export const Invoice = ObjectSchema.create({
  name: 'invoice',
  label: 'Invoice',
  pluralLabel: 'Invoices',
  idType: 'increments',
  fields: {
    name: Field.text({ label: 'Number', required: true, unique: true }),
    customer: Field.text({ label: 'Customer', required: true }),
    total: Field.summary({
      label: 'Total',
      summaryOperations: { object: 'invoice_line', field: 'amount', function: 'sum' },
    }),
    credit_limit: Field.currency({
      label: 'Credit limit',
      required: true,
      exact: true,
      scale: 2,
      min: 0,
      defaultValue: '1000',
      trackHistory: true,
    }),
    line_count: Field.summary({
      label: 'Lines',
      summaryOperations: { object: 'invoice_line', function: 'count' },
    }),
    status: Field.select({
      label: 'Status',
      required: true,
      defaultValue: 'draft',
      options: ['draft', 'sent', 'paid'],
    }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'invoice_flow',
      field: 'status',
      initialStates: ['draft'],
      transitions: { draft: ['sent'], sent: ['paid', 'draft'], paid: [] },
    },
    {
      type: 'script',
      name: 'within_limit',
      condition: cel`record.total > record.credit_limit`,
      message: 'The invoice would come to more than its credit limit.',
    },
    {
      type: 'script',
      name: 'has_lines',
      condition: cel`record.status != "draft" && record.line_count == 0`,
      message: 'Add a line to the invoice before you send it.',
    },
    {
      type: 'script',
      name: 'keep_paid',
      events: ['delete'],
      condition: cel`record.status == "paid"`,
      message: 'A paid invoice cannot be deleted.',
    },
  ],
});

export const InvoiceLine = ObjectSchema.create({
  name: 'invoice_line',
  label: 'Invoice line',
  pluralLabel: 'Invoice lines',
  idType: 'increments',
  nameField: 'description',
  fields: {
    invoice: Field.masterDetail('invoice', { label: 'Invoice', required: true, deleteBehavior: 'cascade' }),
    description: Field.text({ label: 'Description', required: true }),
    quantity: Field.number({ label: 'Quantity', required: true, min: 1, defaultValue: 1 }),
    price: Field.currency({ label: 'Price', required: true, exact: true, scale: 2, min: 0 }),
    amount: Field.formula({ label: 'Amount', scale: 2, expression: cel`record.quantity * record.price` }),
  },
  validations: [
    {
      type: 'script',
      name: 'frozen',
      events: ['insert', 'update', 'delete'],
      condition: cel`parent.status != "draft"`,
      message: 'The invoice has been sent, so its lines cannot change.',
    },
  ],
});
