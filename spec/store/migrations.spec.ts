import { expect } from 'chai';
import { createEngine } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { Request } from '../support/objects.js';
import { codeOf, failure, pathOf, pick, range } from '../support/outcomes.js';
import { remoteEngine } from '../support/processes.js';

const OWN_TABLES = [
  'meta',
  'marks',
  'seeds',
  'imports',
  'import_steps',
  'runs',
  'history',
  'idempotency_keys',
].map((name) => `writegate_${name}`);

onEachDatabase("Migrations of Writegate's own tables", (db) => {
  const start = (objects = []) => createEngine({ knex: db.knex, objects });
  const setVersion = (name, value) => db.knex('writegate_meta').where({ name }).update({ value });

  async function versions() {
    const rows = await db.knex('writegate_meta').whereIn('name', ['format', 'migrations']);
    return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
  }

  async function layout() {
    const tables = {};
    for (const name of OWN_TABLES) tables[name] = await db.knex(name).columnInfo();
    return { tables, versions: await versions() };
  }

  it('bring the first release to the tables of a new database, and leave the format that it reads', async () => {
    await start().sync();
    const fresh = await layout();
    await db.reset();
    await loadFrozen(db, 1);
    await start().sync();
    expect(await layout()).to.eql(fresh);
    expect(fresh.versions).to.eql({ format: '1', migrations: '6' });
  });

  it('are shown by a dry run, which applies none', async () => {
    await loadFrozen(db, 1);
    const before = await layout();
    const shown = await start().sync({ dryRun: true });
    const touched = new Set(shown.map((sql) => /writegate_[a-z]+/.exec(sql)[0]));
    expect([...touched]).to.eql([
      'writegate_history',
      'writegate_runs',
      'writegate_imports',
      'writegate_idempotency',
      'writegate_meta',
    ]);
    expect(await layout()).to.eql(before);
    expect(await start().sync()).to.eql(shown);
  });

  it('are asked for by a process that finds one missing, which works once they are applied', async () => {
    await start([Request]).sync();
    await setVersion('migrations', '1');
    const engine = start([Request]);
    expect(pick(await failure(engine.insert('request', {})), 'code', 'message', 'details')).to.eql({
      code: 'MIGRATION_MISSING',
      message:
        "Writegate's own tables have had 1 of the 6 migrations that this release needs. " +
        'Run engine.sync() or `writegate migrate`.',
      details: { applied: 1, needed: 6 },
    });
    await start().sync();
    await engine.insert('request', {});
    expect(await db.count('request')).to.equal(1);
  });

  it('are applied by just one of several processes that sync at once', async () => {
    await loadFrozen(db, 1);
    const planned = await start().sync({ dryRun: true });
    const remotes = await Promise.all(range(3).map(() => remoteEngine(db.config, [])));
    try {
      const ran = await Promise.all(remotes.map((remote) => remote.call('sync')));
      expect(ran.flat()).to.eql(planned);
    } finally {
      await Promise.all(remotes.map((remote) => remote.stop()));
    }
  });

  it('go on from whichever statement a killed sync had reached', async () => {
    const all = await start().sync({ dryRun: true });
    for (const [done, sql] of all.entries()) {
      // A statement that fills a new column is repeated until the one that follows it has been run.
      const left = await start().sync({ dryRun: true });
      const repeated = all.slice(0, done).filter((ran) => ran.startsWith('update') && left.includes(ran));
      expect(left).to.eql([...repeated, ...all.slice(done)]);
      await db.knex.raw(sql);
    }
    expect(await start().sync()).to.eql([]);
  });

  it('are not taken for applied while one is half done', async () => {
    await loadFrozen(db, 1);
    const [first, ...rest] = await start().sync({ dryRun: true });
    await db.knex.raw(first);
    expect(await codeOf(start().imports.list())).to.equal('MIGRATION_MISSING');
    expect(await start().sync()).to.eql(rest);
  });

  it('make again a table that was dropped', async () => {
    await start().sync();
    const whole = await layout();
    await db.knex.schema.dropTable('writegate_runs');
    await start().sync();
    expect(await layout()).to.eql(whole);
  });

  it('of a later release do not stop this one if they only add, and are never counted down', async () => {
    const printed = await start().sync({ dryRun: true });
    await start().sync();
    await db.knex.raw('alter table writegate_history add column reason text');
    await setVersion('migrations', '10');

    const engine = await db.engine([Request]);
    const { id } = await engine.insert('request', { status: 'draft' });
    await engine.update('request', id, { status: 'pending' });
    expect(await pathOf(engine, 'request', id)).to.eql(['>draft', 'draft>pending']);
    await db.knex.raw(printed.at(-1));
    expect(await versions()).to.eql({ format: '1', migrations: '10' });
  });

  it('of a later release stop this one if they raise the format', async () => {
    await start([Request]).sync();
    await setVersion('migrations', '5');
    await setVersion('format', '2');
    const engine = start([Request]);
    const refused = { code: 'FORMAT_TOO_NEW', details: { found: 2, supported: 1 } };
    for (const call of [() => engine.sync(), () => engine.get('request', 'a')]) {
      expect(pick(await failure(call), 'code', 'details')).to.eql(refused);
    }
    expect(await versions()).to.eql({ format: '2', migrations: '5' });
  });
});
