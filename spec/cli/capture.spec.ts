import { existsSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect } from 'chai';
import pg from 'pg';
import { createEngine } from 'writegate';
import { guardPg } from 'writegate/drivers';
import { onEachDatabase, tempPath } from '../support/databases.js';
import { isPostgres } from '../support/layers/index.js';
import { folder, writegate } from '../support/processes.js';

const NOTE = { name: 'note', fields: { status: { type: 'select', options: ['open'] } } };

function migrate(url, ...args) {
  const schema = join(folder({ 'note.json': JSON.stringify(NOTE) }), 'note.json');
  return writegate(['migrate', '--schema', schema, '--db', url, ...args]);
}

onEachDatabase(
  'migrate --capture',
  (db) => {
    /** The code with which a guarded driver refuses an illegal row, which tells whether capture is on. */
    async function findRefusal() {
      const client = new (guardPg(createEngine({ knex: db.knex, objects: [NOTE] }), pg).Client)(db.url);
      await client.connect();
      return client
        .query("insert into note (id, status) values ('a', 'lost')")
        .catch(({ code }) => code)
        .finally(() => client.end());
    }

    function runPrinted({ stdout }) {
      const file = tempPath('.cjs');
      writeFileSync(file, stdout);
      return createRequire(import.meta.url)(file).up(db.knex);
    }

    it('switches capture on, --no-capture switches it off, and neither leaves it as it is', async () => {
      const outcomes = [];
      for (const flags of [[], ['--capture'], [], ['--no-capture'], []])
        outcomes.push([(await migrate(db.url, ...flags)).code, await findRefusal()]);
      const on = [0, 'VALIDATION_FAILED'];
      const off = [0, 'MIGRATION_MISSING'];
      expect(outcomes).to.eql([off, on, on, off, off]);
    });

    it('prints a migration that does the same, and changes nothing itself', async () => {
      await migrate(db.url);
      const switchingOn = await migrate(db.url, '--capture', '--print');
      expect([switchingOn.stderr, await findRefusal()]).to.eql(['', 'MIGRATION_MISSING']);
      await runPrinted(switchingOn);
      expect((await migrate(db.url, '--capture')).stdout).to.equal('The database is up to date.\n');

      const switchingOff = await migrate(db.url, '--no-capture', '--print');
      expect(await findRefusal()).to.equal('VALIDATION_FAILED');
      await runPrinted(switchingOff);
      expect(await findRefusal()).to.equal('MIGRATION_MISSING');
    });

    it('warns that a table which is still to be made needs a second printed migration', async () => {
      const first = await migrate(db.url, '--capture', '--print');
      expect(first.stderr).to.equal(
        'writegate: This leaves out some capture triggers. Run it, and then print another with --capture.\n',
      );
      expect(first.stdout).to.include('\n  // The capture triggers of note follow');
      await runPrinted(first);
      await runPrinted(await migrate(db.url, '--capture', '--print'));
      expect(await findRefusal()).to.equal('VALIDATION_FAILED');
    });
  },
  isPostgres,
);

onEachDatabase(
  'migrate --capture',
  (db) => {
    it('prints a migration that makes the triggers, and --no-capture drops them', async () => {
      const countTriggers = async () => (await db.knex.raw('show triggers'))[0].length;
      await migrate(db.url);
      const file = tempPath('.cjs');
      writeFileSync(file, (await migrate(db.url, '--capture', '--print')).stdout);
      await createRequire(import.meta.url)(file).up(db.knex);
      expect([await countTriggers(), (await migrate(db.url, '--capture')).stdout]).to.eql([
        6,
        'The database is up to date.\n',
      ]);
      await migrate(db.url, '--no-capture');
      expect(await countTriggers()).to.equal(0);
    });
  },
  ({ dialect }) => dialect === 'mysql',
);

describe('migrate --capture', () => {
  it('is kept in a new SQLite file, until it is switched off', async () => {
    const file = tempPath('.sqlite');
    expect([(await migrate(file, '--capture')).code, existsSync(file)]).to.eql([0, true]);
    for (const args of [[], ['--capture']])
      expect((await migrate(file, ...args)).stdout).to.equal('The database is up to date.\n');
    expect((await migrate(file, '--no-capture')).stdout).to.include('delete from writegate_meta');
  });
});
