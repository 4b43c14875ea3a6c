import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { playModel, throughKnex } from '../support/model.js';
import { EXEMPT, FLOW, Request, request } from '../support/objects.js';
import { failure, pathOf, refusal } from '../support/outcomes.js';

onEachDatabase('Database triggers', (db) => {
  const move = (status, knex = db.knex) => knex.raw('update request set status = ?', [status]);
  const isRefused = async (work) =>
    expect((await failure(work)).message).to.match(/writegate: request.status cannot/);

  it('agree with the model for raw SQL', () =>
    playModel(db, (_, name) => throughKnex(db.knex, name), {
      seed: 4,
      triggers: true,
      hasHistory: false,
      refusals: ['writegate: '],
    }));

  it("let the engine's exempt writes and clearings pass, by a mark that nothing else can use", async () => {
    db.knex = db.connect({ pool: { min: 1, max: 1 } });
    const engine = await db.engine([Request], { triggers: true });
    const { id } = await engine.insert('request', { title: 'a', status: 'approved' }, EXEMPT);
    await isRefused(move('draft'));
    await isRefused(move(null));
    await failure(engine.insert('request', { title: 'a', status: 'approved' }, EXEMPT));
    await isRefused(move('draft'));
    await db.knex.transaction(async (trx) => {
      await engine.update('request', id, { status: null }, { trx });
      await engine.update('request', id, { status: 'approved' }, { trx });
      await failure(engine.insert('request', { title: 'a', status: 'approved' }, { ...EXEMPT, trx }));
      await isRefused(trx.transaction((inner) => move('draft', inner)));
    });
    expect([await pathOf(engine, 'request', id), await db.count('writegate_marks')]).to.eql([
      ['>approved', 'approved>', '>approved'],
      0,
    ]);
    expect(
      await refusal(
        engine
          .guard()('request')
          .update({ status: db.knex.raw("'draft'") }),
      ),
    ).to.eql(['status:invalid_transition']);
  });

  it('judge SQL that sets a cleared state from the state that the record last held', async () => {
    const engine = await db.engine([Request], { triggers: true });
    const { id } = await engine.insert('request', { status: 'draft' });
    await move('pending');
    await engine.update('request', id, { status: null });
    await move('pending');
    await engine.update('request', id, { status: null });
    await move('approved');
    await engine.update('request', id, { status: null });
    await isRefused(move('draft'));
    await isRefused(move('rejected'));
    expect((await engine.get('request', id)).status).to.equal(null);
  });

  it("start a reused key afresh, and take no other record's or field's last state", async () => {
    const object = request({
      idType: 'increments',
      fields: { stage: Field.text() },
      validations: [{ ...FLOW, name: 'staging', field: 'stage' }],
    });
    const engine = await db.engine([object], { triggers: true });
    await engine.insert('request', { id: 1, status: 'pending' }, EXEMPT);
    await engine.delete('request', 1);
    await engine.insert('request', { id: 1, stage: 'pending' }, EXEMPT);
    await engine.insert('request', { id: 2, status: 'pending' }, EXEMPT);
    await engine.update('request', 2, { status: null });
    const enter = (id, status) => db.knex('request').where({ id }).update({ status });
    await isRefused(enter(1, 'approved'));
    expect([await enter(1, 'draft'), await enter(2, 'approved')]).to.eql([1, 1]);
  });

  if (db.dialect !== 'sqlite') {
    it('see a clearing that committed while the SQL waited for the row', async () => {
      const engine = await db.engine([Request], { triggers: true });
      const { id } = await engine.insert('request', { status: 'draft' });
      const outside = await db.connect().transaction({ isolationLevel: 'read committed' });
      let waiting;
      await engine.transaction(async () => {
        for (const status of ['pending', 'approved', null]) await engine.update('request', id, { status });
        waiting = isRefused(move('draft', outside));
        await sleep(100);
      });
      await waiting.finally(() => outside.rollback());
    });

    it("are rid of a committed mark by a sync, which leaves alone a running write's", async () => {
      const engine = await db.engine([Request], { triggers: true });
      await db.knex('writegate_marks').insert({ holder: 'left', object: 'request' });
      await db.connect().transaction(async (trx) => {
        await trx('writegate_marks').insert({ holder: 'running', object: 'request' });
        expect(await engine.sync()).to.have.length(1);
        expect(await trx('writegate_marks').pluck('holder')).to.eql(['running']);
      });
    });

    it('let nothing pass by a mark that another connection has committed', async () => {
      const engine = await db.engine([Request], { triggers: true });
      await engine.insert('request', { status: 'draft' });
      await db.knex('writegate_marks').insert({ holder: 'left', object: 'request' });
      await isRefused(move('approved'));
    });
  }

  it('judge states that are stored as integers', async () => {
    await db.knex.schema.createTable('request', (table) => {
      table.increments();
      table.integer('status');
    });
    const machine = { initialStates: ['0'], transitions: { 0: ['1'], 1: ['2'], 2: [] } };
    const object = request({
      idType: 'increments',
      fields: { status: Field.select(['0', '1', '2']) },
      machine,
    });
    const engine = await db.engine([object], { triggers: true });
    await isRefused(db.knex('request').insert({ status: 1 }));
    await db.knex('request').insert({ id: 1, status: 0 });
    await isRefused(move(2));
    await move(1);
    await engine.update('request', 1, { status: null });
    await isRefused(move(0));
    await move(2);
    expect(await db.knex('request').pluck('status')).to.eql([2]);
  });

  it('quote state names as data', async () => {
    const states = ["a'); drop table request; --", 'b\\', '$$ ? "é" %s'];
    const machine = {
      initialStates: [states[0]],
      transitions: { [states[0]]: [states[1]], [states[1]]: [states[2]], [states[2]]: [] },
    };
    await db.engine([request({ fields: { status: Field.select(states) }, machine })], { triggers: true });
    await db.knex('request').insert({ id: 'a', status: states[0] });
    await isRefused(move(states[2]));
    await move(states[1]);
    await move(states[2]);
    await isRefused(move(states[0]));
  });

  it('are reported by audit and regenerated by sync when stale or dropped, and removed on request', async () => {
    await (await db.engine([Request], { triggers: true })).insert('request', { status: 'draft' });
    const engine = createEngine({
      knex: db.knex,
      objects: [request({ machine: { transitions: { draft: ['approved'], approved: [] } } })],
    });
    const { missing, stale } = (await engine.audit('request')).triggers;
    expect([missing.length, stale.length]).to.eql([1, 1]);
    await engine.sync();
    await isRefused(move('pending'));
    await move('approved');

    await db.knex.raw(`drop trigger ??${db.dialect === 'postgres' ? ' on request' : ''}`, missing);
    expect((await engine.audit('request')).triggers).to.eql({ missing, stale: [] });
    await engine.sync();
    await isRefused(move('draft'));
    expect(await engine.sync()).to.eql([]);

    await engine.sync({ triggers: false });
    await move('draft');
    expect((await engine.audit('request')).triggers).to.equal(null);
  });

  it('leave an advisory machine alone', async () => {
    await db.engine([request({ machine: { severity: 'warning' } })], { triggers: true });
    await db.knex('request').insert({ id: 'a', status: 'approved' });
    expect(await db.count('request')).to.equal(1);
  });
});

onEachDatabase('audit', (db) => {
  it("lists the rows that today's schema would refuse, with counts by state", async () => {
    const fields = {
      title: Field.text({ required: true, defaultValue: 'untitled' }),
      parent: Field.lookup('request'),
    };
    const validations = [{ type: 'script', name: 'r', condition: 'coalesce(record.amount, 0) < 0' }];
    const engine = await db.engine([request({ fields, validations })]);
    const rows = [
      { status: 'approved' },
      { status: 'reviewing' },
      { status: 'approved', title: null },
      { amount: -1 },
      { status: 'approved', parent: 'gone' },
    ];
    await db.knex('request').insert(rows.map((row, i) => ({ id: `r${i}`, title: 't', ...row })));
    const report = await engine.audit('request');
    expect(report.problems.map(({ recordId, code }) => `${recordId} ${code}`)).to.eql([
      'r1 invalid_option',
      'r2 required',
      'r3 rule_violation',
      'r4 reference_not_found',
    ]);
    expect([report.rows, report.refused, report.states.status]).to.eql([
      5,
      4,
      [
        { state: 'approved', count: 3, known: true },
        { state: 'reviewing', count: 1, known: false },
        { state: null, count: 1, known: true },
      ],
    ]);
  });
});
