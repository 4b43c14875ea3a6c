import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect } from 'chai';
import { onEachDatabase, tempPath } from '../support/databases.js';
import { CLI, folder, ROOT, serving, writegate } from '../support/processes.js';

const json = async (args, options) =>
  JSON.parse((await writegate([...args, '--format', 'json'], options)).stdout);

describe('The CLI', () => {
  it('prints next states and diagrams from a config or a schema', async () => {
    expect(await writegate(['next', 'ticket', 'status', 'working'])).to.eql({
      code: 0,
      stdout: 'open\nclosed\n',
      stderr: '',
    });
    expect(await json(['next', 'order', 'paid'])).to.eql({
      object: 'order',
      field: 'status',
      from: 'paid',
      next: ['shipped', 'refunding'],
    });
    expect((await writegate(['diagram', 'ticket', '--schema', 'schemas'])).stdout).to.include(
      '[*] --> open\n  open --> working',
    );
    expect((await json(['diagram', 'sales_order'])).fields).to.eql(['status', 'billing', 'delivery']);
  });

  it('exits with 2 for a wrong call or configuration, naming the cause', async () => {
    const root = folder({
      'bad.ts': 'export default { objects: [], databse: "a" };',
      'broken.ts': 'export default {',
    });
    const calls = {
      'Did you mean "ticket"?': ['next', 'tiket', 'status', 'open'],
      "unknown command 'lnt'": ['lnt'],
      'There is no file or folder none.csv': ['lint', 'none.csv'],
      'Did you mean "database"?': ['lint', '--config', join(root, 'bad.ts')],
      'broken.ts': ['lint', '--config', join(root, 'broken.ts')],
      'There is no database file': ['audit', '--db', join(root, 'none.sqlite')],
      'needs matchFields (--match)': [
        'import',
        'ticket',
        'fixtures/files/tickets.csv',
        '--mode',
        'upsert',
        '--db',
        tempPath(),
      ],
      'would overwrite': [
        'import',
        'ticket',
        'fixtures/files/tickets.csv',
        '--errors',
        join(root, 'bad.ts'),
        '--db',
        tempPath(),
      ],
      'There is no seed file': ['lint', folder()],
      'needs authentication': ['serve', '--host', '0.0.0.0', '--db', tempPath()],
    };
    for (const [message, args] of Object.entries(calls)) {
      const { code, stdout, stderr } = await writegate(args);
      expect([code, stdout, stderr.includes(message), stderr.includes('    at ')], stderr).to.eql([
        2,
        '',
        true,
        false,
      ]);
    }
  });

  it('starts a project that lints and seeds, and overwrites nothing', async () => {
    const here = { cwd: folder() };
    const codes = [];
    for (const args of [['init'], ['lint', '--max-warnings', '0'], ['seed', '--dry-run'], ['init']])
      codes.push((await writegate(args, here)).code);
    expect([codes, existsSync(join(here.cwd, 'writegate.sqlite'))]).to.eql([[0, 0, 0, 2], false]);
    expect([(await json(['seed'], here)).created, (await json(['seed'], here)).skipped]).to.eql([3, 3]);
  });

  it('lints in each format, and fails on an error or on too many warnings', async () => {
    const cwd = folder({
      'thing.yaml': 'name: thing\nfields:\n  name: { type: text }\n',
      'ok.yaml': 'object: thing\nmode: insert\nrecords: []\n',
      'thing.csv': 'name\na\na\n',
      'typo.ts':
        "import { ObjectSchema } from 'writegate';\nexport const A = ObjectSchema.create({ name: 'a', fields: { b: { type: 'txet' } } });",
    });
    const lint = (...args) => writegate(['lint', '--schema', 'thing.yaml', ...args], { cwd });
    expect([(await lint('ok.yaml')).code, (await lint('ok.yaml', '--max-warnings', '0')).code]).to.eql([
      0, 1,
    ]);
    const text =
      'thing.csv:3:1  error  The natural key "a" is also that of records[0].  (duplicate_natural_key)\n\n1 problem (1 error, 0 warnings)\n';
    expect(await lint('thing.csv')).to.eql({ code: 1, stdout: text, stderr: '' });
    expect((await lint('thing.csv', '--format', 'github')).stdout).to.match(
      /^::error file=thing.csv,line=3,col=1,/,
    );
    expect((await json(['lint', '--schema', 'typo.ts'], { cwd })).findings[0]).to.include({
      file: 'typo.ts',
      path: 'fields.b.type',
      hint: 'Did you mean "text"?',
    });
    expect((await json(['lint', '--ir'])).workflows[0].nodes[0]).to.deep.include({
      key: 'is-large',
      next: 'ticket',
      branches: { no: 'small' },
    });
  });

  it('serves locally as an ordinary actor, to its own pages, with a token for the system', async () => {
    const cwd = folder();
    await writegate(['init'], { cwd });
    const token = 'a-token-of-some-length';
    const { url, stop } = await serving([CLI, 'serve'], { cwd, env: { WRITEGATE_TOKEN: token } });
    const status = (path, headers) =>
      new Promise((resolve) =>
        get(`${url}/api/v1/${path}`, { headers }, (response) => resolve(response.resume().statusCode)),
      );
    try {
      const asked = [
        status('data/ticket', { origin: url }),
        status('manage/runs'),
        status('manage/runs', { authorization: `Bearer ${token}` }),
        status('data/ticket', { authorization: 'Bearer wrong' }),
        status('data/ticket', { host: 'example.com' }),
        status('data/ticket', { origin: 'http://example.com' }),
        status('data/ticket', { origin: 'null' }),
      ];
      expect(await Promise.all(asked)).to.eql([200, 403, 200, 401, 403, 403, 403]);
      const refused = await fetch(`${url}/api/v1/data/ticket`, {
        headers: { authorization: 'Bearer wrong' },
      });
      expect(refused.headers.get('www-authenticate')).to.equal('Bearer realm="writegate"');
    } finally {
      expect(await stop()).to.equal(0);
    }
  });
});

