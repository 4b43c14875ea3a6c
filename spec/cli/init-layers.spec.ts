import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { isPostgres } from '../support/layers/index.js';
import { folder, writegate } from '../support/processes.js';

/** Each layer's package, and a write through what its printed lines declare. */
const USES = {
  Prisma: ['@prisma/client', 'prisma.$executeRawUnsafe(text)'],
  Drizzle: ['drizzle-orm', 'Promise.try(() => (db.execute ? db.execute(text) : db.run(text)))'],
  Kysely: ['kysely', "db.updateTable('ticket').set({ status: 'lost' }).execute()"],
  TypeORM: ['typeorm', 'source.initialize().then(() => source.query(text))'],
  Sequelize: ['sequelize', 'sequelize.query(text, { logging: false })'],
};

const CASES = [
  ...Object.entries(USES).map(([name, [dependency, write]]) => [name, [dependency], write]),
  ['postgres.js', ['postgres'], 'sql.unsafe(text)'],
  ['Drizzle', ['drizzle-orm', 'postgres'], 'sql`select 1`.then(() => db.execute(text))'],
];

const tryIllegal = (write) => `
  import { ValidationError } from 'writegate';
  const text = "update ticket set status = 'lost'";
  await ${write}.catch((error) => console.log(ValidationError.from(error)?.code ?? error));
  process.exit();`;

const PLAIN = `Wrote objects/ticket.ts
Wrote writegate.config.ts
ticket:
  status has only the states that its rows and its default show. Add any others.
The draft allows every move between the states that were found. Take out the illegal ones.
Next:
  npx writegate migrate
  npx writegate audit
`;

function withTickets(db) {
  beforeEach(async () => {
    await db.knex.schema.createTable('ticket', (table) => {
      table.string('id').primary();
      table.string('status');
    });
    await db.knex('ticket').insert({ id: 'a', status: 'open' });
  });
  return (cwd, ...args) => writegate(['init', '--from-table', 'ticket', '--db', db.url, ...args], { cwd });
}

const projectWith = (manifest) => folder({ 'package.json': JSON.stringify(manifest) });
/** The advice about the environment depends on whether the test server's URL has a password. */
const textOf = ({ stdout }) => stdout.replace(/^Set DATABASE_URL.*\n/m, '');

onEachDatabase(
  'init --from-table',
  (db) => {
    const init = withTickets(db);

    for (const [name, packages, write] of CASES) {
      if (db.dialect === 'sqlite' && (name === 'Sequelize' || packages.includes('postgres'))) continue;
      if (db.dialect === 'mysql' && (name === 'Prisma' || packages.includes('postgres'))) continue;
      it(`prints lines and commands that guard ${name}, given ${packages.join(' and ')}`, async () => {
        const cwd = appFolder(
          { dependencies: Object.fromEntries(packages.map((each) => [each, '*'])) },
          db.dialect === 'sqlite' ? 'sqlite' : undefined,
        );
        const { stdout } = await init(cwd);
        const [, source] = new RegExp(`^To have ${name}'s .*\n((?:  .*\n)+)`, 'm').exec(stdout);
        for (const [, command] of stdout.matchAll(/^ {2}npx writegate (.*)/gm))
          expect((await writegate([...command.split(' '), '--db', db.url], { cwd })).code).to.equal(0);
        expect(await runInApp(cwd, source + tryIllegal(write), db.url)).to.eql({
          code: 0,
          stdout: 'VALIDATION_FAILED\n',
          stderr: '',
        });
      });
    }
  },
  ({ name }) => ['PostgreSQL', 'MySQL', 'better-sqlite3'].includes(name),
);

onEachDatabase(
  'init --from-table',
  (db) => {
    const init = withTickets(db);

    it('names each layer of the nearest package.json, and what is left to install', async () => {
      const manifest = { dependencies: { kysely: '*', pg: '*' }, devDependencies: { prisma: '*' } };
      const { stdout } = await init(projectWith(manifest), '--config', 'db/writegate.config.ts');
      expect(stdout.match(/^To have .*/gm)).to.eql([
        "To have Prisma's writes checked, install @prisma/adapter-pg, and set it up like this:",
        "To have Kysely's writes checked, set it up like this:",
      ]);
      const json = await init(projectWith(manifest), '--format', 'json');
      expect(JSON.parse(json.stdout).layers).to.eql(['Prisma', 'Kysely']);
    });

    it('says nothing of layers if package.json has none, or cannot be read', async () => {
      for (const cwd of [projectWith({ dependencies: { knex: '*' } }), folder({ 'package.json': '{' })])
        expect(textOf(await init(cwd))).to.equal(PLAIN);
    });
  },
  isPostgres,
);

onEachDatabase(
  'init --from-table',
  (db) => {
    const init = withTickets(db);

    it('says so if a layer cannot be guarded on this database', async () => {
      const { stdout } = await init(projectWith({ dependencies: { prisma: '*', sequelize: '*' } }));
      expect(stdout.match(/^\w+(?='s driver for this database cannot be guarded)/gm)).to.eql([
        db.dialect === 'sqlite' ? 'Sequelize' : 'Prisma',
      ]);
    });
  },
  ({ name }) => ['MySQL', 'better-sqlite3'].includes(name),
);
