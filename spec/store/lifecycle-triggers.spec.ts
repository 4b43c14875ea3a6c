import { expect } from 'chai';
import { createEngine, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, FLOW, Request } from '../support/objects.js';
import { codeOf, failure, pathOf } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

const STATES = ['on', 'off', 'gone'];
const MARKED_TRANSITION = ['begin', 'select', 'insert', 'update', 'insert', 'delete', 'commit'];

function defineLamp(more = {}) {
  const Lamp = ObjectSchema.create({
    name: 'lamp',
    fields: { status: Field.select(STATES), note: Field.text() },
    ...more,
  });
  const power = defineLifecycle({
    name: 'power',
    object: Lamp,
    initial: 'off',
    states: ['on', 'off', { name: 'gone', final: true }],
    transitions: {
      light: { from: 'off', to: 'on' },
      dim: { from: 'on', to: 'off', guard: () => true },
      scrap: { from: 'off', to: 'gone' },
    },
  });
  return { objects: [Lamp], lifecycles: [power] };
}

const { objects, lifecycles } = defineLamp();
const fire = (engine, name, options) => engine.lifecycles.fire('power', 'a', name, options);
const move = (knex, status, more) => knex('lamp').update({ status, ...more });
const isRefused = async (work, action = 'move without a transition') =>
  expect((await failure(work)).message).to.include(`writegate: lamp.status cannot ${action}`);

onEachDatabase("The database triggers of a lifecycle's field", (db) => {
  async function setUp(options) {
    const engine = await db.engine(objects, { lifecycles, ...options });
    await engine.insert('lamp', { id: 'a' });
    return engine;
  }

  it('refuse SQL that moves it, even as a transition would', async () => {
    const engine = await setUp({ triggers: true });
    await isRefused(move(db.knex, 'on'));
    await isRefused(move(db.knex, 'on', { status_version: 2 }));
    await isRefused(move(db.knex, null));
    expect(await move(db.knex, 'off', { note: 'dusted' })).to.equal(1);
    await fire(engine, 'light');
    await fire(engine, 'dim');
    await engine.update('lamp', 'a', { status: 'gone' }, EXEMPT);
    expect(await pathOf(engine, 'lamp', 'a')).to.eql(['>off', 'off>on', 'on>off', 'off>gone']);
    expect(await db.count('writegate_marks')).to.equal(0);
  });

  it('refuse an insert that is not in the initial state', async () => {
    await setUp({ triggers: true });
    for (const status of ['on', null]) {
      await isRefused(db.knex('lamp').insert({ id: 'b', status }), 'start in that state');
    }
    await db.knex('lamp').insert({ id: 'b', status: 'off' });
    expect(await db.count('lamp')).to.equal(2);
  });

  it('do not let SQL repeat a move that a transition has made', async () => {
    const engine = await setUp({ triggers: true });
    await db.knex.transaction(async (trx) => {
      await fire(engine, 'light', { trx });
      await fire(engine, 'dim', { trx });
      await isRefused(trx.transaction((inner) => move(inner, 'on')));
    });
    await fire(engine, 'light');
    await db.knex('lamp').del();
    await db.knex('lamp').insert({ id: 'a', status: 'off' });
    await isRefused(move(db.knex, 'on'));
  });

  it('hold it when its machine only warns, and leave it alone when the object only reports', async () => {
    const transitions = { off: ['on', 'gone'], on: ['off'] };
    const warns = defineLamp({
      validations: [{ ...FLOW, initialStates: ['off'], transitions, severity: 'warning' }],
    });
    const engine = await db.engine(warns.objects, { lifecycles: warns.lifecycles, triggers: true });
    await engine.insert('lamp', { id: 'a' });
    await isRefused(move(db.knex, 'on'));
    const reports = defineLamp({ enforce: 'report' });
    await db.engine(reports.objects, { lifecycles: reports.lifecycles });
    expect(await move(db.knex, 'on')).to.equal(1);
  });

  for (const name of ['light', 'dim']) {
    it(`let the transition ${name} pass in a process that read the table before it had them`, async () => {
      const engine = await setUp();
      if (name === 'dim') await fire(engine, 'light');
      await db.engine(objects, { lifecycles, triggers: true });
      expect((await fire(engine, name)).record.status).to.equal(name === 'dim' ? 'off' : 'on');
    });
  }

  it('cost a transition no statement when they are off, and a mark only where it takes several', async () => {
    const { knex, verbsOf } = watched(db);
    const engine = await setUp({ knex });
    const without = await verbsOf(() => fire(engine, 'light'));
    await engine.sync({ triggers: true });
    await fire(engine, 'dim');
    const marked = await verbsOf(() => fire(engine, 'light'));
    expect({ without, marked }).to.eql(
      db.dialect === 'postgres'
        ? { without: ['select', 'with'], marked: ['select', 'with'] }
        : {
            without: ['begin', 'select', 'update', 'insert', 'commit'],
            marked: MARKED_TRANSITION,
          },
    );
  });

  it('let a transition pass on a table whose rows are read back', async () => {
    await setUp();
    await db.knex.raw(
      `alter table lamp add column twice real generated always as (status_version * 2) ${db.dialect === 'postgres' ? 'stored' : 'virtual'}`,
    );
    const wide = defineLamp({ additionalFields: true });
    const engine = await db.engine(wide.objects, { lifecycles: wide.lifecycles, triggers: true });
    expect((await fire(engine, 'light')).record).to.include({ status: 'on', twice: 4 });
  });
});