onEachDatabase(
  'The CLI',
  (db) => {
    const on = (...args) => [...args, '--db', db.url];

    it('imports, reports refused rows, undoes, works and lists runs', async () => {
      expect((await writegate(on('seed'))).stderr).to.include('writegate migrate');
      await writegate(on('migrate'));
      const errors = tempPath('.csv');
      const file = join(ROOT, 'fixtures/files/tickets.csv');
      const ordinary = await writegate(on('import', 'ticket', file, '--errors', errors));
      expect([ordinary.code, ordinary.stdout]).to.satisfy(
        ([code, text]) => code === 1 && text.includes('4 rows: 1 created, 0 updated, 0 skipped, 3 refused.'),
      );
      const historical = await json(on('import', 'ticket', errors, '--historical'));
      expect([
        historical.created,
        await db.knex('ticket').whereNotNull('closed_at').orderBy('title').pluck('title'),
      ]).to.eql([3, ['0071', 'Scanner offline']]);
      expect([
        (await json(on('undo'))).jobs.length,
        (await json(on('undo', historical.jobId))).deleted,
        (await writegate(on('undo', historical.jobId))).code,
      ]).to.eql([2, 3, 1]);

      await writegate(on('seed'));
      const [{ id }] = await db.knex('orders').where({ status: 'new' });
      const cancel = join(folder({ 'a.csv': `id,status\n${id},cancelled` }), 'a.csv');
      await writegate(
        on('import', 'order', cancel, '--mode', 'update', '--match', 'id', '--historical', '--automations'),
      );
      const [run] = (await json(on('runs', 'list', '--status', 'queued'))).runs;
      expect([
        (await json(on('runs', 'cancel', run.id))).status,
        (await json(on('runs', 'retry', run.id))).status,
      ]).to.eql(['cancelled', 'queued']);
      const { stats } = await json(on('runs', 'stats'));
      expect(stats.filter(({ queued }) => queued > 0).map(({ name }) => name)).to.eql([run.name]);
      await writegate(on('work', '--once'));
      expect([
        (await json(on('runs', 'show', run.id))).status,
        (await writegate(on('runs', 'continue', run.id))).code,
      ]).to.eql(['succeeded', 1]);
      expect(await json(on('runs', 'prune', '--older-than', '0s'))).to.eql({ pruned: 1 });
    });

    it('starts the wait of records that have none, once', async () => {
      await writegate(on('migrate'));
      await writegate(on('seed'));
      await db.knex('orders').where({ status: 'new' }).update({ status: 'awaiting_payment' });
      const armed = async () => (await json(on('migrate', '--arm-timers'))).armed;
      expect([await armed(), await armed()]).to.eql([2, 0]);
    });

    it('prints a knex migration that does what migrate would', async () => {
      const file = tempPath('.cjs');
      writeFileSync(file, (await writegate(on('migrate', '--print', '--triggers'))).stdout);
      expect(await db.knex.schema.hasTable('ticket')).to.equal(false);
      await createRequire(import.meta.url)(file).up(db.knex);
      expect((await writegate(on('migrate'))).stdout).to.equal('The database is up to date.\n');
      expect(
        await db
          .knex('ticket')
          .insert({ id: 'a', status: 'closed' })
          .catch(({ message }) => message),
      ).to.include('cannot start in that state');
    });

    it('drafts an object from a table that migrate then leaves alone, and audits it', async () => {
      await db.knex.schema.createTable('invoice', (table) => {
        table.increments('number');
        table.string('code', 12).unique();
        table.string('payment_status');
        table.decimal('total', 10, 2).notNullable();
        table.datetime('due');
        table.boolean('sent');
        table.binary('odd column');
      });
      await db.knex('invoice').insert(
        ['paid', "it's late", 'paid'].map((state, i) => ({
          code: `c${i}`,
          payment_status: state,
          total: 1.5,
          due: new Date(1.7e12),
          sent: true,
        })),
      );
      const here = { cwd: folder() };
      expect((await writegate(on('init', '--from-table', 'invoice'), here)).code).to.equal(0);
      expect(
        (await json(on('migrate'), here)).statements.filter(
          (sql) => sql.includes('invoice') && !sql.startsWith('insert into writegate_meta'),
        ),
      ).to.eql([]);
      expect((await writegate(on('audit'), here)).code).to.equal(0);

      const source = join(here.cwd, 'objects/invoice.ts');
      writeFileSync(source, readFileSync(source, 'utf8').replaceAll("it's late", 'overdue'));
      const { code, stdout } = await writegate(on('audit'), here);
      expect([code, stdout.split('\n').slice(0, 3)]).to.eql([
        1,
        [
          'invoice: 3 rows, 1 would be refused',
          '  payment_status  paid       2',
          "  payment_status  it's late  1  not in the machine",
        ],
      ]);
    });
  },
  ({ name }) => name !== 'sqlite3',
);
