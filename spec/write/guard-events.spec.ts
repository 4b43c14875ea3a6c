import { inspect } from 'node:util';
import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import { onEachDatabase } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { failure, pick } from '../support/outcomes.js';

/** Adds each event of these emitters to `heard`, as its emitter's name, its own name and its statement. */
function listen(heard, emitters) {
  for (const [on, emitter] of Object.entries(emitters)) {
    emitter.on('start', () => heard.push({ on, event: 'start' }));
    emitter.on('query', (query) => heard.push({ on, event: 'query', query }));
    for (const event of ['query-response', 'query-error']) {
      emitter.on(event, (outcome, query) => heard.push({ on, event, query, outcome }));
    }
  }
  return heard;
}

const FIELDS = ['sql', 'bindings', 'method', 'options', 'timeout', 'cancelOnTimeout', '__knexUid'];

const comparable = (heard) =>
  heard.map(({ query, ...rest }) => ({ ...rest, query: query && pick(query, ...FIELDS) }));
const namesOf = (heard) => heard.map(({ on, event }) => `${on} ${event}`);
const distinct = (heard, field) => [
  ...new Set(heard.filter(({ query }) => query).map(({ query }) => query[field])),
];

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onEachDatabase(`The events of ${version}`, (db) => {
    async function setUp(config) {
      const plain = db.connect({ pool: { min: 1, max: 1 }, ...config }, factory);
      const engine = await db.engine([Request], { knex: plain });
      await engine.insert('request', { title: 'a', amount: 1, status: 'draft' });
      return { plain, engine, guard: engine.guard() };
    }
    const raise = (k) => k('request').where({ title: 'a' }).increment('amount', 2);

    it("are the same for a checked write as for knex's own", async () => {
      const { plain, guard } = await setUp();
      const heard = listen([], { plain });
      const eventsOf = async (builder) => {
        listen(heard, { builder });
        await builder.on('end', () => heard.push({ event: 'end' }));
        return heard.splice(0);
      };
      const expected = await eventsOf(raise(plain));
      const checked = await eventsOf(raise(guard));
      expect(comparable(checked)).to.eql(comparable(expected));
      expect(distinct(checked, '__knexQueryUid').map((uid) => typeof uid)).to.eql(['string']);
      expect(Number((await plain('request').first()).amount)).to.equal(5);
    });

    it("reach a transaction, its guard and the user's instance once, with that transaction's id", async () => {
      const { plain, guard } = await setUp();
      await guard.transaction(async (trx) => {
        const heard = listen([], { trx, guard, plain });
        await trx('request').select();
        const read = heard.splice(0);
        await raise(trx);
        expect(namesOf(heard)).to.eql(namesOf(read));
        expect(distinct(heard, '__knexTxId')).to.eql(distinct(read, '__knexTxId'));
      });
    });

    it('reach the transaction that a write joins without naming it', async () => {
      const { plain, engine, guard } = await setUp();
      await engine.transaction(async (trx) => {
        const heard = listen([], { trx, guard, plain });
        await raise(guard);
        const queries = heard.filter(({ event }) => event === 'query');
        expect(namesOf(queries)).to.have.members(['trx query', 'guard query', 'plain query']);
      });
    });

    it('report a refusal as a query-error', async () => {
      const { guard } = await setUp();
      const builder = guard('request').update({ status: 'approved' });
      const heard = listen([], { guard, builder });
      const error = await failure(
        builder.on('error', (outcome) => heard.push({ on: 'builder', event: 'error', outcome })),
      );
      expect(namesOf(heard).slice(2)).to.eql([
        'builder query',
        'guard query',
        'guard query-error',
        'builder query-error',
        'builder error',
      ]);
      expect(heard.slice(4).map(({ outcome }) => outcome)).to.eql([error, error, error]);
    });

    if (db.dialect !== 'sqlite') {
      for (const place of ['by itself', 'in a transaction']) {
        it(`report a timeout ${place} as one query-error`, async () => {
          const { guard } = await setUp();
          const heard = listen([], { guard });
          const late = (k) => failure(raise(k).timeout(300, { cancel: true }));
          const error = await db.knex.transaction(async (blocker) => {
            await blocker('request').forUpdate();
            return place === 'by itself' ? late(guard) : guard.transaction(late);
          });
          const outcomes = heard.filter(({ outcome }) => outcome).map(({ outcome }) => outcome);
          expect([error.name, outcomes]).to.eql(['KnexTimeoutError', [error]]);
        });
      }
    }

    it('show their SQL when they are logged, and under debug', async () => {
      const logged = [];
      const { guard } = await setUp({ log: { debug: ({ sql }) => logged.push(sql) } });
      const heard = listen([], { guard });
      await raise(guard).debug();
      const { query } = heard[1];
      expect(logged).to.eql([raise(guard).toSQL().sql]);
      expect(inspect(query)).to.contain(query.sql);
      expect(JSON.parse(JSON.stringify(query)).bindings).to.eql([2, 'a']);
    });

    it('cost no compiling while nobody listens', async () => {
      let compilations = 0;
      const wrapIdentifier = (name, wrap) => {
        if (name === 'amount') compilations++;
        return wrap(name);
      };
      const { guard } = await setUp({ wrapIdentifier });
      const countFor = async () => {
        compilations = 0;
        await guard('request').update({ amount: 2 });
        return compilations;
      };
      await countFor();
      const unheard = await countFor();
      guard.on('query', ({ sql }) => sql);
      expect(await countFor()).to.equal(unheard + 1);
    });

    it("mark the start and end of the engine's transactions as they do knex's, and of nothing later", async () => {
      const { plain, engine } = await setUp();
      const heard = listen([], { plain });
      const eventsOf = async (owner) => {
        await owner.transaction(async (trx) => {
          await trx.transaction(async () => {});
          await failure(trx.transaction(() => Promise.reject(new Error('Undone.'))));
        });
        await failure(owner.transaction(() => Promise.reject(new Error('Undone.'))));
        return heard.splice(0);
      };
      const statements = (events) =>
        events.map(({ event, query }) => `${event} ${query.sql.replace(/trx\d+/, 'trx')}`);
      const ours = await eventsOf(engine);
      await plain.raw('select 1');
      expect(distinct(heard.splice(0), '__knexTxId')).to.eql([undefined]);
      expect(statements(ours)).to.eql(statements(await eventsOf(plain)));
      expect(distinct(ours, '__knexTxId')).to.have.length(4);
    });
  });
}
