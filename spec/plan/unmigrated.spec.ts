import { existsSync } from 'node:fs';
import { expect } from 'chai';
import * as writegate from 'writegate';
import { defineApplication } from '../../fixtures/format-1/definitions.js';
import { onEachDatabase, tempPath } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { codeOf } from '../support/outcomes.js';
import { addTickets, briefly, ticket, unsynced } from './support.js';

const { createEngine, Field, SYSTEM_ACTOR } = writegate;
const script = (condition, more) => ({ type: 'script', name: 'rule', condition, ...more });
const problemsOf = ({ problems }) =>
  problems.map(({ recordId, field, code }) => `${recordId} ${field} ${code}`);

onEachDatabase('A plan for a database that has not been migrated', (db) => {
  it('gives the statements that the sync then runs, where there are no tables', async () => {
    const engine = unsynced(db, [ticket()]);
    const { statements, objects, harm } = await engine.plan({ triggers: true });
    expect([objects[0].baseline, objects[0].rows, harm]).to.eql(['no table', 0, []]);
    expect(objects[0].machines[0].states.map(({ change }) => change)).to.eql(['added', 'added', 'added']);
    expect(await engine.sync({ triggers: true })).to.eql(statements.map(({ sql }) => sql));
  });

  it("judges a table that is being adopted, with none of Writegate's own", async () => {
    await db.knex.raw('create table ticket (id varchar(20) primary key, status varchar(20))');
    await addTickets(db, ['open', 'lost']);
    const { objects, harm, statements } = await unsynced(db, [ticket()]).plan();
    expect(objects).to.eql([
      { object: 'ticket', baseline: 'no record', rows: 2, machines: [], problems: [] },
    ]);
    expect(briefly(harm)).to.eql(['state_removed lost 1']);
    expect(statements.filter(({ lock }) => lock).map(({ table }) => table)).to.eql(['ticket']);
  });

  it('reads a database of the first release', async () => {
    await loadFrozen(db, 1);
    const { definitions } = defineApplication(writegate);
    const engine = unsynced(db, definitions.objects, definitions);
    const { objects, harm, statements } = await engine.plan();
    expect([harm, new Set(objects.map(({ baseline }) => baseline))]).to.eql([[], new Set(['no record'])]);
    const { rows, history } = await engine.audit('ticket');
    expect([rows, history]).to.eql([await db.count('ticket'), null]);
    expect(await engine.sync()).to.eql(statements.map(({ sql }) => sql));
    expect((await engine.audit('ticket')).history).to.eql({ mismatched: 0, mismatches: [] });
  });

  it('judges each new column as the null that it will hold', async () => {
    await db.engine([ticket()]);
    await addTickets(db, ['open', 'closed']);
    const types = ['text', 'number', 'boolean', 'date', 'datetime', 'time', 'json'];
    const fields = {
      ...Object.fromEntries(types.map((type) => [`new_${type}`, { type }])),
      code: Field.text({ unique: true }),
      parent: Field.lookup('ticket'),
    };
    expect((await unsynced(db, [ticket({ fields, systemFields: true })]).plan()).harm).to.eql([]);

    const validations = [script('record.status == "closed" && isBlank(record.new_date)')];
    const engine = unsynced(db, [
      ticket({ fields: { ...fields, owner: Field.text({ required: true }) }, validations }),
    ]);
    const { objects, harm } = await engine.plan();
    expect(briefly(harm)).to.eql(['rows_refused ticket 2']);
    expect((await engine.audit('ticket')).problems).to.eql(objects[0].problems);
    await engine.sync();
    expect((await engine.audit('ticket')).problems).to.eql(objects[0].problems);
    expect(objects[0].problems.map(({ code }) => code)).to.eql(['required', 'required', 'rule_violation']);
  });

  it("finds nothing in a lookup's table that does not exist yet", async () => {
    await db.engine([ticket({ fields: { team: Field.text() } })]);
    await db.knex('ticket').insert([
      { id: 'a', team: 'red' },
      { id: 'b', team: null },
    ]);
    const team = { name: 'team', fields: { name: Field.text() } };
    const { objects } = await unsynced(db, [ticket({ fields: { team: Field.lookup('team') } }), team]).plan();
    expect(problemsOf(objects[0])).to.eql(['a team reference_not_found']);
  });

  it("works out summaries and parents' values from tables and columns that do not exist yet", async () => {
    const summary = (field) => ({
      type: 'summary',
      summaryOperations: { object: 'task', field, function: 'sum' },
    });
    const parent = ticket({
      fields: { hours: summary('hours'), budget: Field.number() },
      validations: [script('record.status == "closed" && record.hours == 0')],
    });
    const link = { ticket: Field.masterDetail('ticket', { required: false }) };
    const task = (fields, validations) => ({ name: 'task', systemFields: false, fields, validations });
    const child = task({ ...link, hours: Field.number() }, [
      script('record.hours == null && parent.budget == null'),
    ]);
    const plan = async () =>
      (await unsynced(db, [parent, child]).plan()).objects.flatMap(({ problems }) =>
        problems.map(({ recordId }) => recordId),
      );

    await db.engine([ticket()]);
    await addTickets(db, ['open', 'closed']);
    expect(await plan()).to.eql(['t1']);
    await db.engine([ticket(), task({ note: Field.text() })]);
    expect(await plan()).to.eql(['t1']);
    await db.engine([ticket(), task(link)]);
    await db.knex('task').insert({ id: 'k', ticket: 't1' });
    expect(await plan()).to.eql(['t1', 'k']);
  });

  it('counts every refused row, lists as many as it is asked to, and passes over what only warns', async () => {
    await db.engine([ticket()]);
    await addTickets(db, ['open', 'open', 'closed']);
    const plan = (rule, more) =>
      unsynced(db, [ticket({ validations: [script('record.status == "open"', rule)], ...more })]).plan({
        limit: 1,
      });
    const { harm, objects } = await plan();
    expect([briefly(harm), objects[0].problems.length]).to.eql([['rows_refused ticket 2'], 1]);
    expect((await plan({ severity: 'warning' })).harm).to.eql([]);
    const reported = await plan({}, { enforce: 'report' });
    expect([reported.harm, briefly(reported.warnings)]).to.eql([[], ['rows_refused ticket 2']]);
  });

  it('finds the rows that would keep a new unique index from being made', async () => {
    const title = Field.text({ maxLength: 20 });
    const indexes = [{ fields: ['title'] }];
    await db.engine([ticket({ fields: { title }, indexes })]);
    await db
      .knex('ticket')
      .insert(['a', 'a', 'b', null, null].map((text, i) => ({ id: `t${i}`, title: text })));
    const engine = unsynced(db, [ticket({ fields: { title: { ...title, unique: true } } })]);
    expect(briefly((await engine.plan()).harm)).to.eql(['duplicate_values ticket 2']);
    await db.knex('ticket').where({ id: 't0' }).delete();
    expect((await engine.plan()).harm).to.eql([]);
  });

  it("is for all tenants, and not for one tenant's actor", async () => {
    await db.engine([ticket()]);
    await addTickets(db, ['review', 'review']);
    const scope = ({ actor }) => (actor?.isSystem ? undefined : { tenant: actor?.tenant });
    const after = ticket({ moves: { open: [] }, fields: { tenant: Field.text() } });
    const engine = unsynced(db, [after], { scope });
    const planAs = (actor) => engine.withContext({ actor }, () => engine.plan());
    expect(briefly((await engine.plan()).harm)).to.eql(['state_removed review 2']);
    expect(briefly((await planAs(SYSTEM_ACTOR)).harm)).to.eql(['state_removed review 2']);
    const actor = { id: 'ann', tenant: 'acme' };
    expect(await codeOf(planAs(actor))).to.equal('PERMISSION_DENIED');
    expect((await engine.audit('ticket', { actor })).rows).to.equal(0);
  });

  it('refuses wrong options, a table without its key, and a format that is too new', async () => {
    const engine = await db.engine([ticket()]);
    expect(await codeOf(engine.plan({ dryRun: true }))).to.equal('INVALID_INPUT');
    expect(await codeOf(unsynced(db, [ticket({ primaryKey: 'number' })]).plan())).to.equal('COLUMN_MISSING');
    await db.knex('writegate_meta').where({ name: 'format' }).update({ value: '99' });
    expect([await codeOf(engine.plan()), await codeOf(engine.audit('ticket'))]).to.eql([
      'FORMAT_TOO_NEW',
      'FORMAT_TOO_NEW',
    ]);
  });

  if (db.dialect !== 'sqlite') return;

  it('does not create a file that is not there', async () => {
    const filename = tempPath('.sqlite');
    await using engine = createEngine({
      database: { ...db.config, connection: { filename } },
      objects: [ticket()],
    });
    const { statements } = await engine.plan();
    expect(existsSync(filename)).to.equal(false);
    expect(await engine.sync()).to.eql(statements.map(({ sql }) => sql));
    expect((await engine.plan()).statements).to.eql([]);
  });
});
