import { expect } from 'chai';
import * as fc from 'fast-check';
import { cel, createEngine, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure, range } from '../support/outcomes.js';
import { getterFor, idsOf, ownersOnly, readAll } from './support.js';

const define = (fields, more = {}) =>
  ObjectSchema.create({ name: 'item', idType: 'increments', systemFields: false, fields, ...more });

const Item = define({
  title: Field.text(),
  size: Field.number(),
  price: Field.currency({ exact: true }),
  done: Field.boolean(),
  due: Field.date(),
  at: Field.datetime(),
  owner: Field.text({ sortable: false }),
  tags: Field.tags(),
  twice: Field.formula({ expression: cel`record.size * 2` }),
});

/** Lowest first. */
const VALUES = {
  title: [null, '', 'a', 'b'],
  size: [null, -1, 0.1, 1e21],
  price: [
    null,
    '-100',
    '-9.55',
    '-9.5',
    '-0.05',
    '0',
    '0.05',
    '9',
    '10',
    '9007199254740993.1',
    '9007199254740993.2',
  ],
  done: [null, false, true],
  due: [null, '2026-12-31', '2027-01-01'],
  at: [null, '2027-01-01T00:00:00.000Z', '2027-01-01T00:00:00.001Z'],
};

function sortInMemory(records, sort) {
  const terms = [...sort, sort.at(-1).startsWith('-') ? '-id' : 'id'];
  const compare = (a, b, term) => {
    const name = term.replace('-', '');
    const rank = (record) => VALUES[name]?.indexOf(record[name]) ?? record.id;
    return (rank(a) - rank(b)) * (name === term ? 1 : -1);
  };
  return records.toSorted((a, b) => terms.reduce((order, term) => order || compare(a, b, term), 0));
}

async function walk(engine, sort, limit, toAfter) {
  const records = [];
  for (;;) {
    const page = await engine.list('item', {
      sort,
      limit,
      after: records.length > 0 ? await toAfter(records.at(-1)) : undefined,
    });
    if (page.length === 0) return records;
    records.push(...page);
  }
}

