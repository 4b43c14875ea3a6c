import { expect } from 'chai';
import * as library from 'writegate';
import { defineApplication } from '../../fixtures/format-1/definitions.js';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { codeOf, failure, fakeClock, gate, pathOf, pick } from '../support/outcomes.js';
import { folder, writegate } from '../support/processes.js';

const { defineEffect, defineLifecycle, defineWorkflow, Field, ObjectSchema, RunInstruction } = library;

const NOTHING = { runs: 0, cancelledRuns: 0, transitions: 0, imports: 0, seeds: 0 };
const ERASED = 'The message was erased.';

const LIST_TABLES = {
  sqlite: "select name from sqlite_master where type = 'table'",
  postgres: "select tablename as name from pg_tables where schemaname = 'public'",
  mysql: 'select table_name as name from information_schema.tables where table_schema = database()',
};

/** Those of Writegate's tables in which some text occurs. */
async function findText(db, text) {
  const tables = await db.knex.select('name').fromRaw(`(${LIST_TABLES[db.dialect]}) listed`);
  const found = [];
  for (const { name } of tables.filter(({ name }) => name.startsWith('writegate_'))) {
    if (JSON.stringify(await db.knex(name)).includes(text)) found.push(name.slice('writegate_'.length));
  }
  return found.sort();
}

const Customer = ObjectSchema.create({
  name: 'customer',
  fields: {
    name: Field.text(),
    tier: Field.select(['basic', 'gold']),
    status: Field.select(['new', 'checking', 'active', 'idle']),
  },
});
const Note = ObjectSchema.create({ name: 'note', fields: { name: Field.text() } });

const check = defineEffect({
  name: 'check',
  retry: { attempts: 1 },
  onSuccess: 'activate',
  run: (context) => context.services.check(context),
});
const mirror = defineEffect({ name: 'mirror', on: { object: 'note' }, run() {} });
const isOpen = ({ services, record }) => services.isOpen || `${record.name} must wait.`;
const onboarding = defineLifecycle({
  name: 'onboarding',
  object: Customer,
  initial: 'new',
  states: ['new', 'checking', 'active', 'idle'],
  transitions: {
    submit: { from: 'new', to: 'checking', accept: ['name'], effects: [check] },
    activate: { from: 'checking', to: 'active', guard: isOpen },
    rest: { from: 'active', to: 'idle', guard: isOpen },
  },
  triggers: { quiet: { transition: 'rest', when: ['active'], after: () => 60_000 } },
});
const welcome = defineWorkflow({
  key: 'welcome',
  nodes: [
    RunInstruction.create({
      key: 'greet',
      config: {
        async run({ input, engine }) {
          if (input.isFirst) await engine.workflows.trigger('welcome', { name: input.name });
          return `Dear ${input.name}`;
        },
      },
    }),
  ],
});

