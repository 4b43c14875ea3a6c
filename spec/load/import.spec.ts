import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect } from 'chai';
import { defineEffect, Field, ObjectSchema, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Request, request } from '../support/objects.js';
import { codeOf, failure, fakeClock, pathOf, pick, range, until } from '../support/outcomes.js';
import { CLI, folder } from '../support/processes.js';

const counts = (report) => [report.created, report.updated, report.skipped, report.errors];
const verdicts = ({ results }) =>
  results.toSorted((a, b) => a.row - b.row).map(({ action, code }) => code ?? action);
const byTitle = { writeMode: 'upsert', matchFields: ['title'] };

onEachDatabase('An import', (db) => {
  it('walks the state machine, row by row, and a dry run gives the same verdicts', async () => {
    const engine = await db.engine([Request]);
    await engine.insert('request', { title: 'old', status: 'draft', amount: 1 });
    const csv =
      'title,status,amount\nold,approved,\nnew,draft,x\nnew,draft,\nnew,pending,\n,draft,\nother,pending,\n';
    const dry = await engine.imports.run('request', { csv, ...byTitle, dryRun: true });
    expect([dry.jobId, await db.count('request'), await engine.imports.list()]).to.eql([null, 1, []]);
    const real = await engine.imports.run('request', { csv, ...byTitle });
    expect(verdicts(real)).to.eql([
      'invalid_transition',
      'invalid_number',
      'created',
      'updated',
      'required',
      'invalid_initial_state',
    ]);
    expect([verdicts(dry), real.total, counts(real), real.results[1].line]).to.eql([
      verdicts(real),
      6,
      [1, 1, 0, 4],
      3,
    ]);
    expect(await engine.imports.get(real.jobId)).to.eql(real);
  });

  it('refuses only the rows that break a unique key, and keeps the first of two', async () => {
    const engine = await db.engine([Request]);
    await engine.insert('request', { title: '1500' });
    const rows = range(2500).map((i) => ({ title: String(i === 2400 ? 2300 : i), amount: i }));
    const report = await engine.imports.run('request', { rows });
    expect([counts(report), report.results.length]).to.eql([[2498, 0, 0, 2], 1000]);
    expect(report.results.slice(0, 3).map(({ row, field, code }) => [row, field, code])).to.eql([
      [1501, 'title', 'unique_violation'],
      [2401, 'title', 'unique_violation'],
      [1, undefined, undefined],
    ]);
    const updates = [
      { amount: 1, title: '2' },
      { amount: 3, title: 'free' },
      { amount: 9999, title: 'none' },
    ];
    expect(
      verdicts(
        await engine.imports.run('request', { rows: updates, writeMode: 'update', matchFields: ['amount'] }),
      ),
    ).to.eql(['unique_violation', 'updated', 'no_match']);
  });

  it('writes nothing if it is atomic and a row is refused', async () => {
    const engine = await db.engine([Request]);
    const rows = range(1500).map((i) => ({ status: i === 1400 ? 'approved' : 'draft' }));
    const report = await engine.imports.run('request', { rows, atomic: true });
    expect([
      report.status,
      counts(report),
      await db.count('request'),
      await engine.imports.get(report.jobId),
    ]).to.eql(['failed', [0, 0, 1499, 1], 0, report]);
    const whole = await engine.imports.run('request', { rows: rows.slice(0, 1200), atomic: true });
    expect([
      counts(await engine.imports.get(whole.jobId)),
      (await engine.imports.undo(whole.jobId)).deleted,
    ]).to.eql([[1200, 0, 0, 0], 1200]);
  });

  it('stores a historical state and queues no effect, and still refuses a typo', async () => {
    const engine = await db.engine([Request], {
      effects: [defineEffect({ name: 'e', on: { object: 'request' }, run() {} })],
      triggers: true,
    });
    const report = await engine.imports.run('request', {
      csv: 'status\napproved\naproved',
      treatAsHistorical: true,
    });
    expect([verdicts(report), await engine.runs.list()]).to.eql([['created', 'invalid_option'], []]);
    expect((await engine.history('request', report.results[1].id))[0]).to.include({
      to: 'approved',
      source: 'import',
    });
    await engine.imports.undo((await engine.imports.run('request', { csv: 'status\ndraft' })).jobId);
    expect(await engine.runs.list()).to.have.length(1);
  });

  it('makes no duplicates beside another, with no unique index', async () => {
    const engine = await db.engine([request({ fields: { title: Field.text() } })]);
    const rows = range(1200).map((i) => ({ title: String(i) }));
    await Promise.all(range(3).map(() => engine.imports.run('request', { rows, ...byTitle })));
    expect(await db.count('request')).to.equal(1200);
    await engine.insert('request', { title: '0' });
    expect(verdicts(await engine.imports.run('request', { rows: [rows[0]], ...byTitle }))).to.eql([
      'ambiguous_match',
    ]);
  });

  it('can be cancelled, and says what it wrote when its source fails', async () => {
    const engine = await db.engine([Request]);
    async function* rows(atRow2100) {
      for (const i of range(5000)) {
        if (i === 2100) await atRow2100();
        yield { amount: i };
      }
    }
    const other = await db.engine([Request], { knex: db.connect() });
    const { jobId } = await engine.imports.start('request', {
      rows: rows(() => other.imports.cancel(jobId)),
    });
    await until(async () => (await engine.imports.get(jobId)).status === 'cancelled');
    const error = await failure(
      engine.imports.run('request', { rows: rows(() => Promise.reject(new Error('The disk is gone.'))) }),
    );
    expect(error.message).to.include('The disk is gone. Before that, 2000 rows were written.');
    expect((await engine.imports.list()).map(({ status, created }) => [status, created])).to.eql([
      ['failed', 2000],
      ['cancelled', 2000],
    ]);
    expect(await db.count('request')).to.equal(4000);
  });

  it('reports truthfully after it is killed, and can be undone', async () => {
    const engine = await db.engine([Request]);
    const root = folder({
      'request.json': JSON.stringify(Request),
      'rows.csv': `title\n${range(300_000).join('\n')}`,
    });
    const child = spawn(process.execPath, [
      CLI,
      'import',
      'request',
      join(root, 'rows.csv'),
      '--schema',
      join(root, 'request.json'),
      '--db',
      db.url,
    ]);
    await until(async () => (await engine.imports.list())[0]?.created > 1000);
    child.kill('SIGKILL');
    await once(child, 'exit');
    await until(async () => (await engine.imports.list())[0].created === (await db.count('request')));
    const [job] = await engine.imports.list();
    expect([job.status, (await engine.imports.undo(job.jobId)).deleted, await db.count('request')]).to.eql([
      'interrupted',
      job.created,
      0,
    ]);
  });

  it('is refused with a typed error when it is called wrongly', async () => {
    const engine = await db.engine([Request]);
    const wrong = [
      {},
      { rows: [], csv: '' },
      { rows: 'a' },
      { rows: [], writeMode: 'upsert' },
      { rows: [], matchFields: ['title'] },
      { rows: [], ...byTitle, matchFields: ['titel'] },
      { rows: [], historical: true },
      { rows: [], timezone: 'Mars' },
      { rows: [], mapping: { a: 'b' } },
    ];
    for (const options of wrong)
      expect(await codeOf(engine.imports.run('request', options)), JSON.stringify(options)).to.equal(
        'INVALID_INPUT',
      );
    expect([
      await codeOf(engine.imports.run('request', { file: 'none.csv' })),
      await codeOf(engine.imports.undo('none')),
      await engine.imports.list(),
    ]).to.eql(['INVALID_FILE', 'JOB_NOT_FOUND', []]);
  });

  it('and its undo keep, stamp or strip readonly and audit values as any write does', async () => {
    const [first, then, now] = [
      '2010-01-01T00:00:00.000Z',
      '2020-01-01T00:00:00.000Z',
      '2030-01-15T12:00:00.000Z',
    ];
    const Audited = ObjectSchema.create({
      name: 'audited',
      fields: { closed_at: Field.datetime({ readonly: true }), tenant: Field.text({ system: true }) },
    });
    const engine = await db.engine([Audited], { clock: fakeClock() });
    const values = (at, by) => ({
      created_at: at,
      created_by: by,
      updated_at: at,
      updated_by: by,
      closed_at: at,
      tenant: by,
    });
    const [original, given, user] = [values(first, 'first'), values(then, 'then'), { id: 'u1' }];
    const stamp = (by) => ({ updated_at: now, updated_by: by });
    const fresh = { ...values(now, 'u1'), closed_at: null, tenant: null };
    for (const [actor, treatAsHistorical, inserted, updated, undone] of [
      [user, false, fresh, { ...original, ...stamp('u1') }, { ...original, ...stamp('u1') }],
      [user, true, fresh, { ...given, tenant: 'first' }, original],
      [SYSTEM_ACTOR, false, given, { ...given, ...stamp('system') }, { ...original, ...stamp('system') }],
      [SYSTEM_ACTOR, true, given, given, original],
    ]) {
      await engine.insert('audited', { id: 'old', ...original }, { actor: SYSTEM_ACTOR });
      const rows = ['new', 'old'].map((id) => ({ id, ...given }));
      const { jobId } = await engine.imports.run(
        'audited',
        { rows, writeMode: 'upsert', matchFields: ['id'], treatAsHistorical },
        { actor },
      );
      expect(await engine.list('audited')).to.eql([
        { id: 'new', ...inserted },
        { id: 'old', ...updated },
      ]);
      await engine.imports.undo(jobId, { actor });
      expect([await engine.delete('audited', 'old'), await db.count('audited')]).to.eql([
        { id: 'old', ...undone },
        0,
      ]);
    }
    expect(db.logged.filter((line) => line.includes('preserveAudit applies to updates only'))).to.have.length(
      1,
    );
  });
});

