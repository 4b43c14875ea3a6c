import { Field, ObjectSchema } from 'writegate';

export const FLOW = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  initialStates: ['draft'],
  transitions: { draft: ['pending'], pending: ['approved', 'rejected', 'draft'], approved: [], rejected: [] },
};

/** An object with a small approval flow, and whatever a spec adds to it. */
export function request({ fields, validations = [], machine, ...rest } = {}) {
  return ObjectSchema.create({
    name: 'request',
    fields: {
      title: Field.text({ unique: true }),
      amount: Field.number(),
      status: Field.select({ options: ['draft', 'pending', 'approved', 'rejected'] }),
      ...fields,
    },
    validations: [{ ...FLOW, ...machine }, ...validations],
    ...rest,
  });
}

export const Request = request();

/** The flow alone, for a table that a spec makes itself. */
export const BareRequest = ObjectSchema.create({
  name: 'request',
  systemFields: false,
  additionalFields: true,
  fields: { status: Field.text() },
  validations: [FLOW],
});

export const EXEMPT = { skipStateMachine: true };
