import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import {
  addInvoice,
  invoice,
  line,
  PAYABLE,
  payment,
  script,
  summary,
  verdictOf,
} from '../support/invoicing.js';
import { failure, range, until } from '../support/outcomes.js';
import { interleave } from '../support/two-transactions.js';

const hasRowLocks = ({ dialect }) => dialect !== 'sqlite';
const IN_TURN = ['ok', 'waits', 'ok'];
const SIDE_BY_SIDE = ['ok', 'passes', 'ok'];

const Product = { name: 'product', fields: { retired: Field.boolean({ defaultValue: false }) } };

let engine;
const add = (id, price, more) => (trx) => engine.insert('line', { invoice: id, price, ...more }, { trx });
const update = (object, id, patch) => (trx) => engine.update(object, id, patch, { trx });
const remove = (object, id) => (trx) => engine.delete(object, id, { trx });
const totals = async () => (await engine.list('invoice')).map(({ total }) => Number(total));

async function open(db, objects = [invoice(), line()]) {
  engine = await db.engine(objects);
  await addInvoice(engine, 'a', [10, 20]);
  await addInvoice(engine, 'b', [40]);
}

onEachDatabase(
  'A transaction whose snapshot is older than a change to the lines',
  (db) => {
    // Each change turns the verdict on the write after it, which would be accepted on the snapshot.
    const CHANGES = {
      insert: [add('a', 40), add('a', 40), 'within_limit'],
      update: [update('line', 'a0', { price: 50 }), add('a', 40), 'within_limit'],
      'move in': [
        update('line', 'b0', { invoice: 'a' }),
        update('invoice', 'a', { credit_limit: 50 }),
        'within_limit',
      ],
      'move out': [
        update('line', 'b0', { invoice: 'a' }),
        update('invoice', 'b', { status: 'sent' }),
        'has_lines',
      ],
      delete: [remove('line', 'b0'), update('invoice', 'b', { status: 'sent' }), 'has_lines'],
      'move to an invoice that is then sent': [
        async (trx) => {
          await update('line', 'a0', { invoice: 'b' })(trx);
          await update('invoice', 'b', { status: 'sent' })(trx);
        },
        update('line', 'a0', { price: 1 }),
        'frozen',
      ],
    };
    const read = (trx) => trx('line').first();

    /** While an older transaction is open anywhere on the server, rows that were just written may be taken for unseen. */
    async function olderTransactionsEnd() {
      const [{ id }] = (await db.knex.raw('select txid_current() as id')).rows;
      const sql = 'select txid_snapshot_xmin(txid_current_snapshot()) > ? as ended';
      await until(async () => (await db.knex.raw(sql, [id])).rows[0].ended);
    }

    for (const isolationLevel of db.dialect === 'mysql' ? [undefined] : ['repeatable read', 'serializable']) {
      const level = isolationLevel ?? 'the default level';
      for (const [title, [other, last, rule]] of Object.entries(CHANGES)) {
        it(`does not miss the ${title}, under ${level}`, async () => {
          await open(db);
          expect(await interleave(db, { first: read, other, last }, { isolationLevel })).to.eql([
            db.dialect === 'mysql' ? rule : 'CONFLICT',
            'passes',
            'ok',
          ]);
        });
      }

      it(`counts its own changes, and is not troubled by another invoice's, under ${level}`, async () => {
        await open(db);
        await engine.insert('invoice', { id: 'c' });
        if (db.dialect === 'postgres') await olderTransactionsEnd();
        const last = async (trx) => {
          await add('a', 5)(trx);
          await remove('line', 'a0')(trx);
          await update('line', 'a1', { invoice: 'c' })(trx);
          await update('invoice', 'a', { status: 'sent', credit_limit: 5 })(trx);
        };
        const other = add('b', 1);
        expect(await interleave(db, { first: read, other, last }, { isolationLevel })).to.eql(SIDE_BY_SIDE);
        expect(await totals()).to.eql([5, 41, 20]);
      });
    }

    it('does not count the lines of a deleted invoice towards a new one with its id', async () => {
      await open(db);
      const last = (trx) => engine.insert('invoice', { id: 'a', credit_limit: 1 }, { trx });
      const steps = { first: read, other: remove('invoice', 'a'), last };
      const [verdict] = await interleave(db, steps, { isolationLevel: 'repeatable read' });
      expect(verdict).to.equal(db.dialect === 'mysql' ? 'ok' : 'CONFLICT');
    });
  },
  hasRowLocks,
);

