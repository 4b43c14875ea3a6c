import { expect } from 'chai';
import * as fc from 'fast-check';
import { onEachDatabase } from '../support/databases.js';
import { applyWrite, emptyBooks, nextStatesOf, summariesOf } from '../support/invoice-model.js';
import { invoice, line, PAYABLE, payment, script } from '../support/invoicing.js';
import { pick } from '../support/outcomes.js';

const OBJECTS = [
  invoice({ fields: PAYABLE, validations: [script('overpaid', 'record.paid > record.total')] }),
  line(),
  payment({
    validations: [script('over_half', 'record.amount * 2 > parent.balance', { events: ['insert'] })],
  }),
];

const idsOf = (rows) => rows.map(({ id }) => id);

/** The ways to make each kind of write. The first of each takes one row. All the rows of an update get one patch. */
const WAYS = {
  insert: [
    ({ engine, object, rows }) => engine.insert(object, rows[0]),
    ({ engine, object, rows }) => engine.insertMany(object, rows),
    ({ knex, object, rows }) => knex(object).insert(rows),
  ],
  update: [
    ({ engine, object, rows, patch }) => engine.update(object, rows[0].id, patch),
    ({ engine, object, rows, patch }) =>
      engine.updateMany(object, (query) => query.whereIn('id', idsOf(rows)), patch),
    ({ knex, object, rows, patch }) => knex(object).whereIn('id', idsOf(rows)).update(patch),
    ({ knex, object, rows, patch }) => knex(`${object} as t`).whereIn('t.id', idsOf(rows)).update(patch),
  ],
  upsert: [
    ({ engine, object, rows }) => engine.upsert(object, [rows[0]], { on: ['id'] }),
    ({ engine, object, rows }) => engine.upsert(object, rows, { on: ['id'] }),
    ({ knex, object, rows }) => knex(object).insert(rows).onConflict('id').merge(),
  ],
  delete: [
    ({ engine, object, rows }) => engine.delete(object, rows[0].id),
    ({ knex, object, rows }) => knex(object).whereIn('id', idsOf(rows)).del(),
  ],
};

/** A number that chooses one of whatever is stored when its step is reached. */
const choice = fc.nat(59);
const price = fc.integer({ min: 0, max: 40 });
const amount = fc.integer({ min: 1, max: 25 });
const status = fc.constantFrom('draft', 'draft', 'sent', 'sent', 'paid');
const creditLimit = fc.integer({ min: 20, max: 150 });
const wholeLine = { invoice: choice, price, quantity: fc.integer({ min: 1, max: 2 }) };

const stepOf = (weight, kind, object, values) => ({
  weight,
  arbitrary: fc.record({
    kind: fc.constant(kind),
    object: fc.constant(object),
    way: choice,
    rows: fc.array(fc.record({ id: choice, ...values }), { minLength: 1, maxLength: 3 }),
  }),
});

const steps = fc.oneof(
  stepOf(2, 'insert', 'invoice', { credit_limit: creditLimit }),
  stepOf(4, 'update', 'invoice', { status }),
  stepOf(1, 'update', 'invoice', { credit_limit: creditLimit }),
  stepOf(1, 'delete', 'invoice'),
  stepOf(4, 'insert', 'line', wholeLine),
  stepOf(2, 'update', 'line', { price }),
  stepOf(2, 'update', 'line', { invoice: choice }),
  stepOf(2, 'upsert', 'line', wholeLine),
  stepOf(2, 'delete', 'line'),
  stepOf(3, 'insert', 'payment', { invoice: choice, amount }),
  stepOf(1, 'update', 'payment', { amount }),
  stepOf(1, 'update', 'payment', { invoice: choice }),
  stepOf(1, 'delete', 'payment'),
);

