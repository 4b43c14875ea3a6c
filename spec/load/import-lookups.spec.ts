import { expect } from 'chai';
import * as fc from 'fast-check';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { range } from '../support/outcomes.js';

const project = (more = {}) =>
  ObjectSchema.create({ name: 'project', fields: { name: Field.text(), owner: Field.text() }, ...more });
const Task = ObjectSchema.create({
  name: 'task',
  fields: {
    title: Field.text(),
    project: Field.lookup('project'),
    also: Field.lookup('project', { multiple: true }),
  },
});
const unit = (more = {}, name = {}) =>
  ObjectSchema.create({
    name: 'unit',
    fields: { name: Field.text(name), size: Field.number({ min: 0 }), parent: Field.lookup('unit') },
    ...more,
  });
const NUMBERED = { idType: 'increments' };

const refusals = ({ results }) => results.filter(({ ok }) => !ok).map(({ row, error }) => `${row} ${error}`);
const fillers = (count) => range(count).map((i) => ({ name: `filler ${i}` }));

onEachDatabase("An import's lookups", (db) => {
  /** Each unit that has a parent, as `child>parent`. */
  async function links() {
    const units = await db.knex('unit');
    const names = new Map(units.map(({ id, name }) => [String(id), name]));
    return units
      .flatMap(({ name, parent }) => (parent === null ? [] : `${name}>${names.get(String(parent))}`))
      .sort();
  }

  it('take ids and natural keys, and refuse a name that fits no record or two', async () => {
    const engine = await db.engine([project(), Task]);
    await engine.insertMany('project', [
      { id: 'h', name: 'Harbour' },
      { id: 'p', name: 'Pier' },
      { name: 'Twin' },
      { name: 'Twin' },
    ]);
    const csv = 'title,project,also\na,Harbour,Pier;h\nb,p,\nc,Twin,\nd,Nowhere,\ne,,Pier;Twin\n';
    const twice =
      'holds "Twin", which is the name of several project records. Write the id of the one that is meant.';
    expect(refusals(await engine.imports.run('task', { csv }))).to.eql([
      `3 project ${twice}`,
      '4 project points to project "Nowhere", which does not exist.',
      `5 also ${twice}`,
    ]);
    expect((await engine.list('task')).map(({ project, also }) => [project, also])).to.eql([
      ['h', ['p', 'h']],
      ['p', null],
    ]);
  });

  it("refuse a cell that is one record's id and another's name, until they are told which", async () => {
    const engine = await db.engine([project(NUMBERED), Task]);
    await engine.insertMany('project', [{ name: '2' }, { name: 'Pier' }, { name: '3' }]);
    const run = async (lookupBy) => {
      await db.knex('task').delete();
      const report = await engine.imports.run('task', {
        rows: [{ project: 2 }, { project: '3' }, { project: 'Pier' }],
        lookupBy,
      });
      return [...(await engine.list('task')).map(({ project }) => Number(project)), ...refusals(report)];
    };
    expect(await run()).to.eql([
      3,
      2,
      '1 project holds 2, which is the id of one project and the name of another. Pass --lookup-by id or --lookup-by natural-key.',
    ]);
    expect(await run('id')).to.eql([2, 3, '3 project points to project "Pier", which does not exist.']);
    expect(await run('natural-key')).to.eql([1, 3, 2]);
  });

  it('take a list for a natural key of several fields', async () => {
    const fields = { year: Field.number(), code: Field.text() };
    const engine = await db.engine([
      project({ fields, indexes: [{ fields: ['year', 'code'], unique: true }] }),
      Task,
    ]);
    await engine.insertMany('project', [
      { id: 'old', year: 2029, code: 'A' },
      { id: 'new', year: 2030, code: 'A' },
    ]);
    const report = await engine.imports.run('task', {
      rows: [{ project: [2030, 'A'] }, { project: [2031, 'A'] }],
    });
    expect([(await engine.list('task'))[0].project, ...refusals(report)]).to.eql([
      'new',
      '2 project points to project "2031 + A", which does not exist.',
    ]);
  });

  it('can be matched by, and reach permit as ids', async () => {
    const engine = await db.engine([project(), Task]);
    await engine.insert('project', { id: 'h', name: 'Harbour' });
    const asked = [];
    const permit = (action, record, changes) => asked.push([action, (changes ?? record).project]) > 0;
    const options = {
      csv: 'title,project\na,Harbour\n',
      writeMode: 'upsert',
      matchFields: ['project', 'title'],
      permit,
    };
    for (let i = 0; i < 2; i++) await engine.imports.run('task', options);
    expect(asked).to.eql([
      ['create', 'h'],
      ['update', 'h'],
    ]);
  });

  it('find by name over HTTP only what the caller may read', async () => {
    const engine = await db.engine([project(), Task]);
    await engine.insertMany('project', [
      { id: 'mine', name: 'Pier', owner: 'ann' },
      { name: 'Pier', owner: 'bob' },
      { name: 'Secret', owner: 'bob' },
    ]);
    const handle = createHandler(engine, {
      authenticate: () => ({ id: 'ann' }),
      authorize: ({ action, record }) => action !== 'read' || record.owner === 'ann',
    });
    const request = {
      method: 'POST',
      headers: { 'content-type': 'text/csv' },
      body: 'project\nPier\nSecret\n',
    };
    const report = await (
      await handle(new Request('http://localhost/api/v1/data/task/import', request))
    ).json();
    expect([(await engine.list('task'))[0].project, ...refusals(report)]).to.eql([
      'mine',
      '2 project points to project "Secret", which does not exist.',
    ]);
  });

  for (const [kind, more] of Object.entries({ 'made by us': {}, 'made by the database': NUMBERED })) {
    it(`point to a row that is far on, by name, where ids are ${kind}`, async () => {
      const engine = await db.engine([unit(more, { unique: true })]);
      const rows = [
        { name: 'leaf', parent: 'twig' },
        { name: 'twig', parent: 'root' },
        ...fillers(2200),
        { name: 'root' },
      ];
      for (const options of [{ dryRun: true }, { atomic: true }]) {
        const report = await engine.imports.run('unit', { rows: rows.values(), ...options });
        expect([report.created, ...refusals(report)]).to.eql([2203]);
      }
      expect(await links()).to.eql(['leaf>twig', 'twig>root']);
    });

    it(`refuse what hangs on a refused row, and say so by name, where ids are ${kind}`, async () => {
      const engine = await db.engine([unit(more)]);
      const csv = 'name,parent,size\nleaf,twig,\ntwig,root,\nroot,,-1\nfine,,\nlost,none,\n';
      expect(refusals(await engine.imports.run('unit', { csv }))).to.eql([
        '1 parent points to "twig", whose row is refused.',
        '2 parent points to "root", whose row is refused.',
        '3 size must be at least 0, not -1.',
        '5 parent points to unit "none", which does not exist.',
      ]);
    });

    it(`make cycles, which undo takes back, where ids are ${kind}`, async () => {
      const engine = await db.engine([unit(more)]);
      const rows = [
        { name: 'a', parent: 'b' },
        { name: 'self', parent: 'self' },
        { name: 'c', parent: 'a' },
        ...fillers(1100),
        { name: 'b', parent: 'a' },
        { name: 'x', parent: 'y' },
        { name: 'y', parent: 'x', size: -1 },
      ];
      const report = await engine.imports.run('unit', { rows });
      expect(refusals(report)).to.eql([
        '1105 parent points to "y", whose row is refused.',
        '1106 size must be at least 0, not -1.',
      ]);
      expect(await links()).to.eql(['a>b', 'b>a', 'c>a', 'self>self']);
      expect([(await engine.imports.undo(report.jobId)).deleted, await db.count('unit')]).to.eql([1104, 0]);
    });

    it(`give the same tree for any order of its rows, where ids are ${kind}`, async () => {
      const engine = await db.engine([unit(more)]);
      const tree = range(1500).map((i) => ({
        name: `n${i}`,
        parent: i === 0 ? null : `n${Math.floor((i - 1) / 3)}`,
      }));
      const orders = fc.shuffledSubarray(tree, { minLength: tree.length });
      for (const rows of await fc.sample(orders, { seed: 15, numRuns: 2 })) {
        const { jobId } = await engine.imports.run('unit', { rows });
        expect(await links()).to.eql(
          tree
            .slice(1)
            .map(({ name, parent }) => `${name}>${parent}`)
            .sort(),
        );
        expect((await engine.imports.undo(jobId)).deleted).to.equal(1500);
      }
    });
  }

  it('refuse a name that two records have, where the table lacks the unique index that is declared', async () => {
    const before = await db.engine([project(), Task]);
    await before.insertMany('project', [{ name: 'Twin' }, { name: 'Twin' }]);
    const declared = project({ indexes: [{ fields: ['name'], unique: true }] });
    const engine = createEngine({ knex: db.knex, objects: [declared, Task] });
    const { results } = await engine.imports.run('task', { rows: [{ project: 'Twin' }] });
    expect(results.map(({ code }) => code)).to.eql(['ambiguous_reference']);
  });

  it('refuse a name that comes again, however far on', async () => {
    const engine = await db.engine([unit()]);
    const rows = [{ name: 'Sales' }, { name: 'desk', parent: 'Sales' }, ...fillers(2200), { name: 'Sales' }];
    const { results } = await engine.imports.run('unit', { rows });
    expect(results.filter(({ ok }) => !ok).map(({ row, code }) => [row, code])).to.eql([
      [2, 'ambiguous_reference'],
    ]);
  });

  it('write the rows for one record in their order, though the first has to wait', async () => {
    const engine = await db.engine([unit()]);
    const rows = [
      { name: 'a', parent: 'top', size: 1 },
      { name: 'a', size: 2 },
      ...fillers(1100),
      { name: 'top' },
    ];
    await engine.imports.run('unit', { rows, writeMode: 'upsert', matchFields: ['name'] });
    expect([await links(), (await engine.list('unit', { where: { name: 'a' } }))[0].size]).to.eql([
      ['a>top'],
      2,
    ]);
  });

  it("never take a stranger for a row that is refused, whether it has that row's id or its name", async () => {
    const engine = await db.engine([unit()]);
    await engine.insert('unit', { id: '7', name: 'Stranger' });
    const rows = [
      { id: '7', name: 'Sales' },
      { name: 'desk', parent: 'Sales' },
      { name: 'Twin', size: -1 },
      { name: 'Twin' },
      { name: 'chair', parent: 'Twin' },
    ];
    const report = await engine.imports.run('unit', { rows });
    expect([report.created, await links()]).to.eql([1, []]);
  });

  it('never take a stranger with the id of a row of the same batch', async () => {
    const engine = await db.engine([unit({}, { unique: true })]);
    await engine.insert('unit', { id: '7', name: 'Stranger' });
    const report = await engine.imports.run('unit', { csv: 'id,name,parent\n7,Sales,\n,desk,Sales\n' });
    expect(refusals(report).at(-1)).to.equal('2 parent points to "Sales", whose row is refused.');
  });

  it('take numbers for names, and not for the ids that the import has just made', async () => {
    const engine = await db.engine([unit(NUMBERED, { unique: true })]);
    const rows = [
      { name: '100' },
      { name: '200', size: -1 },
      ...fillers(1200),
      { name: 'a', parent: '100' },
      { name: 'b', parent: '200' },
      { name: 'c', parent: '300' },
      ...range(1200).map((i) => ({ name: `more ${i}` })),
      { name: '300' },
    ];
    const report = await engine.imports.run('unit', { rows });
    expect([await links(), refusals(report).at(-1)]).to.eql([
      ['a>100', 'c>300'],
      '1204 parent points to "200", whose row is refused.',
    ]);
  });

  it('wait for a name that is a number, though the import has made that id meanwhile', async () => {
    const engine = await db.engine([unit(NUMBERED, { unique: true })]);
    await engine.imports.run('unit', {
      rows: [{ name: 'kid', parent: '500' }, ...fillers(2200), { name: '500' }],
    });
    expect(await links()).to.eql(['kid>500']);
  });

  it("never take the record that the database gives a refused row's id", async () => {
    const engine = await db.engine([unit(NUMBERED)]);
    const rows = [{ id: 1, name: 'bad', size: -1 }, { name: 'other' }, { name: 'kid', parent: 1 }];
    expect([(await engine.imports.run('unit', { rows })).created, await links()]).to.eql([1, []]);
  });

  it('follow a name that passes from one record to another, or that a repeat gives', async () => {
    const engine = await db.engine([unit({}, { unique: true })]);
    await engine.insert('unit', { id: '1', name: 'Sales' });
    const csv = 'id,name,parent\n1,Old sales,\n2,Sales,\n3,desk,Sales\n4,X,\n4,Y,\n5,chair,Y\n';
    const report = await engine.imports.run('unit', { csv, writeMode: 'upsert', matchFields: ['id'] });
    expect([refusals(report), await links()]).to.eql([[], ['chair>Y', 'desk>Sales']]);
  });

  it('leave rows in their order where they point to what is stored', async () => {
    const engine = await db.engine([unit({}, { unique: true })]);
    await engine.insertMany('unit', [
      { id: 'a', name: 'A' },
      { id: 'b', name: 'B' },
    ]);
    const options = { csv: 'id,name,parent\na,A2,b\nb,A,\n', writeMode: 'update', matchFields: ['id'] };
    expect([refusals(await engine.imports.run('unit', options)), await links()]).to.eql([[], ['A2>A']]);
  });

  it('let the later of two rows for one record win, in a cycle too', async () => {
    const engine = await db.engine([unit()]);
    const options = {
      csv: 'name,parent,size\nroot,root,1\nroot,root,2\n',
      writeMode: 'upsert',
      matchFields: ['name'],
    };
    await engine.imports.run('unit', options);
    expect([await links(), (await engine.list('unit'))[0].size]).to.eql([['root>root'], 2]);
  });

  it('undo cycles under a foreign key, and one that is too large for one snapshot', async () => {
    await db.knex.schema.createTable('unit', (table) => {
      table.increments();
      table.integer('parent').unsigned().references('unit.id');
    });
    const engine = await db.engine([unit({ ...NUMBERED, fields: { ...unit().fields, note: Field.text() } })]);
    const ring = range(30).map((i) => ({
      name: `n${i}`,
      parent: `n${(i + 1) % 30}`,
      note: 'x'.repeat(100_000),
    }));
    const { jobId, created } = await engine.imports.run('unit', {
      rows: [...ring, { name: 'self', parent: 'self' }],
    });
    expect([created, (await engine.imports.undo(jobId)).deleted]).to.eql([31, 31]);
  });

  it('match a row by a parent that the file makes', async () => {
    const engine = await db.engine([unit()]);
    await engine.insert('unit', { name: 'root' });
    const options = {
      csv: 'name,parent\nleaf,twig\ntwig,root\n',
      writeMode: 'upsert',
      matchFields: ['parent', 'name'],
    };
    for (let i = 0; i < 2; i++) expect(refusals(await engine.imports.run('unit', options))).to.eql([]);
    expect(await links()).to.eql(['leaf>twig', 'twig>root']);
  });

  it('load and undo a chain under a foreign key, and keep what a newer record hangs on', async () => {
    await db.knex.schema.createTable('unit', (table) => {
      table.string('id').primary();
      table.string('parent').references('unit.id').onDelete('restrict');
    });
    if (db.dialect === 'sqlite') await db.knex.raw('pragma foreign_keys = on');
    const engine = await db.engine([unit()]);
    const rows = range(150)
      .map((i) => ({ id: `n${i}`, parent: i === 0 ? null : `n${i - 1}` }))
      .reverse();
    const { jobId, created } = await engine.imports.run('unit', { rows });
    await engine.insert('unit', { parent: 'n2' });
    const { deleted, kept } = await engine.imports.undo(jobId);
    expect([created, deleted, kept.map(({ id, reason }) => `${id} ${reason}`)]).to.eql([
      150,
      147,
      ['n2 referenced', 'n1 referenced', 'n0 referenced'],
    ]);
  });
});

