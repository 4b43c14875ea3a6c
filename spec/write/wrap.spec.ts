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
import { EXEMPT, FLOW, request } from '../support/objects.js';
import { codeOf, failure, range, refusal } from '../support/outcomes.js';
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
