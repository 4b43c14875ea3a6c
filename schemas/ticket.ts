import { Field, ObjectSchema } from 'writegate';

/** A support ticket. `closed_at` is readonly: a historical import can set it, and a user cannot. */
export const Ticket = ObjectSchema.create({
  name: 'ticket',
  label: 'Ticket',
  pluralLabel: 'Tickets',
  nameField: 'title',
  fields: {
    title: Field.text({ label: 'Title', required: true, unique: true, maxLength: 200 }),
    lead: Field.lookup('lead', { label: 'Raised by', deleteBehavior: 'set_null' }),
    priority: Field.select({
      label: 'Priority',
      defaultValue: 'normal',
      options: ['low', 'normal', 'urgent'],
    }),
    escalated: Field.boolean({ label: 'Escalated', defaultValue: false }),
    due_on: Field.date({ label: 'Due on' }),
    hours: Field.number({ label: 'Hours spent', min: 0, scale: 2 }),
    resolution: Field.textarea({ label: 'Resolution' }),
    status: Field.select({
      label: 'Status',
      required: true,
      defaultValue: 'open',
      options: ['open', 'working', 'closed'],
    }),
    closed_at: Field.datetime({ label: 'Closed at', readonly: true }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'ticket_flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['working'], working: ['open', 'closed'], closed: [] },
    },
    {
      type: 'script',
      name: 'closed_needs_resolution',
      condition: 'record.status == "closed" && isBlank(record.resolution)',
      message: 'Say how it was resolved.',
    },
  ],
});
