// What must not grow with a record's history, and what a lifecycle's versions cost a bulk update.
import assert from 'node:assert/strict';
import { createEngine, defineLifecycle } from '../../dist/lib/index.js';
import { connect, freshDatabase } from '../support/databases.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const ROUNDS = 51;
const BULK_ROWS = 10_000;

const lifecycle = defineLifecycle({
  name: 'tickets',
  object: 'ticket',
  initial: 'open',
  states: ['open', 'working'],
  transitions: { start: { from: 'open', to: 'working' }, touch: { from: 'open', to: 'open' } },
});

async function openEngine(database, lifecycles) {
  const db = await connect(await freshDatabase(database));
  const engine = createEngine({ knex: db, objects: [ticket()], lifecycles });
  await engine.sync();
  return { db, engine };
}

/** The history is written as that many transitions would have left it. No statistics are gathered. */
async function withHistory(database, length) {
  const { db, engine } = await openEngine(database, [lifecycle]);
  const { id } = await engine.insert('ticket', rowOf(0));
  const entries = range(length - 1, 2).map((version) => ({
    record_id: id,
    object: 'ticket',
    field: 'status',
    from_state: 'open',
    to_state: 'open',
    at_ms: Date.now(),
    source: 'transition',
    detail: JSON.stringify({ transition: 'touch', input: {}, requestId: `old-${version}`, version }),
  }));
  await db.batchInsert('writegate_history', entries, 500);
  await db('ticket').update({ status_version: length });
  const fire = (requestId) => engine.lifecycles.fire('tickets', id, 'touch', { requestId });
  return { db, engine, id, fire };
}

async function longHistory(database) {
  const sides = [await withHistory(database, 50), await withHistory(database, 50_000)];
  let requests = 0;
  // Those that add no history come first.
  const calls = {
    view: ({ engine, id }) => engine.lifecycles.view('tickets', id),
    'replay of the oldest request': async ({ fire }) => assert.ok((await fire('old-2')).replayed),
    'fire with a requestId': ({ fire }) => fire(`new-${requests++}`),
    fire: ({ fire }) => fire(),
  };
  const rows = [];
  for (const [title, call] of Object.entries(calls)) {
    const times = await interleave(sides, ROUNDS, (side) => millisecondsOf(() => call(side)));
    rows.push([`${title}, ${database}`, ...times]);
  }
  await Promise.all(sides.map(({ db }) => db.destroy()));
  return rows;
}

async function bulkUpdate(database) {
  const sides = [await openEngine(database, []), await openEngine(database, [lifecycle])];
  for (const { engine } of sides)
    await engine.insertMany(
      'ticket',
      range(BULK_ROWS).map((i) => rowOf(i)),
    );
  await sides[1].db('ticket').update({ status_version: sides[1].db.raw('amount + 0.5') });
  let round = 0;
  const times = await interleave(sides, 5, ({ engine }) =>
    millisecondsOf(() => engine.updateMany('ticket', { batch: 0 }, { notes: `Round ${round++}` })),
  );
  await Promise.all(sides.map(({ db }) => db.destroy()));
  return [database, ...times];
}

export default async function history(databases) {
  const calls = [];
  const updates = [];
  for (const database of databases) {
    calls.push(...(await longHistory(database)));
    updates.push(await bulkUpdate(database));
  }
  printTable("In ms, by the length of the record's history", ['', '50', '50,000'], calls);
  printTable(
    'updateMany of 10,000 rows, in ms',
    ['', 'no lifecycle', 'a lifecycle, mixed versions'],
    updates,
  );
}
