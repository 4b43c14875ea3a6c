import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock } from '../support/outcomes.js';

const Plan = ObjectSchema.create({
  name: 'plan',
  systemFields: false,
  fields: { name: Field.text(), price: Field.number(), seats: Field.number() },
});
const Note = ObjectSchema.create({ name: 'note', fields: { text: Field.text() } });

onEachDatabase(
  "Tenants that share Writegate's tables",
  (db) => {
    let engine;

    beforeEach(async () => {
      engine = await db.engine([Plan, Note], { clock: fakeClock() });
      await db.knex.raw('create schema other; create table other.plan (like plan including all)');
    });

    const as = (schema, work) =>
      engine.transaction(async (trx) => {
        await trx.raw(`set local search_path = ${schema}, public`);
        return work();
      });
    const listJobs = (schema) =>
      as(schema, async () => (await engine.imports.list()).map(({ jobId }) => jobId));
    const load = (schema) =>
      as(schema, async () => (await engine.imports.run('plan', { rows: [{ id: 'a' }] })).jobId);
    const seed = (schema, values) =>
      as(schema, () => engine.seed([{ object: 'plan', records: [{ id: 'a', name: 'Basic', ...values }] }]));
    const terms = (schema) => db.knex(`${schema}.plan`).first('price', 'seats');

    it('each see and undo only their own imports', async () => {
      const own = await load('public');
      const others = await load('other');
      expect([await listJobs('public'), await listJobs('other')]).to.eql([[own], [others]]);
      for (const verb of ['get', 'cancel', 'undo']) {
        expect(await codeOf(as('public', () => engine.imports[verb](others)))).to.equal('JOB_NOT_FOUND');
        expect(await codeOf(as('other', () => engine.imports[verb](own)))).to.equal('JOB_NOT_FOUND');
      }
      await as('other', () => engine.imports.undo(others));
      expect([await db.count('public.plan'), await db.count('other.plan')]).to.eql([1, 0]);
    });

    it('all see a job that did not record its tenant, even when a table is missing', async () => {
      const old = await load('other');
      await db.knex('writegate_imports').update({ table_schema: null });
      await db.knex.raw('drop table note');
      expect([await listJobs('public'), await listJobs('other')]).to.eql([[old], [old]]);
    });

    it("each get a seed's change, and keep their own edits", async () => {
      for (const schema of ['public', 'other']) await seed(schema, { price: 1, seats: 1 });
      await db.knex('other.plan').update({ seats: 9 });
      for (const schema of ['public', 'other']) await seed(schema, { price: 2, seats: 1 });
      expect([await terms('public'), await terms('other')]).to.eql([
        { price: 2, seats: 1 },
        { price: 2, seats: 9 },
      ]);
    });

    it('each go on from the seeds that format 1 remembered for all of them', async () => {
      await seed('other', { price: 1, seats: 1 });
      await db.knex.raw(`insert into public.plan select * from other.plan;
        update writegate_seeds set seed_key = split_part(seed_key, '@', 1), row_key = split_part(row_key, '@', 1);
        update public.plan set seats = 5; update other.plan set seats = 9`);
      for (const price of [2, 1]) {
        for (const schema of ['public', 'other']) await seed(schema, { price, seats: 1 });
        expect([await terms('public'), await terms('other')]).to.eql([
          { price, seats: 5 },
          { price, seats: 9 },
        ]);
      }
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
