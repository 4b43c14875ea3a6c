import { createEngine } from 'writegate';

export const MOVES = { open: ['review', 'closed'], review: ['closed'], closed: [] };

/** A ticket whose options are the states that its moves name, unless `status` says otherwise. */
export function ticket({ moves = MOVES, machine, status, fields, validations = [], ...rest } = {}) {
  const options = [...new Set([...Object.keys(moves), ...Object.values(moves).flat()])];
  const flow = { type: 'state_machine', name: 'flow', field: 'status', transitions: moves, ...machine };
  return {
    name: 'ticket',
    systemFields: false,
    fields: { title: { type: 'text' }, status: status ?? { type: 'select', options }, ...fields },
    validations: [flow, ...validations],
    ...rest,
  };
}

/** Adds a row for each state by outside SQL. Their ids are t0, t1 and so on. */
export const addTickets = (db, states) =>
  db.knex('ticket').insert(states.map((status, i) => ({ id: `t${i}`, status })));

/** An engine that has not been synced. */
export const unsynced = (db, objects, options) => createEngine({ knex: db.knex, objects, ...options });

/** Each finding as its code, its state or else its object, and its count. */
export const briefly = (found) =>
  found.map(({ code, state, object, count }) => `${code} ${state ?? object} ${count}`);
