import { expect } from 'chai';
import * as fc from 'fast-check';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure, pick, range } from '../support/outcomes.js';
import { getterFor, idsOf } from './support.js';

const fields = {
  kind: Field.select(['a', 'b', 'c']),
  title: Field.text(),
  size: Field.number(),
  price: Field.currency({ exact: true }),
  done: Field.boolean(),
  due: Field.date(),
  at: Field.datetime(),
  clock: Field.time(),
};
const define = (more = {}) =>
  ObjectSchema.create({ name: 'item', idType: 'increments', systemFields: false, fields, ...more });

const VALUES = {
  kind: ['a', 'b', 'c'],
  title: ['', 'x', "o'x", '%'],
  size: [-1, 0, 0.1, 2, 10],
  price: ['-10.5', '-10.25', '-9', '0', '0.05', '9', '10', '9007199254740993.1', '9007199254740993.2'],
  done: [true, false],
  due: ['2026-12-31', '2027-01-01', '2027-01-02'],
  at: ['2027-01-01T00:00:00.000Z', '2027-01-01T00:00:00.001Z', '2027-01-01T05:00:00+05:00'],
  clock: ['09:30', '09:30:00.5', '10:00:00'],
};
const ORDERED = ['size', 'price', 'due', 'at', 'clock'];

const valueOf = (name) => fc.constantFrom(null, ...VALUES[name]);
const eachField = (build) => Object.fromEntries(Object.keys(VALUES).map((name) => [name, build(name)]));

function testOf(name) {
  const value = valueOf(name);
  const list = fc.array(value, { maxLength: 3 });
  const bound = fc.constantFrom(...VALUES[name]);
  const bounds = ORDERED.includes(name) ? { $gt: bound, $gte: bound, $lt: bound, $lte: bound } : {};
  const tests = Object.entries({ $eq: value, $ne: value, $in: list, $nin: list, ...bounds });
  const some = fc.subarray(tests, { minLength: 1, maxLength: 2 });
  return fc.oneof(
    { arbitrary: value, weight: 1 },
    { arbitrary: some.chain((each) => fc.record(Object.fromEntries(each))), weight: 5 },
  );
}

const filters = fc
  .subarray(Object.keys(VALUES), { minLength: 1, maxLength: 2 })
  .chain((names) => fc.record(Object.fromEntries(names.map((name) => [name, testOf(name)]))));

onEachDatabase(
  'A bound on times that other programs have stored as text',
  (db) => {
    it('compares the instants, however they are spelt', async () => {
      await db.knex.raw('create table item (id integer primary key, at datetime)');
      const same = [
        '2027-01-01T23:00:00Z',
        '2027-01-01 23:00:00',
        '2027-01-01 23:00:00.000 +00:00',
        '2027-01-02T04:00:00+05:00',
      ];
      const times = ['2027-01-01T22:00:00.000Z', ...same, '2027-01-01T23:00:00.000001Z', '2027-01-02'];
      await db.knex('item').insert(times.map((at) => ({ at })));
      const engine = await db.engine([define()]);
      const find = async (test, bound = '2027-01-01T23:00:00Z') =>
        idsOf(await engine.list('item', { where: { at: { [test]: bound } } })).join('');
      expect([
        await find('$lt'),
        await find('$lte'),
        await find('$gte'),
        await find('$gt'),
        await find('$lt', '9999-12-31T00:00:00Z'),
      ]).to.eql(['1', '12345', '234567', '67', '1234567']);
    });
  },
  ({ dialect }) => dialect === 'sqlite',
);

