import { expect } from 'chai';
import { cel, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { lint } from '../../lib/lint/lint.js';
import { onEachDatabase } from '../support/databases.js';
import { fakeClock, pathOf, pick, range, refusal } from '../support/outcomes.js';

const rule = (condition, rest = {}) => ({ type: 'script', name: 'rule', condition, message: 'No.', ...rest });
const flow = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  initialStates: ['new'],
  transitions: { new: ['active'], active: [] },
};
const people = (...records) => ({ object: 'person', records });

function person({ fields = {}, ...rest } = {}) {
  return ObjectSchema.create({
    name: 'person',
    fields: { name: Field.text(), manager: Field.lookup('person'), ...fields },
    ...rest,
  });
}

/** Each record's name, with the name of the record that one of its lookups points to. */
async function linksOf(engine, object, field, target = object) {
  const targets = await engine.list(target, { limit: 2000 });
  const names = new Map(targets.map(({ id, name }) => [id, name]));
  const records = await engine.list(object, { limit: 2000 });
  return records.map((record) => `${record.name}>${names.get(record[field]) ?? ''}`);
}

onEachDatabase('Seeds that point to each other', (db) => {
  /** The places of the records that a load refuses, which lint must name too. */
  async function refusedBy(objects, seeds) {
    const engine = await db.engine(objects);
    const refused = await engine.seed(seeds).then(
      () => [],
      (error) => error.fields.map(({ index, code }) => `${index}:${code}`),
    );
    const findings = await lint({ objects }, { seeds });
    const linted = findings.map(({ path, rule: code }) => `${/records\[(\d+)/.exec(path)[1]}:${code}`);
    expect(linted).to.eql(refused);
    return refused;
  }

  for (const [keys, options] of Object.entries({
    'our keys': {},
    'integer keys': { idType: 'increments' },
  })) {
    it(`are refused for a link to themselves that a rule forbids, with ${keys}`, async () => {
      const Person = person({ ...options, validations: [rule('record.manager == record.id')] });
      const seeds = [people({ name: 'a', manager: 'b' }, { name: 'b', manager: 'b' })];
      expect(await refusedBy([Person], seeds)).to.eql(['1:rule_violation']);
      expect(await refusedBy([Person], [people({ name: 'c', id: 70, manager: 'c' })])).to.eql([
        '0:rule_violation',
      ]);
    });

    it(`are accepted where only their real ids satisfy a rule, with ${keys}`, async () => {
      const Person = person({ ...options, validations: [rule('record.manager > record.id')] });
      const seeds = [people({ name: 'a', manager: 'a' }, { name: 'b', manager: 'a' })];
      expect(await refusedBy([Person], seeds)).to.eql([]);
    });

    it(`are judged on each id of a multiple lookup, with ${keys}`, async () => {
      const fields = { peers: Field.lookup('person', { multiple: true }) };
      const Person = person({ ...options, fields, validations: [rule('record.id in record.peers')] });
      const seeds = [people({ name: 'a', peers: ['b'] }, { name: 'b', peers: ['a', 'b'] })];
      expect(await refusedBy([Person], seeds)).to.eql(['1:rule_violation']);
    });

    it(`get the stamps, history, version, defaults and warnings of one insert, with ${keys}`, async () => {
      const fields = {
        status: Field.select(['new', 'active']),
        isRoot: Field.boolean({ defaultValue: cel`record.manager == record.mentor` }),
        mentor: Field.lookup('person'),
      };
      const validations = [rule('record.name == "a"', { severity: 'warning' })];
      const lifecycle = defineLifecycle({
        name: 'career',
        object: 'person',
        field: 'status',
        initial: 'new',
        states: ['new', 'active'],
        transitions: { start: { from: 'new', to: 'active' } },
      });
      const clock = fakeClock();
      const engine = await db.engine([person({ ...options, fields, validations })], {
        lifecycles: [lifecycle],
        clock,
        triggers: true,
      });
      const then = '2020-01-01T00:00:00.000Z';
      await engine.seed([
        people(
          { name: 'a', status: 'active', manager: 'b', mentor: 'b', updated_at: then },
          { name: 'b', manager: 'a' },
        ),
      ]);

      const [a, b] = await engine.list('person');
      expect(a).to.eql({
        id: a.id,
        name: 'a',
        manager: b.id,
        mentor: b.id,
        isRoot: true,
        status: 'active',
        status_version: 1,
        status_changed_at: null,
        created_at: clock().toISOString(),
        created_by: 'system',
        updated_at: then,
        updated_by: 'system',
      });
      const history = await engine.history('person', a.id);
      expect(history.map((entry) => pick(entry, 'from', 'to', 'source', 'transition', 'version'))).to.eql([
        { from: null, to: 'active', source: 'seed', transition: '$create', version: 1 },
      ]);
      expect(db.logged).to.eql(['person: No. (rule rule)']);
    });

    it(`are judged as one update when a stored record comes to point to a new one, with ${keys}`, async () => {
      const fields = { status: Field.select(['new', 'active']), desk: Field.text({ unique: true }) };
      const validations = [
        flow,
        rule('record.status == "active" && record.manager == null'),
        rule('record.desk == "hall" && record.manager != null', { name: 'hall' }),
      ];
      const engine = await db.engine([person({ ...options, fields, validations })]);
      await engine.seed([people({ name: 'a', status: 'new', desk: 'corner' })]);
      const moved = (desk) => [
        people({ name: 'a', status: 'active', desk, manager: 'b' }, { name: 'b', desk: 'corner' }),
      ];

      expect(await refusal(engine.seed(moved('hall')))).to.eql(['_record:rule_violation']);
      expect(await engine.seed(moved('window'))).to.include({ created: 1, updated: 1 });
      const [{ id }] = await engine.list('person');
      expect(await linksOf(engine, 'person', 'manager')).to.eql(['a>b', 'b>']);
      expect(await pathOf(engine, 'person', id)).to.eql(['>new', 'new>active']);
    });
  }

  it('are refused by a rule on a required lookup across objects, and then none is stored', async () => {
    const node = (name, other, validations = []) =>
      ObjectSchema.create({
        name,
        idType: 'increments',
        fields: { name: Field.text(), other: Field.lookup(other, { required: true }) },
        validations,
      });
    const objects = [node('hen', 'egg', [rule('record.other == 2')]), node('egg', 'hen')];
    const seeds = [
      {
        object: 'hen',
        records: [
          { name: 'h1', other: 'e1' },
          { name: 'h2', other: 'e2' },
        ],
      },
      {
        object: 'egg',
        records: [
          { name: 'e1', other: 'h1' },
          { name: 'e2', other: 'h2' },
        ],
      },
    ];
    expect(await refusedBy(objects, seeds)).to.eql(['1:rule_violation']);
    expect([await db.count('hen'), await db.count('egg')]).to.eql([0, 0]);
  });

  it('point across pages, and load again with no change', async () => {
    const engine = await db.engine([person({ idType: 'increments' })]);
    const seeds = [people(...range(1200).map((i) => ({ name: `p${i}`, manager: `p${1199 - i}` })))];
    await engine.seed(seeds);
    expect(await linksOf(engine, 'person', 'manager')).to.eql(range(1200).map((i) => `p${i}>p${1199 - i}`));
    expect(await engine.seed(seeds)).to.include({ created: 0, updated: 0, skipped: 1200 });
  });

  it('name a reference to nothing once, beside a link that waits', async () => {
    const engine = await db.engine([person({ fields: { mentor: Field.lookup('person') } })]);
    const seeds = [people({ name: 'a', manager: 'b', mentor: 'nobody' }, { name: 'b', mentor: 'nobody' })];
    expect(await refusal(engine.seed(seeds))).to.eql([
      'mentor:reference_not_found',
      'mentor:reference_not_found',
    ]);
  });

  it('are judged on what an earlier dataset has made of the same row', async () => {
    const fields = { email: Field.text(), level: Field.number() };
    const engine = await db.engine([
      person({ fields, validations: [rule('record.level == 9 && record.manager != null')] }),
    ]);
    await engine.insert('person', { name: 'a', email: 'a@example.com' });
    const byEmail = {
      object: 'person',
      externalId: 'email',
      records: [{ email: 'a@example.com', level: 9 }],
    };
    const seeds = [people({ name: 'a', manager: 'b' }, { name: 'b' }), byEmail];
    expect(await refusal(engine.seed(seeds))).to.eql(['_record:rule_violation']);
  });

  describe('in tables with foreign keys', () => {
    const generated = {
      sqlite: 'integer primary key',
      postgres: 'serial primary key',
      mysql: 'integer auto_increment primary key',
    }[db.dialect];
    let knex;

    beforeEach(async () => {
      knex = db.connect({ pool: { min: 1, max: 1 } });
      if (db.dialect === 'sqlite') await knex.raw('pragma foreign_keys = on');
    });

    for (const [keys, key, type, options] of [
      ['our keys', 'varchar(36) primary key', 'varchar(36)', {}],
      ['integer keys', generated, 'integer', { idType: 'increments' }],
    ]) {
      it(`close a cycle of objects at its optional lookup, with ${keys}`, async () => {
        const toHead = 'foreign key (head) references person (id)';
        await knex.raw(
          `create table team (id ${key}, name text, head ${type}${db.dialect === 'sqlite' ? `, ${toHead}` : ''})`,
        );
        await knex.raw(`create table person (id ${key}, name text, manager ${type}, team ${type} not null,
          foreign key (manager) references person (id), foreign key (team) references team (id))`);
        if (db.dialect !== 'sqlite') await knex.raw(`alter table team add ${toHead}`);
        const shared = { ...options, systemFields: false };
        const Team = ObjectSchema.create({
          name: 'team',
          ...shared,
          fields: { name: Field.text(), head: Field.lookup('person') },
        });
        const Person = person({ ...shared, fields: { team: Field.lookup('team', { required: true }) } });
        const engine = await db.engine([Person, Team], { knex });
        await engine.seed([
          people({ name: 'a', manager: 'b', team: 't' }, { name: 'b', manager: 'b', team: 't' }),
          { object: 'team', records: [{ name: 't', head: 'b' }] },
        ]);
        expect(await linksOf(engine, 'person', 'manager')).to.eql(['a>b', 'b>b']);
        expect(await linksOf(engine, 'team', 'head', 'person')).to.eql(['t>b']);
      });

      it(`go after the targets of a column that is NOT NULL, with ${keys}`, async () => {
        await knex.raw(`create table person (id ${key}, name text, manager ${type} not null,
          foreign key (manager) references person (id))`);
        const engine = await db.engine([person({ ...options, systemFields: false })], { knex });
        await engine.seed([people({ id: 900, name: 'root', manager: 'root' })]);
        await engine.seed([people({ name: 'b', manager: 'a' }, { name: 'a', manager: 'root' })]);
        await engine.seed([people({ name: 'b', manager: 'c' }, { name: 'c', manager: 'a' })]);
        expect(await linksOf(engine, 'person', 'manager')).to.have.members([
          'root>root',
          'a>root',
          'b>c',
          'c>a',
        ]);
      });
    }
  });
});
