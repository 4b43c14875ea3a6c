import Database from 'better-sqlite3';
import { expect } from 'chai';
import { drizzle as drizzleSqlite } from 'drizzle-orm/better-sqlite3';
import { drizzle as drizzlePg } from 'drizzle-orm/node-postgres';
import * as pgCore from 'drizzle-orm/pg-core';
import * as sqliteCore from 'drizzle-orm/sqlite-core';
import { Kysely, PostgresDialect, SqliteDialect } from 'kysely';
import pg from 'pg';
import { Field, wrap } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line, script, summary } from '../support/invoicing.js';
import { EXEMPT, FLOW, request } from '../support/objects.js';
import { brokenRules, codeOf, failure, range, refusal } from '../support/outcomes.js';
import { withDrizzle, withKysely } from '../support/recipes.js';

const Ticket = request({
  name: 'ticket',
  systemFields: false,
  validations: [
    {
      type: 'script',
      name: 'r',
      condition: 'record.status == "approved" && coalesce(record.amount, 0) > 10',
    },
  ],
});

onEachDatabase(
  'wrap',
  (db) => {
    const isPg = db.dialect === 'postgres';
    const recipes = {
      Kysely: (client) =>
        withKysely(
          Ticket,
          new Kysely({
            dialect: isPg ? new PostgresDialect({ pool: client }) : new SqliteDialect({ database: client }),
          }),
        ),
      Drizzle(client) {
        const { text, real } = isPg ? pgCore : sqliteCore;
        const table = (isPg ? pgCore.pgTable : sqliteCore.sqliteTable)('ticket', {
          id: text(),
          title: text(),
          amount: real(),
          status: text(),
        });
        return withDrizzle(Ticket, (isPg ? drizzlePg : drizzleSqlite)(client), table);
      },
    };
    for (const [name, recipe] of Object.entries(recipes)) {
      it(`checks writes through ${name}, and lets one of two racing writes win`, async () => {
        await db.engine([Ticket]);
        const client = isPg ? new pg.Pool({ connectionString: db.url }) : new Database(db.url);
        try {
          const tickets = recipe(client);
          expect(await refusal(tickets.insert({ status: 'approved' }))).to.eql([
            'status:invalid_initial_state',
          ]);
          expect(await codeOf(tickets.update('none', {}))).to.equal('RECORD_NOT_FOUND');
          for (const i of range(40)) {
            const { id } = await tickets.insert({ status: 'pending' }, EXEMPT);
            const results = await Promise.allSettled(
              [{ status: 'approved' }, i % 2 ? { status: 'rejected' } : { amount: 99 }].map((patch) =>
                tickets.update(id, patch),
              ),
            );
            expect(results.map(({ reason }) => reason?.code ?? 'ok').sort()).to.eql([
              'VALIDATION_FAILED',
              'ok',
            ]);
            expect(await db.knex('ticket').where({ id }).first()).to.eql(
              results.find(({ value }) => value).value,
            );
          }
        } finally {
          await (isPg ? client.end() : client.close());
        }
      });
    }
  },
  ({ name }) => name === 'better-sqlite3' || name === 'PostgreSQL',
);