onEachDatabase('Undo', (db) => {
  it('restores and deletes, past the state machine, and leaves an edited row alone', async () => {
    const engine = await db.engine([request({ fields: { data: Field.json() } })], { triggers: true });
    const old = await engine.insert('request', { title: 'old', status: 'draft', amount: 1 });
    const rows = [
      { title: 'old', status: 'pending', amount: 2 },
      { title: 'a', data: { z: 1, a: 2 } },
      { title: 'b' },
      { title: 'old', status: 'approved' },
      { title: 'a', amount: 5 },
    ];
    const { jobId, results } = await engine.imports.run('request', { rows, ...byTitle });
    await engine.update('request', results[2].id, { amount: 7 });
    const kept = [
      { id: results[2].id, reason: 'changed', message: 'It has been changed since the import: amount.' },
    ];
    expect(await engine.imports.undo(jobId)).to.eql({ jobId, deleted: 1, restored: 3, skipped: 1, kept });
    expect((await engine.list('request')).map((record) => pick(record, 'title', 'status', 'amount'))).to.eql([
      { title: 'old', status: 'draft', amount: 1 },
      { title: 'b', status: null, amount: 7 },
    ]);
    expect((await pathOf(engine, 'request', old.id)).slice(-2)).to.eql(['approved>pending', 'pending>draft']);
    expect(await codeOf(engine.imports.undo(jobId))).to.equal('ALREADY_REVERTED');
  });

  it('never cascades, and removes rows that only each other point to', async () => {
    const engine = await db.engine([
      request({ fields: { parent: Field.lookup('request', { deleteBehavior: 'cascade' }) } }),
    ]);
    const rows = [
      { id: 'c', parent: 'b' },
      { id: 'b', parent: 'a' },
      { id: 'a' },
      { id: 'self', parent: 'self' },
      { id: 'lost', parent: 'none' },
    ];
    const report = await engine.imports.run('request', { rows });
    expect(counts(report)).to.eql([4, 0, 0, 1]);
    await engine.insert('request', { id: 'user', parent: 'b' });
    expect((await engine.imports.undo(report.jobId)).kept.map(({ id, reason }) => `${id} ${reason}`)).to.eql([
      'b referenced',
      'a referenced',
    ]);
    expect((await engine.list('request')).map(({ id }) => id)).to.eql(['a', 'b', 'user']);
  });

  it("does not set off a foreign key's cascade", async () => {
    const engine = await db.engine([request({ idType: 'increments' })]);
    await db.knex.raw(
      'create table line (request integer, foreign key (request) references request (id) on delete cascade)',
    );
    const { jobId, results } = await engine.imports.run('request', { rows: [{}, {}] });
    await db.knex('line').insert({ request: results[0].id });
    const { deleted, kept } = await engine.imports.undo(jobId);
    expect([deleted, kept[0].message, await db.count('line')]).to.eql([
      1,
      'A record of line points to it.',
      1,
    ]);
  });

  it('hands unique values back, and spares a row that was written twice and then edited', async () => {
    const engine = await db.engine([Request]);
    const before = await engine.insertMany('request', [
      { id: 'a', title: 'A' },
      { id: 'b', title: 'B' },
    ]);
    const rows = [
      { id: 'a', title: 'X' },
      { id: 'b', title: 'A' },
      { id: 'c', title: 'B' },
      { id: 'd', amount: 1 },
      { id: 'd', amount: 2 },
    ];
    const { jobId, errors } = await engine.imports.run('request', {
      rows,
      writeMode: 'upsert',
      matchFields: ['id'],
      treatAsHistorical: true,
    });
    const edited = await engine.update('request', 'd', { amount: 1 });
    expect([errors, (await engine.imports.undo(jobId)).skipped, await engine.list('request')]).to.eql([
      0,
      1,
      [...before, edited],
    ]);
  });

  it('is no longer possible once its job is pruned', async () => {
    const clock = fakeClock();
    const engine = await db.engine([Request], { clock });
    const { jobId } = await engine.imports.run('request', { rows: [{}] });
    clock.advance(2000);
    expect([
      await engine.imports.prune({ olderThan: 5000 }),
      await engine.imports.prune({ olderThan: 1000 }),
    ]).to.eql([0, 1]);
    expect([
      await codeOf(engine.imports.undo(jobId)),
      await db.count('writegate_import_steps'),
      await db.count('request'),
    ]).to.eql(['JOB_NOT_FOUND', 0, 1]);
  });
});
