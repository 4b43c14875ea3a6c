// What must not grow with the tables: a sweep, a claim and a read through the guard.
import assert from 'node:assert/strict';
import { createEngine, defineEffect, defineLifecycle } from '../../dist/lib/index.js';
import { connect, countOf, freshDatabase } from '../support/databases.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const DAY_MS = 86_400_000;

/** A ticket titled `stuck` fails its effect and refuses its timer. The clock stands still, so neither is tried again. */
async function startQueue(database) {
  const db = await connect(await freshDatabase(database));
  const side = { db, ran: 0, nowMs: Date.now() };
  const lifecycle = defineLifecycle({
    name: 'l',
    object: 'ticket',
    initial: 'open',
    states: ['open', 'working'],
    transitions: { lapse: { from: 'open', to: 'working', guard: ({ record }) => record.title !== 'stuck' } },
    triggers: { t: { transition: 'lapse', when: ['open'], after: () => DAY_MS } },
  });
  const run = ({ record }) => {
    if (record.title === 'stuck') throw new Error('Stuck.');
    side.ran++;
  };
  side.engine = createEngine({
    knex: db,
    objects: [ticket()],
    lifecycles: [lifecycle],
    effects: [defineEffect({ name: 'e', on: { object: 'ticket' }, run })],
    clock: () => side.nowMs,
    logger: { warn() {} },
  });
  await side.engine.sync();
  side.drain = () => millisecondsOf(() => side.engine.worker().drain());
  return side;
}

async function addFinished({ engine, db }, count) {
  for (let start = 0; start < count; start += 1000) {
    const rows = range(1000, start).map((i) => ({ title: String(i), amount: 0 }));
    await engine.insertMany('ticket', rows);
  }
  await db('writegate_runs').update({ status: 'succeeded', due_ms: null, order_key: null });
}

async function addLine({ engine }, title, count) {
  const { id } = await engine.insert('ticket', { title, amount: 0 });
  await engine.transaction(async () => {
    for (const amount of range(count - 1, 1)) await engine.update('ticket', id, { amount });
  });
}

async function addBlocked(side, count) {
  const rows = range(count).map(() => ({ title: 'stuck', amount: 0 }));
  await side.engine.insertMany('ticket', rows, { skipAutomations: true });
  side.nowMs += DAY_MS;
}

const CASES = {
  '1,000 records and finished runs': (side) => addFinished(side, 1000),
  'a million': (side) => addFinished(side, 1_000_000),
  'a record with 10,000 waiting runs': (side) => addLine(side, 'stuck', 10_000),
  '10,000 blocked timers': (side) => addBlocked(side, 10_000),
};

async function measureFlatness(database) {
  const sides = [];
  for (const fill of Object.values(CASES)) {
    const side = await startQueue(database);
    await fill(side);
    if (database === 'postgres') await side.db.raw('vacuum analyze');
    sides.push(Object.assign(side, { first: await side.drain() }));
  }
  const sweeps = await interleave(sides, 101, (side) => side.drain());
  const claims = await interleave(sides, 101, async (side) => {
    await side.engine.insert('ticket', rowOf(0));
    return side.drain();
  });
  for (const { ran } of sides) assert.equal(ran, 102);
  printTable(
    `A worker's drain on ${database}, in ms`,
    ['beside', 'the first', 'when idle', 'with one run'],
    Object.keys(CASES).map((name, i) => [name, sides[i].first, sweeps[i], claims[i]]),
  );
  const guardCost = await measureGuardedRead(sides[0]);
  await Promise.all(sides.map(({ db }) => db.destroy()));
  return guardCost;
}

async function measureGuardedRead({ db, engine }) {
  const [{ id }] = await engine.list('ticket', { limit: 1 });
  const [plain, guarded] = await interleave([db, engine.guard()], 201, (reader) =>
    millisecondsOf(async () => {
      for (let i = 0; i < 100; i++) assert.ok(await reader('ticket').where({ id }).first());
    }),
  );
  return `${((guarded / plain - 1) * 100).toFixed(1)}%`;
}

/** The runs a second of a backlog of 3,000, in which each record has this many, one straight after another. */
async function measureOrder(database, perRecord) {
  const side = await startQueue(database);
  for (const i of range(3000 / perRecord)) await addLine(side, String(i), perRecord);
  const ms = await side.drain();
  assert.deepEqual(
    [side.ran, await countOf(side.db('writegate_runs').whereNot('status', 'succeeded'))],
    [3000, 0],
  );
  await side.db.destroy();
  return 3000 / (ms / 1000);
}

export default async function queue(databases) {
  const rows = [];
  for (const database of databases) {
    const guardCost = await measureFlatness(database);
    const rates = [];
    for (const perRecord of [1, 3, 3000]) rates.push(await measureOrder(database, perRecord));
    rows.push([database, ...rates, guardCost]);
  }
  printTable(
    'Ordered runs a second',
    ['', 'one for each record', 'three for each', 'all for one', 'extra cost of a guarded read'],
    rows,
  );
}
