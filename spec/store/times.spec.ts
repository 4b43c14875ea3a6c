import { expect } from 'chai';
import pg from 'pg';
import { defineSeed, Field, SYSTEM_ACTOR } from 'writegate';
import { createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, inZone } from '../support/outcomes.js';

const visit = (fields) => ({ name: 'visit', systemFields: false, fields });
const Visit = visit({ at: Field.datetime() });
const isServer = ({ dialect }) => dialect !== 'sqlite';
const TIMESTAMP_TYPE_ID = 1114;

const parsing = (parse) => ({
  getTypeParser: (id, format) => (id === TIMESTAMP_TYPE_ID ? parse : pg.types.getTypeParser(id, format)),
});
const running = (sql) => ({
  pool: { afterCreate: (connection, done) => connection.query(sql, (error) => done(error, connection)) },
});

const LOCAL = ['2025-01-01 07:00:00', '2025-06-01 08:00:00'];
const UTC = ['2025-01-01 12:00:00', '2025-06-01 12:00:00'];

/** Each setting, and what noon UTC is stored as under it, in winter and summer, when the process is in New York. */
const SETTINGS = {
  postgres: {
    'no setting': [() => ({}), LOCAL],
    'a timezone that pg ignores': [
      (url) => ({ connection: { connectionString: url, timezone: '+00:00' } }),
      LOCAL,
    ],
    'a parser for UTC': [
      (url) => ({ connection: { connectionString: url, types: parsing((text) => new Date(`${text}Z`)) } }),
      UTC,
    ],
    'a parser that keeps text': [
      (url) => ({ connection: { connectionString: url, types: parsing(String) } }),
      LOCAL,
    ],
    "the session's DateStyle and TimeZone": [
      () => running("set datestyle = 'SQL, DMY'; set timezone = 'Asia/Tokyo'"),
      LOCAL,
    ],
  },
  mysql: {
    'no setting': [() => ({}), LOCAL],
    'a timezone in the URL': [(url) => ({ connection: { uri: `${url}?timezone=Z` } }), UTC],
    'a timezone from a function': [(uri) => ({ connection: () => ({ uri, timezone: 'Z' }) }), UTC],
    'dateStrings and an offset': [
      (uri) => ({ connection: { uri, dateStrings: true, timezone: '+05:30' } }),
      ['2025-01-01 17:30:00', '2025-06-01 17:30:00'],
    ],
    "the session's time_zone": [() => running("set time_zone = '+09:00'"), LOCAL],
  },
};

onEachDatabase(
  'A time in a column with no zone',
  (db) => {
    const type = db.dialect === 'postgres' ? 'timestamp' : 'datetime';
    beforeEach(() => db.knex.raw(`create table visit (id integer primary key, at ${type})`));

    for (const [title, [configure, stored]] of Object.entries(SETTINGS[db.dialect])) {
      it(`is in the driver's zone under ${title}`, () =>
        inZone('America/New_York', async () => {
          const engine = await db.engine([Visit], { knex: db.connect(configure(db.url)) });
          const records = ['01', '06'].map((month, id) => ({ id, at: `2025-${month}-01T12:00:00.000Z` }));
          await engine.insertMany('visit', records);
          const rows = await db
            .knex('visit')
            .select(db.knex.raw('cast(at as char(19)) as text'))
            .orderBy('id');
          expect([rows.map(({ text }) => text), await engine.list('visit')]).to.eql([stored, records]);
        }));
    }

    it('is given back as it will be read, in the hour that the clocks repeat', () =>
      inZone('America/New_York', async () => {
        const engine = await db.engine([Visit]);
        const record = await engine.insert('visit', { id: 1, at: '2025-11-02T06:30:00Z' });
        expect([record, await engine.get('visit', 1)]).to.eql(
          Array(2).fill({ id: 1, at: '2025-11-02T05:30:00.000Z' }),
        );
      }));

    it('is what the driver reads, from before standard time', () =>
      inZone('America/New_York', async () => {
        const at = new Date('1850-01-01T12:00:00Z');
        await (await db.engine([Visit])).insert('visit', { id: 1, at });
        expect(await db.knex('visit')).to.eql([{ id: 1, at }]);
      }));

    if (db.dialect !== 'postgres') return;

    it("is refused where a parser has a zone whose clocks change, and which is not the process's", async () => {
      const types = parsing((text) => new Date(`${text}${text.includes('-07-') ? '+13:17' : '+12:17'}`));
      const knex = db.connect({ connection: { connectionString: db.url, types } });
      expect(await codeOf(async () => (await db.engine([Visit], { knex })).list('visit'))).to.equal(
        'INVALID_CONFIG',
      );
    });

    it("leaves a day, and a column that has a zone, right under the session's settings", async () => {
      await db.knex.raw('alter table visit add day date, add zoned timestamptz, add zoned_day timestamptz');
      const knex = db.connect(running("set datestyle = 'German'; set timezone = 'Asia/Tokyo'"));
      const engine = await db.engine(
        [visit({ day: Field.date(), zoned: Field.datetime(), zoned_day: Field.date() })],
        { knex },
      );
      const record = { id: 1, day: '2025-03-04', zoned: '2025-03-04T20:00:00.000Z', zoned_day: '2025-03-04' };
      await engine.insert('visit', record);
      expect(await engine.list('visit')).to.eql([record]);
    });
  },
  isServer,
);

