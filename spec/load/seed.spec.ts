import { expect } from 'chai';
import { cel, defineEffect, defineSeed, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { request } from '../support/objects.js';
import { codeOf, failure, fakeClock, pick, refusal } from '../support/outcomes.js';

const DAY = 86_400_000;
const Team = ObjectSchema.create({
  name: 'team',
  idType: 'increments',
  fields: { name: Field.text(), tenant: Field.text({ system: true }), lead: Field.lookup('request') },
});
const Request = request({
  fields: {
    title: Field.text(),
    team: Field.lookup('team'),
    due: Field.date(),
    tenant: Field.text({ system: true }),
    closed_at: Field.datetime({ readonly: true }),
  },
});
const requests = (records, rest) => defineSeed(Request, { externalId: 'title', records, ...rest });
const teams = (...records) => defineSeed(Team, { records });
const counts = (report) => [report.created, report.updated, report.skipped];

onEachDatabase('Seeds', (db) => {
  it('start in any state, as the system, with no automations, and with every other check', async () => {
    const effects = [defineEffect({ name: 'e', on: { object: 'request' }, run() {} })];
    const engine = await db.engine([Team, Request], { effects, triggers: true });
    await engine.seed([requests([{ title: 'a', status: 'approved', closed_at: '2020-01-01T00:00:00Z' }])]);
    const [record] = await engine.list('request');
    expect(record).to.include({
      status: 'approved',
      closed_at: '2020-01-01T00:00:00.000Z',
      created_by: 'system',
    });
    expect([(await engine.history('request', record.id))[0].source, await engine.runs.list()]).to.eql([
      'seed',
      [],
    ]);

    expect(
      await refusal(engine.seed([teams({ name: 't' }), requests([{ title: 'b', status: 'aproved' }])])),
    ).to.eql(['status:invalid_option']);
    expect(await refusal(engine.seed([requests([{ title: 'b', team: 'none' }])]))).to.eql([
      'team:reference_not_found',
    ]);
    expect(await refusal(engine.seed([requests([{ title: 'b' }, { title: 'b' }, {}])]))).to.eql([
      'title:duplicate_natural_key',
      'title:missing_natural_key',
    ]);
    expect((await failure(engine.seed([{ object: 'requst', records: [] }]))).message).to.include(
      'Did you mean "request"?',
    );
    expect([await db.count('team'), await db.count('request')]).to.eql([0, 1]);
  });

  it('change nothing when they are loaded again a day later, after a user has moved a record', async () => {
    const clock = fakeClock();
    const engine = await db.engine([Team, Request], { clock });
    const seeds = (amount) => [
      requests([{ title: 'a', status: 'draft', amount, team: 't', due: cel`daysAgo(3)` }]),
      teams({ name: 't' }),
    ];
    expect(counts(await engine.seed(seeds(1)))).to.eql([2, 0, 0]);
    const [{ id }] = await engine.list('request');
    const edited = await engine.update('request', id, { status: 'pending', title: 'renamed' });
    expect(edited).to.include({ due: '2030-01-12', team: 1 });

    clock.advance(DAY);
    expect([counts(await engine.seed(seeds(1))), await engine.list('request')]).to.eql([[0, 0, 2], [edited]]);
    expect(counts(await engine.seed(seeds(2)))).to.eql([0, 1, 1]);
    expect(await engine.get('request', id)).to.include({
      amount: 2,
      status: 'pending',
      title: 'renamed',
      due: '2030-01-12',
    });
    await engine.seed(seeds(2), { overwrite: true });
    expect(await engine.get('request', id)).to.include({ status: 'draft', title: 'a', due: '2030-01-13' });
  });

  it('resolve lookups in any order, through cycles of required fields, and to stored records', async () => {
    const node = (name, other) =>
      ObjectSchema.create({
        name,
        idType: 'increments',
        fields: {
          name: Field.text(),
          other: Field.lookup(other, { required: true, unique: true }),
          peers: Field.lookup(name, { multiple: true }),
        },
      });
    const engine = await db.engine([node('hen', 'egg'), node('egg', 'hen')]);
    await engine.seed([
      {
        object: 'hen',
        records: [
          { name: 'h1', other: 'e2', peers: ['h2', 'h1'] },
          { name: 'h2', other: 'e1' },
        ],
      },
      {
        object: 'egg',
        records: [
          { name: 'e1', other: 'h1' },
          { name: 'e2', other: 'h2' },
        ],
      },
    ]);
    await engine.seed([{ object: 'egg', mode: 'update', records: [{ name: 'e1', peers: ['e2'] }] }]);
    const links = async (name) => (await engine.list(name)).map(({ other, peers }) => [other, peers]);
    expect([await links('hen'), await links('egg')]).to.eql([
      [
        [2, [2, 1]],
        [1, null],
      ],
      [
        [1, [2]],
        [2, null],
      ],
    ]);
  });

  it("keep a user's edit through a change of natural key and a partial load, and refuse two records for one row", async () => {
    const engine = await db.engine([Team, Request]);
    const records = [{ title: 'a', amount: 1, status: 'draft' }];
    await engine.seed([requests(records)]);
    const [{ id }] = await engine.list('request');
    await engine.update('request', id, { status: 'pending' });
    for (const dataset of [
      requests(records, { externalId: 'amount' }),
      requests([{ title: 'a', due: '2030-01-01' }], { mode: 'update' }),
      requests(records),
    ])
      await engine.seed([dataset]);
    expect((await engine.update('request', id, { title: 'b' })).status).to.equal('pending');
    expect(await refusal(engine.seed([requests([...records, { title: 'b' }])]))).to.eql([
      'title:ambiguous_match',
    ]);
  });

  it("leave alone a row that has since been given a seeded row's number", async () => {
    const clock = fakeClock();
    const engine = await db.engine([Team, Request], { clock });
    await engine.seed([teams({ name: 'seeded', tenant: 'a' })]);
    await engine.delete('team', 1);
    clock.advance(1);
    const mine = await engine.insert('team', { id: 1, name: 'mine' });
    await engine.seed([
      { object: 'team', externalId: 'tenant', mode: 'update', records: [{ tenant: 'b', name: 'updated' }] },
      teams({ name: 'seeded', tenant: 'b' }),
    ]);
    expect([await engine.get('team', 1), (await engine.list('team'))[1].name]).to.eql([mine, 'updated']);
  });

  it('match by several fields, a lookup among them', async () => {
    const engine = await db.engine([Team, Request]);
    await engine.insertMany('team', [{ name: 'x' }, { name: 'y' }]);
    await engine.insert('request', { title: 'a', team: 2 });
    const records = ['x', 'y'].map((team) => ({ title: 'a', team, amount: 5 }));
    expect(counts(await engine.seed([requests(records, { externalId: ['team', 'title'] })]))).to.eql([
      1, 1, 0,
    ]);
  });

  it('follow their mode and environment, and write nothing in a dry run', async () => {
    const engine = await db.engine([Team, Request]);
    await engine.insert('request', { title: 'old', amount: 0 });
    const load = async (rest, options) =>
      counts(
        await engine.seed([requests([{ title: 'old', amount: 1 }, { title: 'new' }], rest)], {
          dryRun: true,
          ...options,
        }),
      );
    expect(await Promise.all(['upsert', 'insert', 'update', 'ignore'].map((mode) => load({ mode })))).to.eql([
      [1, 1, 0],
      [2, 0, 0],
      [0, 1, 1],
      [1, 0, 1],
    ]);
    expect([
      await load({ env: ['dev'] }),
      await load({ env: 'dev' }, { env: 'prod' }),
      await load({ env: 'dev' }, { env: 'dev' }),
    ]).to.eql([
      [0, 0, 0],
      [0, 0, 0],
      [1, 1, 0],
    ]);
    expect((await engine.list('request')).map(({ amount }) => amount)).to.eql([0]);
  });

  it('load once for each scope, with lookups inside it', async () => {
    const engine = await db.engine([Team, Request]);
    for (const tenant of ['t1', 't2', 't1']) {
      await engine.seed([teams({ name: 'x' })], { scope: { tenant } });
      await engine.seed([requests([{ title: 'a', team: 'x' }])], { scope: { tenant } });
    }
    expect((await engine.list('request')).map((record) => pick(record, 'tenant', 'team'))).to.eql([
      { tenant: 't1', team: 1 },
      { tenant: 't2', team: 2 },
    ]);
    expect(await codeOf(engine.seed([], { scope: { tenat: 't1' } }))).to.equal('INVALID_INPUT');
  });

  it('make no duplicates when loaded at once, and log an advisory rule once', async () => {
    const object = request({
      fields: { title: Field.text() },
      validations: [{ type: 'script', name: 'r', severity: 'info', condition: 'true', message: 'Hm.' }],
    });
    const engine = await db.engine([object]);
    await Promise.all([0, 1, 2].map(() => engine.seed([requests([{ title: 'a' }, { title: 'b' }])])));
    expect([await db.count('request'), db.logged]).to.eql([2, ['request: Hm. (rule r) (2 records)']]);
  });
});
