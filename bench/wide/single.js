import assert from 'node:assert/strict';
import { defineEffect, defineLifecycle, defineWorkflow, RunInstruction, wrap } from '../../dist/lib/index.js';
import { range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';
import { atOnce, clientOf, inTurn, MOVE } from './kit.js';

/** One call for each row. */
export default function single({
  db,
  name,
  count,
  rows,
  edited,
  unique,
  has,
  open,
  filled,
  stored,
  moved,
  gone,
}) {
  /** What a call may go through. */
  const doorsOf = (engine) => ({ engine, guarded: engine.guard(), send: clientOf(engine) });
  const inserts =
    (insert, options, given = rows) =>
    async () => {
      const doors = doorsOf(await open(await options?.()));
      return [inTurn(given, (row, i) => insert(doors, row, i)), stored];
    };
  const each =
    (check) =>
    (call, options, run = inTurn) =>
    async () => {
      const [engine, ids] = await filled(await options?.());
      const doors = doorsOf(engine);
      return [run(ids, async (id, i) => assert.ok(await call(doors, id, i))), check];
    };
  const [moves, reads] = [each(moved), each(() => has({ status: 'open' }))];
  const insert = ({ engine }, row) => engine.insert(name, row);
  const update = ({ engine }, id) => engine.update(name, id, MOVE);

  const { fields, validations } = ticket();
  const extra = range(190).map((i) => `f${i}`);
  const filledWith = (value) => Object.fromEntries(extra.map((field) => [field, value]));
  const wide = () => ({ object: ticket(name, { fields: filledWith({ type: 'number' }) }) });
  const lifecycle = (more, triggers) => () => {
    const transitions = { start: { from: 'open', to: 'working', ...more } };
    const states = ['open', 'working'];
    return {
      lifecycles: [defineLifecycle({ name, object: name, initial: 'open', states, transitions, triggers })],
    };
  };
  /** A table as an application has it, of which only the state is declared. */
  const adopted = async () => {
    await db.schema.createTable(name, (table) => {
      table.increments();
      for (const column of ['title', 'notes', 'email', 'priority', 'resolution', 'status'])
        table.string(column);
      table.decimal('amount');
      table.integer('batch');
      table.boolean('urgent');
      table.date('due_on');
      table.timestamps(true, true);
    });
    const declared = { fields: { status: fields.status }, validations: validations.slice(0, 1) };
    return { object: { name, systemFields: false, additionalFields: true, ...declared } };
  };
  const returning = (columns) => (db.client.dialect === 'mysql' ? undefined : columns);
  const layer = {
    get: (id) => db(name).where({ id }).first(),
    insert: (values) =>
      db(name)
        .insert({ id: crypto.randomUUID(), ...values, created_at: db.fn.now(), updated_at: db.fn.now() })
        .then(() => values),
    update: (id, { status }, expected) =>
      db(name)
        .where({ id, ...expected })
        .update({ status }),
  };
  const wrapped = wrap(ticket(name), layer);
  const runs = (options) => async () => {
    let ran = 0;
    const [engine] = await filled(options(() => ++ran));
    return [() => engine.worker().drain(), () => assert.equal(ran, count)];
  };

  return {
    'unchecked knex: insert': inserts((_, row, i) => db(name).insert({ id: String(1e9 + i), ...row })),
    'unchecked knex: update': moves((_, id) => db(name).where({ id }).update(MOVE)),
    'unchecked knex: update in a transaction': moves((_, id) =>
      db.transaction((trx) => trx(name).where({ id }).update(MOVE)),
    ),
    insert: inserts(insert),
    'insert, integer keys': inserts(insert, () => ({ object: ticket(name, { idType: 'increments' }) })),
    'insert, 200 fields': () =>
      inserts(
        insert,
        wide,
        rows.map((row, i) => ({ ...row, ...filledWith(i) })),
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
      const five = (all) => Object.fromEntries(Object.entries(all).slice(5));
      const object = { name, fields: five(fields), validations: validations.slice(0, 2) };
      const [engine, ids] = await filled({ object }, rows.map(five));
      return [inTurn(ids, (id) => update({ engine }, id)), moved];
    },
    'update, 200 fields': moves(update, wide),
    'update, varying keys': moves(
      ({ engine }, id, i) =>
        engine.update(name, id, { ...MOVE, [extra[i % 190]]: i, [extra[(i * 7) % 181]]: i }),
      wide,
    ),
    'update, 500 states': moves(update, () => {
      const options = ['open', ...range(498).map((i) => `s${i}`), 'working'];
      const machine = {
        ...validations[0],
        transitions: Object.fromEntries(options.map((state) => [state, options])),
      };
      return {
        object: { name, fields: { ...fields, status: { type: 'select', options } }, validations: [machine] },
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
    'update in a transaction of its own': moves(({ engine }, id) =>
      engine.transaction(() => engine.update(name, id, MOVE)),
    ),
    refusal: reads(({ engine }, id) =>
      engine.update(name, id, { status: 'closed' }).then(
        () => false,
        ({ code }) => code === 'VALIDATION_FAILED',
      ),
    ),
    upsert: moves(
      ({ engine }, _, i) => engine.upsert(name, [edited[i]], { on: ['title'] }),
      () => unique,
    ),
    delete: each(gone)(({ engine }, id) => engine.delete(name, id)),
    get: reads(({ engine }, id) => engine.get(name, id)),
    history: reads(async ({ engine }, id) => (await engine.history(name, id)).length),
    check: reads(async ({ engine }, id) => (await engine.check(name, id, MOVE)).ok),
    nextStates: reads(({ engine }, id) => engine.nextStates(name, id, 'status')),
    'guard: insert': inserts(({ guarded }, row) => guarded(name).insert(row)),
    'guard: insert, returning its key': inserts(({ guarded }, row) =>
      guarded(name).insert(row, returning('id')),
    ),
    'guard: update by two columns': moves(({ guarded }, id) =>
      guarded(name).where({ id, status: 'open' }).update(MOVE),
    ),
    'guard: update by a unique column': moves(
      ({ guarded }, _, i) => guarded(name).where({ title: rows[i].title }).update(MOVE),
      () => unique,
    ),
    'guard: update with returning': moves(({ guarded }, id) =>
      guarded(name).where({ id }).update(MOVE, returning('*')),
    ),
    'guard: increment': moves(({ guarded }, id) =>
      guarded(name).where({ id }).increment('amount').update(MOVE),
    ),
    'guard: made anew for each update': moves(({ engine }, id) =>
      engine
        .guard({ actor: { id: 'u' } })(name)
        .where({ id })
        .update(MOVE),
    ),
    'guard: insert into an adopted table': inserts(({ guarded }, row) => guarded(name).insert(row), adopted),
    'guard: update of an adopted table': moves(
      ({ guarded }, id) =>
        guarded(name)
          .where({ id })
          .update({ notes: 'Seen.', updated_at: db.fn.now(), ...MOVE }),
      adopted,
    ),
    'wrap: insert': inserts((_, row) => wrapped.insert(row)),
    'wrap: update': moves((_, id) => wrapped.update(id, MOVE)),
    'HTTP: get': reads(({ send }, id) => send('GET', `/data/${name}/${id}`)),
    'HTTP: create': inserts(({ send }, row) => send('POST', `/data/${name}`, row)),
    'HTTP: patch': moves(({ send }, id) => send('PATCH', `/data/${name}/${id}`, MOVE)),
    'HTTP: fire': moves(
      ({ send }, id) => send('POST', `/lifecycle/${name}/${id}/fire`, { transition: 'start' }),
      lifecycle(),
    ),
    fire: moves(({ engine }, id) => engine.lifecycles.fire(name, id, 'start'), lifecycle()),
    'fire with a guard and a requestId': moves(
      ({ engine }, id) => engine.lifecycles.fire(name, id, 'start', { requestId: id }),
      lifecycle({ guard: () => true }),
    ),
    view: reads(({ engine }, id) => engine.lifecycles.view(name, id), lifecycle()),
    async 'fire by a timer'() {
      let now = Date.now();
      const timers = { late: { transition: 'start', when: ['open'], after: () => 1000 } };
      const [engine] = await filled({ ...lifecycle({}, timers)(), clock: () => now });
      now += 2000;
      return [() => engine.worker().drain(), moved];
    },
    'run an effect': runs((run) => ({ effects: [defineEffect({ name, on: { object: name }, run })] })),
    'run a workflow of three nodes': runs((run) => {
      const nodes = [() => 1, () => 2, run].map((run, i) =>
        RunInstruction.create({ key: `n${i}`, config: { run } }),
      );
      return { workflows: [defineWorkflow({ key: name, on: { object: name }, nodes })] };
    }),
  };
}