onEachDatabase(
  "An import's size",
  (db) => {
    it('keeps little of a refused row', async () => {
      const engine = await db.engine([unit()]);
      const { results } = await engine.imports.run('unit', {
        rows: [{ ['x'.repeat(900_000)]: 1 }, Object.fromEntries(range(5000).map((i) => [`key${i}`, 1]))],
      });
      expect(results.map(({ field, error }) => field.length <= 100 && error.length <= 1000)).to.eql([
        true,
        true,
      ]);
    });

    it('takes fewer rows at a time if they are large', async () => {
      const engine = await db.engine([project()]);
      const totals = [];
      const rows = range(20).map(() => ({ owner: 'x'.repeat(500_000) }));
      await engine.imports.run('project', { rows, onProgress: ({ total }) => totals.push(total) });
      expect(totals).to.eql([8, 16, 20]);
    });

    it('refuses the rows that have waited longest once too many wait', async () => {
      const engine = await db.engine([
        ObjectSchema.create({ ...unit(), fields: { ...unit().fields, note: Field.text() } }),
      ]);
      const rows = [...range(64).map(() => ({ parent: 'top', note: 'x'.repeat(900_000) })), { id: 'top' }];
      const { created, results } = await engine.imports.run('unit', { rows });
      expect([created, results.filter(({ ok }) => !ok).map(({ row, code }) => `${row} ${code}`)]).to.eql([
        50,
        range(15).map((i) => `${i + 1} too_many_waiting`),
      ]);
    });
  },
  ({ name }) => name === 'better-sqlite3',
);
