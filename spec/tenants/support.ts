import { Field } from 'writegate';

// MySQL's usual collation takes these two names for one.
export const asAcme = { actor: { id: 'ann', tenant: 'acme' } };
export const asRival = { actor: { id: 'bob', tenant: 'ACME' } };
export const asSystem = { actor: { id: 'system', isSystem: true } };

export const byTenant = ({ actor }) => (actor?.isSystem ? undefined : { tenant_id: actor?.tenant });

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
