import { expect } from 'chai';
import { cel, createEngine, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { range } from '../support/outcomes.js';
import { watched } from '../support/statements.js';
import { getterFor, ownersOnly } from './support.js';

const define = (name, fields, validations = []) =>
  ObjectSchema.create({
    name,
    idType: 'increments',
    fields: { name: Field.text(), owner: Field.text(), ...fields },
    validations,
  });
const forbid = (name, condition) => ({ type: 'script', name, condition, message: `Breaks ${name}.` });

const Customer = define(
  'customer',
  {
    most: Field.number(),
    sent: Field.summary({
      summaryOperations: {
        object: 'invoice',
        function: 'count',
        relationshipField: 'customer',
        filter: { status: 'sent' },
      },
    }),
  },
  [forbid('few_sent', cel`record.sent > record.most`)],
);
const Invoice = define(
  'invoice',
  {
    customer: Field.lookup('customer'),
    copies: Field.lookup('customer', { multiple: true, displayField: 'most' }),
    status: Field.select(['draft', 'sent', 'void']),
    review: Field.select(['new', 'passed', 'failed']),
    lines: Field.summary({ summaryOperations: { object: 'line', function: 'count' } }),
  },
  [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      transitions: { draft: ['sent', 'void'], sent: ['void'], void: [] },
    },
    forbid('has_lines', cel`(record.status == "sent" || record.review == "passed") && record.lines == 0`),
  ],
);
const Line = define('line', { invoice: Field.masterDetail('invoice') });
const reviews = defineLifecycle({
  name: 'reviews',
  object: Invoice,
  field: 'review',
  initial: 'new',
  states: ['new', 'passed', 'failed'],
  transitions: {
    pass: { from: 'new', to: 'passed' },
    fail: {
      from: 'new',
      to: 'failed',
      accept: ['name'],
      guard: ({ record }) => record.id % 2 === 0 || 'It is odd.',
    },
  },
});
const objects = [Customer, Invoice, Line];

const authorize = (asked) =>
  ownersOnly(asked) && asked.changes?.status !== 'void' && !(asked.transition && asked.record.id === 4);

onEachDatabase('A list with include=next', (db) => {
  async function fill(count) {
    const engine = await db.engine(objects, { lifecycles: [reviews] });
    const ids = range(count).map((i) => i + 1);
    await engine.insertMany(
      'customer',
      ids.map((id) => ({ name: `C${id}`, most: id % 3, owner: id === 3 ? 'bob' : null })),
    );
    await engine.insertMany(
      'invoice',
      ids.map((id) => ({ customer: id, copies: [1, 3], status: 'draft' })),
    );
    await engine.insertMany(
      'line',
      ids.filter((id) => id % 4 !== 1).map((invoice) => ({ invoice })),
    );
    await engine.updateMany('invoice', (query) => query.whereRaw('id % 5 = 0'), { status: null });
    return engine;
  }

  it('gives each record the moves and the tag that its own routes give, and the titles that the actor may read', async () => {
    const get = getterFor(await fill(6), authorize);
    const expected = [];
    for (const id of [1, 2, 3, 4, 5, 6]) {
      expected.push({
        id,
        etag: (await get(`/data/invoice/${id}`)).etag,
        next: { status: (await get(`/data/invoice/${id}/state/status`)).next },
        available: { reviews: (await get(`/lifecycle/reviews/${id}`)).data.available },
        titles: { customer: id === 3 ? null : `C${id}`, copies: ['1', null] },
      });
    }
    const { details } = await get('/data/invoice?include=next');
    expect(details).to.eql(expected);

    const explain = ({ blockers }) =>
      blockers.map(({ rule, code, constraint }) => `${rule ?? code}${constraint?.id ?? ''}`).join();
    expect(details.map(({ next, available }) => [...next.status, ...available.reviews].map(explain))).to.eql([
      ['has_lines', 'PERMISSION_DENIED', 'has_lines', 'guard_rejected'],
      ['', 'PERMISSION_DENIED', '', ''],
      ['few_sent', 'PERMISSION_DENIED', '', 'guard_rejected'],
      ['', 'PERMISSION_DENIED', 'PERMISSION_DENIED', 'PERMISSION_DENIED'],
      ['', 'has_lines', 'PERMISSION_DENIED', 'has_lines', 'guard_rejected'],
      ['few_sent6', 'PERMISSION_DENIED', '', ''],
    ]);
  });

  it('gives no title for what outside SQL has stored in place of a key', async () => {
    const get = getterFor(await fill(3));
    await db
      .knex('invoice')
      .update({ copies: JSON.stringify([1.5, { id: 1 }, null, '', 'x'.repeat(500), 1]) });
    expect((await get('/data/invoice?include=next&limit=1')).details[0].titles).to.eql({
      customer: 'C1',
      copies: [null, null, null, null, null, '1'],
    });
  });

  it('takes as many queries for 50 records as for 5', async () => {
    await fill(60);
    const { knex, verbsOf } = watched(db);
    const get = getterFor(createEngine({ knex, objects, lifecycles: [reviews] }), authorize);
    const countQueries = async (limit) => {
      const list = async () =>
        expect((await get(`/data/invoice?include=next&limit=${limit}`)).details).to.have.length(limit);
      return (await verbsOf(list)).length;
    };
    await countQueries(5);
    expect(await countQueries(50)).to.equal(await countQueries(5));
  });
});
