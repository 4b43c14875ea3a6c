import { Field, ObjectSchema, P } from 'writegate';

/** A move with a condition: the table allows approval, and a sibling rule says when. */
export const PurchaseRequest = ObjectSchema.create({
  name: 'purchase_request',
  label: 'Purchase request',
  pluralLabel: 'Purchase requests',
  fields: {
    name: Field.text({ label: 'Item', required: true, unique: true, maxLength: 120 }),
    amount: Field.currency({
      label: 'Amount',
      required: true,
      min: 0,
      scale: 2,
      readonlyWhen: P`record.status != "draft"`,
    }),
    budget_code: Field.text({ label: 'Budget code' }),
    rejection_reason: Field.textarea({
      label: 'Rejection reason',
      requiredWhen: P`record.status == "rejected"`,
    }),
    status: Field.select({
      label: 'Status',
      required: true,
      defaultValue: 'draft',
      options: ['draft', 'submitted', 'approved', 'rejected', 'ordered'],
    }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'purchase_flow',
      field: 'status',
      initialStates: ['draft'],
      strict: true,
      transitions: {
        draft: ['submitted'],
        submitted: ['approved', 'rejected', 'draft'],
        approved: ['ordered'],
        rejected: [],
        ordered: [],
      },
    },
    {
      type: 'conditional',
      name: 'large_approval_needs_budget',
      when: P`record.status == "approved" && previous.status == "submitted"`,
      then: {
        type: 'cross_field',
        fields: ['budget_code', 'amount'],
        condition: P`record.amount > 5000 && isBlank(record.budget_code)`,
        message: 'A request over 5,000 needs a budget code before it is approved.',
      },
    },
  ],
});