onEachDatabase('Erasure', (db) => {
  let engine;
  let services;
  let clock;

  beforeEach(async () => {
    clock = fakeClock();
    services = { isOpen: true, check: ({ record }) => ({ checked: record.name }) };
    const automation = { lifecycles: [onboarding], effects: [check, mirror], workflows: [welcome] };
    engine = await db.engine([Customer, Note], { ...automation, services, clock });
  });

  async function submit(id, name, options = {}) {
    await engine.insert('customer', { id });
    return engine.lifecycles.fire('onboarding', id, 'submit', { input: { name }, ...options });
  }
  const drain = () => engine.worker().drain();
  const runOf = async (recordId) => (await engine.runs.list({ name: 'check', recordId }))[0];
  const upsert = (rows) => engine.imports.run('customer', { rows, writeMode: 'upsert', matchFields: ['id'] });

  it('removes the values from every table, and keeps the row, its moves and other records', async () => {
    await engine.seed([{ object: 'customer', records: [{ id: 'a', name: 'Zelda', status: 'new' }] }]);
    const actor = { id: 'ann', name: 'Zelda' };
    await engine.lifecycles.fire('onboarding', 'a', 'submit', { input: { name: 'Zelda' }, actor });
    await submit('ab', 'Yorick');
    await drain();
    await upsert([
      { id: 'a', name: 'Zelda B' },
      { id: 'a', tier: 'Zelda' },
      { id: 'ab', name: 'Yorick B' },
    ]);
    const row = await engine.get('customer', 'a');
    const history = await engine.history('customer', 'a');
    expect(await findText(db, 'Zelda')).to.include.members(['history', 'import_steps', 'runs', 'seeds']);

    const report = await engine.erase('customer', 'a');
    expect(report).to.eql({ runs: 1, cancelledRuns: 0, transitions: 2, imports: 1, seeds: 1 });
    expect(await findText(db, 'Zelda')).to.eql([]);
    expect(await findText(db, 'Yorick')).to.eql(['history', 'import_steps', 'runs']);
    expect(await engine.get('customer', 'a')).to.eql(row);
    expect(await engine.history('customer', 'a')).to.eql(
      history.map((entry) => (entry.input ? { ...entry, input: {} } : entry)),
    );
    expect(await engine.erase('customer', 'a')).to.eql(NOTHING);
  });

  it('covers a deleted record, and an earlier one with the same key', async () => {
    await submit('a', 'Zelda');
    await engine.delete('customer', 'a');
    await submit('a', 'Zelda II');
    await engine.delete('customer', 'a');
    expect(await engine.erase('customer', 'a')).to.eql({
      ...NOTHING,
      runs: 2,
      cancelledRuns: 2,
      transitions: 2,
    });
    expect(await findText(db, 'Zelda')).to.eql([]);
    expect(await pathOf(engine, 'customer', 'a')).to.eql(['>new', 'new>checking']);
  });

  it('cancels a queued run, and lets later runs of the record go ahead', async () => {
    await engine.insert('note', { id: 'a', name: 'Zelda' });
    await engine.erase('note', 'a');
    await engine.update('note', 'a', { name: null });
    await drain();
    expect((await engine.runs.list()).map(({ status }) => status)).to.eql(['succeeded', 'cancelled']);
  });

  it('does not store what a running handler gives afterwards', async () => {
    const started = gate();
    const erased = gate();
    services.check = async ({ record }) => {
      started.open();
      await erased;
      return { checked: record.name };
    };
    await submit('a', 'Zelda');
    const draining = drain();
    await started;
    await engine.erase('customer', 'a');
    erased.open();
    await draining;
    expect(pick(await runOf('a'), 'status', 'result')).to.eql({ status: 'cancelled', result: null });
    expect(await findText(db, 'Zelda')).to.eql([]);
  });

  it("replaces a failed run's errors", async () => {
    services.check = ({ record }) => Promise.reject(new Error(`${record.name} is unknown.`));
    await submit('a', 'Zelda');
    await drain();
    await engine.erase('customer', 'a');
    expect(pick(await runOf('a'), 'status', 'error')).to.eql({ status: 'failed', error: ERASED });
    expect(await findText(db, 'Zelda')).to.eql([]);
  });

  it('never fires a continuation that was pending', async () => {
    services.isOpen = false;
    await submit('a', 'Zelda');
    await drain();
    await engine.erase('customer', 'a');
    services.isOpen = true;
    clock.advance(3_600_000);
    await drain();
    const { continuation } = await engine.runs.continue((await runOf('a')).id);
    expect(pick(continuation, 'state', 'error')).to.eql({ state: 'superseded', error: ERASED });
    expect((await engine.get('customer', 'a')).status).to.equal('checking');
    expect(await findText(db, 'Zelda')).to.eql([]);
  });

  it("removes a blocked timer's reason, and leaves it to fire", async () => {
    await submit('a', 'Zelda');
    await drain();
    await engine.erase('customer', 'a');
    services.isOpen = false;
    clock.advance(60_000);
    await drain();
    expect(await findText(db, 'Zelda')).to.eql(['runs']);
    await engine.erase('customer', 'a');
    expect(await findText(db, 'Zelda')).to.eql([]);
    services.isOpen = true;
    clock.advance(60_000);
    await drain();
    expect((await engine.get('customer', 'a')).status).to.equal('idle');
  });

  it("follows the workflows that its runs triggered, but not another record's runs", async () => {
    services.check = async ({ record: { name }, engine }) => {
      await engine.workflows.trigger('welcome', { name, isFirst: true }, { eventKey: `welcome ${name}` });
      await engine.insert('note', { id: 'a', name: 'Yorick' });
    };
    await submit('a', 'Zelda');
    await drain();
    expect((await engine.erase('customer', 'a')).runs).to.equal(3);
    expect([await findText(db, 'Zelda'), await findText(db, 'Yorick')]).to.eql([[], ['runs']]);
    const [run] = await engine.runs.list({ name: 'welcome' });
    expect(run.steps).to.eql([{ key: 'greet', type: 'run' }]);
  });

  it('does not let a request fire twice', async () => {
    await submit('a', 'Zelda', { requestId: 'r-1' });
    await engine.erase('customer', 'a');
    const again = (input) => engine.lifecycles.fire('onboarding', 'a', 'submit', { input, requestId: 'r-1' });
    expect(await codeOf(again({ name: 'Zelda' }))).to.equal('REQUEST_REUSED');
    expect((await again({})).replayed).to.equal(true);
  });

  it('has an undo leave the record alone, and take back the rest', async () => {
    const id = 'a "%_\\ é';
    await engine.insertMany('customer', [
      { id, name: 'Zelda' },
      { id: 'b', name: 'Yorick' },
    ]);
    const { jobId } = await upsert([id, 'b', 'c', id].map((id, i) => ({ id, name: `Imported ${i}` })));
    await engine.erase('customer', id);
    await engine.erase('customer', 'c');
    expect(await findText(db, 'Zelda')).to.eql([]);
    const { kept, restored } = await engine.imports.undo(jobId);
    expect([restored, ...kept.map(({ id, reason }) => `${id} ${reason}`)]).to.eql([
      1,
      `${id} erased`,
      'c erased',
    ]);
    const names = (await engine.list('customer')).map(({ name }) => name);
    expect(names).to.eql(['Imported 3', 'Yorick', 'Imported 2']);
  });

  it("replaces the messages of an import's refused updates", async () => {
    await engine.insert('customer', { id: 'a' });
    const { jobId } = await upsert([{ id: 'a', status: 'active' }]);
    await engine.erase('customer', 'a');
    const { results } = await engine.imports.get(jobId);
    expect(results.map((row) => pick(row, 'id', 'field', 'error'))).to.eql([
      { id: 'a', field: 'status', error: ERASED },
    ]);
  });

  it("forgets a deleted record's seed, and not that of another object with the same key", async () => {
    await engine.seed([
      { object: 'customer', records: [{ id: 'a', name: 'Zelda' }] },
      { object: 'note', records: [{ id: 'a', name: 'Yorick' }] },
    ]);
    await engine.delete('customer', 'a');
    expect(await engine.erase('customer', 'a')).to.eql({ ...NOTHING, seeds: 1 });
    expect([await findText(db, 'Zelda'), await findText(db, 'Yorick')]).to.eql([[], ['seeds']]);
  });

  it("is taken back with the caller's transaction", async () => {
    await submit('a', 'Zelda');
    await failure(
      db.knex.transaction(async (trx) => {
        await engine.erase('customer', 'a', { trx });
        throw new Error('No.');
      }),
    );
    expect(await findText(db, 'Zelda')).to.eql(['history', 'runs']);
    expect((await runOf('a')).status).to.equal('queued');
  });

  it('refuses an unknown object, and what is no id', async () => {
    expect(await codeOf(engine.erase('client', 'a'))).to.equal('OBJECT_NOT_FOUND');
    expect(await codeOf(engine.erase('customer', undefined))).to.equal('INVALID_INPUT');
    expect(await engine.erase('customer', 'nobody')).to.eql(NOTHING);
  });

  it('is a command', async () => {
    await submit('a', 'Zelda');
    const root = folder({
      'customer.json': JSON.stringify({ name: 'customer', fields: { name: { type: 'text' } } }),
    });
    const args = [
      'erase',
      'customer',
      'a',
      '--schema',
      `${root}/customer.json`,
      '--db',
      db.url,
      '--format',
      'json',
    ];
    const { stdout, stderr } = await writegate(args);
    expect(stderr).to.equal('');
    expect(JSON.parse(stdout)).to.eql({ ...NOTHING, runs: 1, cancelledRuns: 1, transitions: 1 });
    expect(await findText(db, 'Zelda')).to.eql([]);
  });

  if (db.dialect !== 'postgres') return;

  it("leaves another tenant's record with the same key alone", async () => {
    await db.knex.raw('create schema other; create table other.customer (like customer including all)');
    const as = (schema, work) =>
      engine.transaction(async (trx) => {
        await trx.raw(`set local search_path = ${schema}, public`);
        return work();
      });
    for (const [schema, name] of Object.entries({ public: 'Yorick', other: 'Zelda' })) {
      await as(schema, async () => {
        await engine.seed([{ object: 'customer', records: [{ id: 'a', name, status: 'new' }] }]);
        await engine.lifecycles.fire('onboarding', 'a', 'submit', { input: { name } });
        await upsert([{ id: 'a', name: `${name} B` }]);
      });
    }
    await as('other', () => engine.erase('customer', 'a'));
    expect(await findText(db, 'Zelda')).to.eql([]);
    expect(await findText(db, 'Yorick')).to.eql(['history', 'import_steps', 'runs', 'seeds']);
  });
});

onEachDatabase('Erasure in a database of format 1', (db) => {
  let engine;

  beforeEach(async () => {
    const { definitions } = defineApplication(library);
    await loadFrozen(db, 1);
    engine = await db.engine(definitions.objects, definitions);
  });

  it('removes the values from its snapshots and its seeds', async () => {
    expect([await findText(db, '12.50'), await findText(db, 'Haworth')]).to.eql([
      ['import_steps'],
      ['seeds'],
    ]);
    await engine.erase('ticket', 'overwritten');
    await engine.erase('customer', 2);
    expect([await findText(db, '12.50'), await findText(db, 'Haworth')]).to.eql([[], []]);
  });

  it('finds the runs that a delete took from their record', async () => {
    // This is what version 0.1.0 did to the runs of a deleted record.
    await db.knex('writegate_runs').where({ object: 'invoice' }).update({ record_id: null });
    expect(await engine.erase('invoice', 'unpaid')).to.include({ runs: 1, cancelledRuns: 1 });
    expect(await findText(db, 'Leeds')).to.include('runs');
    for (const { id } of await engine.list('invoice')) await engine.erase('invoice', id);
    await engine.erase('customer', 1);
    expect(await findText(db, 'Leeds')).to.eql([]);
  });
});
