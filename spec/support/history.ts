import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';

export const TRACKED = { trackHistory: true };

export const EVERY_ROW = (query) => query.whereRaw('1 = 1');

/** An object with tracked fields and no state. */
export const Account = ObjectSchema.create({
  name: 'account',
  fields: {
    name: Field.text({ unique: true }),
    credit: Field.number(TRACKED),
    note: Field.textarea(TRACKED),
  },
});

const Claim = ObjectSchema.create({
  name: 'claim',
  fields: { amount: Field.number(TRACKED), status: Field.select(['new', 'sent', 'paid']) },
});

const pay = defineEffect({
  name: 'pay',
  onSuccess: 'settle',
  run: async ({ engine, record }) => void (await engine.update('claim', record.id, { amount: 0 })),
});

/** The options of an engine that has a lifecycle on a tracked object. `send` adds to that transition. */
export function withClaims(send = {}) {
  const claims = defineLifecycle({
    name: 'claims',
    object: Claim,
    initial: 'new',
    states: ['new', 'sent', 'paid'],
    transitions: {
      send: { from: 'new', to: 'sent', accept: ['amount'], effects: [pay], ...send },
      settle: { from: 'sent', to: 'paid' },
    },
  });
  return { objects: [Account, Claim], lifecycles: [claims] };
}

/** A record's history, each entry as `[field, from, to]`, and then its reason if it has one. */
export async function changesOf(engine, object, id) {
  const entries = await engine.history(object, id);
  return entries.map((entry) => [
    entry.field,
    entry.from,
    entry.to,
    ...('reason' in entry ? [entry.reason] : []),
  ]);
}
