import { expect } from 'chai';
import {
  createEngine,
  defineEffect,
  defineLifecycle,
  defineWorkflow,
  Field,
  RunInstruction,
} from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, fakeClock } from '../support/outcomes.js';

const Bill = {
  name: 'bill',
  fields: { status: Field.select(['new', 'sent', 'paid', 'late']), note: Field.text() },
};
const SCHEMAS = ['public', 'other', '"An Other"'];

onEachDatabase(
  "Tenants' schemas that share the table of runs",
  (db) => {
    afterEach(() => db.knex.raw('drop schema if exists "An Other" cascade'));

    /** Each schema has a bill with the id 1, whose note is the name of the schema. */
    async function setUp({ run = () => {}, guard = () => true, workflows } = {}) {
      const charge = defineEffect({ name: 'charge', run, onSuccess: 'pay', retry: { attempts: 1 } });
      const bills = defineLifecycle({
        name: 'bills',
        object: Bill,
        initial: 'new',
        states: ['new', 'sent', 'paid', 'late'],
        transitions: {
          send: { from: 'new', to: 'sent', effects: [charge] },
          pay: { from: 'sent', to: 'paid', guard },
          expire: { from: 'new', to: 'late', guard },
        },
        triggers: { t: { transition: 'expire', when: ['new'], after: () => 60_000 } },
      });
      const options = {
        objects: [],
        lifecycles: [bills],
        workflows,
        clock: fakeClock(),
        logger: { warn() {} },
      };
      const engine = await db.engine([], options);
      const as = (schema, work) =>
        engine.transaction(async (trx) => {
          await trx.raw(`set local search_path = ${schema}, public`);
          return work();
        });
      for (const schema of SCHEMAS.slice(1)) {
        await db.knex.raw(`create schema ${schema}; create table ${schema}.bill (like bill including all)`);
      }
      for (const schema of SCHEMAS) await as(schema, () => engine.insert('bill', { id: '1', note: schema }));
      return {
        engine,
        as,
        clock: options.clock,
        send: (schema) => as(schema, () => engine.lifecycles.fire('bills', '1', 'send')),
        onPoolOf: (schema) =>
          createEngine({ ...options, knex: db.connect({ searchPath: [schema, 'public'] }) }),
      };
    }

    async function inEach(column) {
      const values = [];
      for (const schema of SCHEMAS)
        values.push((await db.knex.raw(`select * from ${schema}.bill`)).rows[0][column]);
      return values;
    }

    it("show a record only its own runs, and keep them when another tenant's is deleted", async () => {
      const { engine, as, send } = await setUp();
      await send('public');
      await send('other');
      const [ofOther, ofPublic] = (await engine.runs.list()).map(({ id }) => id);
      const seenBy = (schema) =>
        as(schema, async () => {
          const lists = [
            (await engine.lifecycles.view('bills', '1')).history.effectRuns,
            await engine.runs.list({ object: 'bill', recordId: '1' }),
            await engine.runs.list({ recordId: '1' }),
          ];
          return lists.flat().map(({ id }) => id);
        });
      expect(await seenBy('public')).to.eql([ofPublic, ofPublic, ofPublic]);
      expect(await seenBy('"An Other"')).to.eql([]);
      await engine.delete('bill', '1');
      expect(await seenBy('other')).to.eql([ofOther, ofOther, ofOther]);
    });

    for (const [tenant, worker] of [
      ['other', 'public'],
      ['public', 'other'],
      ['"An Other"', 'other'],
    ]) {
      it(`keep a run of ${tenant} to its tables, in a worker of ${worker}`, async () => {
        const seen = [];
        const run = async ({ engine: own }) => {
          const guarded = own.guard();
          const reads = [
            () => own.get('bill', '1'),
            () => guarded('bill').first(),
            () => own.transaction((trx) => trx('bill').first()),
            () => guarded.transaction((trx) => trx('bill').first(), { isolationLevel: 'serializable' }),
          ];
          for (const read of reads) seen.push((await read()).note);
          await own.update('bill', '1', { note: 'charged' });
          await guarded('bill').update({ note: guarded.raw("note || ' twice'") });
        };
        const { send, onPoolOf } = await setUp({ run });
        await send(tenant);
        await onPoolOf(worker).worker().drain();
        expect(seen).to.eql([tenant, tenant, tenant, tenant]);
        expect(await inEach('note')).to.eql(
          SCHEMAS.map((name) => (name === tenant ? 'charged twice' : name)),
        );
        expect(await inEach('status')).to.eql(SCHEMAS.map((name) => (name === tenant ? 'paid' : 'new')));
      });
    }

    it("leave a handler's own transaction, and the pool, with the search path that they had", async () => {
      const run = ({ engine: own }) =>
        db.knex.transaction(async (trx) => {
          await own.update('bill', '1', { note: 'charged' }, { trx });
          return (await trx('bill').first()).note;
        });
      const { engine, send } = await setUp({ run });
      await send('other');
      await engine.worker().drain();
      const [{ result }] = await engine.runs.list();
      expect([result, (await engine.get('bill', '1')).note]).to.eql(['public', 'public']);
      expect(await inEach('note')).to.eql(['public', 'charged', '"An Other"']);
    });

    it("continue a run for its tenant, even inside another's transaction", async () => {
      let allows = false;
      const { engine, as, send } = await setUp({ guard: () => allows });
      for (const schema of SCHEMAS) await send(schema);
      await engine.worker().drain();
      const [, { id }] = await engine.runs.list();
      expect(await codeOf(engine.runs.continue(id))).to.equal('GUARD_REJECTED');
      allows = true;
      const { note } = await as('"An Other"', async () => {
        await engine.runs.continue(id);
        return engine.get('bill', '1');
      });
      expect([note, await inEach('status')]).to.eql(['"An Other"', ['sent', 'paid', 'sent']]);
    });

    it('keep the many runs of one write to their tenant too', async () => {
      const run = ({ engine: own, record }) => own.update('bill', record.id, { note: 'seen' });
      const effects = [defineEffect({ name: 'e', on: { object: Bill, events: ['insert'] }, run })];
      const { as } = await setUp();
      const engine = await db.engine([Bill], { effects });
      const ids = ['2', '3', '4', '5', '6', '7'];
      await as('other', () =>
        engine.insertMany(
          'bill',
          ids.map((id) => ({ id })),
        ),
      );
      await engine.worker().drain();
      expect(await db.knex('other.bill').where({ note: 'seen' }).orderBy('id').pluck('id')).to.eql(ids);
    });

    it('run a workflow for the tenant that triggered it', async () => {
      const run = async ({ engine: own }) => (await own.get('bill', '1')).note;
      const nodes = [RunInstruction.create({ key: 'read', config: { run } })];
      const { engine, as, onPoolOf } = await setUp({ workflows: [defineWorkflow({ key: 'w', nodes })] });
      for (const schema of SCHEMAS) await as(schema, () => engine.workflows.trigger('w'));
      await onPoolOf('other').worker().drain();
      expect((await engine.runs.list()).map(({ result }) => result).reverse()).to.eql(SCHEMAS);
    });

    it('fail a run whose table is gone, and do not fall back on the next schema', async () => {
      const { engine, send } = await setUp({ run: ({ engine: own }) => own.delete('bill', '1') });
      await send('other');
      await send('"An Other"');
      await db.knex.raw('drop table other.bill; drop schema "An Other" cascade');
      await engine.worker().drain();
      expect([(await engine.runs.list()).map(({ error }) => error), await db.count('bill')]).to.eql([
        [
          'The table "An Other"."bill" does not exist, or this role may not use it.',
          'The table other."bill" does not exist, or this role may not use it.',
        ],
        1,
      ]);
    });

    it("fire timers in a worker's own schema, and a blocked one for its tenant in any worker", async () => {
      let allows = false;
      const { engine, clock, onPoolOf } = await setUp({ guard: () => allows });
      clock.advance(60_000);
      await onPoolOf('other').worker().drain();
      allows = true;
      await engine.worker().drain();
      expect(await inEach('status')).to.eql(['late', 'new', 'new']);
      clock.advance(1000);
      await engine.worker().drain();
      expect(await inEach('status')).to.eql(['late', 'late', 'new']);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
