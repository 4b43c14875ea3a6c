import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { range } from '../support/outcomes.js';

const Item = ObjectSchema.create({
  name: 'item',
  systemFields: false,
  additionalFields: true,
  fields: { size: Field.number() },
});

onEachDatabase("An import's permit, after the table has been altered,", (db) => {
  let engine;
  let asked;

  beforeEach(async () => {
    engine = await db.engine([Item], { knex: db.connect({ pool: { min: 1, max: 1 } }) });
  });

  async function load(rows, options) {
    asked = [];
    const permit = (action, { id }) => asked.push(`${action} ${id}`) > 0;
    return engine.imports.run('item', { rows, permit, ...options });
  }

  for (const atomic of [false, true]) {
    it(`is asked once for rows that use a new column${atomic ? ', in one transaction' : ''}`, async () => {
      await load([{ id: 'a', size: 1 }]);
      await db.knex.raw("alter table item add column colour varchar(9) default 'grey'");
      const rows = [
        { id: 'a', colour: 'red' },
        { id: 'b', colour: 'blue' },
      ];
      const report = await load(rows, { writeMode: 'upsert', matchFields: ['id'], atomic });
      expect([report.created, report.updated, asked]).to.eql([1, 1, ['update a', 'create b']]);
      await engine.imports.undo(report.jobId);
      expect(await engine.list('item')).to.eql([{ id: 'a', size: 1, colour: 'grey' }]);
    });
  }

  it('is asked once when a column that was read back has gone', async () => {
    await db.knex.raw("alter table item add column colour varchar(9) default 'grey'");
    await load([{ id: 'a' }]);
    await db.knex.raw('alter table item drop column colour');
    expect([(await load([{ id: 'b' }])).created, asked]).to.eql([1, ['create b']]);
  });

  if (db.dialect === 'postgres') {
    it('is asked once when a column has another type than its statements were prepared for', async () => {
      const rows = (prefix) => range(20).map((size) => ({ id: prefix + size, size }));
      const byId = { writeMode: 'upsert', matchFields: ['id'] };
      await db.knex.raw('alter table item alter size type text');
      await engine.imports.run('item', { rows: rows('a') });
      await db.knex.raw('alter table item alter size type integer using size::integer');
      expect([(await load(rows('b'))).created, asked.length]).to.eql([20, 20]);

      await engine.imports.run('item', { rows: [{ id: 'a1', size: 5 }], ...byId });
      await db.knex.raw('alter table item alter size type bigint');
      expect([(await load([{ id: 'a1', size: 6 }], byId)).updated, asked]).to.eql([1, ['update a1']]);
    });
  }
});
