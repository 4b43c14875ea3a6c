import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { ValidationError } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line } from '../support/invoicing.js';
import { capturingEngine, createTables, isPostgres } from '../support/layers/index.js';
import { brokenRules, codeOf, failure, pathOf, range } from '../support/outcomes.js';

const move = (knex, status, id = 'a') => knex.raw('update invoice set status = ? where id = ?', [status, id]);

onEachDatabase(
  "The knex guard's raw SQL",
  (db) => {
    let engine;
    let guarded;
    const status = async () => (await db.knex('invoice').where({ id: 'a' }).first()).status;
    beforeEach(async () => {
      await createTables(db);
      engine = await capturingEngine(db);
      guarded = engine.guard({ actor: { id: 'ann' } });
      await guarded.raw("insert into invoice (id) values ('a')");
      await guarded.raw("insert into line (id, invoice, price) values ('1', 'a', 60)");
    });

    it('is judged and recorded, and gives what knex would', async () => {
      const refusal = await failure(move(guarded, 'paid'));
      expect(refusal).to.be.instanceOf(ValidationError);
      expect(refusal.message).to.not.include('update invoice');
      expect(await brokenRules(guarded.raw('update line set quantity = 2'))).to.eql(['within_limit']);

      const texts = [];
      guarded.on('query', ({ sql }) => texts.push(sql));
      const outline = (result) => JSON.stringify(result, ['command', 'rowCount', 'affectedRows', 'changes']);
      expect(outline(await move(guarded, 'sent'))).to.equal(outline(await move(db.knex, 'sent')));
      expect(texts).to.eql([move(guarded, 'sent').toSQL().toNative().sql]);
      expect((await engine.history('invoice', 'a')).map(({ to, actorId }) => [to, actorId])).to.eql([
        ['draft', 'ann'],
        ['sent', 'ann'],
      ]);
      const duplicate = (knex) => failure(knex.raw("insert into invoice (id) values ('a')"));
      expect((await duplicate(guarded)).code).to.equal((await duplicate(db.knex)).code);
    });

    const TRANSACTIONS = {
      'a guarded transaction': (work) => guarded.transaction((trx) => work((to) => move(trx, to))),
      "the engine's transaction": (work) => engine.transaction(() => work((to) => move(guarded, to))),
      'an unguarded transaction': (work) =>
        db.knex.transaction((trx) => work((to) => move(guarded, to).transacting(trx))),
    };
    for (const [name, inTransaction] of Object.entries(TRANSACTIONS)) {
      it(`undoes just a refused statement of ${name}, and keeps nothing of a rollback`, async () => {
        await failure(inTransaction((moveTo) => moveTo('sent').then(() => Promise.reject(new Error('No.')))));
        const outcomes = await inTransaction((moveTo) =>
          Promise.allSettled(['paid', 'sent', 'lost'].map(moveTo)),
        );
        expect(outcomes.map((outcome) => outcome.status)).to.eql(['rejected', 'fulfilled', 'rejected']);
        expect([await status(), await pathOf(engine, 'invoice', 'a')]).to.eql([
          'sent',
          ['>draft', 'draft>sent'],
        ]);
      });
    }

    it('has the same verdicts and exemptions where the database has triggers too', async () => {
      await engine.sync({ triggers: true });
      expect(await brokenRules(move(guarded, 'paid'))).to.eql(['flow']);
      await move(engine.guard({ skipStateMachine: true }), 'paid');
      expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>paid']);
    });

    it('has one winner in each race', async () => {
      for (const id of range(20).map(String)) {
        await guarded.raw('insert into invoice (id) values (?)', [id]);
        const add = (side) =>
          guarded.raw('insert into line (id, invoice, price) values (?, ?, 60)', [side + id, id]);
        await Promise.allSettled(['x', 'y'].map(add));
      }
      expect(await db.count('line')).to.equal(21);
    });

    it('is refused where its transaction cannot be followed', async () => {
      const single = db.connect({ pool: { min: 1, max: 1 } });
      const byHand = (await db.engine([invoice(), line()], { knex: single })).guard();
      await byHand.raw('begin');
      expect(await codeOf(move(byHand, 'sent'))).to.equal('UNSUPPORTED_WRITE');
      await byHand.raw('rollback');
      expect(await codeOf(move(byHand, 'sent').stream().toArray())).to.equal('UNSUPPORTED_WRITE');
      await move(byHand, 'sent');
      expect(await status()).to.equal('sent');
    });

    it('is refused on a connection that is named, though capture was started there', async () => {
      const moving = guarded.transaction(async (trx) => {
        await move(trx, 'draft');
        await move(guarded, 'paid').connection(await trx.client.acquireConnection());
      });
      expect([await codeOf(moving), await status()]).to.eql(['UNSUPPORTED_WRITE', 'draft']);
    });

    it('is judged in schema.raw, among statements of the schema builder', async () => {
      const migrate = (to) =>
        guarded.schema
          .createTable(`before_${to}`, (table) => table.integer('n'))
          .raw(`update invoice set status = '${to}'`);
      expect(await brokenRules(migrate('paid'))).to.eql(['flow']);
      await migrate('sent');
      expect(await pathOf(engine, 'invoice', 'a')).to.eql(['>draft', 'draft>sent']);
      const streaming = guarded.schema.raw("update invoice set status = 'draft'").stream().toArray();
      expect(await codeOf(streaming)).to.equal('UNSUPPORTED_WRITE');
    });

    it('is judged within a second, once another process has switched capture on', async () => {
      await engine.sync({ capture: false });
      const other = await db.engine([invoice(), line()], { knex: db.connect() });
      await move(guarded, 'draft');
      await other.sync({ capture: true });
      await sleep(1050);
      expect(await brokenRules(guarded.transaction((trx) => move(trx, 'paid')))).to.eql(['flow']);
    });

    if (isPostgres(db)) {
      it('gives a read a savepoint, once it has been seen to write', async () => {
        await db.knex.raw(`create function move(target text) returns void language sql
          as 'update invoice set status = target'`);
        const moveBy = (knex, to) => knex.raw('select move(?) from line', [to]);
        await moveBy(guarded, 'draft');
        await guarded.transaction(async (trx) => {
          expect(await brokenRules(moveBy(trx, 'paid'))).to.eql(['flow']);
          await moveBy(trx, 'sent');
        });
        expect(await status()).to.equal('sent');
      });

      it('is judged in a COPY or an EXPLAIN', async () => {
        const paying = "update invoice set status = 'paid' returning id";
        const explaining = guarded.transaction(async (trx) => {
          await trx.raw(`prepare pay as ${paying}`);
          await trx.raw('explain analyze execute pay');
        });
        expect(await brokenRules(explaining)).to.eql(['flow']);
        expect(await brokenRules(guarded.raw(`copy (${paying}) to stdout`))).to.eql(['flow']);
      });
    }

    it('leaves the unguarded instance alone, and is not judged once capture is off', async () => {
      await move(db.knex, 'paid');
      await engine.sync({ capture: false });
      await move(guarded, 'draft');
      expect([await status(), await pathOf(engine, 'invoice', 'a')]).to.eql(['draft', ['>draft']]);
    });
  },
  ({ name }) => ['PostgreSQL', 'MySQL', 'better-sqlite3'].includes(name),
);
