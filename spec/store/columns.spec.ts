import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, pathOf, refusal } from '../support/outcomes.js';
import { watched } from '../support/statements.js';

const thing = (fields, rest = {}) => ({ name: 'thing', systemFields: false, fields, ...rest });
const lax = (db) =>
  db.connect({
    pool: {
      afterCreate: (connection, done) =>
        connection.query("set sql_mode = ''", (error) => done(error, connection)),
    },
  });

/** A column's type, its field, a value to write, and the value that the record then has. */
const STORED = {
  sqlite: [
    ['integer', Field.text(), '007', '7'],
    ['string', Field.text(), '1e3', '1000'],
    ['numeric', Field.text(), '1.50', '1.5'],
    ['real', Field.text(), '7', '7.0'],
    ['blob', Field.text(), '007', '007'],
    ['json', Field.json(), 0.1 + 0.2, 0.1 + 0.2],
    ['json', Field.json(), '007', '007'],
    ['real', Field.number(), -0, 0],
    ['text', Field.boolean(), true, true],
  ],
  postgres: [
    ['char(4)', Field.text(), 'ab ', 'ab'],
    ['name', Field.text(), 'n'.repeat(70), 'n'.repeat(63)],
    ['"char"', Field.text(), 'abc', 'a'],
    ['inet', Field.text(), '10.0.0.1', '10.0.0.1/32'],
    ['jsonb', Field.text(), '{"a":1}', '{"a": 1}'],
    ['real', Field.number(), 0.100000001, 0.1],
    ['numeric(5,-2)', Field.number(), 1234, 1200],
    ['money', Field.number(), 1.239, 1.24],
    ['money', Field.currency({ exact: true, scale: 2 }), '1234.50', '1234.50'],
    ['numeric(4,1)[]', Field.json(), [1.26], [1.3]],
    ['timetz', Field.time(), '10:30', '10:30:00'],
  ],
  mysql: [
    ['char(4)', Field.text(), 'ab ', 'ab'],
    ['varchar(9) character set utf8mb3', Field.text(), 'hi 😀', 'hi ?'],
    ['varchar(9) character set latin1', Field.text(), 'é ж', 'é ?'],
    ['text character set latin1', Field.json(), ['ж'], ['?']],
    ["enum('Open')", Field.text(), 'open', 'Open'],
    ["enum('a','b')", Field.text(), '2', 'b'],
    ["enum('2','1')", Field.number(), 1, 1],
    ["enum('0','1')", Field.boolean(), false, false],
    ["enum('0','1')", Field.boolean(), true, true],
    ["enum('Y','N')", Field.boolean(), false, false],
    ["set('a','b')", Field.text(), 'b,a', 'a,b'],
    ["set('a','b')", Field.multiselect(['a', 'b']), ['b', 'a'], ['a', 'b']],
    ['year', Field.number(), 25, 2025],
    ['bit(4)', Field.number(), 5, 5],
    ['decimal(5,2) unsigned', Field.number(), -1, 0],
    ['varchar(3)', Field.number(), 12345, 123],
    ['integer not null', Field.number(), null, 0],
    ['integer', Field.datetime(), '2040-01-01T00:00:00Z', '2038-01-19T03:14:07.000Z'],
  ],
};