onEachDatabase(
  'The target of a lookup that a rule reads',
  (db) => {
    const sell = (id) => add(id, 1, { product: 'p' });
    const retire = update('product', 'p', { retired: true });

    beforeEach(async () => {
      const validations = [script('retired', 'related.product != null && related.product.retired')];
      const fields = { product: Field.lookup('product') };
      await open(db, [Product, invoice(), line({ fields, validations })]);
      await engine.insert('product', { id: 'p' });
    });

    it('cannot change before the reader commits', async () => {
      expect(await interleave(db, { first: sell('a'), other: retire })).to.eql(IN_TURN);
    });

    it('is read as a change that is under way leaves it', async () => {
      expect(await interleave(db, { first: retire, other: sell('a') })).to.eql(['ok', 'waits', 'retired']);
    });

    it('can be read by two writes at once', async () => {
      const other = add('b', 1, { id: 'b1', product: 'p' });
      expect(await interleave(db, { first: sell('a'), other })).to.eql(SIDE_BY_SIDE);
    });
  },
  hasRowLocks,
);

onEachDatabase(
  'Two transactions on one invoice',
  (db) => {
    it("do not deadlock when one edits a line's note and then its price, against a send", async () => {
      await open(db, [invoice(), line({ validations: [] })]);
      const [own, , other] = await interleave(db, {
        first: update('line', 'a0', { note: 'x' }),
        other: update('invoice', 'a', { status: 'sent' }),
        last: update('line', 'a0', { price: 1 }),
      });
      expect([own, other]).to.eql(['ok', 'ok']);
    });

    it('can each add a line and then update the invoice', async () => {
      await open(db);
      const raise = (trx) =>
        engine.guard()('invoice').transacting(trx).where({ id: 'a' }).increment('credit_limit');
      const other = (trx) => add('a', 2)(trx).then(() => raise(trx));
      expect(await interleave(db, { first: add('a', 1), other, last: raise })).to.eql(IN_TURN);
      const { total, credit_limit } = await engine.get('invoice', 'a');
      expect([total, credit_limit]).to.eql(['33.00', '102.00']);
    });

    it('do not wait for each other over a summary that no rule reads', async () => {
      await open(db, [{ ...invoice(), validations: [] }, line({ validations: [] })]);
      const first = update('invoice', 'a', { credit_limit: 1 });
      const other = (trx) => update('line', 'a0', { price: 1 })(trx).then(() => remove('line', 'a1')(trx));
      expect(await interleave(db, { first, other })).to.eql(SIDE_BY_SIDE);
    });

    const lines = (trx) => engine.guard()('line').transacting(trx);
    const repriced = { id: 'a0', invoice: 'a', price: 1 };
    const WRITES_OF_A_LINE = {
      update: update('line', 'a0', { price: 1 }),
      delete: remove('line', 'a0'),
      updateMany: (trx) => engine.updateMany('line', { invoice: 'a' }, { price: 1 }, { trx }),
      upsert: (trx) => engine.upsert('line', [{ id: 'a0', price: 1 }], { on: ['id'] }, { trx }),
      import: (trx) =>
        engine.imports.run('line', { rows: [repriced], writeMode: 'upsert', matchFields: ['id'] }, { trx }),
      seed: (trx) => engine.seed([{ object: 'line', externalId: 'id', records: [repriced] }], { trx }),
      'guarded merge': (trx) => lines(trx).insert(repriced).onConflict('id').merge(),
      'guarded update with an alias': (trx) =>
        engine.guard()('line as l').transacting(trx).where('l.price', '<', 15).update({ price: 1 }),
      'guarded delete': (trx) => lines(trx).where('price', '<', 15).del(),
      'delete that clears its lookup': remove('product', 'p'),
      'delete that cascades to it': remove('product', 'q'),
    };
    for (const [title, other] of Object.entries(WRITES_OF_A_LINE)) {
      it(`do not deadlock when one writes the invoice and then a line, against the other's ${title}`, async () => {
        const fields = {
          product: Field.lookup('product', { deleteBehavior: 'set_null' }),
          bundle: Field.lookup('product', { deleteBehavior: 'cascade' }),
        };
        await open(db, [Product, invoice(), line({ fields })]);
        await engine.insertMany('product', [{ id: 'p' }, { id: 'q' }]);
        await engine.update('line', 'a0', { product: 'p', bundle: 'q' });
        // On MySQL the engine's own update would lock the lines too, and so hide the order.
        const first = (trx) => trx('invoice').where({ id: 'a' }).update({ credit_limit: 99 });
        const last = update('line', 'a0', { quantity: 2 });
        expect(await interleave(db, { first, other, last })).to.eql(IN_TURN);
      });
    }

    it('do not deadlock when one upserts a new line of one invoice with a stored line of another', async () => {
      await open(db);
      const rows = [
        { id: 'a2', invoice: 'a', price: 1 },
        { id: 'b0', price: 1 },
      ];
      const other = (trx) => engine.upsert('line', rows, { on: ['id'] }, { trx });
      expect(await interleave(db, { first: add('a', 1), other, last: add('b', 1) })).to.eql(IN_TURN);
    });
  },
  hasRowLocks,
);