onEachDatabase('Filters', (db) => {
  it("choose in SQL the records that a summary's filter chooses in memory", async () => {
    const wheres = await fc.sample(filters, { seed: 19, numRuns: 200 });
    const Item = define({ fields: { ...fields, box: Field.lookup('box'), bit: Field.number() } });
    // Each record has a bit of its own, so a sum tells just which were chosen.
    const sums = wheres.map((filter, i) => [
      `sum_${i}`,
      Field.summary({ summaryOperations: { object: 'item', function: 'sum', field: 'bit', filter } }),
    ]);
    const engine = await db.engine([
      Item,
      ObjectSchema.create({ name: 'box', fields: Object.fromEntries(sums) }),
    ]);
    await engine.insert('box', { id: 'b' });
    const rows = await fc.sample(fc.record(eachField(valueOf)), { seed: 19, numRuns: 48 });
    await engine.insertMany(
      'item',
      rows.map((row, i) => ({ ...row, box: 'b', bit: 2 ** i })),
    );

    const box = await engine.get('box', 'b');
    for (const [i, where] of wheres.entries()) {
      const listed = await engine.list('item', { where });
      expect(
        listed.reduce((sum, { bit }) => sum + bit, 0),
        JSON.stringify(where),
      ).to.equal(box[`sum_${i}`]);
    }
  });

  it('serve counts too', async () => {
    const engine = await db.engine([define()]);
    await engine.insertMany('item', [{ kind: 'a', size: 1 }, { kind: 'b', size: 2 }, { size: 3 }]);
    const where = { kind: { $ne: 'a' }, size: { $lte: 3 } };
    expect([
      await engine.count('item'),
      await engine.count('item', { where }),
      await engine.countBy('item', 'kind', { where: { size: { $gt: 1, $lt: 3 } }, actor: { id: 'ann' } }),
    ]).to.eql([3, 2, [{ value: 'b', count: 1 }]]);
  });

  it("cannot widen an updateMany through a value that is a request's JSON", async () => {
    const engine = await db.engine([define()]);
    await engine.insertMany('item', [{ title: 'x' }, { title: 'y' }]);
    const update = (json) => engine.updateMany('item', { title: JSON.parse(json) }, { done: true });
    for (const json of ['{"$ne":null}', '{"$in":["x","y"]}', '{"$nin":[]}', '{}', '["x","y"]'])
      expect(await codeOf(update(json)), json).to.equal('INVALID_FILTER');
    await update('"y"');
    expect(idsOf(await engine.list('item', { where: { done: true } }))).to.eql([2]);
  });

  it('compare with a bound that the column could not hold', async () => {
    await db.knex.schema.createTable('item', (table) => {
      table.increments();
      table.integer('size');
      table.integer('at');
      table.string('price');
    });
    const engine = await db.engine([define()]);
    await engine.insertMany('item', [
      { size: 1, at: '2027-01-01T00:00:01Z', price: '9' },
      { size: 2, at: '2027-01-01T00:00:02Z', price: '10' },
    ]);
    const find = async (where) => idsOf(await engine.list('item', { where }));
    expect([
      await find({ size: { $gte: 1.5 } }),
      await find({ size: { $lt: 1e20 } }),
      await find({ size: { $ne: 1.5 } }),
      await find({ at: { $gte: '2027-01-01T00:00:01.000001Z' } }),
      await find({ at: { $lt: '2027-01-01T00:00:01.000001Z' } }),
      await find({ price: { $gt: '9.5' } }),
    ]).to.eql([[2], [1, 2], [1, 2], [2], [1], [2]]);
  });

  it('take any text for a text field whose column holds UUIDs', async () => {
    await db.knex.schema.createTable('item', (table) => {
      table.increments();
      table.specificType('title', db.dialect === 'sqlite' ? 'text' : 'uuid');
    });
    const engine = await db.engine([define()]);
    const { title } = await engine.insert('item', { title: '0198a5c2-7d3e-4b1a-9c2f-5e6d7a8b9c0d' });
    const count = (test) => engine.count('item', { where: { title: test } });
    expect([await count('x'), await count({ $ne: 'x' }), await count({ $in: ['x', title] })]).to.eql([
      0, 1, 1,
    ]);
  });

  it('refuse a test that is unknown, ill-typed or empty', async () => {
    const engine = await db.engine([define()]);
    const tests = [
      {},
      { $like: 1 },
      { $in: 1 },
      { $ne: [1] },
      { $gt: null },
      { $ne: undefined },
      { $in: [undefined] },
      { $lt: 'x' },
    ];
    for (const where of [...tests.map((size) => ({ size })), { title: { $gt: 'a' } }])
      expect(await codeOf(engine.count('item', { where }))).to.equal('INVALID_FILTER');
  });

  it('are read from a query, where a value may hold a comma and a field may be called like an option', async () => {
    const engine = await db.engine([define({ fields: { ...fields, q: Field.text() } })]);
    await engine.insertMany('item', [
      { title: 'a,b', size: 1 },
      { title: 'a', size: 2, q: 'z' },
      { title: 'b\\', size: 3 },
      {},
    ]);
    const get = getterFor(engine);
    const find = async (query) => {
      const { records, code } = await get(`/data/item?${query}`);
      return code ?? idsOf(records);
    };
    const expected = {
      'title=a,b': [1],
      'title.in=a,b': [2],
      'title.in=a\\,b,b\\\\': [1, 3],
      'title.in=a,': [2, 4],
      'title.in=a&title.in=': [2, 4],
      'title.nin=a': [1, 3, 4],
      'title.ne=': [1, 2, 3],
      'size.gt=1&size.lte=2': [2],
      'filter.q=z': [2],
      'filter.q.ne=z&q=B': [1, 3],
      'title.in=a\\b': 'INVALID_INPUT',
      'title.like=a': 'INVALID_INPUT',
      'title=a&title.eq=b': 'INVALID_INPUT',
      'size.gt=': 'INVALID_FILTER',
      'include=all': 'INVALID_INPUT',
    };
    for (const [query, ids] of Object.entries(expected)) expect(await find(query), query).to.eql(ids);
  });
});

