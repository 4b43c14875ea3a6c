import { defineEffect, defineLifecycle, defineWorkflow, Field } from 'writegate';
import { createHandler } from 'writegate/http';

// MySQL's usual collation takes these two names for one.
export const asAcme = { actor: { id: 'ann', tenant: 'acme' } };
export const asRival = { actor: { id: 'bob', tenant: 'ACME' } };
export const asSystem = { actor: { id: 'system', isSystem: true } };

export const byTenant = ({ actor }) => (actor?.isSystem ? undefined : { tenant_id: actor?.tenant });

export function hidingDeleted(call) {
  const scope = byTenant(call);
  return scope && call.object.fields.deleted_at ? { ...scope, deleted_at: null } : scope;
}

export const customer = {
  name: 'customer',
  fields: { tenant_id: Field.text({ required: true, readonly: true, maxLength: 40 }), name: Field.text() },
};

export const invoice = {
  name: 'invoice',
  fields: {
    tenant_id: Field.text({ maxLength: 40 }),
    number: Field.text({ maxLength: 40 }),
    total: Field.number(),
    status: Field.select(['draft', 'sent'], { defaultValue: 'draft' }),
    customer: Field.lookup('customer', { deleteBehavior: 'set_null' }),
    copies: Field.lookup('customer', { multiple: true }),
    deleted_at: Field.datetime(),
  },
  indexes: [{ fields: ['tenant_id', 'number'], unique: true }],
  validations: [
    { type: 'state_machine', name: 'flow', field: 'status', transitions: { draft: ['sent'], sent: [] } },
  ],
};

/** Has a trigger move each invoice whose total becomes 13 to the rival. */
export async function addMovingTrigger({ knex, dialect }, event) {
  const statements = {
    sqlite: [
      `create trigger move after ${event} on invoice when new.total = 13
       begin update invoice set tenant_id = 'ACME' where id = new.id; end`,
    ],
    postgres: [
      `create function move() returns trigger language plpgsql as
       $$ begin if new.total = 13 then new.tenant_id = 'ACME'; end if; return new; end $$`,
      `create trigger move before ${event} on invoice for each row execute function move()`,
    ],
    mysql: [
      `create trigger move before ${event} on invoice for each row
       set new.tenant_id = if(new.total = 13, 'ACME', new.tenant_id)`,
    ],
  };
  for (const sql of statements[dialect]) await knex.raw(sql);
}

const order = {
  name: 'order',
  table: 'orders',
  idType: 'increments',
  fields: {
    tenant_id: Field.text(),
    note: Field.text(),
    deleted_at: Field.datetime(),
    status: Field.select(['open', 'paying', 'paid', 'lapsed']),
  },
};

const fail = () => Promise.reject(new Error('The secret service is down.'));

/** An application with a lifecycle, a timer, effects and a workflow. Each run of `mirror` fails. */
export const shop = {
  objects: [customer, invoice, order],
  effects: [
    defineEffect({ name: 'mirror', on: { object: 'invoice' }, retry: { attempts: 1 }, run: fail }),
    defineEffect({ name: 'charge', onSuccess: 'settle', run: () => ({}) }),
  ],
  lifecycles: [
    defineLifecycle({
      name: 'orders',
      object: order,
      initial: 'open',
      states: ['open', 'paying', { name: 'paid', final: true }, { name: 'lapsed', final: true }],
      transitions: {
        pay: { from: 'open', to: 'paying', effects: ['charge'] },
        settle: { from: 'paying', to: 'paid', guard: ({ record }) => record.note !== 'secret' || 'Not yet.' },
        lapse: { from: 'open', to: 'lapsed' },
        discard: { from: 'open', to: 'lapsed', set: () => ({ deleted_at: new Date() }) },
      },
      triggers: { idle: { transition: 'lapse', when: ['open'], after: () => 1000 } },
    }),
  ],
  workflows: [
    defineWorkflow({
      key: 'review',
      nodes: [{ key: 'end', type: 'terminate', config: { outcome: 'success' } }],
    }),
  ],
};

export const openShop = (db, options = {}) =>
  db.engine(shop.objects, { ...shop, scope: byTenant, ...options });

/** Sends requests as one actor, who is allowed everything. Each gives `{ status, body }`. */
export function requestsAs(engine, { actor }) {
  const handler = createHandler(engine, { authenticate: () => actor, authorize: () => true, basePath: '/' });
  return async (method, path, sent) => {
    const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(sent) };
    const response = await handler(new Request(`http://localhost${path}`, init));
    return { status: response.status, body: await response.json() };
  };
}
