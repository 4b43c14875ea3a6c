import { Field, ObjectSchema } from 'writegate';

/** Rules may sit in a constant of their own. Their strings widen, so they are checked at load. */
export const leadRules = [
  {
    type: 'state_machine',
    name: 'lead_flow',
    field: 'status',
    initialStates: ['new'],
    transitions: {
      new: ['contacted', 'unqualified'],
      contacted: ['qualified', 'unqualified'],
      qualified: ['converted', 'unqualified'],
      unqualified: ['new'],
      converted: [],
    },
  },
  {
    type: 'script',
    name: 'qualified_lead_is_reachable',
    condition: 'record.status == "qualified" && isBlank(record.email) && isBlank(record.phone)',
    message: 'A qualified lead needs an email address or a phone number.',
  },
  {
    type: 'script',
    name: 'large_estimate',
    severity: 'warning',
    condition: 'coalesce(record.estimate, 0) > 1000000',
    message: 'The estimate is over a million.',
  },
];

export const Lead = ObjectSchema.create({
  name: 'lead',
  label: 'Lead',
  pluralLabel: 'Leads',
  fields: {
    name: Field.text({ label: 'Company', required: true, unique: true }),
    email: Field.email({ label: 'Email' }),
    phone: Field.phone({ label: 'Phone' }),
    estimate: Field.currency({ label: 'Estimate', min: 0, scale: 2 }),
    status: Field.select({
      label: 'Status',
      required: true,
      defaultValue: 'new',
      options: [
        { label: 'New', value: 'new' },
        { label: 'Contacted', value: 'contacted' },
        { label: 'Qualified', value: 'qualified' },
        { label: 'Not qualified', value: 'unqualified' },
        { label: 'Converted', value: 'converted' },
      ],
    }),
  },
  validations: leadRules,
});