onEachDatabase('Triggers that another process has added', (db) => {
  it('let exempt writes and imports pass', async () => {
    const writer = await db.engine([Request]);
    const importer = await db.engine([Request]);
    for (const engine of [writer, importer]) await engine.list('request');
    await db.engine([Request], { triggers: true });

    await writer.insert('request', { title: 'a', status: 'approved' }, EXEMPT);
    const rows = ['b', 'c'].map((title) => ({ title, status: 'approved' }));
    await importer.imports.run('request', { rows, treatAsHistorical: true });
    expect(await db.knex('request').orderBy('title').pluck('title')).to.eql(['a', 'b', 'c']);
  });
});

onEachDatabase(
  'Triggers that the user may not see',
  (db) => {
    it('are taken to be there if the last sync asked for them', async () => {
      await db.engine(objects, { lifecycles, triggers: true });
      // MySQL hides them from a user without the TRIGGER privilege. MariaDB need not, so they are dropped instead.
      const [triggers] = await db.knex.raw('show triggers');
      for (const { Trigger } of triggers) await db.knex.raw('drop trigger ??', [Trigger]);
      const { knex, verbsOf } = watched(db);
      const engine = createEngine({ knex, objects, lifecycles });
      await engine.insert('lamp', { id: 'a' });
      expect(await verbsOf(() => fire(engine, 'light'))).to.eql(MARKED_TRANSITION);
    });
  },
  ({ dialect }) => dialect === 'mysql',
);

onEachDatabase(
  "The triggers of tenants that share Writegate's tables",
  (db) => {
    const TENANTS = ['other', 'Tenant B'];

    /** An engine and a knex instance for each tenant. Writegate's own tables are in `public`. */
    async function setUp() {
      await db.engine([]);
      const tenants = [];
      for (const schema of TENANTS) {
        await db.knex.raw('create schema ??', [schema]);
        const knex = db.connect({ searchPath: [schema, 'public'] });
        const engine = await db.engine([Request, ...objects], { knex, lifecycles, triggers: true });
        tenants.push({ knex, engine });
      }
      return tenants;
    }

    afterEach(() => db.knex.raw('drop schema if exists ?? cascade', [TENANTS[1]]));

    it('guard each table, and let transitions and exempt writes pass', async () => {
      for (const { knex, engine } of await setUp()) {
        await engine.insert('lamp', { id: 'a' });
        await isRefused(move(knex, 'on'));
        await fire(engine, 'light');
        await engine.update('lamp', 'a', { status: 'gone' }, EXEMPT);
        expect(await engine.sync()).to.eql([]);
      }
    });

    it("take a last state from the tenant's own history, or from one that names no schema", async () => {
      const [first, second] = await setUp();
      const enter = ({ knex }, id) => knex('request').where({ id }).update({ status: 'approved' });
      const cleared = { object: 'request', field: 'status', from_state: 'pending' };
      for (const { knex } of [first, second]) await knex('request').insert([{ id: 'a' }, { id: 'b' }]);
      await db.knex('writegate_history').insert([
        { ...cleared, record_id: 'a', table_schema: '"Tenant B"' },
        { ...cleared, record_id: 'b', table_schema: null },
      ]);
      expect(await codeOf(enter(first, 'a'))).to.equal('23514');
      expect([await enter(second, 'a'), await enter(first, 'b')]).to.eql([1, 1]);
    });

    it('are removed for one tenant at a time', async () => {
      const [first, second] = await setUp();
      for (const { engine } of [first, second]) await engine.insert('lamp', { id: 'a' });
      await first.engine.sync({ triggers: false });
      for (const { engine } of [second, first]) expect(await engine.sync()).to.eql([]);
      await move(first.knex, 'on');
      await isRefused(move(second.knex, 'on'));
      await second.engine.sync({ triggers: false });
      expect(await move(second.knex, 'on')).to.equal(1);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