onEachDatabase(
  'Two transactions on different invoices',
  (db) => {
    const create = (id) => (trx) => engine.insert('invoice', { id }, { trx });
    const both = (one, another) => (trx) => one(trx).then(() => another(trx));
    const send = (id) => update('invoice', id, { status: 'sent' });

    it('do not wait while one has only created its invoice', async () => {
      await open(db);
      const other = both(create('d'), add('d', 1));
      expect(await interleave(db, { first: create('c'), other, last: add('c', 1) })).to.eql(SIDE_BY_SIDE);
    });

    it('do not wait to edit, delete and send, however small the tables are', async () => {
      await open(db);
      const first = both(both(update('line', 'a0', { price: 1 }), remove('line', 'a1')), send('a'));
      const other = both(update('line', 'b0', { price: 1 }), send('b'));
      expect(await interleave(db, { first, other })).to.eql(SIDE_BY_SIDE);
    });

    it('do not wait for a move between two others, however small the tables are', async () => {
      await open(db);
      await addInvoice(engine, 'c', [1]);
      const first = update('line', 'a0', { invoice: 'b' });
      const other = both(update('line', 'c0', { price: 2 }), send('c'));
      expect(await interleave(db, { first, other })).to.eql(SIDE_BY_SIDE);
    });

    describe("with a payment's rule on its invoice's balance", () => {
      const pay = (id, amount) => (trx) => engine.insert('payment', { invoice: id, amount }, { trx });

      beforeEach(() => {
        const validations = [
          script('too_large', 'record.amount > 500'),
          script('too_much', 'record.amount > parent.balance'),
        ];
        return open(db, [invoice({ fields: PAYABLE }), line(), payment({ validations })]);
      });

      it('do not deadlock over the first payments of neighbouring invoices', async () => {
        const verdicts = [];
        for (const round of range(20)) {
          const ids = [`x${round}a`, `x${round}b`];
          for (const id of ids) await addInvoice(engine, id, [5]);
          verdicts.push(...(await Promise.all(ids.map((id) => verdictOf(db.knex.transaction(pay(id, 5)))))));
        }
        expect(verdicts).to.eql(Array(40).fill('ok'));
      });

      it('are told of that rule together with the others', async () => {
        expect(await verdictOf(pay('a', 501)())).to.equal('too_large,too_much');
      });
    });

    // At its default level, MySQL locks the gaps on both sides of the lines that a verdict has counted.
    for (const [kind, ids] of Object.entries({ neighbouring: ['a', 'b'], empty: ['c', 'd'] })) {
      it(`do not wait to add lines to ${kind} invoices, under read committed`, async () => {
        await open(db);
        await engine.insertMany('invoice', [{ id: 'c' }, { id: 'd' }]);
        const steps = { first: add(ids[0], 1), other: add(ids[1], 1, { id: '0' }), last: add(ids[0], 1) };
        expect(await interleave(db, steps, { isolationLevel: 'read committed' })).to.eql(SIDE_BY_SIDE);
      });
    }
  },
  hasRowLocks,
);