onEachDatabase('Sorted lists', (db) => {
  it('come in one order, with null lowest, by cursor, by id and by record', async () => {
    const engine = await db.engine([Item]);
    const row = fc.record(
      Object.fromEntries(Object.entries(VALUES).map(([name, values]) => [name, fc.constantFrom(...values)])),
    );
    const rows = (await fc.sample(row, { seed: 19, numRuns: 33 })).map((each, i) => ({
      ...each,
      price: VALUES.price[i % 11],
    }));
    const records = await engine.insertMany('item', rows);
    const sorts = fc
      .shuffledSubarray(Object.keys(VALUES), { minLength: 2, maxLength: 3 })
      .chain((names) => fc.tuple(...names.map((name) => fc.constantFrom(name, `-${name}`))));
    const singles = Object.keys(VALUES).flatMap((name) => [[name], [`-${name}`]]);
    const get = getterFor(engine);
    for (const [i, sort] of [...singles, ...(await fc.sample(sorts, { seed: 19, numRuns: 12 }))].entries()) {
      const expected = idsOf(sortInMemory(records, sort));
      expect(idsOf(await readAll(get, `/data/item?limit=4&sort=${sort}`)), String(sort)).to.eql(expected);
      expect(idsOf(await walk(engine, sort, 7, (last) => (i % 2 ? last : last.id))), String(sort)).to.eql(
        expected,
      );
    }
    const whileDeleting = await walk(engine, ['-price', 'at'], 4, (last) => engine.delete('item', last.id));
    expect(whileDeleting).to.eql(sortInMemory(records, ['-price', 'at']));
  });

  it('go on from where a record was, though it has been edited or deleted', async () => {
    const engine = await db.engine([Item]);
    const records = await engine.insertMany(
      'item',
      [1, 2, 2, 3, null].map((size) => ({ size })),
    );
    const get = getterFor(engine);
    const { nextCursor } = await get('/data/item?sort=-size&limit=2');
    const rest = async () => [
      idsOf(await readAll(get, '/data/item?sort=-size', nextCursor)),
      idsOf(await engine.list('item', { sort: '-size', after: records[2] })),
    ];
    await engine.update('item', 3, { size: 9 });
    const onceEdited = await rest();
    await engine.delete('item', 3);
    expect([...onceEdited, ...(await rest())]).to.eql(range(4).map(() => [2, 1, 5]));
    expect((await failure(engine.list('item', { sort: '-size', after: 3 }))).message).to.equal(
      'There is no item with the id 3 to go on from. As after, pass the last record itself.',
    );
  });

  it('lose no row to microseconds, large integers, floats, collations, enums or long text', async () => {
    const types = {
      sqlite: ['datetime_text', 'real', 'text collate nocase', 'text'],
      postgres: ['timestamptz', 'real', 'text collate "und-x-icu"', 'kinds'],
      mysql: ["datetime(6) comment 'UTC'", 'float', 'varchar(20)', "enum('z', 'a')"],
    }[db.dialect];
    if (db.dialect === 'postgres') await db.knex.raw("create type kinds as enum ('z', 'a')");
    await db.knex.raw(`create table item (id bigint primary key, big bigint, at ${types[0]}, size ${types[1]},
      title ${types[2]}, kind ${types[3]}, notes text)`);
    const object = define({
      big: Field.number(),
      at: Field.datetime(),
      size: Field.number(),
      title: Field.text(),
      kind: Field.select(['a', 'z']),
      notes: Field.textarea(),
    });
    const engine = await db.engine([object]);
    const ids = range(4).map((i) => String(2n ** 60n + BigInt(i)));
    for (const [i, id] of ids.entries()) {
      const notes = `${'x'.repeat(3000)}${9 - i}`;
      await engine.insert('item', {
        id,
        at: `2027-01-01T00:00:00.00000${4 - i}Z`,
        title: 'aABb'[i],
        kind: 'zaza'[i],
        notes,
      });
      await db.knex.raw(`update item set big = ${ids[3 - i]}, size = 1.000000${7 - 2 * i} where id = ${id}`);
    }
    const get = getterFor(engine);
    for (const sort of ['id', 'big', 'at', 'size', 'title', 'kind', 'notes'].flatMap((name) => [
      name,
      `-${name}`,
    ])) {
      const whole = idsOf(await engine.list('item', { sort }));
      expect(idsOf(await readAll(get, `/data/item?limit=1&sort=${sort}`)), sort).to.eql(whole);
      expect(idsOf(await walk(engine, sort, 1, (last) => last)), sort).to.eql(whole);
      if (['big', 'at', 'size'].includes(sort)) expect(whole, sort).to.eql(ids.toReversed());
    }
    const find = async (where) => idsOf(await engine.list('item', { where }));
    expect([
      await find({ at: { $gt: '2027-01-01T00:00:00Z', $lt: '2027-01-01T00:00:00.000002Z' } }),
      await find({ id: { $in: [ids[1], ids[2]] }, kind: { $in: ['a', 'gone'] } }),
    ]).to.eql([[ids[3]], [ids[1]]]);
  });

  it('give a cursor that fits in a URL, however long the value that it stops at', async () => {
    await db.knex.schema.createTable('item', (table) => {
      table.increments();
      table.string('title', 10_000);
    });
    const engine = await db.engine([define({ title: Field.text() })]);
    await engine.insertMany(
      'item',
      [...'cab'].map((letter) => ({ title: letter.repeat(10_000) })),
    );
    const get = getterFor(engine);
    const path = '/data/item?sort=title&limit=1';
    const { nextCursor } = await get(path);
    expect(nextCursor.length).to.be.below(500);
    expect(idsOf(await readAll(get, path, nextCursor))).to.eql([3, 1]);
    await engine.update('item', 2, { title: 'z' });
    expect(await get(`${path}&cursor=${nextCursor}`)).to.eql({
      error: 'The record that cursor stops at has changed or gone. Start again with no cursor.',
      code: 'INVALID_INPUT',
    });
  });

  it('go through the records that have one value, by an index that starts with it', async () => {
    const engine = await db.engine([{ ...Item, indexes: [{ fields: ['done', 'size', 'id'] }] }]);
    await engine.insertMany(
      'item',
      [1, null, 2, 2, 3, null].map((size, i) => ({ size, done: i !== 4 })),
    );
    expect(idsOf(await readAll(getterFor(engine), '/data/item?done=true&sort=-size&limit=1'))).to.eql([
      4, 3, 1, 6, 2,
    ]);
  });

  it('refuse a field that cannot be sorted by, and a cursor that is not theirs', async () => {
    const engine = await db.engine([Item]);
    await engine.insertMany('item', [{}, {}]);
    const get = getterFor(engine);
    const { nextCursor } = await get('/data/item?sort=size&limit=1');
    const notValid = 'cursor is not valid. Pass the nextCursor of the page before, unchanged.';
    const expected = {
      'sort=owner': 'item cannot be sorted by "owner", which is not sortable.',
      'sort=-tags': 'item cannot be sorted by "tags", which is not sortable.',
      'sort=twice': 'item cannot be sorted by "twice", which is computed, and so has no column.',
      "sort=id';drop table item": `item cannot be sorted by "id';drop table item", which is not a field.`,
      'sort=size,-size': 'sort has size more than once.',
      'sort=-id&order=asc': 'sort and order disagree about id. Leave order out.',
      'cursor=nonsense': notValid,
      [`sort=size&cursor=${nextCursor.replace('.p', '.pA')}`]: notValid,
      [`sort=-size&cursor=${nextCursor}`]:
        'cursor belongs to another sort or object. Keep the sort as it was, or start again with no cursor.',
    };
    for (const [query, error] of Object.entries(expected))
      expect(await get(`/data/item?${query}`)).to.eql({ error, code: 'INVALID_INPUT' });
  });

  it('keep out of a cursor the values of a record that the actor may not read', async () => {
    const object = define(
      { title: Field.text(), owner: Field.text() },
      { indexes: [{ fields: ['title', 'id'] }] },
    );
    const engine = await db.engine([object]);
    const hidden = range(10_001).map(() => ({ title: 'secret', owner: 'bob' }));
    await engine.insertMany('item', [{ title: 'a' }, { title: 'b' }, ...hidden, { title: 'z' }]);
    const get = getterFor(engine, ownersOnly);
    const { records, nextCursor } = await get('/data/item?sort=title');
    const decoded = Buffer.from(nextCursor.split('.')[1].slice(1), 'base64url').toString();
    const onAnotherHost = getterFor(createEngine({ knex: db.connect(), objects: [object] }), ownersOnly);
    expect([
      idsOf(records),
      decoded.includes('secret'),
      idsOf(await readAll(onAnotherHost, '/data/item?sort=title', nextCursor)),
    ]).to.eql([[1, 2], false, [10_004]]);
    // So many records also show which counts are exact.
    expect([await get('/counts/item'), await getterFor(engine)('/counts/item')]).to.eql([
      { object: 'item', total: 1, complete: false, states: {} },
      { object: 'item', total: 10_004, complete: true, states: {} },
    ]);
  });
});
