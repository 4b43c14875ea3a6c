import { inspect } from 'node:util';
import { expect } from 'chai';
import { createEngine, defineEffect, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, failure } from '../support/outcomes.js';

const objects = [{ name: 'note', fields: { text: Field.text() } }];

/** An effect that says when it has begun, and then waits to be let go. */
function slowEffect() {
  const begun = Promise.withResolvers();
  const released = Promise.withResolvers();
  const run = () => {
    begun.resolve();
    return released.promise;
  };
  const effects = [defineEffect({ name: 'slow', on: { object: 'note', events: ['insert'] }, run })];
  return { effects, begun: begun.promise, release: released.resolve };
}

onEachDatabase('An engine that opens its database', (db) => {
  for (const form of ['url', 'config']) {
    it(`writes to the one that a ${form} names, until it is closed`, async () => {
      const engine = createEngine({ database: db[form], objects });
      await engine.sync();
      await engine.insert('note', { text: 'a' });
      await engine.guard()('note').insert({ text: 'b' });
      await Promise.all([engine.close(), engine.close()]);
      await engine.close();
      expect([await db.count('note'), await codeOf(engine.list('note'))]).to.eql([2, 'DATABASE_UNAVAILABLE']);
    });
  }

  it('lets a background import finish before it ends the pool', async () => {
    const engine = createEngine({ database: db.url, objects });
    await engine.sync();
    await engine.imports.start('note', { rows: Array(2500).fill({ text: 'a' }) });
    await engine.close();
    expect(await db.count('note')).to.equal(2500);
  });

  it('is closed at the end of an `await using` block', async () => {
    let kept;
    {
      await using engine = createEngine({ database: db.url, objects });
      await engine.sync();
      kept = engine;
    }
    expect(await codeOf(kept.list('note'))).to.equal('DATABASE_UNAVAILABLE');
  });

  for (const call of ['start', 'drain']) {
    it(`lets the run of a worker's ${call} finish before it ends the pool`, async () => {
      const { effects, begun, release } = slowEffect();
      const engine = createEngine({ database: db.url, objects, effects });
      await engine.sync();
      await engine.insert('note', {});
      const working = engine.worker()[call]();
      await begun;
      const closing = engine.close();
      setImmediate(release);
      await Promise.all([closing, working]);
      expect(await db.knex('writegate_runs').pluck('status')).to.eql(['succeeded']);
    });
  }

  for (const option of ['knex', 'database']) {
    it(`stops its workers, but leaves open an instance that it was given as ${option}`, async () => {
      const { effects, begun, release } = slowEffect();
      const engine = createEngine({ [option]: db.knex, objects, effects });
      await engine.sync();
      await engine.worker().start();
      await engine.insert('note', {});
      await begun;
      setImmediate(release);
      await engine.close();
      expect(await db.knex('writegate_runs').pluck('status')).to.eql(['succeeded']);
    });
  }

  it('refuses to close inside a transaction, which it would wait for', async () => {
    await using engine = createEngine({ database: db.url, objects });
    await engine.sync();
    expect(await codeOf(engine.transaction(() => engine.close()))).to.equal('INVALID_INPUT');
  });
});

describe("An engine's database option", () => {
  const errorFor = (options) => failure(Promise.try(createEngine, { objects, ...options }));

  it('is required, unless knex stands in its place', async () => {
    const errors = [await errorFor({}), await errorFor({ database: ':memory:', knex: () => {} })];
    expect(errors.map(({ code, message }) => `${code} ${message}`)).to.eql([
      'INVALID_CONFIG No database is named. Pass database (a SQLite file, a URL or a knex config), or knex (an instance).',
      'INVALID_CONFIG Pass database or knex, not both.',
    ]);
  });

  it('names the package of a driver that is not installed', async () => {
    expect((await errorFor({ database: { client: 'mysql', connection: {} } })).message).to.equal(
      'The database cannot be opened: the package mysql is not installed. Run `npm install mysql`.',
    );
  });

  it('is refused, with no password shown, if it cannot be read', async () => {
    const url = 'postgres://ann:sesame@127.0.0.1/app';
    const faulty = [
      '',
      null,
      7,
      new URL(url),
      { connection: url },
      { client: url },
      `jdbc:${url}`,
      ` ${url}`,
      url.replace('postgres', 'oracle'),
      url.replace('sesame', 'sesame#1'),
      url.replace('sesame', 'sesame%').replace('postgres', 'mysql'),
    ];
    const errors = await Promise.all(faulty.map((database) => errorFor({ database })));
    expect(errors.map((error) => [error.code, inspect(error).includes('sesame')])).to.eql(
      faulty.map(() => ['INVALID_CONFIG', false]),
    );
    expect(() => createEngine(url)).to.throw('Expected an object for the options, not text.');
  });
});