describe('wrap', () => {
  const over = (object, row, rest) =>
    wrap(object, { get: () => row, insert: (values) => values, update: () => true, ...rest });

  it("reads a driver's forms as the schema's, and hands them back as they were", async () => {
    const fields = { urgent: Field.boolean(), due: Field.datetime(), tags: Field.tags() };
    const condition =
      '!(record.urgent && record.amount == 10.5 && record.due == datetime("2023-11-14T22:13:20Z") && "a" in record.tags)';
    const object = request({ fields, validations: [{ type: 'script', name: 'r', condition }] });
    for (const due of [1.7e12, 1.7e9, new Date(1.7e12), '2023-11-14 22:13:20']) {
      const row = { status: 'draft', urgent: 1, amount: '10.50', due, tags: '["a"]' };
      let seen;
      await over(object, row, { update: (id, values, expected) => Boolean((seen = expected)) }).update('a', {
        status: 'pending',
      });
      expect(seen).to.eql(row);
    }
  });

  it('judges a cleared field by lastState', async () => {
    const row = { status: null, amount: null };
    expect((await over(Ticket, row).update('a', { status: 'draft' })).status).to.equal('draft');
    expect(
      await refusal(over(Ticket, row, { lastState: () => 'approved' }).update('a', { status: 'draft' })),
    ).to.eql(['status:invalid_transition']);
  });

  describe('with no lastState', () => {
    const row = { status: 'approved', amount: 1 };

    it("refuses to clear a state, and says what is missing in place of the rule's message", async () => {
      const wrapped = over(request({ machine: { message: 'No.' } }), row);
      for (const status of [null, '']) {
        expect((await failure(wrapped.update('a', { status }))).fields).to.eql([
          {
            field: 'status',
            code: 'invalid_transition',
            message:
              'status cannot be cleared from "approved", since that state would be forgotten. Give wrap\'s layer a lastState(id, field).',
            rule: 'flow',
            constraint: { from: 'approved', to: null, allowed: [] },
          },
        ]);
      }
    });

    it('refuses it under a condition only while the condition holds', async () => {
      const conditional = { type: 'conditional', name: 'large', when: 'record.amount > 10', then: FLOW };
      const object = request({ machine: { active: false }, validations: [conditional] });
      expect(await refusal(over(object, { ...row, amount: 11 }).update('a', { status: null }))).to.eql([
        'status:invalid_transition',
      ]);
      expect((await over(object, row).update('a', { status: null })).status).to.equal(null);
    });

    it('clears it once the layer has lastState, in an exempt write, or if nothing blocks', async () => {
      const quiet = { logger: { warn() {} } };
      const layer = { get: () => row, update: () => true };
      const cleared = await Promise.all([
        over(Ticket, row, { lastState: () => null }).update('a', { status: null }),
        over(Ticket, row).update('a', { status: null }, EXEMPT),
        over(Ticket, { ...row, status: null }).update('a', { status: null }),
        over(request({ machine: { events: ['insert'] } }), row).update('a', { status: null }),
        wrap(request({ machine: { severity: 'warning' } }), layer, quiet).update('a', { status: null }),
        wrap(request({ enforce: 'report' }), layer, quiet).update('a', { status: null }),
      ]);
      expect(cleared.map(({ status }) => status)).to.eql(Array(6).fill(null));
    });
  });

  it('says so when the layer cannot keep its side', async () => {
    const row = { status: 'draft', amount: 1 };
    expect(await codeOf(over(Ticket, row).update('a', {}, { expect: { status: 'approved' } }))).to.equal(
      'INVALID_INPUT',
    );
    expect(await codeOf(over(Ticket, { amount: 1 }).update('a', { status: 'draft' }))).to.equal(
      'INVALID_INPUT',
    );
    expect(
      await codeOf(over(Ticket, row, { update: () => ({ changes: 0 }) }).update('a', { amount: 2 })),
    ).to.equal('INVALID_INPUT');
    expect(await codeOf(over(Ticket, row, { update: () => 0 }).update('a', { amount: 2 }))).to.equal(
      'CONFLICT',
    );
  });
});

