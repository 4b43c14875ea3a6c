import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, inZone, pick, refusal } from '../support/outcomes.js';
import { Sample, sampleRows } from '../support/samples.js';

const legacy = (fields, rest) =>
  ObjectSchema.create({ name: 'legacy', systemFields: false, additionalFields: true, fields, ...rest });

onEachDatabase('Stored values', (db) => {
  it('read back as they were accepted, in any time zone', async () => {
    const objects = [Sample];
    const rows = await sampleRows(400);
    const written = await inZone('Pacific/Kiritimati', async () =>
      (await db.engine(objects)).insertMany('sample', rows),
    );
    const read = await inZone('America/St_Johns', async () =>
      (await db.engine(objects, { knex: db.connect() })).list('sample', { limit: 400 }),
    );
    expect(read).to.eql(written);
    expect(read.map(({ text, at }) => [text, at])).to.eql(
      rows.map(({ text = null, at = null }) => [text, at]),
    );
  });

  it('give a rule the same boolean, decimal and date, however an existing table stores them', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.increments();
      table.boolean('urgent');
      table.decimal('price', 8, 2);
      table.datetime('due');
      table.date('day');
      table.text('note');
    });
    const condition =
      'record.urgent && record.price == 10.5 && record.due == datetime("2024-03-01T10:00:00Z") && record.day == date("2024-03-01")';
    const fields = {
      urgent: Field.boolean(),
      price: Field.currency(),
      due: Field.datetime(),
      day: Field.date(),
    };
    await inZone('Asia/Kolkata', async () => {
      await db.knex('legacy').insert({
        urgent: true,
        price: '10.50',
        due: new Date('2024-03-01T10:00:00Z'),
        day: new Date(2024, 2, 1),
      });
      const engine = await db.engine([
        legacy(fields, { validations: [{ type: 'script', name: 'r', condition, message: 'held' }] }),
      ]);
      expect(await engine.get('legacy', 1)).to.eql({
        id: 1,
        urgent: true,
        price: 10.5,
        due: '2024-03-01T10:00:00.000Z',
        day: '2024-03-01',
        note: null,
      });
      expect((await engine.check('legacy', 1, { note: 'a' })).fields.map(({ message }) => message)).to.eql([
        'held',
      ]);
      await engine.insert('legacy', { urgent: false, due: '2024-03-01T10:00:00Z' });
      const [theirs, ours] = await db.knex('legacy').orderBy('id').pluck('due');
      expect(ours).to.eql(theirs);
    });
  });

  it('keep the epoch form that a table already uses', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.string('code').primary();
      table.bigInteger('ms');
      table.bigInteger('seconds');
    });
    await db.knex('legacy').insert({ code: 'old', ms: 1700000000123, seconds: 1700000000 });
    const engine = await db.engine([
      legacy({ ms: Field.datetime(), seconds: Field.datetime() }, { primaryKey: 'code' }),
    ]);
    expect(await engine.get('legacy', 'old')).to.eql({
      code: 'old',
      ms: '2023-11-14T22:13:20.123Z',
      seconds: '2023-11-14T22:13:20.000Z',
    });
    await engine.insert('legacy', { code: 7, ms: new Date(5000), seconds: new Date(5000) });
    expect(Object.values(await db.knex('legacy').where({ code: '7' }).first()).map(String)).to.eql([
      '7',
      '5000',
      '5',
    ]);
    expect(await refusal(engine.insert('legacy', { seconds: new Date(5500) }))).to.eql([
      'seconds:invalid_date',
    ]);
  });

  it('are not written by a key that is binary, or that rows can share', async () => {
    await db.knex.raw(
      `create table legacy (tenant integer, id integer, code ${db.dialect === 'postgres' ? 'bytea' : 'binary(2)'} unique, primary key (tenant, id))`,
    );
    for (const primaryKey of ['id', 'code'])
      expect(await codeOf((await db.engine([legacy({}, { primaryKey })])).guard()('legacy').del())).to.equal(
        'INVALID_CONFIG',
      );
  });

  it("are judged as a generated column or the table's own trigger leaves them", async () => {
    await db.knex.raw(
      'create table legacy (id integer primary key, qty integer, size integer, total integer generated always as (qty * 10) stored)',
    );
    const triggers = {
      sqlite: [
        'create trigger grow after update of qty on legacy when new.qty = 7 begin update legacy set size = 99; end',
      ],
      mysql: [
        'create trigger grow before update on legacy for each row set new.size = if(new.qty = 7, 99, new.size)',
      ],
      postgres: [
        'create function grow() returns trigger language plpgsql as $$ begin new.size = 99; return new; end $$',
        'create trigger grow before update on legacy for each row when (new.qty = 7) execute function grow()',
      ],
    };
    for (const sql of triggers[db.dialect]) await db.knex.raw(sql);
    await db.knex('legacy').insert({ id: 1, qty: 50, size: 1 });
    const validations = [{ type: 'script', name: 'r', condition: 'record.total > 100' }];
    const engine = await db.engine([
      legacy({ qty: Field.number(), size: Field.number({ max: 9 }), total: Field.number() }, { validations }),
    ]);
    expect((await engine.update('legacy', 1, { qty: 1 })).total).to.equal(10);
    expect([
      await refusal(engine.update('legacy', 1, { qty: 50 })),
      await refusal(engine.update('legacy', 1, { qty: 7 })),
      await refusal(engine.updateMany('legacy', { qty: 1 }, { qty: 7 })),
      await refusal(engine.guard()('legacy').update({ qty: 7 })),
    ]).to.eql([['_record:rule_violation'], ...Array(3).fill(['size:max_value'])]);
  });

  it('keep an undeclared bigint exact, and the key that an insert of 0 gets', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.increments();
      table.bigInteger('big');
    });
    const engine = await db.engine([legacy({})]);
    const { id } = await engine.insert('legacy', { id: 0, big: '9007199254740993' });
    expect(await engine.list('legacy')).to.eql([{ id, big: '9007199254740993' }]);
  });

  it('keep bigint keys exact', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.bigInteger('id').primary();
      table.text('note');
    });
    const engine = await db.engine([legacy({ note: Field.text() })]);
    const ids = ['9007199254740992', '9007199254740993', '9007199254740994'];
    await engine.insertMany(
      'legacy',
      ids.map((id) => ({ id })),
    );
    await engine.update('legacy', 9007199254740993n, { note: 'middle' });
    await engine.updateMany('legacy', { note: null }, { note: 'end' });
    expect(await engine.list('legacy')).to.eql(
      ids.map((id, i) => ({ id, note: i === 1 ? 'middle' : 'end' })),
    );
    expect(await refusal(engine.insert('legacy', {}))).to.eql(['id:required']);
  });

  it('are refused, not rounded or cut, where an existing column is too small', async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.increments();
      table.integer('whole');
      table.decimal('price', 5, 2);
      table.string('code', 3);
    });
    const engine = await db.engine([
      legacy({ whole: Field.number(), price: Field.currency({ exact: true }), code: Field.text() }),
    ]);
    expect(
      await refusal(engine.insert('legacy', { whole: 1.5, price: '1.00000000000000000001', nothing: 1 })),
    ).to.have.length(3);
    const tooLarge = { whole: 2 ** 31, price: 1000, code: 'abc ' };
    if (db.dialect === 'sqlite')
      expect(await engine.insert('legacy', tooLarge)).to.eql({ id: 1, ...tooLarge, price: '1000' });
    else
      expect(await refusal(engine.insert('legacy', tooLarge))).to.eql([
        'whole:max_value',
        'price:max_value',
        'code:max_length',
      ]);
  });

  it("are judged on the row that results where a column's default fills them", async () => {
    await db.knex.schema.createTable('legacy', (table) => {
      table.increments();
      table.string('status').defaultTo('done');
      table.integer('size').notNullable().defaultTo(3);
    });
    const validations = [
      { type: 'state_machine', name: 'm', field: 'status', initialStates: ['new'], transitions: {} },
    ];
    const engine = await db.engine([
      legacy(
        { status: Field.select(['new', 'done']), size: Field.number({ required: true }) },
        { validations },
      ),
    ]);
    expect(await refusal(engine.insert('legacy', {}))).to.eql(['status:invalid_initial_state']);
    expect([
      (await engine.check('legacy', null, {})).ok,
      (await engine.check('legacy', null, { status: 'new' })).ok,
      await db.count('legacy'),
    ]).to.eql([false, true, 0]);
    expect(pick(await engine.insert('legacy', { status: 'new' }), 'status', 'size')).to.eql({
      status: 'new',
      size: 3,
    });
  });
});