/** Turns a step's choices into ids. It has no rows if nothing is stored that it could write. */
function resolve(books, { kind, object, way, rows: given }, place) {
  const choose = (name, n) => Object.keys(books[name])[n % Object.keys(books[name]).length];
  const isSingle = way % WAYS[kind].length === 0;
  const chosen = given.slice(0, isSingle ? 1 : undefined).map((row, i) => {
    const isNew = kind === 'insert' || (kind === 'upsert' && row.id % 3 === 0);
    const values = kind === 'update' ? given[0] : row;
    return {
      ...values,
      ...('invoice' in values && { invoice: choose('invoice', values.invoice) }),
      id: isNew ? `${object}-${place}-${i}` : choose(object, row.id),
    };
  });
  const possible = chosen.filter((row) => !Object.values(row).includes(undefined));
  const rows = [...new Map(possible.map((row) => [row.id, row])).values()];
  const patch = { ...rows[0] };
  delete patch.id;
  return { write: WAYS[kind][way % WAYS[kind].length], rows, patch };
}

const namesIn = (problems) => [...new Set(problems.map(({ rule, code }) => rule ?? code))].sort();

async function rulesAgainst(writing) {
  try {
    await writing;
    return [];
  } catch (error) {
    if (error.code !== 'VALIDATION_FAILED') throw error;
    return namesIn(error.fields);
  }
}

function ask(engine, books, { kind, object }, [row], patch) {
  if (kind === 'delete') return engine.check(object, row.id, 'delete');
  return books[object][row.id] ? engine.check(object, row.id, patch) : engine.check(object, null, row);
}

async function expectBooks(engine, books, where) {
  const stored = (await engine.list('invoice')).map((record) => [
    record.id,
    {
      ...pick(record, 'id', 'status', 'line_count'),
      credit_limit: Number(record.credit_limit),
      total: Number(record.total),
      paid: Number(record.paid),
    },
  ]);
  const modelled = Object.values(books.invoice).map((row) => [
    row.id,
    { ...row, ...summariesOf(books, row.id) },
  ]);
  expect(Object.fromEntries(stored), where).to.eql(Object.fromEntries(modelled));
}

onEachDatabase('Random writes of invoices, lines and payments', (db) => {
  it('agree with the model in their verdicts, in check and nextStates, and in what is stored', async () => {
    const engine = await db.engine(OBJECTS);
    const knex = engine.guard();
    const seen = new Set();

    async function play(sequence) {
      for (const table of ['payment', 'line', 'invoice']) await db.knex(table).del();
      let books = emptyBooks();
      for (const [place, step] of sequence.entries()) {
        const { kind, object } = step;
        const { write, rows, patch } = resolve(books, step, place);
        if (rows.length === 0) continue;
        const where = `step ${place}: ${write} of ${JSON.stringify(rows)}`;
        const { broken, books: after } = applyWrite(books, object, rows, kind === 'delete');
        if (rows.length === 1) {
          const { fields } = await ask(engine, books, step, rows, patch);
          expect(namesIn(fields), `check of ${where}`).to.eql(broken);
        }
        expect(await rulesAgainst(write({ engine, knex, object, rows, patch })), where).to.eql(broken);
        books = after;
        await expectBooks(engine, books, where);
        for (const name of broken.length > 0 ? broken : ['ok']) seen.add(`${object} ${name}`);
      }
      for (const id of Object.keys(books.invoice)) {
        const moves = await engine.nextStates('invoice', id, 'status');
        expect(moves.map(({ to, blockers }) => [to, namesIn(blockers)])).to.eql(nextStatesOf(books, id));
      }
      for (const table of ['line', 'payment'])
        expect(await db.knex(table).pluck('id')).to.have.members(Object.keys(books[table]));
    }

    const sequences = fc.array(steps, { minLength: 50, maxLength: 50 });
    await fc.assert(fc.property(sequences, play), { seed: 1, numRuns: 25, endOnFailure: true });
    // The sequences are worth something only if they come to every verdict.
    expect([...seen]).to.have.members([
      ...['ok', 'flow', 'within_limit', 'has_lines', 'keep_paid', 'frozen'].map((name) => `invoice ${name}`),
      ...['ok', 'frozen', 'within_limit', 'overpaid'].map((name) => `line ${name}`),
      ...['ok', 'over_half', 'overpaid'].map((name) => `payment ${name}`),
    ]);
  });
});
