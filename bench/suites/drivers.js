// A data layer on a guarded driver, beside the same layer with no guard and no triggers, and beside the floor:
// that unguarded layer writing history by hand.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { countOf, freshDatabase } from '../support/databases.js';
import { byHand, LAYERS, MYSQL_LAYERS, openSide, SQLITE_LAYERS } from '../support/layers.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';

const ROWS = 10_000;
const CALLS = 200;

/** With `isDurable`, only the case that a commit's wait for the disk bears on is timed. */
async function compare(database, name, isDurable) {
  const sides = [];
  for (const isGuarded of [false, false, true])
    sides.push(await openSide(await freshDatabase(database, isDurable), name, isGuarded, ROWS));
  sides[1].layer = { ...sides[1].layer, ...byHand(sides[1].layer) };
  const flip = (side) => (side.status = side.status === 'working' ? 'open' : 'working');
  const each = (call) => async (side) => {
    const status = flip(side);
    for (const i of range(CALLS)) await call(side.layer, `t${i}`, status);
  };
  const moveEach = each((layer, id, status) => layer.move(id, status));
  const cases = isDurable
    ? [['update by id, durable', CALLS, 10, moveEach]]
    : [
        ['update 10,000', 1, 4, (side) => side.layer.moveAll(flip(side))],
        ['update by id', CALLS, 10, moveEach],
        ['read by id', CALLS, 20, each((layer, id) => layer.get(id))],
      ];
  const rows = [];
  for (const [title, calls, rounds, run] of cases) {
    const [plain, floor, guarded] = await interleave(sides, rounds, (side) =>
      millisecondsOf(() => run(side)),
    );
    rows.push([
      `${name}, ${title}`,
      plain / calls,
      floor / calls,
      guarded / calls,
      floor / plain,
      guarded / plain,
      guarded / floor,
    ]);
  }
  for (const { db } of sides.slice(1))
    assert.equal(await countOf(db('writegate_history')), (isDurable ? 0 : 5 * ROWS) + 11 * CALLS);
  for (const side of sides) await side.close();
  return rows;
}

/** Each database's layers, of which the first is its bare driver. */
const GROUPS = {
  postgres: { title: 'pg or postgres.js', names: Object.keys(LAYERS) },
  mysql: { title: 'mysql2', names: Object.keys(MYSQL_LAYERS) },
  sqlite: { title: 'better-sqlite3', names: Object.keys(SQLITE_LAYERS) },
};

export default async function drivers(databases) {
  for (const database of databases.filter((each) => each in GROUPS)) {
    const { title, names } = GROUPS[database];
    const rows = [];
    for (const name of names) {
      rows.push(...(await compare(database, name, false)));
      if (database === 'postgres') rows.push(...(await compare(database, name, true)));
    }
    printTable(
      `On a guarded ${title}, in ms`,
      ['', 'unguarded', 'floor', 'guarded', 'floor ÷ unguarded', 'guarded ÷ unguarded', 'guarded ÷ floor'],
      rows,
    );

    const child = fork(new URL('../sides/captured-update.js', import.meta.url), [
      JSON.stringify(await freshDatabase(database)),
      names[0],
    ]);
    const [{ ms, megabytes }] = await once(child, 'message');
    printTable('An update of a million rows', ['', 'seconds', 'peak MB'], [[names[0], ms / 1000, megabytes]]);
  }
}
