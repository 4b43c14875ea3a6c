// The unpublished parts of knex that Writegate relies on, where no spec of a behaviour would notice a change.
import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import { acquire, markBroken, poolIdentity, release } from '../../lib/db/drivers/knex-pool.js';
import { withOwnConnection } from '../../lib/db/drivers/own-connection.js';
import { listen } from '../../lib/db/drivers/pg-session.js';
import { onEachDatabase } from '../support/databases.js';
import { BareRequest as Request } from '../support/objects.js';
import { failure, gate, refusal } from '../support/outcomes.js';

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onEachDatabase(`The pool of ${version}`, (db) => {
    it('hands a connection out again, unless it is marked as broken', async () => {
      const knex = db.connect({ pool: { min: 0, max: 1 } }, factory);
      const borrow = async (use = () => {}) => {
        const connection = await acquire(knex);
        use(connection);
        release(knex, connection);
        return connection;
      };
      const first = await borrow();
      const second = await borrow(markBroken);
      const third = await borrow();
      expect([second === first, third === first]).to.eql([true, false]);
    });

    it("is shared by an instance's clones, and by no other instance", () => {
      const knex = db.connect({}, factory);
      const isShared = (other) => poolIdentity(other) === poolIdentity(knex);
      expect([knex.withUserParams({}), db.connect({}, factory)].map(isShared)).to.eql([true, false]);
    });

    if (db.dialect !== 'sqlite') {
      it('need not have room for a connection of our own, which is set up like the others and then closed', async () => {
        const setUp = [];
        const afterCreate = (connection, done) => {
          setUp.push(connection);
          done(null, connection);
        };
        const knex = db.connect({ pool: { min: 0, max: 1, afterCreate } }, factory);
        const selectOn = (connection) => knex.first(knex.raw('1 as one')).connection(connection);
        const own = await knex.transaction(() =>
          withOwnConnection(knex, async (connection) => {
            expect(await selectOn(connection)).to.eql({ one: 1 });
            return connection;
          }),
        );
        expect(setUp.indexOf(own)).to.equal(1);
        expect((await failure(selectOn(own))).message).to.match(/closed/);
      });
    }

    if (db.dialect === 'postgres') {
      it('lends its settings to a connection that listens', async () => {
        const heard = gate();
        const lost = gate();
        const close = await listen(db.connect({}, factory), 'pinned', heard.open, lost.open);
        await db.knex.raw('notify pinned');
        await heard;
        await close();
        await lost;
      });
    }
  });

  onEachDatabase(`A builder of ${version}`, (db) => {
    async function setUp(config) {
      await db.knex.schema.createTable('request', (table) => {
        table.string('id', 20).primary();
        table.string('status');
        table.string('note').defaultTo('none');
      });
      await db.knex('request').insert([
        { id: 'note', status: 'draft', note: 'other' },
        { id: 'same', status: 'draft', note: 'same' },
      ]);
      const plain = db.connect(config, factory);
      return { plain, k: (await db.engine([Request], { knex: plain })).guard() };
    }
    const stored = (column) => db.knex('request').orderBy('id').pluck(column);
    const reasonFor = async (write) => (await failure(write)).message.replace(/.*because /, '');

    it('tells a column from a value in a comparison with the key', async () => {
      const { k } = await setUp();
      await k('request').whereColumn('id', 'note').update({ status: 'pending' });
      expect(await stored('status')).to.eql(['draft', 'pending']);
    });

    for (const [useNullAsDefault, note] of [
      [true, null],
      [false, 'none'],
    ]) {
      it(`shows that useNullAsDefault is ${useNullAsDefault}, in a transaction too`, async () => {
        const { k } = await setUp({ useNullAsDefault });
        await k.transaction((trx) => trx('request').insert([{ id: 'x', note: 'given' }, { id: 'y' }]));
        expect(await stored('note')).to.eql(['other', 'same', 'given', note]);
      });
    }

    it('gives its query context to the name mapper and to postProcessResponse', async () => {
      const { k } = await setUp({
        wrapIdentifier: (name, wrap, context) => wrap(name === 'mapped' ? context.table : name),
        postProcessResponse: (result, context) => (context ? { result, context } : result),
      });
      const context = { table: 'request' };
      const move = (status) => k('mapped').queryContext(context).update({ status });
      expect(await refusal(move('approved'))).to.eql([
        'status:invalid_transition',
        'status:invalid_transition',
      ]);
      expect(await move('pending')).to.eql({ result: 2, context });
    });

    it('shows that it has a connection of its own', async () => {
      const { k, plain } = await setUp();
      const connection = await acquire(plain);
      const reason = await reasonFor(k('request').del().connection(connection)).finally(() =>
        release(plain, connection),
      );
      expect(reason).to.equal('it names its own connection. Use transacting().');
    });

    if (db.dialect === 'mysql' && factory === knex3) {
      it('shows that it is an upsert', async () => {
        const { k } = await setUp();
        expect(await reasonFor(k('request').upsert({ id: 'x' }))).to.equal(
          'upsert() replaces rows unseen. Use onConflict().merge().',
        );
      });
    }

    if (db.dialect === 'postgres') {
      it('shows the kind of its joins, and the tables that it is using', async () => {
        const { k } = await setUp();
        await db.knex.raw("create table doomed as select 'same' as name");
        expect(await reasonFor(k('request').leftJoin('doomed', 'name', 'id').del())).to.contain(
          'not an inner one',
        );
        await k('request').using(['doomed']).whereRaw('name = id').del();
        expect(await stored('id')).to.eql(['note']);
      });
    }
  });
}
