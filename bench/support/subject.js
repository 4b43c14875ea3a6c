/** Ten fields, a machine and two CEL rules. Writegate and ObjectStack both take this very definition. */
export function ticket(name = 'ticket', { fields, validations = [], ...rest } = {}) {
  const options = (...values) => values.map((value) => ({ label: value, value }));
  return {
    name,
    fields: {
      title: { type: 'text', required: true, maxLength: 200 },
      notes: { type: 'textarea' },
      email: { type: 'email' },
      amount: { type: 'currency', min: 0 },
      batch: { type: 'number' },
      urgent: { type: 'boolean' },
      due_on: { type: 'date' },
      priority: { type: 'select', options: options('low', 'normal', 'high') },
      resolution: { type: 'text' },
      status: { type: 'select', required: true, options: options('open', 'working', 'closed') },
      ...fields,
    },
    validations: [
      {
        type: 'state_machine',
        name: 'flow',
        message: 'No.',
        field: 'status',
        initialStates: ['open'],
        transitions: { open: ['working'], working: ['open', 'closed'], closed: [] },
      },
      {
        type: 'script',
        name: 'resolved',
        message: 'No.',
        condition: 'record.status == "closed" && isBlank(record.resolution)',
      },
      {
        type: 'script',
        name: 'capped',
        message: 'No.',
        condition: 'record.amount > 100000.0 && record.priority == "low"',
      },
      ...validations,
    ],
    ...rest,
  };
}

export const rowOf = (i, batch = 0) => ({
  title: `Ticket ${batch}-${i}`,
  notes: 'The printer on the second floor is jammed again.',
  email: `user${i}@example.com`,
  amount: (i % 5000) + 0.5,
  batch,
  urgent: i % 2 === 0,
  due_on: `2030-01-${10 + (i % 18)}`,
  priority: ['low', 'normal', 'high'][i % 3],
  resolution: null,
  status: 'open',
});
