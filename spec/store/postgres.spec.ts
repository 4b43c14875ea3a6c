import { expect } from 'chai';
import pg from 'pg';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { BareRequest as Request } from '../support/objects.js';
import { pathOf, range, refusal } from '../support/outcomes.js';

const TABLE = 'create table request (id serial primary key, status text, note text)';

onEachDatabase(
  'An existing table',
  (db) => {
    it('may have rules', async () => {
      await db.knex.raw(`${TABLE}; create table log (status text);
        create rule made as on insert to request do also insert into log values (new.status);
        create rule moved as on update to request do also insert into log values (new.status)`);
      const engine = await db.engine([Request]);
      const { id } = await engine.insert('request', { status: 'draft' });
      await engine.update('request', id, { status: 'pending' });
      expect([await pathOf(engine, 'request', id), await db.knex('log').pluck('status')]).to.eql([
        ['>draft', 'draft>pending'],
        ['draft', 'pending'],
      ]);
    });

    it("is judged as a partition's own trigger leaves it", async () => {
      await db.knex.raw(`${TABLE} partition by range (id); create table part partition of request default;
        create function follow() returns trigger language plpgsql as $$ begin new.status = new.note; return new; end $$;
        create trigger follow before update on part for each row execute function follow()`);
      const engine = await db.engine([Request], { triggers: true });
      await engine.sync({ triggers: false });
      const { id } = await engine.insert('request', { status: 'draft' });
      expect(await refusal(engine.update('request', id, { note: 'approved' }))).to.eql([
        'status:invalid_transition',
      ]);
      await engine.update('request', id, { note: 'pending' });
      expect(await pathOf(engine, 'request', id)).to.eql(['>draft', 'draft>pending']);
    });

    it("can be read in the caller's transaction after its columns change type", async () => {
      await db.knex.raw(TABLE);
      const knex = db.connect({ pool: { min: 1, max: 1 } });
      const engine = await db.engine([Request], { knex });
      const record = await engine.insert('request', { status: 'draft' });
      const reads = async (ctx) => [
        await engine.get('request', 1, ctx),
        (await engine.check('request', null, { id: 1 }, ctx)).ok,
      ];
      await reads();
      await knex.raw('alter table request alter id type smallint, alter note type varchar(9)');
      expect(await knex.transaction((trx) => reads({ trx }))).to.eql([record, false]);
    });

    it('takes a batch into sized columns as it takes one row, and cuts nothing', async () => {
      await db.knex.raw(
        'create table request (id serial primary key, status varchar(7), price numeric(6,2), at timestamp(0), code char(3))',
      );
      const fields = {
        status: Field.text(),
        price: Field.currency({ exact: true, scale: 2 }),
        at: Field.datetime(),
      };
      for (const more of [{}, { code: Field.text() }]) {
        await db.knex.raw('truncate request restart identity');
        const engine = await db.engine([
          { name: 'request', systemFields: false, fields: { ...fields, ...more } },
        ]);
        const rows = range(40).map((i) => ({
          status: `state${i}`,
          price: `${i}.25`,
          at: new Date(i * 1000).toISOString(),
          ...(more.code && { code: 'abc' }),
        }));
        const stored = rows.map((row, i) => ({ id: i + 1, ...row }));
        expect([await engine.insertMany('request', rows), await engine.list('request')]).to.eql([
          stored,
          stored,
        ]);
      }
    });

    it("returns a key through the application's own type parser", async () => {
      await db.knex.raw(TABLE);
      const getTypeParser = (id, format) =>
        id === 23 ? (text) => `#${text}` : pg.types.getTypeParser(id, format);
      const knex = db.connect({ connection: { connectionString: db.url, types: { getTypeParser } } });
      const guarded = (await db.engine([Request], { knex })).guard();
      expect(await guarded('request').insert({ id: 5 }, 'id')).to.eql([{ id: '#5' }]);
    });

    it('has each row of a large delete counted and marked, though a cascade takes it first', async () => {
      await db.knex
        .raw(`${TABLE}; alter table request add parent integer references request on delete cascade;
        create index on request (parent);
        insert into request (parent) select case when n > 20000 then 1 end from generate_series(1, 20010) n`);
      const guarded = (await db.engine([Request])).guard();
      expect([await guarded('request').del(), await db.count('writegate_history')]).to.eql([20_010, 20_010]);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
