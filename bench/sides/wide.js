// Each case sets up `count` operations, and gives the work to time and a check that it was done.
import assert from 'node:assert/strict';
import { createHandler, allowUsers } from '../../dist/lib/http/index.js';
import { createEngine, defineEffect, defineLifecycle, wrap } from '../../dist/lib/index.js';
import { connect, countOf } from '../support/databases.js';
import { millisecondsOf, range, serveSide } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const MOVE = { status: 'working' };
const inTurn = (items, work) => async () => {
  for (const [i, item] of items.entries()) await work(item, i);
};
const atOnce = (items, work) => () =>
  Promise.all(
    range(16).map((lane) =>
      inTurn(
        items.filter((_, i) => i % 16 === lane),
        work,
      )(),
    ),
  );

function casesOn(db, name, count) {
  const rows = range(count).map((i) => rowOf(i));
  const has = async (where, expected = count) => assert.equal(await countOf(db(name).where(where)), expected);
  const moved = () => has(MOVE);
  const open = async ({ object = ticket(name), others = [], triggers, ...rest } = {}) => {
    const engine = createEngine({ knex: db, objects: [object, ...others], logger: { warn() {} }, ...rest });
    await engine.sync({ triggers });
    return engine;
  };
  const filled = async (options, given = rows) => {
    const engine = await open(options);
    return [engine, (await engine.insertMany(name, given)).map(({ id }) => id)];
  };
  const moves =
    (move, options, run = inTurn) =>
    async () => {
      const [engine, ids] = await filled(options?.());
      return [run(ids, move(engine)), moved];
    };
  const update = (engine) => (id) => engine.update(name, id, MOVE);
  const unique = () => ({ object: ticket(name, { indexes: [{ fields: ['title'], unique: true }] }) });
  const extra = range(190).map((i) => `f${i}`);
  const wide = () => ({
    object: ticket(name, { fields: Object.fromEntries(extra.map((field) => [field, { type: 'number' }])) }),
  });
  const lifecycle = (more) => () => ({
    lifecycles: [
      defineLifecycle({
        name: 'l',
        object: name,
        initial: 'open',
        states: ['open', 'working'],
        transitions: { start: { from: 'open', to: 'working', ...more } },
      }),
    ],
  });
  const http = (engine) => {
    const handler = createHandler(engine, { authenticate: () => ({ id: 'u' }), authorize: allowUsers });
    return async (method, path, body) => {
      const response = await handler(
        new Request(`http://localhost/api/v1/data/${name}${path}`, {
          method,
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify(body),
        }),
      );
      assert.ok(response.ok);
      return response.json();
    };
  };
  const inserts =
    (insert, options, given = rows) =>
    async () => [inTurn(given, insert(await open(options?.()))), () => has({})];
  const insert = (engine) => (row) => engine.insert(name, row);
  const reads = (read, options) => async () => {
    const [engine, ids] = await filled(options?.());
    const one = read(engine);
    return [inTurn(ids, async (id) => assert.ok(await one(id))), () => has({})];
  };
  const edited = rows.map(({ title }, i) => ({ title, amount: i + 0.25, ...MOVE }));
  const seeds = [{ object: name, externalId: 'title', records: rows }];

  const single = {
    'unchecked knex update': moves(() => (id) => db(name).where({ id }).update(MOVE)),
    insert: inserts(insert),
    'insert, integer keys': inserts(insert, () => ({ object: ticket(name, { idType: 'increments' }) })),
    'insert, 200 fields': () =>
      inserts(
        insert,
        wide,
        rows.map((row, i) => ({ ...row, ...Object.fromEntries(extra.map((field) => [field, i])) })),
      )(),
    'insert with an effect': inserts(insert, () => ({
      effects: [defineEffect({ name, on: { object: name }, run() {} })],
    })),
    async 'insert with a lookup'() {
      const engine = await open({
        object: ticket(name, { fields: { parent: { type: 'lookup', reference: `${name}_p` } } }),
        others: [ticket(`${name}_p`)],
      });
      const { id } = await engine.insert(`${name}_p`, rowOf(0));
      return [inTurn(rows, (row) => engine.insert(name, { ...row, parent: id })), () => has({ parent: id })];
    },
    update: moves(update),
    async 'update, 5 fields'() {
      const { fields, validations } = ticket();
      const five = (all) => Object.fromEntries(Object.entries(all).slice(5));
      const [engine, ids] = await filled(
        { object: { name, fields: five(fields), validations: validations.slice(0, 2) } },
        rows.map(five),
      );
      return [inTurn(ids, update(engine)), moved];
    },
    'update, 200 fields': moves(update, wide),
    'update, varying keys': moves(
      (engine) => (id, i) =>
        engine.update(name, id, { ...MOVE, [extra[i % 190]]: i, [extra[(i * 7) % 181]]: i }),
      wide,
    ),
    'update, 500 states': moves(update, () => {
      const states = ['open', ...range(498).map((i) => `s${i}`), 'working'];
      const { fields, validations } = ticket();
      return {
        object: {
          name,
          fields: { ...fields, status: { type: 'select', options: states } },
          validations: [
            { ...validations[0], transitions: Object.fromEntries(states.map((state) => [state, states])) },
          ],
        },
      };
    }),
    async 'update, 200 objects'() {
      const names = range(200).map((i) => (i === 0 ? name : `${name}_${i}`));
      const engine = await open({ others: names.slice(1).map((other) => ticket(other)) });
      const ids = [];
      for (const [i, row] of rows.entries()) ids.push((await engine.insert(names[i % 200], row)).id);
      return [
        inTurn(ids, (id, i) => engine.update(names[i % 200], id, MOVE)),
        () => has(MOVE, Math.ceil(count / 200)),
      ];
    },
    'update, triggers on': moves(update, () => ({ triggers: true })),
    'update, 16 writers': moves(update, undefined, atOnce),
    async 'update, 16 writers on one row'() {
      const [engine, [id]] = await filled();
      return [
        atOnce(range(count), (amount) => engine.update(name, id, { amount, ...MOVE })),
        () => has(MOVE, 1),
      ];
    },
    async "update in the caller's transaction"() {
      const [engine, ids] = await filled();
      return [
        () => db.transaction((trx) => inTurn(ids, (id) => engine.update(name, id, MOVE, { trx }))()),
        moved,
      ];
    },
    'update in a transaction of its own': moves(
      (engine) => (id) => engine.transaction(() => engine.update(name, id, MOVE)),
    ),
    async refusal() {
      const [engine, ids] = await filled();
      return [
        inTurn(ids, (id) => assert.rejects(engine.update(name, id, { status: 'closed' }))),
        () => has({ status: 'open' }),
      ];
    },
    upsert: moves((engine) => (_, i) => engine.upsert(name, [edited[i]], { on: ['title'] }), unique),
    async delete() {
      const [engine, ids] = await filled();
      return [inTurn(ids, (id) => engine.delete(name, id)), () => has({}, 0)];
    },
    get: reads((engine) => (id) => engine.get(name, id)),
    nextStates: reads((engine) => (id) => engine.nextStates(name, id, 'status')),
    'guard: insert': inserts((engine) =>
      (
        (guarded) => (row) =>
          guarded(name).insert(row)
      )(engine.guard()),
    ),
    'guard: update by two columns': moves((engine) =>
      (
        (guarded) => (id) =>
          guarded(name).where({ id, status: 'open' }).update(MOVE)
      )(engine.guard()),
    ),
    'guard: increment': moves((engine) =>
      (
        (guarded) => (id) =>
          guarded(name).where({ id }).increment('amount').update(MOVE)
      )(engine.guard()),
    ),
    'guard: made anew for each update': moves(
      (engine) => (id) =>
        engine
          .guard({ actor: { id: 'u' } })(name)
          .where({ id })
          .update(MOVE),
    ),
    'wrap: update': moves(() => {
      const layer = {
        get: (id) => db(name).where({ id }).first(),
        update: (id, { status }, expected) =>
          db(name)
            .where({ id, ...expected })
            .update({ status }),
      };
      const wrapped = wrap(ticket(name), layer);
      return (id) => wrapped.update(id, MOVE);
    }),
    'HTTP: create': inserts((engine) =>
      (
        (send) => (row) =>
          send('POST', '', row)
      )(http(engine)),
    ),
    'HTTP: patch': moves((engine) =>
      (
        (send) => (id) =>
          send('PATCH', `/${id}`, MOVE)
      )(http(engine)),
    ),
    fire: moves((engine) => (id) => engine.lifecycles.fire('l', id, 'start'), lifecycle()),
    'fire with a guard and a requestId': moves(
      (engine) => (id) => engine.lifecycles.fire('l', id, 'start', { requestId: id }),
      lifecycle({ guard: () => true }),
    ),
    view: reads((engine) => (id) => engine.lifecycles.view('l', id), lifecycle()),
    async 'run an effect'() {
      let ran = 0;
      const [engine] = await filled({
        effects: [defineEffect({ name: `${name}_e`, on: { object: name }, run: () => ++ran })],
      });
      return [() => engine.worker().drain(), () => assert.equal(ran, count)];
    },
  };

  const whole = (work, check, options) => async () => {
    const [engine] = await filled(options?.());
    return [() => work(engine), check];
  };
  const batches = {
    insertMany: async () => ((engine) => [() => engine.insertMany(name, rows), () => has({})])(await open()),
    updateMany: whole((engine) => engine.updateMany(name, { batch: 0 }, MOVE), moved),
    'upsert, each row its own values': whole(
      (engine) => engine.upsert(name, edited, { on: ['title'] }),
      moved,
      unique,
    ),
    'guard: update by filter': whole((engine) => engine.guard()(name).update(MOVE), moved),
    seed: async () => ((engine) => [() => engine.seed(seeds), () => has({})])(await open(unique())),
    async 'seed, replayed'() {
      const engine = await open(unique());
      await engine.seed(seeds);
      return [() => engine.seed(seeds), () => has({})];
    },
    import: async () =>
      ((engine) => [() => engine.imports.run(name, { rows }), () => has({})])(await open(unique())),
    'import, upserting': whole(
      (engine) => engine.imports.run(name, { rows: edited, writeMode: 'upsert', matchFields: ['title'] }),
      moved,
      unique,
    ),
    'import, all duplicates': whole(
      async (engine) => assert.equal((await engine.imports.run(name, { rows })).errors, count),
      () => has({}),
      unique,
    ),
    'HTTP: import': async () =>
      ((send) => [() => send('POST', '/import', { rows }), () => has({})])(http(await open(unique()))),
    async undo() {
      const engine = await open();
      const { jobId } = await engine.imports.run(name, { rows });
      return [() => engine.imports.undo(jobId), () => has({}, 0)];
    },
    audit: whole(
      async (engine) => assert.equal((await engine.audit(name)).rows, count),
      () => has({}),
    ),
  };
  return { single, batches };
}

await serveSide(async (_, config) => {
  const db = await connect(config);
  let made = 0;
  return async (group, title, count) => {
    const cases = casesOn(db, `t${made++}`, count ?? 0)[group];
    if (title === undefined) return Object.keys(cases);
    const [work, check] = await cases[title]();
    const ms = await millisecondsOf(work);
    await check();
    return count / (ms / 1000);
  };
});
