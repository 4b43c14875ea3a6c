import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { connect, countOf, tuned } from '../support/databases.js';
import { millisecondsOf, range, serveSide } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const MOVE = { status: 'working' };

async function writegate(config, library = '../../dist/lib/index.js') {
  const { createEngine } = await import(library);
  const db = await connect(config);
  const engine = createEngine({ knex: db, objects: [ticket()] });
  await engine.sync();
  const guarded = engine.guard();
  return {
    db,
    insert: (row) => engine.insert('ticket', row),
    insertMany: (rows) => engine.insertMany('ticket', rows),
    update: (id, patch) => engine.update('ticket', id, patch),
    updateMany: (where, patch) => engine.updateMany('ticket', where, patch),
    guarded: (id, patch) => guarded('ticket').where({ id }).update(patch),
    history: () => countOf(db('writegate_history')),
  };
}

async function objectstack(config) {
  const [{ ObjectQL }, { SqlDriver }] = await Promise.all([
    import('@objectstack/objectql'),
    import('@objectstack/driver-sql'),
  ]);
  const quiet = { debug() {}, info() {}, warn() {}, error() {} };
  const [engine, driver] = [new ObjectQL({ logger: quiet }), new SqlDriver(config)];
  driver.logger = quiet;
  engine.registry.logLevel = 'silent';
  engine.registerDriver(driver, true);
  // Otherwise it asks for each record's organization, which the other sides do not have.
  engine.registerObject({ ...ticket(), tenancy: { enabled: false } });
  await engine.init();
  await engine.syncSchemas();
  const db = await tuned(driver.knex);
  const update = (id, patch) => engine.update('ticket', { id, ...patch });
  return {
    db,
    insert: (row) => engine.insert('ticket', row),
    // Its driver sends a list as one statement, which SQLite and PostgreSQL refuse past these sizes.
    async insertMany(rows) {
      const size = db.client.dialect === 'sqlite3' ? 500 : 2500;
      for (let start = 0; start < rows.length; start += size)
        await engine.insert('ticket', rows.slice(start, start + size));
    },
    update,
    updateMany: (where, patch) => engine.update('ticket', { ...patch }, { where, multi: true }),
    guarded: update,
  };
}

/** The same table as Writegate's, with the same keys and stamps, and no check and no history. */
async function knex(config) {
  const { db } = await writegate(config);
  const now = () => (db.client.dialect === 'mysql' ? new Date() : new Date().toISOString());
  const stamped = (row) => ({
    id: Date.now().toString(16) + randomUUID().slice(11),
    ...row,
    created_at: now(),
    updated_at: now(),
  });
  const updateMany = (where, patch) =>
    db('ticket')
      .where(where)
      .update({ ...patch, updated_at: now() });
  const update = (id, patch) => updateMany({ id }, patch);
  return {
    db,
    insert: (row) => db('ticket').insert(stamped(row)),
    insertMany: (rows) => db.batchInsert('ticket', rows.map(stamped), 500),
    update,
    updateMany,
    guarded: update,
    unchecked: true,
  };
}

await serveSide(async (name, config, library) => {
  const side = await { writegate, objectstack, knex }[name](config, library);
  const { db } = side;
  let [batch, changes] = [0, 0];
  await side.insertMany([rowOf(0)]);
  const [{ id: probe }] = await db('ticket').select('id');
  if (!side.unchecked) {
    await assert.rejects(side.update(probe, { status: 'closed', resolution: 'Done.' }), {
      code: 'VALIDATION_FAILED',
    });
    await assert.rejects(side.insert({ ...rowOf(0), amount: 1e6 }), { code: 'VALIDATION_FAILED' });
  }

  return async (operation, count) => {
    const rows = range(count).map((i) => rowOf(i, batch + 1));
    const updates = !operation.startsWith('insert');
    batch++;
    if (updates) await side.insertMany(rows);
    const ids = updates ? await db('ticket').where({ batch }).pluck('id') : [];
    const ms = await millisecondsOf(async () => {
      if (operation === 'insertMany') await side.insertMany(rows);
      else if (operation === 'updateMany') await side.updateMany({ batch }, MOVE);
      else
        for (let i = 0; i < count; i++)
          await (updates ? side[operation](ids[i], MOVE) : side.insert(rows[i]));
    });
    assert.equal(await countOf(db('ticket').where({ batch, status: updates ? 'working' : 'open' })), count);
    changes += updates ? 2 * count : count;
    if (side.history) assert.equal(await side.history(), changes + 1);
    return count / (ms / 1000);
  };
});
