import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf } from '../support/outcomes.js';

const Order = {
  name: 'orders',
  systemFields: false,
  additionalFields: true,
  fields: { status: Field.select(['open', 'paid']) },
};

/** For each type, a value to write and what the driver then reads. */
const VALUES = {
  'char(3)': ['USD', 'USD'],
  'char(3)[]': [
    ['USD', 'EUR'],
    ['USD', 'EUR'],
  ],
  'bit(4)': ['1010', '1010'],
  'bit varying(4)': ['10', '10'],
  'numeric(6,2)': ['1.005', '1.01'],
  '"OrderStatus"': ['paid', 'paid'],
  '"OrderStatus"[]': ['{paid,open}', '{paid,open}'],
  'other."Tier (old)"': ['Gold', 'Gold'],
  'other."Tier (old)"[]': ['{Gold}', '{Gold}'],
  '"Currency"': ['USD', 'USD'],
};

onEachDatabase(
  'A value that a guarded write computes',
  (db) => {
    async function setUp(type) {
      await db.knex.raw(`create schema other;
        create type "OrderStatus" as enum ('open', 'paid');
        create type other."Tier (old)" as enum ('Gold');
        create domain code as char(3);
        create domain "Currency" as code;
        create table orders (id integer primary key, status "OrderStatus", value ${type}, copy ${type});
        insert into orders (id, status) values (1, 'open')`);
      return (await db.engine([Order])).guard();
    }

    for (const [type, [value, read]] of Object.entries(VALUES)) {
      it(`is stored whole in a column of type ${type}`, async () => {
        const guarded = await setUp(type);
        await guarded('orders')
          .insert({ id: 1, status: 'paid', value })
          .onConflict('id')
          .merge({ value: db.knex.raw('excluded.value'), status: db.knex.raw('excluded.status') });
        await guarded('orders as o').update({ copy: db.knex.raw('o.value') });
        expect(await db.knex('orders')).to.eql([{ id: 1, status: 'paid', value: read, copy: read }]);
      });
    }

    it('is refused, not cut, where it is too long', async () => {
      const guarded = await setUp('char(3)');
      const merge = guarded('orders')
        .insert({ id: 1, value: 'USDT' })
        .onConflict('id')
        .merge({ value: db.knex.raw('excluded.value') });
      const update = guarded('orders as o').update({ value: db.knex.raw("'USDT'") });
      expect([await codeOf(merge), await codeOf(update)]).to.eql(['22001', '22001']);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