onEachDatabase('Search', (db) => {
  it('finds each word in any case, and takes every character as itself', async () => {
    const signs = [...'%_\'"\\*?[]^$.|(){}+-'];
    const titles = ['ÉCOLE Acme', 'ecole', 'ΟΔΟΣ 😀', ...signs.map((sign) => `a${sign}b`)];
    const engine = await db.engine([define({ indexes: [{ fields: ['title'] }] })]);
    await engine.insertMany(
      'item',
      titles.map((title) => ({ title })),
    );
    const find = async (search) => (await engine.list('item', { search })).map(({ title }) => title);
    for (const sign of signs)
      expect([await find(sign), await find(`A${sign}B`)]).to.eql([[`a${sign}b`], [`a${sign}b`]]);
    expect([
      await find(' aCME  école'),
      await find('acme nothing'),
      await find('οδος 😀'),
      await find('😁'),
      await find("' or 1=1 --"),
      await find(' '),
      await codeOf(find('a\0')),
    ]).to.eql([['ÉCOLE Acme'], [], ['ΟΔΟΣ 😀'], [], [], titles, 'INVALID_INPUT']);
  });

  it('looks in the marked fields or else in visible text, and never in an undeclared column', async () => {
    const all = {
      a: Field.text(),
      b: Field.text({ hidden: true }),
      c: Field.text({ searchable: false }),
      d: Field.select(['x']),
      e: Field.text(),
    };
    const writer = await db.engine([define({ fields: all })]);
    await writer.insertMany(
      'item',
      Object.keys(all).map((name) => ({ [name]: 'x' })),
    );
    const declared = pick(all, 'a', 'b', 'c', 'd');
    const open = (more) =>
      createEngine({
        knex: db.knex,
        objects: [define({ fields: declared, additionalFields: true, ...more })],
      });
    const find = async (more) => idsOf(await open(more).list('item', { search: 'x' }));
    const get = getterFor(open());
    expect([
      await find(),
      await find({ searchableFields: ['b', 'e'] }),
      await find({ fields: { ...declared, d: { ...all.d, searchable: true } } }),
      (await failure(find({ fields: { d: all.d } }))).message,
      ...(await Promise.all(['/data/item?e=x', '/data/item?sort=e', '/counts/item?e.ne=x'].map(get))).map(
        ({ code }) => code,
      ),
    ]).to.eql([
      [1],
      [2],
      [4],
      'item: none of its stored fields is searchable.',
      ...range(3).map(() => 'INVALID_INPUT'),
    ]);
  });
});
