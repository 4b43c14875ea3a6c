// What each short path gains: an engine that has them all, beside one that lacks just that one.
import assert from 'node:assert/strict';
import { buildEngine } from '../../dist/lib/engine.js';
import { SHORT_PATHS } from '../../dist/lib/pipeline/choose-way.js';
import { connect, countOf, freshDatabase } from '../support/databases.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const MOVE = { status: 'working' };

async function updateEach(engine, records) {
  for (const { id } of records) await engine.update('ticket', id, MOVE);
}

const updateByFilter = (engine, [{ batch }]) => engine.updateMany('ticket', { batch }, MOVE);

function upsertAll(engine, records) {
  const rows = records.map(({ id }, i) => ({ id, amount: i, ...MOVE }));
  return engine.upsert('ticket', rows, { on: ['id'] });
}

/** For each path, a write that takes it. `only` names the one database that has the path. */
const CASES = {
  skipReadBack: { title: 'update 10,000 by filter', count: 10_000, write: updateByFilter },
  oneStatement: { title: 'update', count: 1000, write: updateEach, only: 'postgres' },
  unlockedRead: { title: 'update', count: 1000, write: updateEach, only: 'postgres' },
  partialRead: { title: 'update 10,000 by filter', count: 10_000, write: updateByFilter },
  groupedUpdates: { title: 'upsert 10,000', count: 10_000, write: upsertAll },
};

async function startEngine(database, shortPaths) {
  const db = await connect(await freshDatabase(database));
  const engine = buildEngine({ knex: db, objects: [ticket()] }, shortPaths);
  await engine.sync();
  return { db, engine, batch: 0 };
}

async function rateOf(side, { count, write }) {
  const batch = ++side.batch;
  const records = await side.engine.insertMany(
    'ticket',
    range(count).map((i) => rowOf(i, batch)),
  );
  const ms = await millisecondsOf(() => write(side.engine, records));
  assert.equal(await countOf(side.db('ticket').where({ batch, ...MOVE })), count);
  return count / (ms / 1000);
}

export default async function paths(databases) {
  for (const database of databases) {
    const rows = [];
    for (const path of SHORT_PATHS.filter((name) => (CASES[name].only ?? database) === database)) {
      const others = SHORT_PATHS.filter((name) => name !== path);
      const sides = [await startEngine(database, SHORT_PATHS), await startEngine(database, others)];
      const [on, off] = await interleave(sides, 5, (side) => rateOf(side, CASES[path]));
      for (const { db } of sides) await db.destroy();
      rows.push([path, CASES[path].title, on, off, on / off]);
    }
    printTable(`Short paths on ${database}, in rows a second`, ['', 'write', 'on', 'off', 'gain'], rows);
  }
}