describe('wrap, with rules that read other records', () => {
  const Invoice = invoice();
  const invoices = { draft: { status: 'draft' }, sent: { status: 'sent' } };
  const layerOver = (row, rest) => ({
    get: () => row,
    insert: (values) => values,
    update: () => true,
    delete: () => true,
    related: (field, key) => invoices[key],
    ...rest,
  });
  const linesOver = (row, rest) => wrap(line(), layerOver(row, rest), { objects: [Invoice] });
  const complaint = async (work) => {
    const { code, message } = await failure(work);
    return `${code}: ${message}`;
  };

  it('judges an insert, a move and a delete against the parents that the layer gives', async () => {
    expect(await linesOver().insert({ id: 'a', invoice: 'draft' })).to.eql({
      id: 'a',
      invoice: 'draft',
      quantity: 1,
    });
    expect(await linesOver({ invoice: 'draft' }).delete('a')).to.eql({ invoice: 'draft' });
    expect([
      await brokenRules(linesOver().insert({ invoice: 'sent' })),
      await brokenRules(linesOver({ invoice: 'draft' }).update('a', { invoice: 'sent' })),
      await brokenRules(linesOver({ invoice: 'sent' }).update('a', { invoice: 'draft' })),
      await brokenRules(linesOver({ invoice: 'sent' }).delete('a')),
      await brokenRules(linesOver().insert({ invoice: 'none' })),
      await brokenRules(linesOver().insert({})),
    ]).to.eql([['frozen'], ['frozen'], ['frozen'], ['frozen'], ['reference_not_found'], ['required']]);
  });

  it("reads a target's values in a driver's forms, and works out its formulas", async () => {
    const fields = {
      locked: Field.boolean(),
      due: Field.datetime(),
      room: Field.formula({ expression: 'record.credit_limit - record.total' }),
    };
    const condition = 'parent.locked == true && parent.due.getFullYear() == 2023 && parent.room == 0.3';
    const related = () => ({ locked: 1, due: 1.7e12, credit_limit: 0.3, total: null });
    const lines = wrap(line({ validations: [script('r', condition)] }), layerOver({}, { related }), {
      objects: [invoice({ fields })],
    });
    expect((await failure(lines.insert({ invoice: 'a' }))).fields).to.eql([
      {
        field: '_record',
        code: 'rule_violation',
        rule: 'r',
        message: `The record is refused because ${condition}.`,
      },
    ]);
  });

  it('takes summaries from the row, and leaves them out of what is expected', async () => {
    const row = { status: 'draft', credit_limit: '100.00', total: '60.5', line_count: '0' };
    let seen;
    const wrapped = wrap(
      Invoice,
      layerOver(row, { update: (id, values, expected) => Boolean((seen = expected)) }),
    );
    expect(await brokenRules(wrapped.update('a', { credit_limit: '60', status: 'sent' }))).to.eql([
      'within_limit',
      'has_lines',
    ]);
    await wrapped.update('a', { credit_limit: '60.50' });
    expect(seen).to.eql({ status: 'draft', credit_limit: '100.00' });
  });

  it('judges a delete again if the row has changed since it was read', async () => {
    const row = { status: 'sent' };
    const seen = [];
    const lose = (id, expected) => {
      seen.push([id, expected]);
      row.status = 'paid';
      return 0;
    };
    expect(await brokenRules(wrap(Invoice, layerOver(row, { delete: lose })).delete('a'))).to.eql([
      'keep_paid',
    ]);
    expect(seen).to.eql([['a', { status: 'sent' }]]);
    expect(await codeOf(wrap(Invoice, layerOver(undefined)).delete('a'))).to.equal('RECORD_NOT_FOUND');
  });

  it("refuses a rule on a parent's summary of an object that is not listed", async () => {
    const objects = [invoice({ fields: { payments: summary('payment', 'count') } })];
    const Line = line({ validations: [script('r', 'parent.payments != 0')] });
    expect((await failure(() => wrap(Line, layerOver({}), { objects }))).problems).to.eql([
      {
        path: 'fields.payments.summaryOperations.object',
        message: 'needs "payment", which is not a registered object.',
      },
    ]);
  });

  it('names what the rules need and the layer lacks', async () => {
    const subject = 'INVALID_INPUT: line: its rules read the record that invoice points to.';
    expect([
      await complaint(() => linesOver({}, { related: undefined })),
      await complaint(() => wrap(line(), layerOver({}))),
      await complaint(linesOver({}, { related: () => ({}) }).insert({ invoice: 'a' })),
      await complaint(wrap(Invoice, layerOver({ status: 'draft', credit_limit: 1 })).update('a', {})),
      await complaint(wrap(Invoice, layerOver({})).delete('a')),
    ]).to.eql([
      `${subject} Give wrap's layer a related(field, key).`,
      `${subject} List the definition of invoice in wrap's option objects.`,
      'INVALID_INPUT: line: the row from related for invoice lacks status, which the rules read.',
      'INVALID_INPUT: invoice: the row from get lacks total, which the rules read.',
      'INVALID_INPUT: invoice: the row from get lacks status, which the rules read.',
    ]);
    expect(await complaint(linesOver({}, { delete: undefined }).delete('a'))).to.match(
      /^INVALID_INPUT: The layer's delete/,
    );
  });
});

describe("wrap's update of a row that holds a formula", () => {
  it('gives the formula its new value', async () => {
    const row = { id: 'a', invoice: 'i', quantity: 2, price: '2.00', amount: '4.00' };
    const lines = wrap(line({ validations: [] }), { get: () => row, update: () => true });
    expect(await lines.update('a', { quantity: 5 })).to.eql({ ...row, quantity: 5, amount: '10.00' });
  });
});
