import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { failure } from '../support/outcomes.js';
import { addTickets, briefly, MOVES, ticket } from './support.js';

const READ_ONLY = {
  sqlite: 'pragma query_only = on',
  postgres: 'set default_transaction_read_only = on',
  mysql: 'set session transaction read only',
};

// Between them, these read a lookup's target, a parent and a summary, each of which a write would lock.
const task = {
  name: 'task',
  fields: { ticket: Field.masterDetail('ticket'), hours: Field.number() },
  validations: [{ type: 'script', name: 'named', condition: 'record.hours > 1 && parent.title == "x"' }],
};
const common = {
  fields: {
    hours: { type: 'summary', summaryOperations: { object: 'task', field: 'hours', function: 'sum' } },
  },
  validations: [{ type: 'script', name: 'small', condition: 'record.hours > 100' }],
};
const AFTER = [
  ticket({ ...common, moves: { ...MOVES, review: [] }, fields: { ...common.fields, due: Field.date() } }),
  task,
];
const HARM = ['no_way_out review 1'];

async function setUp(db) {
  const writer = await db.engine([ticket(common), task], { triggers: true });
  await addTickets(db, ['open', 'review']);
  await writer.insert('task', { id: 'k', ticket: 't0', hours: 1 });
  return writer;
}

async function writeEverything(writer) {
  await writer.update('task', 'k', { hours: 2 });
  await writer.update('ticket', 't0', { status: 'closed' });
  await writer.update('ticket', 't1', { title: 'edited' });
}

const connectAlone = (db) => db.connect({ pool: { min: 1, max: 1 } });

onEachDatabase('A plan only reads', (db) => {
  it('works on a connection that cannot write', async () => {
    await setUp(db);
    const knex = connectAlone(db);
    await knex.raw(READ_ONLY[db.dialect]);
    const engine = createEngine({ knex, objects: AFTER });
    expect(briefly((await engine.plan({ capture: db.dialect !== 'sqlite' })).harm)).to.eql(HARM);
    expect((await failure(engine.sync())).message).to.match(/read.?only/i);
  });

  it("does not wait for a writer's locks", async () => {
    const writer = await setUp(db);
    const engine = createEngine({ knex: db.connect(), objects: AFTER });
    await writer.transaction(async () => {
      await writeEverything(writer);
      expect(briefly((await engine.plan()).harm)).to.eql(HARM);
    });
  });

  it('keeps no writer waiting, even from a transaction that would hold any lock that it took', async () => {
    const writer = await setUp(db);
    const knex = db.connect();
    await knex.transaction(async (trx) => {
      expect(briefly((await createEngine({ knex: trx, objects: AFTER }).plan()).harm)).to.eql(HARM);
      await writeEverything(writer);
      await writer.delete('task', 'k');
      await writer.delete('ticket', 't0');
    });
    expect(await db.count('ticket')).to.equal(1);
  });
});

onOwnServers(
  'A plan by a role that may only read',
  (db) => {
    it("takes no advisory lock for a lookup's target", async () => {
      await setUp(db);
      const knex = await db.connectAsApp();
      await db.knex.raw('revoke insert, update, delete on all tables in schema public from app');
      await knex.transaction(async (trx) => {
        expect(briefly((await createEngine({ knex: trx, objects: AFTER }).plan()).harm)).to.eql(HARM);
        const locks = await trx('pg_locks')
          .distinct('mode')
          .whereRaw("pid = pg_backend_pid() and locktype <> 'virtualxid'");
        expect(locks).to.eql([{ mode: 'AccessShareLock' }]);
      });
    });

    it('warns if a policy may hide rows from it', async () => {
      await setUp(db);
      await db.knex.raw('alter table ticket enable row level security');
      const warningsOf = async (knex) =>
        (await createEngine({ knex, objects: AFTER }).plan()).warnings.map(({ code }) => code);
      expect([await warningsOf(db.knex), await warningsOf(await db.connectAsApp())]).to.eql([
        [],
        ['rows_hidden'],
      ]);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
