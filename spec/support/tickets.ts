// A ticket before and after its state `review` has been renamed `in_review`.
import { defineLifecycle, Field, ObjectSchema } from 'writegate';

export function ticket(options, transitions, { fields, machine, ...rest } = {}) {
  return ObjectSchema.create({
    name: 'ticket',
    fields: { title: Field.text(), status: Field.select(options), ...fields },
    validations: [
      {
        type: 'state_machine',
        name: 'flow',
        field: 'status',
        initialStates: ['open'],
        transitions,
        ...machine,
      },
    ],
    ...rest,
  });
}

export const oldTicket = (more) =>
  ticket(['open', 'review', 'closed'], { open: ['review'], review: ['open', 'closed'], closed: [] }, more);

export const newTicket = (more) =>
  ticket(
    ['open', { value: 'review', retired: true }, 'in_review', 'closed'],
    { open: ['in_review'], review: ['open', 'closed'], in_review: ['open', 'closed'], closed: [] },
    more,
  );

const Claim = ObjectSchema.create({
  name: 'claim',
  fields: { title: Field.text(), status: Field.text(), due: Field.datetime() },
});

/** A lifecycle whose records wait in each of `waiting`. New ones go to the last, and the others are retired. */
export function claims(waiting, { transitions, triggers, ...rest } = {}) {
  const current = waiting.at(-1);
  return defineLifecycle({
    name: 'claims',
    object: Claim,
    initial: 'open',
    states: ['open', ...waiting.map((name) => ({ name, retired: name !== current })), 'closed'],
    transitions: {
      submit: { from: 'open', to: current },
      close: { from: waiting, to: 'closed', manual: true },
      ...transitions,
    },
    triggers: triggers ?? { late: { transition: 'close', when: waiting, after: () => 60_000 } },
    ...rest,
  });
}
