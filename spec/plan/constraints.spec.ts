import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';

const ticket = (fields, more = {}) => ({ name: 'ticket', systemFields: false, fields, ...more });
const withOptions = (...options) => ticket({ status: Field.select(options) });
const machine = (transitions) => ({ type: 'state_machine', name: 'flow', field: 'status', transitions });

function helpersFor(db) {
  const questionMark = db.dialect === 'postgres' ? '\\?' : '?';
  async function findHarm(code, object) {
    const { harm } = await createEngine({ knex: db.knex, objects: [object] }).plan();
    return harm.filter((each) => each.code === code);
  }
  return {
    findHarm,
    findRefused: async (object) => (await findHarm('state_not_storable', object)).map(({ state }) => state),
    create: (columns) =>
      db.knex.raw(
        `create table ticket (id varchar(40) primary key, ${columns})`.replaceAll('?', questionMark),
      ),
  };
}

onEachDatabase('A plan, on the states that a column can hold,', (db) => {
  const { create, findHarm, findRefused } = helpersFor(db);

  it('names a state that a CHECK lacks, before anything has been migrated', async () => {
    await create("status varchar(20), constraint known check (status in ('open', 'done'))");
    const object = ticket({ status: Field.select(['open', 'held', 'done']), added: Field.select(['new']) });
    expect(await findHarm('state_not_storable', object)).to.eql([
      {
        code: 'state_not_storable',
        object: 'ticket',
        field: 'status',
        state: 'held',
        message:
          'ticket.status cannot be given "held": the CHECK constraint known refuses it. Change the constraint.',
      },
    ]);
  });

  const CHECKS = [
    ["status in ('open', 'held', 'Done')", []],
    ["status <> 'held'", ['held']],
    ["lower(status) in ('open', 'done')", ['held']],
    ["status like '%e%' and status not like 'h%'", ['held']],
    ["status = 'open' or status = 'held'", ['Done']],
    ["ticket.status <> 'held'", ['held']],
    ["status <> 'held' or amount is not null", []],
    ["amount between 1 and 5 and status <> 'held'", ['held']],
    ["not (status = 'held' and amount is null)", []],
    ["not (status = 'held' or amount is null)", ['held']],
    ["(status = 'open' and amount is null) or (status = 'Done' and amount is not null)", ['held']],
    ["case when status = 'held' and 1 = 1 then amount else 1 end is not null", []],
    ["(status = 'held') = (amount is not null)", []],
    ['amount is not null', []],
  ];

  it('reports just the states that no row could have, whatever the form of the CHECK', async () => {
    const found = [];
    for (const [check] of CHECKS) {
      await create(`status varchar(20), amount integer, check (${check})`);
      found.push([check, await findRefused(withOptions('open', 'held', 'Done'))]);
      await db.knex.schema.dropTable('ticket');
    }
    expect(found).to.eql(CHECKS);
  });

  it('takes states and checks as text, whatever they hold', async () => {
    await create(
      "note varchar(20) default 'check (0)', /* check (1 = 0) */ status varchar(20) check (status in ('it''s', 'why?', 'é)'))",
    );
    expect(await findRefused(withOptions("it's", 'why?', 'é)', "') or ('1", 'a\\'))).to.eql([
      "') or ('1",
      'a\\',
    ]);
  });

  it('compares as the column does', async () => {
    const collation = { sqlite: 'collate nocase', mysql: 'collate utf8mb4_bin', postgres: '' }[db.dialect];
    await create(`status varchar(20) ${collation} check (status in ('open'))`);
    expect(await findRefused(withOptions('open', 'OPEN'))).to.eql(db.dialect === 'sqlite' ? [] : ['OPEN']);
  });

  it("tries a machine's states, as numbers if they are, and under a condition too", async () => {
    await create('status integer check (status between 1 and 9)');
    const rule = machine({ 1: [2], 2: [10] });
    const conditional = { type: 'conditional', name: 'sometimes', when: 'true', then: rule };
    for (const each of [rule, conditional])
      expect(await findRefused(ticket({ status: Field.number() }, { validations: [each] }))).to.eql(['10']);
    expect(await findRefused(withOptions('2', '10'))).to.eql(['10']);
  });

  it('tries the type of a column that is reached through a view', async () => {
    await create('status varchar(4)');
    await db.knex.raw('create view shown as select * from ticket');
    const refused = await findRefused({ ...withOptions('open', 'waiting'), table: 'shown' });
    expect(refused).to.eql(db.dialect === 'sqlite' ? [] : ['waiting']);
  });

  it('lets a column drop a retired option', async () => {
    await create("status varchar(20) check (status in ('open'))");
    expect(await findRefused(withOptions('open', { value: 'held', retired: true }))).to.eql([]);
  });

  it('names a state that is too long, where lengths are enforced', async () => {
    await create('status varchar(4)');
    expect(await findRefused(withOptions('open', 'waiting'))).to.eql(
      db.dialect === 'sqlite' ? [] : ['waiting'],
    );
  });
});