onEachDatabase('A column that may change a value', (db) => {
  const open = (object) => db.engine([object], { knex: db.dialect === 'mysql' ? lax(db) : db.knex });

  for (const [type, field, given, stored] of STORED[db.dialect]) {
    it(`gives ${JSON.stringify(stored)} for ${JSON.stringify(given)} in a ${field.type} of type ${type}`, async () => {
      await db.knex.raw(`create table thing (id integer primary key, value ${type})`);
      const engine = await open(thing({ value: field }));
      const records = [1, 2].map((id) => ({ id, value: stored }));
      expect({
        inserted: await engine.insertMany(
          'thing',
          [1, 2].map((id) => ({ id, value: given })),
        ),
        updated: await engine.update('thing', 1, { value: given }),
        read: await engine.list('thing'),
      }).to.eql({ inserted: records, updated: records[0], read: records });
    });
  }

  it('gives a key as it is stored', async () => {
    const isSqlite = db.dialect === 'sqlite';
    await db.knex.raw(`create table thing (id ${isSqlite ? 'string' : 'char(4)'} primary key)`);
    const engine = await open(thing({}));
    expect(await engine.insert('thing', { id: isSqlite ? '007' : '7 ' })).to.eql({ id: '7' });
  });

  it('is not read back where knex made it and the value is an ordinary one', async () => {
    await db.knex.schema.createTable('thing', (table) => {
      table.uuid('id').primary();
      table.string('title').notNullable();
      table.enu('status', ['open']);
      table.boolean('urgent');
      table.integer('size').unsigned();
      table.decimal('price', 8, 2);
      table.float('weight');
      table.json('doc');
      table.date('day');
      table.datetime('due');
      table.time('opens');
    });
    const { knex, verbsOf } = watched(db);
    const fields = {
      title: Field.text(),
      status: Field.select(['open']),
      urgent: Field.boolean(),
      size: Field.number(),
      price: Field.currency({ exact: true }),
      weight: Field.number(),
      doc: Field.json(),
      day: Field.date(),
      due: Field.datetime(),
      opens: Field.time(),
    };
    const engine = await db.engine([thing(fields)], { knex });
    const row = {
      title: 'é😀',
      status: 'open',
      urgent: true,
      size: 3,
      price: '19.99',
      weight: 1.5,
      doc: { a: 1 },
      day: '2030-01-31',
      due: new Date('2030-01-31T10:00:00Z'),
      opens: '09:30',
    };
    const { id } = await engine.insert('thing', row);
    const countReads = async (work) => (await verbsOf(work)).filter((verb) => verb === 'select').length;
    expect([
      await countReads(() => engine.insertMany('thing', [row, row])),
      await countReads(() => engine.update('thing', id, row)),
    ]).to.eql([0, 1]);
  });
});

onEachDatabase(
  'A state under a lax sql_mode',
  (db) => {
    async function setUp(type) {
      await db.knex.raw(`create table thing (id integer primary key, status ${type})`);
      const machine = {
        type: 'state_machine',
        name: 'flow',
        field: 'status',
        transitions: { open: ['closed'] },
      };
      const object = thing({ status: Field.select(['open', 'closed']) }, { validations: [machine] });
      return db.engine([object], { knex: lax(db) });
    }

    it('is never stored as empty text', async () => {
      const engine = await setUp("enum('open') not null");
      await engine.insert('thing', { id: 1, status: 'open' });
      expect([
        await codeOf(engine.update('thing', 1, { status: 'closed' })),
        await codeOf(
          engine
            .guard()('thing')
            .update({ status: db.knex.raw("'closed'") }),
        ),
      ]).to.eql(Array(2).fill('CONSTRAINT_VIOLATION'));
      expect([await db.knex('thing'), await pathOf(engine, 'thing', 1)]).to.eql([
        [{ id: 1, status: 'open' }],
        ['>open'],
      ]);
    });

    it('is not made up where a write gives none', async () => {
      const engine = await setUp('varchar(9) not null');
      await engine.insert('thing', { id: 1, status: 'open' });
      expect([
        await codeOf(engine.update('thing', 1, { status: null })),
        await codeOf(engine.insertMany('thing', [{ id: 2 }, { id: 3 }])),
      ]).to.eql(Array(2).fill('CONSTRAINT_VIOLATION'));
    });

    it('can be cleared in an enum that takes null', async () => {
      const engine = await setUp("enum('open')");
      await engine.insert('thing', { id: 1, status: 'open' });
      await engine
        .guard()('thing')
        .update({ status: db.knex.raw('null') });
      expect(await db.knex('thing')).to.eql([{ id: 1, status: null }]);
    });

    it('is refused where its enum would respell it', async () => {
      const engine = await setUp("enum('Open', 'Closed')");
      expect(await refusal(engine.insert('thing', { id: 1, status: 'open' }))).to.include(
        'status:invalid_option',
      );
      expect(await db.count('thing')).to.equal(0);
    });
  },
  ({ dialect }) => dialect === 'mysql',
);
