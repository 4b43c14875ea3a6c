// What a line's write costs under its parent's rules, and how that grows.
import assert from 'node:assert/strict';
import { createEngine, Field } from '../../dist/lib/index.js';
import { connect, freshDatabase } from '../support/databases.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';

const MONEY = { exact: true, scale: 2 };
const INVOICES = 100;
const LINES_EACH = 10;

/** Without `hasRules`, the same two tables with no formula, summary or rule. */
function defineObjects(hasRules) {
  const invoice = {
    name: 'invoice',
    fields: {
      status: Field.text({ defaultValue: 'draft' }),
      credit_limit: Field.currency({ ...MONEY, defaultValue: 1e9 }),
    },
  };
  const line = {
    name: 'line',
    fields: {
      invoice: Field.masterDetail('invoice'),
      quantity: Field.number(),
      price: Field.currency(MONEY),
    },
  };
  if (!hasRules) return [invoice, line];
  invoice.fields.total = Field.summary({
    summaryOperations: { object: 'line', field: 'amount', function: 'sum' },
  });
  invoice.validations = [
    { type: 'script', name: 'within_limit', condition: 'record.total > record.credit_limit' },
  ];
  line.fields.amount = Field.formula({ expression: 'record.quantity * record.price' });
  line.validations = [{ type: 'script', name: 'frozen', condition: 'parent.status != "draft"' }];
  return [invoice, line];
}

const linesOf = (invoices, each, prefix = '') =>
  range(invoices * each).map((i) => ({
    id: `${prefix}${i}`,
    invoice: `i${i % invoices}`,
    quantity: 2,
    price: `${i}.99`,
  }));

async function open(database, hasRules, invoices) {
  const db = await connect(await freshDatabase(database));
  const engine = createEngine({ knex: db, objects: defineObjects(hasRules) });
  await engine.sync();
  await engine.insertMany(
    'invoice',
    range(invoices).map((i) => ({ id: `i${i}` })),
  );
  return { db, engine };
}

/** Gives the time of one call, with no rules and with them, and their ratio. */
async function singleCalls(database, invoices, each) {
  const sides = [await open(database, false, invoices), await open(database, true, invoices)];
  for (const { engine } of sides) await engine.insertMany('line', linesOf(invoices, each));
  let serial = 0;
  const calls = {
    'update a line': (engine, i) => engine.update('line', String(i), { quantity: serial++ % 50 }),
    'insert and delete a line': async (engine, i) => {
      const { id } = await engine.insert('line', { invoice: `i${i % invoices}`, quantity: 1, price: 1 });
      await engine.delete('line', id);
    },
    'list the invoices': async (engine) => assert.equal((await engine.list('invoice')).length, invoices),
  };
  const rows = [];
  for (const [title, call] of Object.entries(calls)) {
    const count = each > LINES_EACH || title.startsWith('list') ? 10 : 150;
    const [plain, ruled] = await interleave(sides, 15, async ({ engine }) => {
      const ms = await millisecondsOf(async () => {
        for (const i of range(count)) await call(engine, i);
      });
      return ms / count;
    });
    rows.push([`${title}, ${invoices} of ${each} lines, ${database}`, plain, ruled, ruled / plain]);
  }
  await Promise.all(sides.map(({ db }) => db.destroy()));
  return rows;
}

async function insertMany(database, hasRules, invoices) {
  const [ms] = await interleave([hasRules], 3, async () => {
    const { db, engine } = await open(database, hasRules, invoices);
    const lines = linesOf(invoices, LINES_EACH);
    const time = await millisecondsOf(() => engine.insertMany('line', lines));
    await db.destroy();
    return time;
  });
  return ms;
}

export default async function documents(databases) {
  const calls = [];
  const batches = [];
  for (const database of databases) {
    calls.push(
      ...(await singleCalls(database, INVOICES, LINES_EACH)),
      ...(await singleCalls(database, 2, 2000)),
    );
    const times = [await insertMany(database, false, 1000)];
    for (const invoices of [100, 1000, 4000]) times.push(await insertMany(database, true, invoices));
    batches.push([database, ...times]);
  }
  printTable('One call, in ms', ['', 'no rules', 'a parent rule and a summary', 'times as long'], calls);
  printTable(
    'insertMany of lines, ten to an invoice, in ms',
    ['', '10,000, no rules', '1,000', '10,000', '40,000'],
    batches,
  );
}