onEachDatabase(
  "A plan, on PostgreSQL's types,",
  (db) => {
    const { create, findRefused } = helpersFor(db);

    it('names what an enum, an array of one, or a domain at any depth lacks', async () => {
      await db.knex.raw(`create type mood as enum ('a', 'b');
        create domain some_mood as mood check (value <> 'b');
        create domain word as text check (value <> 'a');
        create domain short_word as word check (value <> 'b')`);
      await create('mood mood, moods mood[], some_mood some_mood, word short_word, value text');
      const refusedIn = (name, build = Field.select) =>
        findRefused(ticket({ [name]: build(['a', 'b', 'c']) }));
      expect({
        mood: await refusedIn('mood'),
        moods: await refusedIn('moods', Field.multiselect),
        some_mood: await refusedIn('some_mood'),
        word: await refusedIn('word'),
        value: await refusedIn('value'),
      }).to.eql({ mood: ['c'], moods: ['c'], some_mood: ['b', 'c'], word: ['a', 'b'], value: [] });
    });

    it('takes a check that fails on a state as refusing it', async () => {
      await create('status text check (status::integer > 0)');
      expect(await findRefused(withOptions('x', '1', '0'))).to.eql(['x', '0']);
    });
  },
  ({ dialect }) => dialect === 'postgres',
);

onEachDatabase(
  "A plan, on MySQL's types,",
  (db) => {
    const { create, findRefused } = helpersFor(db);

    it('names what an ENUM or a SET lacks', async () => {
      await create("status enum('open', 'it''s', 'a\\\\b', '🙂'), labels set('x', 'y')");
      const status = Field.select(['open', "it's", 'a\\b', '🙂', 'held']);
      expect(await findRefused(ticket({ status, labels: Field.multiselect(['x', 'z']) }))).to.eql([
        'held',
        'z',
      ]);
    });

    it('raises no alarm for a character that the catalog cannot show', async () => {
      await create("status varchar(20) check (status in ('open', '🙂'))");
      expect(await findRefused(withOptions('open', '🙂', 'held'))).to.eql(['held']);
    });
  },
  ({ dialect }) => dialect === 'mysql',
);

onEachDatabase('A plan, on unique indexes,', (db) => {
  const { create, findHarm } = helpersFor(db);
  const plain = { code: Field.text(), shop: Field.text() };
  const findLeftovers = (object) => findHarm('leftover_constraint', object);

  it('names one that is left from `unique: true`, with a statement that removes it', async () => {
    const unique = ticket({ ...plain, code: Field.text({ unique: true }) });
    await db.engine([unique]);
    expect(await findLeftovers(unique)).to.eql([]);

    const [{ message, ...facts }, ...others] = await findLeftovers(ticket(plain));
    expect([facts, others]).to.eql([{ code: 'leftover_constraint', object: 'ticket', field: 'code' }, []]);
    await db.knex.raw(message.split('run: ')[1]);
    expect(await findLeftovers(ticket(plain))).to.eql([]);
  });

  it('names those left from `indexes`, with a name or without, even if their fields are gone', async () => {
    const indexes = [
      { fields: ['code', 'shop'], unique: true },
      { name: 'one_for_each_shop', fields: ['shop'], unique: true },
      { fields: ['shop', 'code'] },
    ];
    await db.engine([ticket(plain, { indexes })]);
    const messages = (await findLeftovers(ticket({ title: Field.text() }))).map(({ message }) => message);
    expect(messages.map((message) => / on (.*) was made/.exec(message)[1]).sort()).to.eql([
      'ticket (code, shop)',
      'ticket (shop)',
    ]);
  });

  it('names an index whose definition has changed under the same name, until it is dropped', async () => {
    const indexed = (index) => ticket(plain, { indexes: [{ name: 'by_code', fields: ['code'], ...index }] });
    await db.engine([indexed()]);
    const findHarm = async (index) =>
      (await createEngine({ knex: db.knex, objects: [indexed(index)] }).plan()).harm;
    expect(await findHarm()).to.eql([]);
    const harm = [...(await findHarm({ unique: true })), ...(await findHarm({ fields: ['shop'] }))];
    expect(harm.map(({ code }) => code)).to.eql(['index_name_taken', 'index_name_taken']);
    await db.knex.raw(harm[0].message.split('run: ')[1]);
    expect(await findHarm({ unique: true })).to.eql([]);
  });

  it('passes over one that a narrower key implies', async () => {
    await db.engine([ticket(plain, { indexes: [{ fields: ['code', 'shop'], unique: true }] })]);
    expect(await findLeftovers(ticket({ ...plain, code: Field.text({ unique: true }) }))).to.eql([]);
  });

  it("passes over the user's own, even if a rule once named it", async () => {
    await create('code varchar(20) unique, shop varchar(20)');
    await db.knex.raw('create unique index ticket_shop_0123abcd on ticket (shop)');
    const indexes = [{ name: 'ticket_shop_0123abcd', fields: ['shop'], unique: true }];
    await db.engine([ticket({ ...plain, code: Field.text({ unique: true }) }, { indexes })]);
    expect(await findLeftovers(ticket(plain))).to.eql([]);
  });
});
