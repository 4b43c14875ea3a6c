import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { failure, pathOf, range } from '../support/outcomes.js';
import { Sample, sampleRows } from '../support/samples.js';
import { watched } from '../support/statements.js';

const count = (verbs, wanted) => verbs.filter((verb) => verb === wanted).length;
const legacy = (fields, rest) =>
  ObjectSchema.create({ name: 'legacy', systemFields: false, fields, ...rest });

onEachDatabase('A batch in which each row has its own values', (db) => {
  /** Upserts rows that all exist, and checks that they shared statements and are stored as they were given back. */
  async function together(object, rows, most) {
    const { knex, verbsOf } = watched(db);
    const engine = await db.engine([object], { knex });
    await engine.insertMany(
      object.name,
      rows.map(({ id }) => ({ id })),
    );
    let records;
    const verbs = await verbsOf(
      async () => (records = await engine.upsert(object.name, rows, { on: ['id'] })),
    );
    expect(count(verbs, 'rollback')).to.equal(0);
    expect(count(verbs, 'update')).to.be.within(1, most);
    expect(await engine.list(object.name, { limit: rows.length })).to.eql(records);
    return records;
  }

  it('stores every kind of value, in few statements', async () => {
    const rows = (await sampleRows(420, true)).map((row, i) => ({ ...row, id: `k${1000 + i}` }));
    await together(Sample, rows, 9);
  });

  it('leaves alone the columns that a row does not name', async () => {
    const engine = await db.engine([Request]);
    const stored = await engine.insertMany(
      'request',
      range(90).map((i) => ({ title: `t${i}`, amount: -1, status: 'draft' })),
    );
    const patchOf = (i) => [{ amount: i }, { status: 'pending' }, { amount: null, title: `t${i}` }][i % 3];
    await engine.upsert(
      'request',
      stored.map(({ id }, i) => ({ id, ...patchOf(i) })),
      { on: ['id'] },
    );
    expect(
      (await engine.list('request')).map(({ title, amount, status }) => ({ title, amount, status })),
    ).to.eql(range(90).map((i) => ({ title: `t${i}`, amount: -1, status: 'draft', ...patchOf(i) })));
    expect(await pathOf(engine, 'request', stored[1].id)).to.eql(['>draft', 'draft>pending']);
  });

  it('fits the column types of an existing table, and reads back what it generates', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.bigInteger('id').primary();
      table.integer('qty');
      table.decimal('price', 12, 4);
      table.decimal('rate', 12, 8);
      table.string('code', 5);
      table.enum('size', ['s', 'm'], { useNative: true, enumName: 'sizes' });
      table.boolean('urgent');
      table.datetime('due');
      table.json('meta');
      table.specificType('total', 'integer generated always as (qty * 10) stored');
    });
    const object = legacy({
      ...{ qty: Field.number(), price: Field.currency({ exact: true, scale: 4 }), rate: Field.number() },
      ...{ code: Field.text(), size: Field.select(['s', 'm']), urgent: Field.boolean() },
      ...{ due: Field.datetime(), meta: Field.json(), total: Field.number() },
    });
    const rows = range(60).map((i) => ({
      id: String(9007199254740990n + BigInt(i)),
      qty: i,
      price: `${i}.${1000 + i}`,
      rate: [1e-7, 1234.56789012, null][i % 3],
      code: ['007', 'é 😀', ' '][i % 3],
      size: ['s', 'm', null][i % 3],
      urgent: i % 2 === 0,
      due: new Date(1.7e12 + i * 1000).toISOString(),
      meta: { i },
    }));
    expect(await together(object, rows, 2)).to.eql(rows.map((row) => ({ ...row, total: row.qty * 10 })));
  });

  it('stores what a plain knex merge does, in columns that no field declares too', async () => {
    const rowsOf = (round) =>
      range(60).map((i) => ({
        id: i + 1,
        note: round === 1 ? `n${i}` : [0.5, 0.25][i % 2],
        due: new Date(1.7e12 + i * 1000 * round),
        meta: JSON.stringify({ i, round }),
      }));
    const { knex, verbsOf } = watched(db);
    for (const name of ['legacy', 'plain']) {
      await knex.schema.createTable(name, (table) => {
        table.increments();
        table.string('note');
        table.datetime('due');
        table.json('meta');
      });
      await knex(name).insert(range(60).map((i) => ({ id: i + 1 })));
    }
    const object = legacy({ due: Field.datetime(), meta: Field.json() }, { additionalFields: true });
    const guarded = (await db.engine([object], { knex })).guard();
    for (const round of [1, 2]) {
      const verbs = await verbsOf(() => guarded('legacy').insert(rowsOf(round)).onConflict('id').merge());
      await knex('plain').insert(rowsOf(round)).onConflict('id').merge();
      expect(await knex('legacy').orderBy('id')).to.eql(await knex('plain').orderBy('id'));
      if (round === 1) expect([count(verbs, 'update'), count(verbs, 'rollback')]).to.eql([2, 0]);
    }
  });

  it('lets a row take the unique value that an earlier one gives up, and no other', async () => {
    const onConflict = db.dialect === 'sqlite' ? 'on conflict replace' : '';
    await db.knex.raw(`create table legacy (id integer primary key, place integer unique ${onConflict})`);
    const engine = await db.engine([legacy({ place: Field.number() }), Request]);
    await engine.insertMany(
      'legacy',
      range(60).map((i) => ({ id: i + 1, place: i })),
    );
    const shifted = range(60).map((i) => ({ id: i + 1, place: i + 1 }));
    await engine.upsert('legacy', shifted.toReversed(), { on: ['id'] });
    expect(await engine.list('legacy')).to.eql(shifted);

    const stored = await engine.insertMany(
      'request',
      range(60).map((i) => ({ title: `t${i}` })),
    );
    const clashing = stored.map(({ id }, i) => ({ id, title: `n${i % 59}` }));
    const { code, details } = await failure(engine.upsert('request', clashing, { on: ['id'] }));
    expect([code, details.fields]).to.eql(['UNIQUE_VIOLATION', ['title']]);
    expect(await engine.list('request')).to.eql(stored);
  });

  if (db.dialect !== 'mysql') {
    it('keeps its order under a partial unique index, and under a cascade', async () => {
      if (db.dialect === 'sqlite') await db.knex.raw('pragma foreign_keys = on');
      await db.knex.raw(
        'create table legacy (id integer primary key, place integer, code integer unique, parent integer references legacy (code) on update cascade)',
      );
      await db.knex.raw('create unique index placed on legacy (place) where place >= 0');
      const engine = await db.engine([
        legacy({ place: Field.number(), code: Field.number(), parent: Field.number() }),
      ]);
      const rows = range(30).map((i) => ({ id: i, place: i, code: i, parent: null }));
      await engine.insertMany('legacy', rows);
      const shifted = rows.map((row) => ({ ...row, place: row.place + 1 }));
      await engine.upsert('legacy', shifted.toReversed(), { on: ['id'] });
      expect(await engine.list('legacy')).to.eql(shifted);

      const renamed = shifted.map((row, i) => ({
        ...row,
        place: 100 + i,
        ...[{ code: 99 }, { code: 0 }, { parent: 0 }][i],
      }));
      await engine.upsert('legacy', renamed, { on: ['id'] });
      expect(await engine.list('legacy')).to.eql(renamed);
    });
  }

  it('is split where its text is too long for one statement', async () => {
    const rows = range(40).map((i) => ({ id: `k${100 + i}`, text: String(i % 10).repeat(500_000) }));
    await together(Sample, rows, 20);
  });
});
