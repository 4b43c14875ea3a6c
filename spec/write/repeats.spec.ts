import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { FLOW } from '../support/objects.js';
import { pathOf, range, refusal } from '../support/outcomes.js';

const Request = ObjectSchema.create({
  name: 'request',
  systemFields: false,
  fields: { code: Field.text(), note: Field.text(), status: Field.text() },
  validations: [FLOW],
});

const CASELESS = { sqlite: 'collate nocase', mysql: '', postgres: 'collate caseless' };

const DOORS = {
  upsert: (engine, rows) => engine.upsert('request', rows, { on: ['code'] }),
  merge: (engine, rows) => engine.guard()('request').insert(rows).onConflict('code').merge(),
  import: (engine, rows) =>
    engine.imports.run('request', { rows, writeMode: 'upsert', matchFields: ['code'] }),
};

onEachDatabase('Rows of one batch that spell one key in different ways', (db) => {
  async function setUp() {
    if (db.dialect === 'postgres')
      await db.knex.raw(
        "create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
      );
    await db.knex.schema.createTable('request', (table) => {
      table.increments();
      table.specificType('code', `varchar(20) ${CASELESS[db.dialect]}`).unique();
      table.string('note');
      table.string('status');
    });
    await db.knex('request').insert(range(12).map((i) => ({ code: `key${i}`, status: 'pending' })));
    return db.engine([Request]);
  }
  const others = range(11).map((i) => ({ code: `key${i + 1}`, note: `n${i}`, status: 'pending' }));

  for (const [door, write] of Object.entries(DOORS)) {
    it(`are written in their order by ${door}`, async () => {
      const engine = await setUp();
      const moves = [
        ['Key0', 'draft'],
        ['Key0', 'pending'],
        ['KEY0', 'approved'],
      ];
      const [first, ...later] = moves.map(([code, status], i) => ({ code, note: `m${i}`, status }));
      await write(engine, [first, ...others, ...later]);
      expect(await engine.get('request', 1)).to.include({ note: 'm2', status: 'approved' });
      expect(await pathOf(engine, 'request', 1)).to.eql([
        'pending>draft',
        'draft>pending',
        'pending>approved',
      ]);
    });

    it(`are each judged by what the one before left, by ${door}`, async () => {
      const engine = await setUp();
      const writing = write(engine, [
        { code: 'Key0', status: 'approved' },
        { code: 'KEY0', status: 'rejected' },
      ]);
      if (door === 'import')
        expect((await writing).results[0]).to.include({ row: 2, code: 'invalid_transition' });
      else expect(await refusal(writing)).to.eql(['status:invalid_transition']);
      expect((await engine.get('request', 1)).status).to.equal(door === 'import' ? 'approved' : 'pending');
    });
  }

  if (db.dialect === 'mysql') {
    it('take turns too where they meet a record by different unique keys', async () => {
      const engine = await setUp();
      const rows = [
        { id: 1, code: 'key0', status: 'approved' },
        { id: 99, code: 'key0', status: 'rejected' },
      ];
      expect(await refusal(DOORS.merge(engine, rows))).to.eql(['status:invalid_transition']);
    });
  }
});
