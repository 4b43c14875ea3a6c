// A model of one state field, written from the manual and sharing no code with the library.
import { expect } from 'chai';
import * as fc from 'fast-check';
import { Field, ObjectSchema } from 'writegate';

const STATES = ['a', 'A', 'a ', "it's", 'constructor'];
export const IDS = ['r0', 'r1', 'r2', 'r3'];

const machines = fc.record({
  transitions: fc.dictionary(fc.constantFrom(...STATES), fc.subarray(STATES), {
    noNullPrototype: true,
    minKeys: 2,
  }),
  initialStates: fc.option(fc.subarray(STATES, { minLength: 1 }), { nil: undefined }),
  strict: fc.boolean(),
});
const state = fc.constantFrom(...STATES, null);
const id = fc.constantFrom(...IDS);
const ids = fc.subarray(IDS, { minLength: 1 });
const step = fc.oneof(
  fc.record({ kind: fc.constant('insert'), ids, to: state }),
  fc.record({ kind: fc.constant('upsert'), ids, to: state }),
  {
    weight: 3,
    arbitrary: fc.record({ kind: fc.constant('update'), ids: id.map((one) => [one]), to: state }),
  },
  fc.record({ kind: fc.constant('update'), ids, to: state }),
  fc.record({ kind: fc.constant('race'), id, tos: fc.tuple(state, state, state) }),
  fc.record({ kind: fc.constant('delete'), ids: id.map((one) => [one]) }),
);

/** `path` is every value that a record has held. With no history, only the present one is known. */
function allows({ transitions, initialStates, strict }, path, to, hasHistory) {
  const now = path.at(-1) ?? null;
  if (to === now) return true;
  if (to === null) return hasHistory && !strict;
  const from = now ?? (hasHistory ? path.findLast((held) => held !== null) : undefined);
  if (from === undefined) return initialStates?.includes(to) ?? true;
  if (from === to) return true;
  return Object.hasOwn(transitions, from) ? transitions[from].includes(to) : !strict;
}

const extend = (path, to) => ((path.at(-1) ?? null) === to ? path : [...path, to]);
const orders = (items) =>
  items.length < 2
    ? [items]
    : items.flatMap((item, i) => orders(items.toSpliced(i, 1)).map((rest) => [item, ...rest]));

/**
 * Plays random writes on random machines through a door, and compares each outcome with the model's.
 * `door(engine, name)` gives `{ insert, upsert, update, delete }`, each taking ids and a state.
 */
export async function playModel(
  db,
  door,
  { triggers = false, capture, hasHistory = true, refusals = ['VALIDATION_FAILED'], seed },
) {
  let runs = 0;
  const seen = { accepted: 0, refused: 0 };
  const play = async (machine, steps) => {
    const name = `model_${runs++}`;
    const validations = [{ type: 'state_machine', name: 'm', field: 'state', ...machine }];
    const engine = await db.engine(
      [ObjectSchema.create({ name, fields: { state: Field.select(STATES) }, validations })],
      { triggers, capture },
    );
    const write = door(engine, name);
    const paths = new Map();
    const attempt = (work) =>
      Promise.resolve(work).then(
        () => ++seen.accepted > 0,
        (error) => {
          if (!refusals.some((sign) => `${error.code} ${error.message}`.includes(sign))) throw error;
          return ++seen.refused < 0;
        },
      );
    const legal = (path, to) => allows(machine, path, to, hasHistory);
    const observe = async (key) =>
      hasHistory
        ? (await engine.history(name, key)).map(({ to }) => to)
        : [(await engine.get(name, key)).state];
    const visible = (path) => (hasHistory ? path : [path.at(-1) ?? null]);

    for (const { kind, ids: chosen, id: key, to, tos } of steps) {
      if (kind === 'race') {
        if (!paths.has(key)) continue;
        const outcomes = await Promise.all(tos.map((next) => attempt(write.update([key], next))));
        const observed = JSON.stringify(await observe(key));
        // Some order of the racing writes must explain both who won and what is stored.
        const explained = orders([0, 1, 2])
          .map((order) =>
            order.reduce(
              (path, i) =>
                path && legal(path, tos[i]) === outcomes[i] && (outcomes[i] ? extend(path, tos[i]) : path),
              paths.get(key),
            ),
          )
          .find((path) => path && JSON.stringify(visible(path)) === observed);
        expect(explained, `no order explains ${observed}`).to.be.an('array');
        paths.set(key, explained);
        continue;
      }
      const keys = chosen.filter((one) => kind === 'upsert' || paths.has(one) !== (kind === 'insert'));
      if (keys.length === 0) continue;
      const expected = kind === 'delete' || keys.every((one) => legal(paths.get(one) ?? [], to));
      expect(await attempt(write[kind](keys, to)), `${kind} ${keys} to ${to}`).to.equal(expected);
      for (const one of expected ? keys : []) {
        if (kind === 'delete') paths.delete(one);
        else paths.set(one, extend(paths.get(one) ?? [], to));
      }
    }
    const stored = (await engine.list(name)).map((record) => [record.id, record.state]);
    expect(stored).to.eql(
      [...paths].sort(([a], [b]) => a.localeCompare(b)).map(([key, path]) => [key, path.at(-1) ?? null]),
    );
    for (const [key, path] of paths) expect(await observe(key)).to.eql(visible(path));
  };
  await fc.assert(fc.property(machines, fc.array(step, { minLength: 25, maxLength: 40 }), play), {
    seed,
    numRuns: 15,
    endOnFailure: true,
  });
  expect(Math.min(seen.accepted, seen.refused)).to.be.above(40);
}

/** The door of a knex instance, guarded or plain. */
export function throughKnex(knex, name) {
  const rows = (keys, to) => keys.map((key) => ({ id: key, state: to }));
  return {
    insert: (keys, to) => knex(name).insert(rows(keys, to)),
    upsert: (keys, to) => knex(name).insert(rows(keys, to)).onConflict('id').merge(),
    update: (keys, to) =>
      (keys.length > 1 ? knex(name).whereIn('id', keys) : knex(name).where({ id: keys[0] })).update({
        state: to,
      }),
    delete: (keys) => knex(name).whereIn('id', keys).del(),
  };
}
