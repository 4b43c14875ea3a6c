// A case sets up `count` rows in a table of its own, and gives the work to time and a check that it was done.
import assert from 'node:assert/strict';
import { allowUsers, createHandler } from '../../dist/lib/http/index.js';
import { createEngine } from '../../dist/lib/index.js';
import { countOf } from '../support/databases.js';
import { range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

export const MOVE = { status: 'working' };

export const inTurn = (items, work) => async () => {
  for (const [i, item] of items.entries()) await work(item, i);
};

export function atOnce(items, work) {
  const lanes = range(16).map((lane) => items.filter((_, i) => i % 16 === lane));
  return () => Promise.all(lanes.map((lane) => inTurn(lane, work)()));
}

/** Sends requests to an engine's Fetch handler. */
export function clientOf(engine) {
  const handler = createHandler(engine, { authenticate: () => ({ id: 'u' }), authorize: allowUsers });
  const headers = { 'content-type': 'application/json' };
  return async (method, path, body) => {
    const response = await handler(
      new Request(`http://localhost/api/v1${path}`, { method, headers, body: JSON.stringify(body) }),
    );
    assert.ok(response.ok);
    return response.json();
  };
}

/** What the cases on one table share. */
export function kitOf(db, config, name, count) {
  const rows = range(count).map((i) => rowOf(i));
  const has = async (where, expected = count) => assert.equal(await countOf(db(name).where(where)), expected);
  const open = async ({ object = ticket(name), others = [], triggers, ...rest } = {}) => {
    const engine = createEngine({ knex: db, objects: [object, ...others], logger: { warn() {} }, ...rest });
    await engine.sync({ triggers });
    return engine;
  };
  const filled = async (options, given = rows) => {
    const engine = await open(options);
    return [engine, (await engine.insertMany(name, given)).map(({ id }) => id)];
  };
  return {
    ...{ db, config, name, count, rows, has, open, filled },
    /** The same rows by their titles, each with new values of its own. */
    edited: rows.map(({ title }, i) => ({ title, amount: (i % 5000) + 0.25, ...MOVE })),
    unique: { object: ticket(name, { indexes: [{ fields: ['title'], unique: true }] }) },
    stored: () => has({}),
    moved: () => has(MOVE),
    gone: () => has({}, 0),
  };
}
