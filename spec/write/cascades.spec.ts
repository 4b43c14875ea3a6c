import { expect } from 'chai';
import { createEngine, defineEffect, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { FLOW } from '../support/objects.js';
import { codeOf, pathOf, range, refusal } from '../support/outcomes.js';

const ADOPTED = { systemFields: false, additionalFields: true };
const Project = { name: 'project', ...ADOPTED, fields: { id: Field.text() } };
const ticket = (...rules) => ({
  name: 'ticket',
  ...ADOPTED,
  fields: { status: Field.text(), owner: Field.text() },
  validations: [FLOW, ...rules],
});
const note = (deleteBehavior) => ({
  name: 'note',
  fields: { ticket: Field.lookup('ticket', { deleteBehavior }) },
});
const KEEP_OWNER = {
  type: 'script',
  name: 'owned',
  condition: 'record.status == "pending" && record.owner == null',
};

onEachDatabase("A foreign key's action on a registered table", (db) => {
  let seen;

  /** A project has boards, which nothing registers. A ticket is on a board, and may have an owner and a parent. */
  async function setUp(objects) {
    const { knex } = db;
    if (db.dialect === 'sqlite') await knex.raw('pragma foreign_keys = on');
    await knex.schema.createTable('project', (table) => {
      table.string('id').primary();
      table.string('code').unique();
    });
    await knex.schema.createTable('board', (table) => {
      table.string('project').references('project.id').onDelete('cascade');
      table.integer('number');
      table.unique(['project', 'number']);
    });
    await knex.schema.createTable('ticket', (table) => {
      table.string('id').primary();
      table.string('status');
      table.string('project');
      table.integer('board');
      table
        .foreign(['project', 'board'])
        .references(['project', 'number'])
        .inTable('board')
        .onDelete('cascade');
      table.string('owner').references('project.code').onDelete('set null').onUpdate('cascade');
      table.string('parent').references('ticket.id').onDelete('cascade');
    });
    await knex('project').insert([
      { id: 'p', code: 'P' },
      { id: 'q', code: 'Q' },
    ]);
    await knex('board').insert([
      { project: 'p', number: 1 },
      { project: 'q', number: 1 },
    ]);
    seen = [];
    const run = ({ record, previous }) => seen.push(`${record.id} ${previous.owner}>${record.owner}`);
    const effects = [
      defineEffect({ name: 'changed', on: { object: 'ticket', events: ['update'] }, run }),
      defineEffect({
        name: 'deleted',
        on: { object: 'ticket', events: ['delete'] },
        run: ({ record }) => seen.push(`${record.id} deleted`),
      }),
    ];
    const engine = await db.engine(objects, { effects });
    await engine.insertMany('ticket', [
      { id: 'a', status: 'draft', project: 'p', board: 1 },
      { id: 'b', status: 'draft', project: 'q', board: 1, owner: 'P' },
    ]);
    return engine;
  }

  const happened = async (engine) => {
    await engine.worker().drain();
    return seen.sort();
  };
  const tickets = () => db.knex('ticket').orderBy('id').pluck('id');

  it('is recorded, through tables that are not registered', async () => {
    const engine = await setUp([Project, ticket()]);
    await engine.insert('ticket', { id: 'c', parent: 'a' });
    await engine.insert('ticket', { id: 'd', parent: 'c' });
    await engine.delete('project', 'p');
    expect(await happened(engine)).to.eql(['a deleted', 'b P>null', 'c deleted', 'd deleted']);
    await engine.insert('ticket', { id: 'a' });
    expect(await pathOf(engine, 'ticket', 'a')).to.eql([]);
  });

  it('is recorded once for a row that the call deletes as well', async () => {
    const engine = await setUp([Project, ticket()]);
    await engine.insert('ticket', { id: 'c', parent: 'a' });
    expect(await engine.guard()('ticket').whereIn('id', ['a', 'c']).del()).to.equal(2);
    expect(await happened(engine)).to.eql(['a deleted', 'c deleted']);
  });

  it('is refused whole if a lookup restricts a row that it would delete', async () => {
    const engine = await setUp([Project, ticket(), note('restrict')]);
    await engine.insert('note', { ticket: 'a' });
    expect(await codeOf(engine.delete('project', 'p'))).to.equal('DELETE_RESTRICTED');
    expect([await tickets(), await db.count('project'), await happened(engine)]).to.eql([['a', 'b'], 2, []]);
  });

  it('goes on through the lookups that point to what it deleted', async () => {
    const engine = await setUp([Project, ticket(), note('cascade')]);
    await engine.insertMany('note', [{ ticket: 'a' }, { ticket: 'b' }]);
    await engine.guard()('project').where({ code: 'P' }).del();
    expect(await db.knex('note').pluck('ticket')).to.eql(['b']);
  });

  it('is refused if a rule refuses the value that it sets', async () => {
    const engine = await setUp([Project, ticket(KEEP_OWNER)]);
    await engine.update('ticket', 'b', { status: 'pending' });
    expect(await refusal(engine.delete('project', 'p'))).to.eql(['_record:rule_violation']);
    expect(await tickets()).to.eql(['a', 'b']);
  });

  it('is judged and recorded when it follows an update', async () => {
    const engine = await setUp([
      Project,
      ticket({ type: 'script', name: 'no_x', condition: 'record.owner == "X"' }),
    ]);
    expect(await refusal(engine.update('project', 'p', { code: 'X' }))).to.eql(['_record:rule_violation']);
    await engine.update('project', 'p', { code: 'R' });
    expect(await happened(engine)).to.eql(['b P>R']);
  });

  it('is judged and recorded when the guard writes a table that is not registered', async () => {
    const engine = await setUp([ticket(KEEP_OWNER), note('restrict')]);
    const k = engine.guard();
    const { id } = await engine.insert('note', { ticket: 'a' });
    expect(await codeOf(k('board').del())).to.equal('DELETE_RESTRICTED');
    await engine.delete('note', id);
    await k.transaction(async (trx) => {
      expect(await trx('project').where({ id: 'p' }).update({ code: 'R' })).to.equal(1);
      await trx('ticket').where({ id: 'b' }).update({ status: 'pending' });
      expect(await refusal(trx('project').where({ id: 'p' }).del())).to.eql(['_record:rule_violation']);
      expect(await trx('board').where({ project: 'p' }).del()).to.equal(1);
    });
    expect([await tickets(), await happened(engine)]).to.eql([['b'], ['a deleted', 'b P>R', 'b R>R']]);
  });

  it('is refused where such a write does not show its rows, and only there', async () => {
    const k = (await setUp([ticket()])).guard();
    const row = { id: 'p', code: 'R' };
    expect(await codeOf(k('project').insert(row).onConflict('id').merge())).to.equal('UNSUPPORTED_WRITE');
    expect(await codeOf(k('project').truncate())).to.equal('UNSUPPORTED_WRITE');
    await k('project').insert({ id: 'new', code: 'P' }).onConflict('code').merge(['code']);
    expect(await db.knex('ticket').where({ id: 'b' }).pluck('owner')).to.eql(['P']);
  });

  it('is refused where it would start from a view, from a part of a statement or from raw SQL', async () => {
    const k = (await setUp([ticket()])).guard();
    const writes = [() => k('project').update({ id: k.raw("id, code = 'R' || id") })];
    if (db.dialect !== 'sqlite') {
      await db.knex.raw('create view shown as select * from project');
      writes.push(() => k('shown').del());
    }
    if (db.dialect === 'postgres') writes.push(() => k.with('gone', k('project').del('id')).from('gone'));
    for (const write of writes) expect(await codeOf(write), String(write)).to.equal('UNSUPPORTED_WRITE');
    expect(await tickets()).to.eql(['a', 'b']);
  });

  it('leaves alone a write that reaches no row, even before the child has all its columns', async () => {
    await setUp([ticket()]);
    await db.knex('project').insert({ id: 'empty' });
    const later = { ...ticket(), fields: { ...ticket().fields, added: Field.text() } };
    const k = createEngine({ knex: db.knex, objects: [later] }).guard();
    expect(await k('project').where({ id: 'empty' }).orWhere({ id: 'none' }).del()).to.equal(1);
  });

  if (db.dialect === 'postgres') {
    it('is followed for just the rows that were locked, while others are added', async () => {
      const k = (await setUp([ticket()])).guard();
      const adding = (async () => {
        for (const i of range(150)) await db.knex('project').insert({ id: `new ${i}` });
      })();
      for (let round = 0; round < 15; round++) await k('project').whereLike('id', 'new%').del();
      await adding;
      expect(await codeOf(k('board').where({ number: 'no number' }).del())).to.equal('22P02');
    });

    it("is refused where it would reach another tenant's copy of the table", async () => {
      const k = (await setUp([ticket()])).guard();
      await db.knex.raw(`create schema other; create table other.team (id text primary key);
        create table other.ticket (id text primary key, team text references other.team on delete cascade);
        insert into other.team values ('t'); insert into other.ticket values ('a', 't')`);
      expect(await codeOf(k.withSchema('other').table('team').del())).to.equal('UNSUPPORTED_WRITE');
    });
  }

  it('cannot move a state', async () => {
    const { knex } = db;
    if (db.dialect === 'sqlite') await knex.raw('pragma foreign_keys = on');
    await knex.schema.createTable('project', (table) => {
      table.string('id').primary();
      table.string('code').unique();
    });
    await knex.schema.createTable('ticket', (table) => {
      table.string('id').primary();
      table.string('owner');
      table.string('status').references('project.code').onUpdate('cascade');
    });
    const engine = await db.engine([Project, ticket()]);
    await engine.insert('project', { id: 'p', code: 'draft' });
    await engine.insert('ticket', { id: 'a', status: 'draft' });
    expect(await refusal(engine.update('project', 'p', { code: 'approved' }))).to.eql([
      'status:invalid_transition',
    ]);
    await engine.update('project', 'p', { code: 'pending' });
    expect(await pathOf(engine, 'ticket', 'a')).to.eql(['>draft', 'draft>pending']);
  });

  if (db.dialect === 'postgres') {
    it('is judged when it follows what a trigger has changed', async () => {
      const engine = await setUp([
        Project,
        ticket({ type: 'script', name: 'no_x', condition: 'record.owner == "X"' }),
      ]);
      await db.knex.raw(`alter table project add title text;
        create function name() returns trigger language plpgsql as $$ begin new.code = upper(new.title); return new; end $$;
        create trigger name before update on project for each row execute function name()`);
      await engine.sync();
      expect(await refusal(engine.update('project', 'p', { title: 'x' }))).to.eql(['_record:rule_violation']);
    });
  }

  it('is held to a restricting lookup, though the object that started it only reports', async () => {
    const engine = await setUp([{ ...Project, enforce: 'report' }, ticket(), note('restrict')]);
    await engine.insert('note', { ticket: 'a' });
    expect(await codeOf(engine.delete('project', 'p'))).to.equal('DELETE_RESTRICTED');
  });

  it('is followed for more rows than fit one statement', async () => {
    const engine = await setUp([Project, ticket()]);
    await engine.insertMany(
      'ticket',
      range(2100).map((i) => ({ id: `t${i}`, status: 'draft', project: 'p', board: 1 })),
    );
    await engine.delete('project', 'p');
    expect(Number((await db.knex('writegate_history').where({ field: '' }).count({ n: '*' }))[0].n)).to.equal(
      2101,
    );
  });

  if (db.dialect === 'sqlite') {
    it('is not imagined where foreign keys are switched off', async () => {
      const engine = await setUp([Project, ticket(), note('restrict')]);
      await engine.insert('note', { ticket: 'a' });
      await db.knex.raw('pragma foreign_keys = off');
      await engine.delete('project', 'p');
      expect([await tickets(), await happened(engine)]).to.eql([['a', 'b'], []]);
    });
  }
});
