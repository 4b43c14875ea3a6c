import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Request, request } from '../support/objects.js';
import { codeOf, failure, range } from '../support/outcomes.js';
import { remoteEngine } from '../support/processes.js';

onEachDatabase('sync', (db) => {
  it('adds what is missing, and drops or retypes nothing', async () => {
    const first = await db.engine([Request]);
    const record = await first.insert('request', { title: 'a', amount: 1.5 });
    expect(await first.sync()).to.eql([]);
    const indexes = [{ fields: ['code', 'status'], unique: true }];
    const second = await db.engine([
      request({ fields: { title: undefined, amount: Field.text(), code: Field.text() }, indexes }),
    ]);
    await second.insert('request', { code: 'c', status: 'draft' });
    expect((await failure(second.insert('request', { code: 'c', status: 'draft' }))).details.fields).to.eql([
      'code',
      'status',
    ]);
    expect([await first.get('request', record.id), await second.sync()]).to.eql([record, []]);
  });

  it('is safe when several processes run it at once', async () => {
    const remotes = await Promise.all(range(3).map(() => remoteEngine(db.config, [Request])));
    try {
      const ran = await Promise.all(remotes.map((remote) => remote.call('sync', { triggers: true })));
      expect(ran.filter((statements) => statements.length > 0)).to.have.length(1);
    } finally {
      await Promise.all(remotes.map((remote) => remote.stop()));
    }
  });

  it('refuses tables of a newer format, and so do writes', async () => {
    await db.engine([Request]);
    await db.knex('writegate_meta').where({ name: 'format' }).update({ value: '2' });
    const engine = createEngine({ knex: db.knex, objects: [Request] });
    expect([await codeOf(engine.sync()), await codeOf(engine.insert('request', {}))]).to.eql([
      'FORMAT_TOO_NEW',
      'FORMAT_TOO_NEW',
    ]);
  });

  it('is named by the error for a missing table or column', async () => {
    const engine = createEngine({ knex: db.knex, objects: [Request] });
    const advice = 'Run engine.sync() or `writegate migrate`.';
    expect(await failure(engine.insert('request', {}))).to.include({
      code: 'TABLE_MISSING',
      message: `The table request does not exist. ${advice}`,
    });
    await engine.sync();
    await engine.insert('request', {});
    await db.knex.raw('alter table request drop column amount');
    expect(await failure(engine.insert('request', {}))).to.include({
      code: 'COLUMN_MISSING',
      message: `The table request has no column amount. ${advice}`,
    });
  });

  it('gives a typed error for a database that cannot be reached', async () => {
    const url =
      db.dialect === 'sqlite'
        ? undefined
        : Object.assign(new URL(db.url), { pathname: 'writegate_no_such_database' });
    const engine = createEngine({
      knex: db.connect({ connection: url?.href ?? { filename: `${db.url}/none/a.sqlite` } }),
      objects: [Request],
    });
    for (const call of [
      () => engine.sync(),
      () => engine.get('request', 'a'),
      () => engine.transaction(() => {}),
    ]) {
      expect(await codeOf(call)).to.equal('DATABASE_UNAVAILABLE');
    }
  });
});