onEachDatabase('A time with microseconds', (db) => {
  const PRINTED = '2025-03-04 10:30:00.123756+00';
  const AT = '2025-03-04T10:30:00.123756Z';

  async function setUp(digits) {
    const types = {
      postgres: [`timestamptz(${digits})`, `time(${digits})`],
      mysql: [`datetime(${digits})`, `time(${digits})`],
      sqlite: ['text', 'text'],
    };
    const [instant, clock] = types[db.dialect];
    await db.knex.raw(`create table visit (id integer primary key, at ${instant}, opens ${clock})`);
    return db.engine([visit({ at: Field.datetime(), opens: Field.time() })]);
  }

  it('is kept, found, expected and written back whole', async () => {
    const engine = await setUp(6);
    const record = { id: 1, at: AT, opens: '09:00:00.000001' };
    expect(await engine.insert('visit', { ...record, at: PRINTED })).to.eql(record);
    await engine.update('visit', 1, await engine.get('visit', 1), { expect: { at: PRINTED } });
    await engine.update('visit', 1, { opens: record.opens }, { expect: { at: new Date(AT) } });
    expect([
      await engine.list('visit', { where: { at: PRINTED, opens: record.opens } }),
      await engine.list('visit', { where: { at: AT.replace('756', '757') } }),
      await codeOf(engine.update('visit', 1, { opens: null }, { expect: { at: AT.replace('756', '757') } })),
    ]).to.eql([[record], [], 'CONFLICT']);
  });

  it('is imported in the zone that is named', async () => {
    const engine = await setUp(6);
    const csv = 'id,at,opens\n1,2025-03-04 11:30:00.123756,09:00:00.000001\n';
    await engine.imports.run('visit', { csv, timezone: 'Europe/Paris' }, { actor: SYSTEM_ACTOR });
    expect(await engine.list('visit')).to.eql([{ id: 1, at: AT, opens: '09:00:00.000001' }]);
  });

  it('is seeded once', async () => {
    const engine = await setUp(6);
    const seeds = [defineSeed(engine.objects[0], { externalId: 'id', records: [{ id: 1, at: PRINTED }] })];
    await engine.seed(seeds);
    const { created, updated } = await engine.seed(seeds);
    expect([created, updated, await engine.list('visit')]).to.eql([0, 0, [{ id: 1, at: AT, opens: null }]]);
  });

  it('is written, found and expected over HTTP', async () => {
    const handler = createHandler(await setUp(6), {
      authenticate: () => SYSTEM_ACTOR,
      authorize: () => true,
    });
    async function send(method, path, body) {
      const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
      return (await handler(new Request(`http://localhost/api/v1/data/visit${path}`, init))).json();
    }
    const record = { id: 1, at: AT, opens: '09:00:00.000001' };
    await send('POST', '', { id: 1, at: PRINTED });
    await send('PATCH', `/1?expect.at=${AT}`, { opens: record.opens });
    expect((await send('GET', `?at=${encodeURIComponent(PRINTED)}`)).records).to.eql([record]);
  });

  it('raises no warning where a readonly field is given back as a Date', async () => {
    await (await setUp(6)).insert('visit', { id: 1, at: AT });
    const engine = await db.engine([visit({ at: Field.datetime({ readonly: true }) })]);
    const warnings = [];
    const onWarning = (warning) => warnings.push(warning);
    const record = await engine.update('visit', 1, { at: new Date(AT) }, { onWarning });
    expect([record, warnings]).to.eql([{ id: 1, at: AT }, []]);
  });

  if (!isServer(db)) return;

  for (const [digits, instant, clock] of [
    [4, '.123700', '.123700'],
    [3, '.123', '.123'],
    [0, '.000', ''],
  ]) {
    it(`is shortened to a column of ${digits} digits`, async () => {
      const engine = await setUp(digits);
      const record = { id: 1, at: `2025-03-04T10:30:00${instant}Z`, opens: `09:00:00${clock}` };
      const inserted = await engine.insert('visit', { id: 1, at: PRINTED, opens: '09:00:00.123756' });
      expect([inserted, await engine.get('visit', 1)]).to.eql([record, record]);
    });
  }

  it('is stored by a guarded knex as by a plain one', async () => {
    const engine = await setUp(3);
    const row = { at: db.dialect === 'postgres' ? PRINTED : PRINTED.slice(0, -3), opens: '09:00:00.123756' };
    await db.knex('visit').insert({ ...row, id: 1 });
    await engine
      .guard()('visit')
      .insert({ ...row, id: 2 });
    const [plain, guarded] = await db.knex('visit').select('at', 'opens');
    expect(guarded).to.eql(plain);
  });
});
