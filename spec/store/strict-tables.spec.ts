import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { fakeClock } from '../support/outcomes.js';
import { Sample, sampleRows } from '../support/samples.js';

const Account = ObjectSchema.create({
  name: 'account',
  idType: 'increments',
  fields: { id: Field.number({ exact: true }) },
});

const define = (name) =>
  ObjectSchema.create({ name, fields: { ...Sample.fields, account: Field.lookup('account') } });

onEachDatabase(
  'A STRICT table',
  (db) => {
    for (const options of ['strict', 'STRICT, without rowid']) {
      it(`is given columns that hold and read what an ordinary table's do, when it is ${options}`, async () => {
        await db.knex.raw(`create table firm (id text primary key) ${options}`);
        const objects = [Account, define('firm'), define('loose')];
        const engine = await db.engine(objects, { clock: fakeClock() });
        const account = await engine.insert('account', {});
        const rows = (await sampleRows(30)).map((row, i) => ({ ...row, id: `r${i}`, account: account.id }));
        const outcome = async (name) => ({
          returned: await engine.insertMany(name, rows),
          read: await Promise.all(rows.map(({ id }) => engine.get(name, id))),
          stored: await db.knex(name).orderBy('id'),
        });
        expect(await outcome('firm')).to.eql(await outcome('loose'));
        expect(await engine.sync()).to.eql([]);
      });
    }
  },
  ({ dialect }) => dialect === 'sqlite',
);