onEachDatabase(
  "Two transactions under one customer's rule",
  (db) => {
    beforeEach(async () => {
      const customer = {
        name: 'payer',
        fields: { name: Field.text(), owed: summary('invoice', 'sum', 'total') },
        validations: [script('exposure', 'record.owed > 100')],
      };
      const fields = { payer: Field.lookup('payer', { deleteBehavior: 'cascade' }) };
      await open(db, [customer, invoice({ fields }), line()]);
      await engine.insert('payer', { id: 'c' });
      await engine.updateMany('invoice', { status: 'draft' }, { payer: 'c' });
    });

    it('cannot both use what is left, through different invoices', async () => {
      const steps = { first: add('a', 20), other: add('b', 20) };
      expect(await interleave(db, steps)).to.eql(['ok', 'waits', 'exposure']);
    });

    it('count a line that is added while its invoice joins the customer', async () => {
      await addInvoice(engine, 'loose', [20]);
      const join = update('invoice', 'loose', { payer: 'c' });
      expect(await interleave(db, { first: join, other: add('loose', 20) })).to.eql([
        'ok',
        'waits',
        'exposure',
      ]);
      await engine.update('invoice', 'loose', { payer: null });
      expect(await interleave(db, { first: add('loose', 20), other: join })).to.eql([
        'ok',
        'waits',
        'exposure',
      ]);
    });

    it('do not deadlock when one writes from the customer down, and the other edits a line', async () => {
      const steps = {
        first: (trx) => trx('payer').where({ id: 'c' }).update({ name: 'x' }),
        other: update('line', 'a0', { price: 1 }),
        last: remove('payer', 'c'),
      };
      expect(await interleave(db, steps)).to.eql(['ok', 'waits', 'RECORD_NOT_FOUND']);
    });
  },
  hasRowLocks,
);

onOwnServers(
  'A role that cannot lock the parent',
  (db) => {
    async function openAsApp(...statements) {
      await open(db);
      const knex = await db.connectAsApp();
      for (const sql of statements) await db.knex.raw(sql);
      engine = createEngine({ knex, objects: [invoice(), line()] });
      return knex;
    }

    it('is refused a line if it may not update invoices', async () => {
      await openAsApp('revoke update on invoice from app');
      const error = await failure(add('a', 1)());
      expect([error.code, await totals()]).to.eql(['DATABASE_ERROR', [30, 40]]);
    });

    it("is refused a line of an invoice that its policy for updates leaves out, and not another's", async () => {
      await openAsApp(
        'alter table invoice enable row level security',
        'create policy reads on invoice for select using (true)',
        "create policy writes on invoice for update using (id = 'b')",
      );
      const verdicts = [];
      for (const write of [
        add('a', 1),
        update('line', 'a0', { price: 1 }),
        remove('line', 'a0'),
        add('b', 1),
      ])
        verdicts.push(await verdictOf(write()));
      expect([verdicts, await totals()]).to.eql([
        ['UNSUPPORTED_WRITE', 'UNSUPPORTED_WRITE', 'UNSUPPORTED_WRITE', 'ok'],
        [30, 41],
      ]);
    });

    it('is told by audit of each summary that a policy may keep from counting every line', async () => {
      await openAsApp('alter table line enable row level security');
      const { gaps } = await engine.audit('line');
      expect(gaps.filter((gap) => gap.includes('cannot count')).map((gap) => gap.split(' ')[0])).to.eql([
        'invoice.total',
        'invoice.line_count',
      ]);
    });

    it('needs no right to update lines, under read committed', async () => {
      await openAsApp('revoke update on line from app');
      expect([await verdictOf(add('a', 70)()), await verdictOf(add('a', 1)())]).to.eql([
        'ok',
        'within_limit',
      ]);
    });

    it('does not count too few lines on a snapshot, where a policy keeps it from locking some', async () => {
      const knex = await openAsApp(
        'alter table line enable row level security',
        'create policy reads on line for select using (true)',
        'create policy adds on line for insert with check (true)',
      );
      const adding = knex.transaction(add('a', 71), { isolationLevel: 'repeatable read' });
      expect([await verdictOf(adding), await totals()]).to.eql(['UNSUPPORTED_WRITE', [30, 40]]);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
