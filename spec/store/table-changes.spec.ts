import { expect } from 'chai';
import { createEngine, defineLifecycle, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { folder, writegate } from '../support/processes.js';

const Team = { name: 'team', fields: { title: Field.text() } };
const ticket = (fields = {}) => ({
  name: 'ticket',
  systemFields: false,
  fields: { status: Field.select(['open', 'done']), ...fields },
});
const Extended = ticket({ team: Field.lookup('team'), code: Field.text({ unique: true }) });
const flow = defineLifecycle({
  name: 'flow',
  object: 'ticket',
  initial: 'open',
  states: ['open', 'done'],
  transitions: { finish: { from: 'open', to: 'done', manual: true } },
  triggers: { late: { transition: 'finish', when: ['open'], after: () => 1000 } },
});

const createTicket = (db) =>
  db.knex.raw('create table ticket (id varchar(40) primary key, status varchar(20), team varchar(40))');

onEachDatabase("A sync of a user's table", (db) => {
  const open = (objects, lifecycles) => createEngine({ knex: db.knex, objects, lifecycles });
  beforeEach(() => createTicket(db));

  async function listChanges(engine, options) {
    const changes = [];
    await engine.sync({ ...options, beforeChanges: (some) => changes.push(...some) });
    return changes.map(({ table, action }) => `${table}: ${action}`);
  }

  it('says each thing that it adds or drops, and nothing of the tables that it creates', async () => {
    const engine = open([Team, Extended], [flow]);
    expect(await listChanges(engine, { triggers: true })).to.eql([
      'ticket: add the column code',
      'ticket: add the column status_changed_at',
      'ticket: add the column status_version',
      'ticket: add an index on (status, status_changed_at)',
      'ticket: add a unique index on (code)',
      'ticket: add an index on (team)',
      'ticket: add triggers',
    ]);
    expect(await listChanges(engine)).to.eql([]);
    expect(await listChanges(engine, { triggers: false })).to.eql([
      'ticket: drop triggers that Writegate made',
    ]);
  });

  if (db.dialect !== 'sqlite') {
    it('says so of capture triggers too', async () => {
      const engine = open([Team, ticket()]);
      expect(await listChanges(engine, { capture: true })).to.eql(['ticket: add triggers']);
      expect(await listChanges(engine, { capture: false })).to.eql([
        'team: drop triggers that Writegate made',
        'ticket: drop triggers that Writegate made',
      ]);
    });
  }

  it('says nothing if the table has all that it needs', async () => {
    expect(await listChanges(open([Team, ticket()]))).to.eql([]);
  });

  it('leaves the table as it is if beforeChanges throws', async () => {
    const beforeChanges = () => Promise.reject(new Error('Not now.'));
    const error = await open([Team, Extended])
      .sync({ beforeChanges })
      .catch((thrown) => thrown);
    expect([error.message, await db.knex.schema.hasColumn('ticket', 'code')]).to.eql(['Not now.', false]);
  });

  it('is announced by migrate, even if it then fails', async () => {
    await db.knex('ticket').insert(['a', 'b'].map((id) => ({ id, team: 'same' })));
    const cwd = folder({ 'ticket.json': JSON.stringify(ticket({ team: Field.text({ unique: true }) })) });
    const { code, stderr } = await writegate(['migrate', '--schema', 'ticket.json', '--db', db.url], { cwd });
    const lock = {
      sqlite:
        'writes to the whole database until the migration ends, and may block reads unless it is in WAL mode',
      postgres: 'writes to the table until the migration ends, and reads every row',
      mysql:
        'reads and writes of the table briefly, and while it waits for open transactions that have used it, but not while the index is built',
    }[db.dialect];
    expect([code > 0, stderr.split('\n')[0]]).to.eql([
      true,
      `writegate: About to change the table ticket: add a unique index on (team). This blocks ${lock}.`,
    ]);
  });

  it('runs just what a dry run lists', async () => {
    const steps = [
      [open([Team, Extended], [flow]), { triggers: true }],
      [open([Team, Extended], [flow]), { capture: db.name !== 'sqlite3' }],
      [open([Team, Extended], [flow]), { triggers: false }],
    ];
    for (const [engine, options] of steps) {
      const listed = await engine.sync({ ...options, dryRun: true });
      expect(await engine.sync(options)).to.eql(listed);
    }
  });

  it("gives a lifecycle's version an integer column, which reads as a number", async () => {
    const engine = await db.engine([ticket()], { lifecycles: [flow] });
    const { id } = await engine.insert('ticket', {});
    await engine.lifecycles.fire('flow', id, 'finish');
    const { type } = await db.knex('ticket').columnInfo('status_version');
    expect([type, (await engine.get('ticket', id)).status_version]).to.eql([
      db.dialect === 'mysql' ? 'int' : 'integer',
      2,
    ]);
  });
});

onEachDatabase("A sync of the first release's database", (db) => {
  it("says which of Writegate's own tables it changes", async () => {
    await loadFrozen(db, 1);
    const tables = new Set();
    const beforeChanges = (changes) => changes.forEach(({ table }) => tables.add(table));
    await createEngine({ knex: db.knex, objects: [Team] }).sync({ beforeChanges });
    expect([...tables].sort()).to.eql(['writegate_history', 'writegate_imports', 'writegate_runs']);
  });
});
